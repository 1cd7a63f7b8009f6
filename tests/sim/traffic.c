/*
 * Counts the packets of membership in a cluster of any size, at rest and around single events.
 * The clocks are exact, nothing is lost, and the majority decides.
 */
#include "tests/sim/sim.h"

#include <inttypes.h>
#include <stdio.h>

#define TIMEOUT_MS 2000
#define DELAY_MS 1
#define DISK_MS 3
#define PATIENCE_MS (UINT64_C(3) * TIMEOUT_MS)

/* Long enough for the last statuses of a view change to have been sent. */
#define AFTERMATH_MS 20

#define PACKET_SIZE (2 * sizeof(uint32_t) + sizeof(struct heartbeat) + sizeof(struct status))

static struct nodeset running(const struct world *w)
{
	struct nodeset nodes = NO_NODES;

	nodeset_for_each(pnn, w->listed) {
		nodeset_put(&nodes, pnn, w->nodes[pnn].machine != NULL);
	}
	return nodes;
}

static void start_the_absent(struct world *w)
{
	nodeset_for_each(pnn, nodeset_minus(w->listed, running(w))) {
		node_start(w, &w->nodes[pnn]);
	}
}

static void crash_follower(struct world *w)
{
	node_crash(w, &w->nodes[(epoch_leader(w->latest.epoch) + 1) % w->count], true);
}

static void crash_leader(struct world *w)
{
	node_crash(w, &w->nodes[epoch_leader(w->latest.epoch)], true);
}

static void cut_power_of_a_third(struct world *w)
{
	for (uint32_t pnn = 2; pnn < w->count; pnn += 3) {
		node_crash(w, &w->nodes[pnn], false);
	}
}

static void print_row(const struct world *w, const char *title, uint64_t packets)
{
	uint64_t each = packets / nodeset_count(running(w));

	printf("%-24s %10" PRIu64 " %12" PRIu64 " %10" PRIu64 " %12" PRIu64 "\n", title, packets,
	       packets * PACKET_SIZE, each, each * PACKET_SIZE);
}

/* Heartbeats go on meanwhile, and are not counted. */
static void count_change(struct world *w, const char *title, void (*cause)(struct world *w))
{
	uint64_t before = w->updates, end_ms = w->now_ms + PATIENCE_MS;

	if (has_failed(w)) {
		return;
	}
	cause(w);
	while (!check_serving(w, running(w)) && !has_failed(w)) {
		world_run(w, 1);
		if (w->now_ms > end_ms) {
			fail(w, "%s: service does not return", title);
		}
	}
	world_run(w, AFTERMATH_MS);
	if (!has_failed(w)) {
		print_row(w, title, w->updates - before);
	}
}

static void count_rest(struct world *w)
{
	uint64_t before = w->heartbeats + w->updates;

	world_run(w, 1000);
	if (!has_failed(w)) {
		print_row(w, "A second at rest", w->heartbeats + w->updates - before);
	}
}

void traffic_count(struct world *w, uint32_t count)
{
	world_populate(w, count);
	w->counts_traffic = true;
	w->timeout_ms = TIMEOUT_MS;
	w->delay_ms = DELAY_MS;
	w->disk_ms = DISK_MS;
	for (uint32_t pnn = 0; pnn < count; pnn++) {
		w->nodes[pnn] = (struct node){ .pnn = pnn, .clock_offset_ms = 1 };
		nodeset_put(&w->listed, pnn, true);
	}
	printf("%-24s %10s %12s %10s %12s\n", "Sent", "packets", "bytes", "per node", "bytes");
	count_change(w, "All start at once", start_the_absent);
	count_rest(w);
	count_change(w, "A follower crashes", crash_follower);
	count_change(w, "It comes back", start_the_absent);
	count_change(w, "The leader crashes", crash_leader);
	count_change(w, "It comes back, to follow", start_the_absent);
	count_change(w, "A third lose power", cut_power_of_a_third);
}
