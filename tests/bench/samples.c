#include "tests/bench/samples.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "common/clock.h"
#include "common/util.h"

#define MAX_SAMPLES 4000000

static struct samples {
	size_t count;
	uint64_t ns[MAX_SAMPLES];
} * samples;

void samples_open(void)
{
	samples = mmap(NULL, sizeof(*samples), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	if (samples == MAP_FAILED) {
		err(1, "cannot share memory");
	}
}

void samples_add(uint64_t duration_ns)
{
	size_t index = __atomic_fetch_add(&samples->count, 1, __ATOMIC_RELAXED);

	if (index < MAX_SAMPLES) {
		samples->ns[index] = duration_ns;
	}
}

static int compare_u64(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

void samples_print(void)
{
	size_t count = MIN(samples->count, MAX_SAMPLES), median = count / 2, p99 = count * 99 / 100;

	qsort(samples->ns, count, sizeof(samples->ns[0]), compare_u64);
	printf("\"p50_us\": %.2f, \"p99_us\": %.2f}\n", (double)samples->ns[median] / 1000,
	       (double)samples->ns[p99] / 1000);
}

void time_operations(void (*operation)(uint64_t number), uint64_t duration_ns)
{
	uint64_t now_ns = clock_now_ns(), end_ns = now_ns + duration_ns, count = 0;

	samples_open();
	do {
		uint64_t before_ns = now_ns;

		operation(count++);
		now_ns = clock_now_ns();
		samples_add(now_ns - before_ns);
	} while (now_ns < end_ns);
	printf("{\"count\": %" PRIu64 ", ", count);
	samples_print();
}
