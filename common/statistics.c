#include "common/payload.h"

#define NS_PER_MS 1000000

void latency_add(struct ctdb_latency *latency, uint64_t duration_ns)
{
	double seconds = (double)duration_ns / 1e9;

	latency->min = latency->count == 0 ? seconds : MIN(latency->min, seconds);
	latency->max = MAX(latency->max, seconds);
	latency->total += seconds;
	latency->count += latency->count < INT32_MAX;
}

void lock_wait_begin(struct ctdb_lock_statistics *locks)
{
	locks->num_calls++;
	locks->num_current++;
}

/* CTDB's buckets end at 1 ms, 10 ms, 100 ms and 1 s, and double from there. */
void lock_wait_end(struct ctdb_lock_statistics *locks, uint64_t duration_ns)
{
	uint64_t end_ms = 1;
	unsigned bucket = 0;

	while (bucket < CTDB_BUCKETS - 1 && duration_ns >= end_ms * NS_PER_MS) {
		end_ms *= end_ms < 1000 ? 10 : 2;
		bucket++;
	}
	locks->buckets[bucket]++;
	locks->num_current -= locks->num_current > 0;
	latency_add(&locks->latency, duration_ns);
}
