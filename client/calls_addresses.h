/* Blocking calls, as in calls.h, on public addresses and their interfaces. */
#pragma once

#include "client/calls.h"
#include "common/payload_addresses.h"

/* The addresses that the node lists, or only those that it could host now. */
int ctdb_get_public_ips(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			bool only_available, struct ctdb_public_ip_list **list,
			struct error *error);

/* EREMOTEIO if the node does not list the address. */
int ctdb_get_ip_info(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		     const union address *address, struct ctdb_ip_info **info, struct error *error);

int ctdb_set_iface_link(struct ctdb_client *client, uint32_t node, const char *iface, bool up,
			struct error *error);

/* These change what one node lists. Addresses come and go with the next takeover run. */
int ctdb_add_public_ip(struct ctdb_client *client, uint32_t node,
		       const struct ctdb_address_info *info, struct error *error);
int ctdb_delete_public_ip(struct ctdb_client *client, uint32_t node, const union address *address,
			  struct error *error);
int ctdb_reload_public_ips(struct ctdb_client *client, uint32_t node, struct error *error);

/*
 * The steps of a move by hand, between ctdb_pause_takeovers() and its end: release the address on
 * all other active nodes, have `ip->pnn` take it, then run `ipreallocated` on all.
 */
int ctdb_release_ip(struct ctdb_client *client, uint32_t node, const struct ctdb_public_ip *ip,
		    struct error *error);
int ctdb_take_ip(struct ctdb_client *client, const struct ctdb_public_ip *ip, struct error *error);
int ctdb_run_ipreallocated(struct ctdb_client *client, uint32_t node, struct error *error);

/* inquiries.c */

/* Keeps the node from starting takeover runs; 0 seconds end that. EAGAIN: one is under way. */
int ctdb_pause_takeovers(struct ctdb_client *client, uint32_t node, uint32_t seconds,
			 struct error *error);

/* Lets the next takeover run move addresses to `pnn` for the sake of balance. */
int ctdb_rebalance_node(struct ctdb_client *client, uint32_t pnn, struct error *error);

/*
 * Returns when a takeover run that began after the call has ended; EREMOTEIO if it failed. The
 * client's timeout does not end the wait, but has the request repeated, as does a new leader.
 */
int ctdb_reallocate_ips(struct ctdb_client *client, struct error *error);
