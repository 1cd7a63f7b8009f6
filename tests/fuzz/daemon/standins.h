/*
 * The daemon's own code runs, from main() on. These files stand in for what would need a socket,
 * a process, a thread or real time, and make each run repeatable:
 *
 *   time.c     the clock, timers and random ids
 *   wires.c    the transports
 *   callers.c  the unix sockets
 *   helpers.c  the guard, the keeper, the membership file, and the process's signals
 *   clerk.c    the clerk, with copies in memory
 */
#pragma once

#include <talloc.h>

#include "common/util.h"

void time_reset(void);
uint64_t time_after(uint64_t duration_ms);

/* Runs the next timer that is due by `until_ns`. If there is none, goes there and gives false. */
bool time_step(uint64_t until_ns);

/* A change to a message between nodes that is yet to be sent. */
struct tampering {
	uint32_t least_size; /* Smaller messages pass. */
	uint32_t skip;	     /* So many others pass first. */
	uint32_t offset;
	struct bytes bytes; /* They have to last. NULL for no change. */
	bool cuts;	    /* The message ends after them. */
	bool repeats;	    /* It hits all later messages of that size too. */
};

void wires_tamper(struct tampering tampering);

/* Of all runs so far. */
uint64_t wires_dials(void);
uint64_t store_saves(void);

/* Resets all connections. */
void wires_cut(void);

/* A client of a unix socket. Freeing it hangs up. NULL if nobody listens. */
struct caller;
struct caller *caller_new(TALLOC_CTX *mem_ctx, const char *path);
void caller_write(struct caller *caller, struct bytes bytes);
void caller_stop_reading(struct caller *caller);

/* The next whole packet from the daemon, or nothing. */
struct bytes caller_read(struct caller *caller);
