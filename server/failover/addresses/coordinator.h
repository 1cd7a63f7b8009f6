/*
 * Leads the takeover runs of one epoch. A run gives each address a holder, and takes all nodes
 * through the phases. A new run may replace it at any time.
 *
 * An address is *cleared* for its holder once every node has answered this run's plan, and none
 * but the holder has the address. A node that has seen a plan takes nothing on an older one, and
 * nodes outside the view are fenced, so no two have it. Phases end after a time limit; clearing
 * knows none.
 */
#pragma once

#include "common/timer.h"
#include "common/tunables.h"
#include "server/failover/addresses/notice.h"
#include "server/membership/machine/nodeset.h"

struct coordinator;

/* All that it points to must outlive the coordinator. */
struct coordinator_settings {
	struct timers *timers;
	const struct tunables *tunables;
	const char *etc; /* For home_nodes. */

	/* Called from the event loop only. */
	void (*send)(void *arg, uint32_t pnn, const struct notice *plan);
	void *arg;
};

struct coordinator *coordinator_new(TALLOC_CTX *mem_ctx,
				    const struct coordinator_settings *settings);

struct assembly {
	uint64_t epoch;
	struct nodeset nodes; /* Empty if another node coordinates. */
	uint32_t node_count;  /* Lines of the nodes file. */
	struct cause cause;
};

void coordinator_begin(struct coordinator *c, const struct assembly *assembly);

/* Offers may come before their epoch begins here. Returns 0 or ENOMEM. */
int coordinator_hear(struct coordinator *c, uint32_t pnn, const struct notice *offer);

/* Puts off all runs but the operator's moves. A new epoch ends that, as does 0. */
void coordinator_suspend(struct coordinator *c, uint32_t seconds, bool until_move);
