/*
 * An event that tells the scripts of a recovery or a takeover run. Those may come faster than
 * scripts run, so at most one event of each name waits for its turn.
 */
#pragma once

#include "server/failover/failover.h"

struct chore;

struct chore_kind {
	const char *name;

	/*
	 * It begins something, so the earliest order stands for later ones. An event that ends
	 * something goes to the back of the queue instead, and is repeated while it fails.
	 */
	bool opens;
	bool may_time_out;
	uint64_t srvid; /* Of the message that follows its success; 0 for none. */
};

struct chore *chore_new(TALLOC_CTX *mem_ctx, struct failover *f, const struct chore_kind *kind);

void chore_order(struct chore *chore);

/* What has become of the last order. Its end is followed by a review. */
enum chore_state {
	CHORE_UNUSED,
	CHORE_WAITING,
	CHORE_RUNNING,
	CHORE_DONE,
	CHORE_FAILED,
};

enum chore_state chore_state(const struct chore *chore);
