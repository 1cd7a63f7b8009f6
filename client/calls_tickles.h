/* Blocking calls, as in calls.h, about the TCP connections to public addresses. */
#pragma once

#include "client/calls.h"
#include "common/payload_tickles.h"

/* The connections to the address; to its port only, unless that is 0. */
int ctdb_get_tickles(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		     const union address *server, struct ctdb_tickle_list **list,
		     struct error *error);

/* Both send many requests at a time. They go on after a refusal, and then report the first. */
int ctdb_add_tickles(struct ctdb_client *client, uint32_t node,
		     const struct ctdb_connection *connections, size_t count, struct error *error);
int ctdb_remove_tickles(struct ctdb_client *client, uint32_t node,
			const struct ctdb_connection *connections, size_t count,
			struct error *error);

/* Has the node tell its neighbours on `iface` that it has the address. */
int ctdb_announce_address(struct ctdb_client *client, uint32_t node, const union address *address,
			  const char *iface, struct error *error);
