#include "tests/bench/samples.h"

#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"

#define MAX_SAMPLES 4000000

static int compare_u64(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

void time_operations(void (*operation)(uint64_t number), uint64_t duration_ns)
{
	static uint64_t samples_ns[MAX_SAMPLES];
	uint64_t now_ns = clock_now_ns(), end_ns = now_ns + duration_ns;
	size_t count = 0, median, p99;

	do {
		uint64_t before_ns = now_ns;

		operation(count);
		now_ns = clock_now_ns();
		samples_ns[count++] = now_ns - before_ns;
	} while (now_ns < end_ns && count < MAX_SAMPLES);

	qsort(samples_ns, count, sizeof(samples_ns[0]), compare_u64);
	median = count / 2;
	p99 = count * 99 / 100;
	printf("{\"count\": %zu, \"p50_us\": %.2f, \"p99_us\": %.2f}\n", count,
	       (double)samples_ns[median] / 1000, (double)samples_ns[p99] / 1000);
}
