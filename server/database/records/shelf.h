/*
 * This node's copy of one volatile database, as the record machine sees it: a TDB file that it
 * shares with clients (shelf/tdb_shelf.h), or the simulator's. No operation ever waits (I7).
 */
#pragma once

#include "common/record.h"

struct shelf;

/* `record` lasts for the call, which must not use the shelf. */
typedef void (*shelf_record_fn)(void *arg, const struct ctdb_record *record);

struct shelf_ops {
	/* The caller holds one chain at a time. Fails for a chain that is being awaited. */
	bool (*try_lock)(struct shelf *shelf, uint32_t chain);
	void (*unlock)(struct shelf *shelf, uint32_t chain);

	/* Has `ready` called once for the chain, which is not being awaited yet. Cannot fail. */
	void (*await)(struct shelf *shelf, uint32_t chain);

	/*
	 * The rest need the key's chain. They give EAGAIN, having changed nothing, if they would
	 * have to wait for another lock, and any other errno with the cause in `shelf->error`.
	 */

	/* Gives ENOENT for none. `*record` lasts until the next read, also across a write. */
	int (*read)(struct shelf *shelf, struct bytes key, struct ctdb_record *record);

	/* Never gives EAGAIN if the key is there with a value that is at least as long. */
	int (*write)(struct shelf *shelf, const struct ctdb_record *record);

	int (*erase)(struct shelf *shelf, struct bytes key);

	/* Never gives EAGAIN. */
	int (*each)(struct shelf *shelf, uint32_t chain, shelf_record_fn fn, void *arg);
};

struct shelf {
	const struct shelf_ops *ops;
	uint32_t chain_count;
	struct error error;

	/*
	 * Set by the user. Called from the event loop with the chain locked, which it is until
	 * this returns. The chain counts as awaited during the call, but may be awaited again in
	 * it.
	 */
	void (*ready)(void *arg, uint32_t chain);
	void *arg;
};

static inline uint32_t shelf_chain(const struct shelf *shelf, struct bytes key)
{
	return record_hash(key) % shelf->chain_count;
}
