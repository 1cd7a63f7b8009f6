#include "server/clients/history.h"

#define PERIODS 100

struct history {
	const struct tunables *tunables;
	struct ctdb_statistics *counters;
	struct timer *timer;
	struct ctdb_statistics before; /* The counters when the present period began. */
	struct ctdb_statistics periods[PERIODS];
	unsigned newest;
};

#define AT(field) offsetof(struct ctdb_statistics, field)

/* The u32 fields that count events, as ranges of offsets. The others give a present state. */
static const struct {
	size_t first, last;
} counted[] = {
	{ AT(client_packets_sent), AT(timeouts.traverse) },
	{ AT(locks.num_calls), AT(locks.num_calls) },
	{ AT(locks.buckets[0]), AT(total_calls) },
	{ AT(childwrite_calls), AT(childwrite_calls) },
	{ AT(num_recoveries), AT(num_recoveries) },
	{ AT(total_ro_delegations), AT(total_ro_revokes) },
};

static void subtract(struct ctdb_statistics *from, const struct ctdb_statistics *before)
{
	for (size_t i = 0; i < ARRAY_SIZE(counted); i++) {
		for (size_t at = counted[i].first; at <= counted[i].last; at += sizeof(uint32_t)) {
			*(uint32_t *)((char *)from + at) -= *(uint32_t *)((char *)before + at);
		}
	}
}

static void begin_period(struct history *history)
{
	uint64_t interval_s = history->tunables->values[TUNABLE_STAT_HISTORY_INTERVAL];

	history->before = *history->counters;
	gettimeofday(&history->before.now, NULL);
	timer_start(history->timer, MAX(interval_s, 1) * 1000);
}

static void on_period_end(void *arg)
{
	struct history *history = arg;
	struct ctdb_statistics *period;

	history->newest = (history->newest + PERIODS - 1) % PERIODS;
	period = &history->periods[history->newest];
	*period = *history->counters;
	subtract(period, &history->before);
	period->started = history->before.now;
	begin_period(history);
	period->now = history->before.now;
}

void history_reset(struct history *history)
{
	struct ctdb_statistics *counters = history->counters;

	subtract(counters, counters);
	counters->locks.latency = counters->call_latency = counters->childwrite_latency =
		(struct ctdb_latency){ 0 };
	gettimeofday(&counters->started, NULL);
	begin_period(history);
}

struct history *history_new(TALLOC_CTX *mem_ctx, struct timers *timers,
			    const struct tunables *tunables, struct ctdb_statistics *counters)
{
	struct history *history = talloc_zero(mem_ctx, struct history);

	if (history == NULL) {
		return NULL;
	}
	history->tunables = tunables;
	history->counters = counters;
	history->timer = timer_new(history, timers, on_period_end, history);
	if (history->timer == NULL) {
		talloc_free(history);
		return NULL;
	}
	gettimeofday(&counters->started, NULL);
	begin_period(history);
	return history;
}

struct bytes history_encode(TALLOC_CTX *mem_ctx, const struct history *history)
{
	struct writer out = payload_writer(mem_ctx, sizeof(uint64_t) + sizeof(history->periods));

	if (out.data != NULL) {
		write_u32(&out, PERIODS);
		write_u32(&out, 0);
		for (unsigned i = 0; i < PERIODS; i++) {
			write_bytes(&out, &history->periods[(history->newest + i) % PERIODS],
				    sizeof(struct ctdb_statistics));
		}
	}
	return writer_bytes(&out);
}
