/*
 * Each daemon's main() runs until it enters the event loop, and there the next one is started.
 * The last plays the input. Then each loop fails, and main() clears up.
 */
#include "tests/fuzz/daemon/cluster.h"

#include <stdlib.h>
#include <tevent.h>

#include "server/database/private.h"
#include "tests/support/settle.h"

struct daemon;
static int take_over(struct daemon *d);
int daemon_main(int argc, const char **argv);

#undef tevent_loop_once
#define tevent_loop_once(ev) take_over(d)
#define main daemon_main
#include "server/main.c" /* NOLINT(bugprone-suspicious-include) */

#define TWO_NODES "127.0.0.1 127.0.1.1\n127.0.0.2 127.0.1.2\n"
#define START_MS 20000
#define ALL_WAITS_MS 20000

/* Each step of an input may cause a few. Beyond that the nodes must back off. */
#define FREE_DIALS 400
#define MS_PER_DIAL 20
#define FREE_SAVES 1000
#define MS_PER_SAVE 5

/* Each client and each lane may have announced a packet of the largest size. */
#define MAX_DAEMON_SIZE (12 * (size_t)CTDB_MAX_PACKET)

static struct {
	TALLOC_CTX *memory;
	unsigned count, started;
	struct daemon *daemons[CLUSTER_MAX_NODES];
	struct settler *settlers[CLUSTER_MAX_NODES];
	struct cluster_node nodes[CLUSTER_MAX_NODES];
	uint64_t patience_ms;
	void (*play)(void *arg);
	void *arg;
} cluster;

const struct cluster_node *cluster_node(unsigned number)
{
	return &cluster.nodes[number % cluster.count];
}

static void pass_time(uint64_t duration_ms)
{
	const uint64_t until_ns = time_after(duration_ms);

	do {
		for (unsigned i = 0; i < cluster.count; i++) {
			settle(cluster.settlers[i]);
		}
	} while (time_step(until_ns));
}

void cluster_wait(uint64_t duration_ms)
{
	duration_ms = MIN(duration_ms, cluster.patience_ms);
	cluster.patience_ms -= duration_ms;
	pass_time(duration_ms);
}

static bool all_run(void)
{
	for (unsigned i = 0; i < cluster.count; i++) {
		const struct daemon *d = cluster.daemons[i];

		if (life_state(d->failover->life) != CTDB_RUNSTATE_RUNNING ||
		    !members_serves(d->members) ||
		    nodeset_count(members_active(d->members)) != cluster.count) {
			return false;
		}
	}
	return true;
}

static void play_input(void)
{
	const uint64_t start_ms = clock_now_ms(), dials = wires_dials(), saves = store_saves();

	for (; !all_run(); pass_time(50)) {
		assert(clock_now_ms() - start_ms < START_MS);
	}
	cluster.play(cluster.arg);
	assert(wires_dials() - dials < FREE_DIALS + (clock_now_ms() - start_ms) / MS_PER_DIAL);
	assert(store_saves() - saves < FREE_SAVES + (clock_now_ms() - start_ms) / MS_PER_SAVE);
	for (unsigned i = 0; i < cluster.count; i++) {
		assert(talloc_total_size(cluster.daemons[i]) < MAX_DAEMON_SIZE);
	}
}

static void write_file(unsigned pnn, const char *name, const char *text)
{
	scratch_write(cluster.memory, talloc_asprintf(cluster.memory, "node%u/%s", pnn, name),
		      bytes_of_text(text));
}

static void lay_out(unsigned pnn, const char *base)
{
	static const char *const directories[] = { "volatile/", "persistent/", "state/" };

	write_file(
		pnn, "ctdb.conf",
		talloc_asprintf(cluster.memory, "[cluster]\nnode address = 127.0.0.%u\n", pnn + 1));
	write_file(pnn, "nodes", cluster.count == 1 ? "127.0.0.1\n" : TWO_NODES);
	write_file(pnn, "ctdb.tunables", "DatabaseHashSize = 7\n");
	write_file(pnn, "public_addresses", "10.0.0.1/8 eth0\n10.0.0.2/8 eth0\nfd00::1/64 eth0\n");
	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		scratch_path(cluster.memory,
			     talloc_asprintf(cluster.memory, "%s/var/%s", base, directories[i]));
	}
}

static void start_next(void)
{
	static unsigned laid_out;
	const unsigned pnn = cluster.started;
	const char *base = talloc_asprintf(cluster.memory, "node%u", pnn);

	if (pnn == laid_out) {
		lay_out(laid_out++, base);
	}
	setenv("CTDB_BASE", scratch_path(cluster.memory, base), 1);
	daemon_main(2, (const char *[]){ "ctdbd", "--interactive", NULL });
	assert(cluster.started > pnn);

	base = talloc_asprintf(cluster.memory, "%s/var/volatile/", base);
	scratch_remove(base);
	scratch_path(cluster.memory, base);
}

static int take_over(struct daemon *d)
{
	const unsigned pnn = cluster.started++;

	cluster.daemons[pnn] = d;
	cluster.settlers[pnn] = settler_new(d->ev, d->ev);
	cluster.nodes[pnn] = (struct cluster_node){ d->paths, d->links, d->databases->post };
	if (cluster.started < cluster.count) {
		start_next();
	} else {
		play_input();
	}
	return -1;
}

void cluster_run(TALLOC_CTX *memory, unsigned node_count, void (*play)(void *arg), void *arg)
{
	cluster = (typeof(cluster)){ .memory = memory,
				     .count = node_count,
				     .patience_ms = ALL_WAITS_MS,
				     .play = play,
				     .arg = arg };
	setenv("CTDB_TEST_MODE", "yes", 1);
	unsetenv("CTDB_SOCKET");
	time_reset();
	wires_tamper((struct tampering){ 0 });
	start_next();
}
