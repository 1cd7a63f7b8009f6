/* The metrics of views and leases. */
#include "server/membership/members_private.h"

#include "common/clock.h"
#include "common/protocol.h"

#define MINUTE_MS 60000

static uint64_t lease_left_ms(const struct members *members, uint64_t now_ms)
{
	return MAX(machine_lease_until_ms(members->machine), now_ms) - now_ms;
}

/* From 1, so that a zeroed struct is of no minute. */
static uint64_t minute_of(uint64_t now_ms)
{
	return now_ms / MINUTE_MS + 1;
}

void measures_note_lease(struct members *members, uint64_t now_ms)
{
	const struct low_margin now = { minute_of(now_ms), lease_left_ms(members, now_ms) };
	struct low_margin *low =
		&members->low_margins[now.minute % ARRAY_SIZE(members->low_margins)];

	if (members_is_tenant(members) &&
	    (low->minute != now.minute || now.left_ms < low->left_ms)) {
		*low = now;
	}
}

static void measure_lease(const struct members *members, struct metrics *m)
{
	const uint64_t now_ms = clock_now_ms(), left_ms = lease_left_ms(members, now_ms);
	uint64_t lowest_ms = left_ms;

	for (size_t i = 0; i < ARRAY_SIZE(members->low_margins); i++) {
		const struct low_margin *low = &members->low_margins[i];

		if (low->minute != 0 && low->minute + 1 >= minute_of(now_ms)) {
			lowest_ms = MIN(lowest_ms, low->left_ms);
		}
	}
	metrics_single(m, "lease_length_seconds", "The failure timeout.",
		       members->settings.config->failure_timeout_ms / 1e3);
	metrics_single(m, "lease_margin_seconds",
		       "What is left of the lease. At 0 the clients are paused.",
		       (double)left_ms / 1e3);
	metrics_single(m, "lease_lowest_margin_seconds",
		       "The least that was left in the last one to two minutes.",
		       (double)lowest_ms / 1e3);
}

static void measure_nodes(const struct ctdb_node_map *map, struct metrics *m)
{
	static const struct {
		const char *name;
		uint32_t flag;
	} states[] = {
		{ "ok", 0 },
		{ "disconnected", CTDB_NODE_DISCONNECTED },
		{ "unhealthy", CTDB_NODE_UNHEALTHY },
		{ "disabled", CTDB_NODE_DISABLED },
		{ "banned", CTDB_NODE_BANNED },
		{ "stopped", CTDB_NODE_STOPPED },
	};

	metrics_family(m, "node_state", "1 for each state that this node sees a node in.");
	for (uint32_t pnn = 0; pnn < map->count; pnn++) {
		const uint32_t flags = map->nodes[pnn].flags;

		for (size_t i = 0; nodes_has(map, pnn) && i < ARRAY_SIZE(states); i++) {
			metrics_label(m, "node", "%u", pnn);
			metrics_label(m, "state", "%s", states[i].name);
			metrics_value(m, flags == states[i].flag || (flags & states[i].flag) != 0);
		}
	}
}

void members_measure(struct members *members, struct metrics *m)
{
	const uint32_t leader = members_leader(members),
		       generation = members_vnn_map(members)->generation;
	const bool is_member = leader != CTDB_UNKNOWN_PNN,
		   serves = generation != CTDB_INVALID_GENERATION;

	metrics_single(m, "start_time_seconds", "When the daemon started, since 1970.",
		       (double)members->times.started.tv_sec);
	metrics_single(m, "serving", "1 while this node's clients may run.", serves);
	metrics_single(m, "recovering", "1 unless this node serves in a settled view.",
		       members_in_recovery(members));
	metrics_single(m, "view_generation", "The generation, or 0 unless this node serves.",
		       serves ? generation : 0);
	metrics_single(m, "view_leader", "The leader's number, or -1 outside a view.",
		       is_member ? (double)leader : -1);
	metrics_single(m, "view_members", "The nodes in this node's view.",
		       is_member ? nodeset_count(members_view(members)->members) : 0);
	metrics_single(m, "views_total", "Views that this node has been in.",
		       members->settings.counters->num_recoveries);
	metrics_histogram(m, "view_change_seconds",
			  "From the first sign of a change until all members have caught up.",
			  &members->view_changes);
	measure_nodes(members_node_map(members), m);
	measure_lease(members, m);
}
