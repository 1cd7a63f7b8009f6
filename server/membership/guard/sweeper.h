/*
 * Carries out withdrawals, for the guard or for the daemon in its stead. A process that is killed
 * inside the kernel still finishes adding its address, so the claims are swept again and again,
 * until a sweep has succeeded that began after the script's last process had ended.
 */
#pragma once

#include "common/timer.h"
#include "server/membership/guard/ledger.h"

struct sweeper;

struct sweeper_handlers {
	/* An address cannot be removed. At most once for each withdrawal. */
	void (*trouble)(void *arg, const char *reason);

	/* Optional. A withdrawal that sweeper_begin() left unfinished is complete. */
	void (*finished)(void *arg);
};

struct sweeper *sweeper_new(TALLOC_CTX *mem_ctx, struct timers *timers, struct ledger *ledger,
			    const struct sweeper_handlers *handlers, void *arg);

/* Counts a withdrawal, kills the script and sweeps once. The event loop does the rest, if any. */
void sweeper_begin(struct sweeper *sweeper);
bool sweeper_is_busy(const struct sweeper *sweeper);

/* Before a script may add an address again. */
void sweeper_stop(struct sweeper *sweeper);

/* A whole withdrawal without the event loop. Returns false if the time was too short for it. */
bool sweeper_run(struct sweeper *sweeper, uint64_t timeout_ms);
