/* The works of one process, which time single operations. */
#include <err.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"
#include "tests/bench/db_load/database.h"
#include "tests/bench/db_load/works.h"
#include "tests/bench/samples.h"

/* Leaves the cores to the daemons, and most records with their owners. */
#define TOUCH_PAUSE_MS 1

static struct database *nodes[MAX_NODES];
static size_t node_count;
static uint64_t keys, last_commit;

static void open_all(const struct order *order, bool persistent)
{
	keys = order->keys;
	for (node_count = 0; node_count < order->node_count; node_count++) {
		nodes[node_count] = database_open(order->sockets[node_count], persistent);
	}
}

static struct key own_key(uint64_t number)
{
	return (struct key){ .family = getpid(), .number = number };
}

void work_touch(const struct order *order)
{
	struct database *db = database_open(order->sockets[0], false);
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	uint64_t seed = (uint64_t)getpid() << 32, count = 0, longest_ns = 0, last_ns;

	printf("ready\n");
	fflush(stdout);
	last_ns = clock_now_ns();
	do {
		struct key old = { .number = hash_u64(seed + count) % order->keys };
		uint64_t before_ns = last_ns;

		database_add(db, count % 4 == 0 ? own_key(count) : old, 1);
		count++;
		last_ns = clock_now_ns();
		longest_ns = MAX(longest_ns, last_ns - before_ns);
	} while (poll(&input, 1, TOUCH_PAUSE_MS) == 0);
	printf("{\"count\": %" PRIu64 ", \"longest_ms\": %.2f}\n", count, (double)longest_ns / 1e6);
	database_close(db);
}

static void visit(uint64_t lap, uint64_t number)
{
	if (database_add(nodes[lap % node_count], own_key(number), 1) != lap + 1) {
		errx(1, "record %" PRIu64 " has lost a write", number);
	}
}

static void migrate(uint64_t number)
{
	visit(1 + number / keys, number % keys);
}

void work_migrate(const struct order *order)
{
	open_all(order, false);
	for (uint64_t number = 0; number < keys; number++) {
		visit(0, number);
	}
	time_operations(migrate, order->duration_ns);
}

void work_tour(const struct order *order)
{
	const struct key key = own_key(0);
	uint64_t start_ns, now_ns, count = 0, writes = 0;

	for (node_count = 0; node_count < order->node_count; node_count++) {
		nodes[node_count] = database_open_shared(order->sockets[node_count]);
	}
	samples_open();
	start_ns = now_ns = clock_now_ns();
	do {
		uint64_t before_ns = now_ns;

		database_add(nodes[writes++ % node_count], key, 1);
		while (++count % USES_PER_WRITE != 0) {
			if (database_get(nodes[count % node_count], key) != writes) {
				errx(1, "a read has missed write %" PRIu64, writes);
			}
		}
		now_ns = clock_now_ns();
		samples_add(now_ns - before_ns); /* Of the write and the reads together. */
	} while (now_ns < start_ns + order->duration_ns);
	printf("{\"count\": %" PRIu64 ", \"per_s\": %.1f, ", count,
	       (double)count * 1e9 / (double)(now_ns - start_ns));
	samples_print();
}

static void commit(uint64_t number)
{
	last_commit = database_commit(nodes[0], (struct key){ .number = number % keys });
}

void work_commit(const struct order *order)
{
	open_all(order, true);
	time_operations(commit, order->duration_ns);
	for (size_t i = 0; i < node_count; i++) {
		if (database_sequence_number(nodes[i]) != last_commit) {
			errx(1, "node %u lacks the last commit", nodes[i]->session.pnn);
		}
	}
}
