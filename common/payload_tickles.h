/* The payloads about TCP connections to public addresses. The rules are those of payload.h. */
#pragma once

#include "common/error.h"
#include "common/payload.h"

struct ctdb_connection {
	union address client;
	union address server;
};

struct ctdb_tickle_list {
	union address address;
	uint32_t count;
	struct ctdb_connection connections[];
};

/* Gives EINVAL unless both ends are of one family. */
int connection_check(const struct ctdb_connection *connection, struct error *error);

/* In both decoders, IPv4-mapped addresses come out as IPv4. */
int connection_decode(struct bytes bytes, struct ctdb_connection *connection);

/* It is empty, and has room for `capacity` connections. */
struct ctdb_tickle_list *tickle_list_new(TALLOC_CTX *mem_ctx, const union address *address,
					 size_t capacity);
struct bytes tickle_list_bytes(const struct ctdb_tickle_list *list);
int tickle_list_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct ctdb_tickle_list **list);
