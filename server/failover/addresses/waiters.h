/* Those who wait for a takeover run, or for the move of one address. */
#pragma once

#include "server/failover/addresses/notice.h"
#include "server/failover/addresses/pool.h"
#include "server/failover/failover.h"

struct wait {
	struct asks ticket; /* The plan that it waits for has granted this much. */
	bool is_move;
	union address address;
	uint32_t pnn;
	struct asker asker;
};

struct waiters *waiters_new(TALLOC_CTX *mem_ctx, const struct failover *f);

/* Answers at once if too many wait. */
void waiters_add(struct waiters *waiters, const struct wait *wait);

/* Puts the moves that `plan` has not yet granted into the items of `offer`. */
void waiters_wish(const struct waiters *waiters, const struct notice *plan, struct notice *offer);

/* Answers those whose time has come. Only the head of `plan` is looked at. */
void waiters_review(struct waiters *waiters, const struct notice *plan);
