/* The links, as `ctdb links` and the metrics show them. */
#include "server/link/links.h"

#include "server/link/ports.h"

struct cursor {
	unsigned next;
	struct path_report path;
};

/* Goes through the paths by node, and then by preference. */
static bool next_path(const struct links *links, struct cursor *at)
{
	while (at->next < links_nodes(links)->count * MAX_PATHS) {
		unsigned here = at->next++;

		if (links_path(links, here / MAX_PATHS, here % MAX_PATHS, &at->path)) {
			return true;
		}
	}
	return false;
}

struct bytes links_report(TALLOC_CTX *mem_ctx, const struct links *links)
{
	struct path_report *reports =
		talloc_array(NULL, struct path_report, links_nodes(links)->count * MAX_PATHS);
	struct bytes encoded;
	size_t count = 0;

	if (reports == NULL) {
		return bytes_of(NULL, 0);
	}
	for (struct cursor at = { 0 }; next_path(links, &at);) {
		reports[count++] = at.path;
	}
	encoded = path_reports_encode(mem_ctx, reports, count);
	talloc_free(reports);
	return encoded;
}

static void label_path(struct metrics *m, const struct path_report *path)
{
	metrics_label(m, "peer", "%u", path->pnn);
	metrics_label(m, "kind", "%s", path->kind);
	metrics_label(m, "local", "%s", address_host_port(&path->local).text);
}

static void measure_states(const struct links *links, struct metrics *m)
{
	metrics_family(m, "link_state", "1 for the state that a path to another node is in.");
	for (struct cursor at = { 0 }; next_path(links, &at);) {
		for (uint32_t state = 0; state < PATH_STATES; state++) {
			label_path(m, &at.path);
			metrics_label(m, "state", "%s", path_state_name(state));
			metrics_value(m, state == at.path.state);
		}
	}
}

static void measure_traffic(const struct links *links, struct metrics *m)
{
	metrics_family(m, "link_encrypted", "1 if a key protects the path's connection.");
	for (struct cursor at = { 0 }; next_path(links, &at);) {
		label_path(m, &at.path);
		metrics_value(m, at.path.key[0] != '\0');
	}
	metrics_family(m, "link_round_trip_seconds", "The time of a probe, where it is known.");
	for (struct cursor at = { 0 }; next_path(links, &at);) {
		if (at.path.round_trip_ns != 0) {
			label_path(m, &at.path);
			metrics_value(m, (double)at.path.round_trip_ns / 1e9);
		}
	}
	metrics_family(m, "link_sent_bytes_total", "Sent on the path.");
	for (struct cursor at = { 0 }; next_path(links, &at);) {
		label_path(m, &at.path);
		metrics_value(m, (double)at.path.bytes_sent);
	}
	metrics_family(m, "link_received_bytes_total", "Received on the path.");
	for (struct cursor at = { 0 }; next_path(links, &at);) {
		label_path(m, &at.path);
		metrics_value(m, (double)at.path.bytes_received);
	}
}

static void measure_queues(const struct links *links, struct metrics *m)
{
	const struct ctdb_node_map *nodes = links_nodes(links);

	metrics_family(m, "peer_queue_bytes", "What another node has yet to acknowledge.");
	for (uint32_t pnn = 0; pnn < nodes->count; pnn++) {
		size_t queued = 0;

		if (pnn == links_self(links) || !nodes_has(nodes, pnn)) {
			continue;
		}
		for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
			queued += links_backlog(links, pnn, lane);
		}
		metrics_label(m, "peer", "%u", pnn);
		metrics_value(m, (double)queued);
	}
}

void links_measure(const struct links *links, struct metrics *m)
{
	measure_states(links, m);
	measure_traffic(links, m);
	measure_queues(links, m);
}
