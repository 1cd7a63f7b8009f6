/*
 * Two nodes' links connect by two paths, talk, reconnect and talk again. Whichever allocation
 * fails, packets come in order and none is lost unless the session ends; then a new one works.
 */
#include <errno.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/findings.h"
#include "common/log.h"
#include "common/payload_links.h"
#include "server/link/links.h"
#include "tests/memory/shortage.h"
#include "tests/support/settle.h"
#include "tests/support/unit.h"

#define PATIENCE_MS 20000
#define LARGEST (300 * KIB) /* More than a frame. */

static const uint32_t sizes[] = { 8, 5000, LARGEST, 100 };

static struct node {
	struct links *links;
	bool up;
	unsigned losses;
	uint32_t sent, received; /* In this session. */
	struct ctdb_statistics counters;
} nodes[2];

static struct {
	struct links_settings settings;
	struct tunables tunables;
	struct settler *settler;
} rig;

static struct bytes packet_number(uint32_t number)
{
	static uint8_t buffer[LARGEST];
	const uint32_t head[] = { sizes[number % ARRAY_SIZE(sizes)], number };

	memset(buffer, (int)number, head[0]);
	return bytes_of(memcpy(buffer, head, sizeof(head)), head[0]);
}

static int on_packet(void *arg, UNUSED uint32_t pnn, struct bytes packet,
		     UNUSED struct error *error)
{
	struct node *node = arg;

	assert_true(node->up);
	assert_true(bytes_equal(packet, packet_number(node->received++)));
	return 0;
}

static void on_changed(void *arg, UNUSED uint32_t pnn, bool up)
{
	struct node *node = arg;

	assert_true(node->up != up);
	assert_true(up || shortage_has_struck());
	node->up = up;
	node->losses += !up;
	node->sent = node->received = 0;
}

static int start(TALLOC_CTX *memory, uint32_t pnn)
{
	static const struct links_handlers handlers = { .changed = on_changed,
							.packet[LANE_RELAY] = on_packet };
	const struct host host = { .address = rig.settings.nodes->map->nodes[pnn].address };
	struct links_settings settings = rig.settings;
	struct node *node = &nodes[pnn];
	struct error error;
	int ret;

	settings.node_address = &host;
	settings.counters = &node->counters;
	if ((ret = links_new(memory, &settings, &node->links, &error)) != 0 ||
	    (ret = links_watch(node->links, node->links, &handlers, node)) != 0 ||
	    (ret = links_set_terms(node->links, bytes_of("terms", 5), &error)) != 0 ||
	    (ret = links_start(node->links, &error)) != 0) {
		TALLOC_FREE(node->links);
	}
	return ret;
}

static bool has_both_paths(const struct node *node)
{
	struct path_report *paths;
	struct bytes report;
	bool both;

	shortage_pause(true);
	report = links_report(NULL, node->links);
	assert_int_equal(path_reports_decode((void *)report.data, report, &paths), 0);
	both = talloc_array_length(paths) == 2 && paths[0].state != PATH_DOWN &&
	       paths[1].state != PATH_DOWN;
	talloc_free((void *)report.data);
	shortage_pause(false);
	return both;
}

static bool are_in_step(void)
{
	return has_both_paths(&nodes[0]) && has_both_paths(&nodes[1]) &&
	       nodes[0].received == nodes[1].sent && nodes[1].received == nodes[0].sent;
}

/* The shortage ends once the nodes have done all that they can. */
static void await_step(void)
{
	const uint64_t start_ms = clock_now_ms();

	while (settle(rig.settler) || !are_in_step()) {
		assert_true(clock_now_ms() - start_ms < PATIENCE_MS);
		if (shortage_has_struck()) {
			shortage_end();
		}
		usleep(500);
	}
}

static void talk(void)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		const struct bytes packet = packet_number(nodes[i % 2].sent++);
		const struct iovec iov = iov_of(packet.data, packet.size);

		links_send(nodes[i % 2].links, 1 - i % 2, LANE_RELAY, &iov, 1);
	}
}

/* Cases run side by side, so each process takes loopback addresses of its own. */
static void prepare(TALLOC_CTX *memory)
{
	struct tevent_context *ev = tevent_context_init(memory);
	const char *net =
		talloc_asprintf(memory, "127.%d.%d", getpid() >> 8 & 0xFF, getpid() & 0xFF);
	char *list = talloc_asprintf(memory, "%s.211 %s.213\n%s.212 %s.214\n", net, net, net, net);
	struct findings findings = { 0 };

	memset(nodes, 0, sizeof(nodes));
	tunables_read(&rig.tunables, "/nonexistent", &findings);
	rig.settler = settler_new(ev, ev);
	rig.settings = (struct links_settings){
		.timers = timers_new(ev, ev),
		.nodes = nodes_parse(memory, list, "nodes", &findings),
		.kinds = { 1, { LINK_TCP } },
		.failure_timeout_ms = 30,
		.tunables = &rig.tunables,
	};
}

static void play(TALLOC_CTX *memory)
{
	unsigned losses;

	prepare(memory);
	shortage_begin();
	for (uint32_t pnn = 0; pnn < 2; pnn++) {
		int ret = start(memory, pnn);

		if (ret != 0) {
			assert_int_equal(ret, ENOMEM);
			shortage_end();
			assert_int_equal(start(memory, pnn), 0);
		}
	}
	await_step();
	talk();
	await_step();
	talk();
	links_reconnect(nodes[0].links, 1, "it is a test");
	await_step();
	shortage_end();

	losses = nodes[0].losses + nodes[1].losses;
	talk();
	await_step();
	assert_int_equal(nodes[0].losses + nodes[1].losses, losses);
	assert_true(nodes[0].received >= ARRAY_SIZE(sizes));
	talloc_free(nodes[0].links);
	talloc_free(nodes[1].links);
}

static void sessions_survive_each_failed_allocation(UNUSED void **state)
{
	log_set_level(LEVEL_ERROR);
	assert_true(shortage_explore(play) > 50);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sessions_survive_each_failed_allocation),
	};

	return unit_main(argc, argv, tests);
}
