/*
 * The TCP connections to public addresses, known to every node that lists the address, and what a
 * new holder sends so that neighbours and clients turn to it at once.
 */
#pragma once

#include "server/failover/addresses/pool.h"
#include "server/membership/members.h"

struct tickles;

/* All that it points to must outlive the tickles. */
struct tickles_settings {
	struct timers *timers;
	const struct tunables *tunables;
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
