/*
 * The TCP connections to public addresses, known to every node that lists the address, and what a
 * new holder sends so that neighbours and clients turn to it at once.
 */
#pragma once

#include "common/payload_tickles.h"
#include "server/failover/addresses/pool.h"
#include "server/membership/members.h"

struct tickles;

/* All that it points to must outlive the tickles. */
struct tickles_settings {
	struct timers *timers;
	struct links *links;
	struct members *members;
	const struct pool *pool;
};

/* Returns NULL without memory. */
struct tickles *tickles_new(TALLOC_CTX *mem_ctx, const struct tickles_settings *settings);

/*
 * The address has just become IP_HOSTED. Sends three rounds of ARP or neighbour advertisements and
 * of tickles, the first at once, for as long as it stays so.
 */
void tickles_announce(struct tickles *tickles, const struct public_ip *ip);

/* Addresses have been added to the pool, or have left it. */
void tickles_review(struct tickles *tickles);

/* Sends the ARP or the advertisement for any address: now, and in two more rounds. */
int tickles_advertise(struct tickles *tickles, const union address *address, const char *iface,
		      struct error *error);

/* Those to the address; to its port only, unless that is 0. ENOENT if it is not listed. */
int tickles_get(struct tickles *tickles, TALLOC_CTX *mem_ctx, const union address *server,
		struct ctdb_tickle_list **list, struct error *error);

/* A process on this node that serves connections. Freeing it leaves them in the lists. */
struct tickle_owner;
struct tickle_owner *tickle_owner_new(TALLOC_CTX *mem_ctx);

/*
 * Notes a connection, on all nodes. `owner` may be NULL; with one, the address must be on this
 * node. Gives ENOENT if the address is not listed, and ENOSPC if the lists are full.
 */
int tickles_add(struct tickles *tickles, const struct ctdb_connection *connection,
		struct tickle_owner *owner, struct error *error);
void tickles_remove(struct tickles *tickles, const struct ctdb_connection *connection);

/* These three are about the owner's connections alone, and take NULL for an owner without any. */

/* The connection goes on in another process. */
void tickles_pass(struct tickles *tickles, const struct tickle_owner *owner,
		  const struct ctdb_connection *connection);

/* One connection has ended, or all. Each is forgotten only if its client can have been told. */
void tickles_close(struct tickles *tickles, const struct tickle_owner *owner,
		   const struct ctdb_connection *connection);
void tickles_close_all(struct tickles *tickles, struct tickle_owner *owner);
