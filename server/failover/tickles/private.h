/* What the files of this folder share. */
#pragma once

#include "common/log.h"
#include "common/map.h"
#include "common/raw_sockets.h"
#include "server/failover/tickles/tickles.h"
#include "server/membership/machine/nodeset.h"

/* A list must fit into one packet. */
#define MAX_TICKLES_PER_ADDRESS 65536
#define MAX_TICKLES 524288

struct tickle {
	struct ctdb_connection connection;
	struct roll *roll;
	struct list link;
	struct map_entry entry;

	const struct tickle_owner *owner; /* Or NULL. */
	struct list owner_link;
	bool renewed; /* It has been added on this node since the address last came here. */
};

/* How much a node has learnt of an address since it began to list it. */
enum knowledge {
	KNOWS_NOTHING,
	KNOWS_SOME,
	KNOWS_ALL, /* A holder has sent its list. */
};

/* The connections to one address of the pool. */
struct roll {
	struct tickles *tickles;
	union address address;
	struct list link;
	struct map_entry entry;

	struct list connections; /* Of struct tickle, oldest first. */
	size_t count;

	enum knowledge knowledge;
	struct nodeset owed;		   /* The nodes that are to get all of it. */
	struct announcement *announcement; /* While its rounds last. */
};

struct tickles {
	struct tickles_settings node;

	/* rolls.c */
	uint64_t seed;
	struct list rolls;
	struct map *by_address, *by_connection;
	size_t count;
	struct log_limit complaints;

	/* spread.c */
	struct nodeset peers, full;
	uint32_t overdrafts[MAX_NODES];

	/* announce.c */
	struct raw_sockets *sockets;
	struct timer *sender;
	struct list due;
	size_t announcement_count;
};

/* rolls.c: this node's copy. Freeing a roll or a tickle takes it out. */

static inline struct roll *roll_of(struct list *link)
{
	return list_entry(link, struct roll, link);
}

static inline struct tickle *tickle_of(struct list *link)
{
	return list_entry(link, struct tickle, link);
}

struct roll *roll_new(struct tickles *tickles, const union address *address);
struct roll *roll_find(const struct tickles *tickles, const union address *address);
enum ip_state roll_state(const struct roll *roll);

/* Gives the tickle, whether it was there or not. */
int roll_put(struct roll *roll, const struct ctdb_connection *connection, struct tickle **tickle,
	     struct error *error);

/* Returns NULL without memory. */
struct ctdb_tickle_list *roll_copy(TALLOC_CTX *mem_ctx, const struct roll *roll);

struct tickle *tickle_find(const struct tickles *tickles, const struct ctdb_connection *connection);
void tickle_set_owner(struct tickle *tickle, struct tickle_owner *owner);

/* NULL if it has none. */
struct tickle *tickle_owner_first(const struct tickle_owner *owner);

/* spread.c: the other nodes' copies. */

int spread_start(struct tickles *tickles);
void spread_addition(const struct tickle *tickle);
void spread_removal(const struct tickle *tickle);
void spread_roll(struct roll *roll);
void spread_question(struct roll *roll);

/* announce.c */

int announce_start(struct tickles *tickles);

/* Whether it is being reset, and will be dropped after the last round. */
bool tickle_is_stale(const struct tickle *tickle);
