/* What the counters gained in each of the last hundred periods of StatHistoryInterval. */
#pragma once

#include "common/payload.h"
#include "common/timer.h"
#include "common/tunables.h"

struct history;

struct history *history_new(TALLOC_CTX *mem_ctx, struct timers *timers,
			    const struct tunables *tunables, struct ctdb_statistics *counters);

/* Sets the counters back to zero. The periods that have ended stay. */
void history_reset(struct history *history);

/* The output of GET_STAT_HISTORY: newest first. */
struct bytes history_encode(TALLOC_CTX *mem_ctx, const struct history *history);
