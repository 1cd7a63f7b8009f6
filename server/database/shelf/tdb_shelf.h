/* The shelf that is a TDB file. The calls other than the first take only such shelves. */
#pragma once

#include "common/timer.h"
#include "server/database/records/shelf.h"

struct tdb_shelf_settings {
	struct timers *timers;
	const char *path;
	uint32_t chain_count;
	bool mutexes; /* Where the machine has robust ones. */
};

/*
 * Makes a new, empty file in the place of any old one, which a leftover client may still hold (I3).
 * The shelf may be freed at any time but from `ready`, also while chains are awaited.
 */
int tdb_shelf_new(TALLOC_CTX *mem_ctx, const struct tdb_shelf_settings *settings,
		  struct shelf **shelf, struct error *error);

/* The TDB flags with which clients are to open the file. */
int tdb_shelf_open_flags(const struct shelf *shelf);

/* Removes all records, in place (I2). Gives EAGAIN while someone holds a lock. */
int tdb_shelf_empty(struct shelf *shelf);

/* As locks_find_blocker(). */
pid_t tdb_shelf_blocker(const struct shelf *shelf, uint32_t chain);

/* From now on each write and each erasure raises the file's sequence number (I4). */
void tdb_shelf_enable_seqnum(struct shelf *shelf);
uint32_t tdb_shelf_seqnum(struct shelf *shelf);
void tdb_shelf_raise_seqnum(struct shelf *shelf);
