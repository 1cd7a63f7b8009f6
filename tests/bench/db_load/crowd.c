/* The works that have processes on all nodes at once. */
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "tests/bench/db_load/database.h"
#include "tests/bench/db_load/works.h"
#include "tests/bench/samples.h"

#define WRITERS_PER_NODE 4
#define FILL_BATCH 256

/* A prime, so that it keeps step with no pattern of the work. */
#define TIMED_ONE_IN 7

typedef uint64_t member_fn(const struct order *order, struct database *db, size_t index);

/* Shared by all processes. */
static struct crowd {
	pthread_barrier_t attached;
	uint64_t start_ns;
	uint64_t written; /* A count that the shared record has reached. */
	uint64_t counts[MAX_NODES * WRITERS_PER_NODE];
} * crowd;

static void share_crowd(size_t size)
{
	pthread_barrierattr_t shared;

	crowd = mmap(NULL, sizeof(*crowd), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	if (crowd == MAP_FAILED) {
		err(1, "cannot share memory");
	}
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&crowd->attached, &shared, size);
}

static void be_member(const struct order *order, member_fn *work, bool shared, size_t index)
{
	const char *socket_path = order->sockets[index % order->node_count];
	struct database *db;
	uint64_t unset = 0;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	db = shared ? database_open_shared(socket_path) : database_open(socket_path, false);
	pthread_barrier_wait(&crowd->attached);
	__atomic_compare_exchange_n(&crowd->start_ns, &unset, clock_now_ns(), false,
				    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	crowd->counts[index] = work(order, db, index);
	database_close(db);
	exit(0);
}

/* Returns the sum of the members' counts, and how many that is per second. */
static uint64_t run_crowd(const struct order *order, member_fn *work, bool shared, size_t size,
			  double *per_s)
{
	uint64_t total = 0;
	int status;

	share_crowd(size);
	samples_open();
	for (size_t i = 0; i < size; i++) {
		pid_t pid = fork();

		if (pid < 0) {
			err(1, "cannot fork");
		}
		if (pid == 0) {
			be_member(order, work, shared, i);
		}
	}
	while (wait(&status) > 0) {
		if (status != 0) {
			errx(1, "a client failed");
		}
	}
	for (size_t i = 0; i < size; i++) {
		total += crowd->counts[i];
	}
	*per_s = (double)total * 1e9 / (double)(clock_now_ns() - crowd->start_ns);
	return total;
}

static uint64_t fill(const struct order *order, struct database *db, size_t index)
{
	uint64_t step = order->node_count, count = 0;

	for (uint64_t first = index; first < order->keys; first += FILL_BATCH * step) {
		uint64_t end = MIN(order->keys, first + FILL_BATCH * step);

		for (uint64_t number = first; number < end; number += step) {
			database_call(db, (struct key){ .number = number });
		}
		for (uint64_t number = first; number < end; number += step) {
			database_await_call(db);
		}
		for (uint64_t number = first; number < end; number += step, count++) {
			database_add(db, (struct key){ .number = number }, 1);
		}
	}
	return count;
}

void work_fill(const struct order *order)
{
	double per_s;
	uint64_t total = run_crowd(order, fill, false, order->node_count, &per_s);

	printf("{\"count\": %" PRIu64 ", \"per_s\": %.1f}\n", total, per_s);
}

static uint64_t write_records(const struct order *order, struct database *db, size_t index)
{
	uint64_t seed = (uint64_t)index << 32, count = 0, now_ns = clock_now_ns();

	do {
		uint64_t before_ns = now_ns;

		database_add(db, (struct key){ .number = hash_u64(seed + count) % order->keys }, 1);
		now_ns = clock_now_ns();
		if (count++ % TIMED_ONE_IN == 0) {
			samples_add(now_ns - before_ns);
		}
	} while (now_ns < crowd->start_ns + order->duration_ns);
	return count;
}

/* Leaves the records spread evenly, so that no node starts with an advantage. */
static uint64_t sum_records(const struct order *order)
{
	uint64_t sum = 0;

	for (size_t node = 0; node < order->node_count; node++) {
		struct database *db = database_open(order->sockets[node], false);

		for (uint64_t number = node; number < order->keys; number += order->node_count) {
			sum += database_add(db, (struct key){ .number = number }, 0);
		}
		database_close(db);
	}
	return sum;
}

static void print_shares(size_t size, uint64_t total, double per_s)
{
	uint64_t least = UINT64_MAX;

	for (size_t i = 0; i < size; i++) {
		least = MIN(least, crowd->counts[i]);
	}
	printf("{\"count\": %" PRIu64 ", \"per_s\": %.1f, \"least_percent\": %g, ", total, per_s,
	       100.0 * (double)(least * size) / (double)total);
	samples_print();
}

void work_write(const struct order *order)
{
	size_t writers = order->node_count * WRITERS_PER_NODE;
	uint64_t before = sum_records(order), total, found;
	double per_s;

	total = run_crowd(order, write_records, false, writers, &per_s);
	found = sum_records(order) - before;
	if (found != total) {
		errx(1, "the records show %" PRIu64 " of %" PRIu64 " increments", found, total);
	}
	print_shares(writers, total, per_s);
}

static uint64_t share_record(const struct order *order, struct database *db, UNUSED size_t index)
{
	const struct key key = { .family = getppid() };
	uint64_t count = 0, now_ns = clock_now_ns();

	do {
		uint64_t before_ns = now_ns;

		while (++count % USES_PER_WRITE != 0) {
			uint64_t written = __atomic_load_n(&crowd->written, __ATOMIC_ACQUIRE);

			if (database_get(db, key) < written) {
				errx(1, "a read has missed write %" PRIu64, written);
			}
		}
		__atomic_store_n(&crowd->written, database_add(db, key, 1), __ATOMIC_RELEASE);
		now_ns = clock_now_ns();
		samples_add(now_ns - before_ns); /* Of the reads and the write together. */
	} while (now_ns < crowd->start_ns + order->duration_ns);
	return count;
}

void work_share(const struct order *order)
{
	size_t size = order->node_count * WRITERS_PER_NODE;
	double per_s;
	uint64_t total = run_crowd(order, share_record, true, size, &per_s);

	print_shares(size, total, per_s);
}
