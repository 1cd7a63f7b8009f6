#include "tests/sim/sim.h"

#define MAX_DRIFT_PPM 40000
#define SHUTDOWN_LIMIT_MS 3000

typedef void fault_fn(struct world *w, struct node *node);

/* From a moment to a few timeouts, with the short ones well represented. */
static uint64_t a_while(struct world *w)
{
	return w->now_ms + roll(w, roll(w, 2) ? w->timeout_ms : 4 * w->timeout_ms);
}

static bool is_awake(const struct world *w, const struct node *node)
{
	return node->machine != NULL && w->now_ms >= node->hung_until_ms;
}

static void cut(struct world *w, uint32_t a, uint32_t b, bool is_cut)
{
	w->links[a][b].cut = w->links[b][a].cut = is_cut;
}

static void partition(struct world *w, UNUSED struct node *node)
{
	uint64_t sides = 2 + roll(w, 2), side[SIM_MAX_NODES];

	for (uint32_t a = 0; a < w->count; a++) {
		side[a] = roll(w, sides);
		trace(w, "node %u is on side %d", a, (int)side[a]);
		for (uint32_t b = 0; b < a; b++) {
			cut(w, a, b, side[a] != side[b]);
		}
	}
}

static void isolate(struct world *w, struct node *node)
{
	trace(w, "node %u is cut off", node->pnn);
	for (uint32_t other = 0; other < w->count; other++) {
		cut(w, node->pnn, other, true);
	}
}

static void cut_one_link(struct world *w, struct node *node)
{
	uint32_t other = roll(w, w->count);

	w->links[node->pnn][other].cut = true;
	w->links[other][node->pnn].cut = roll(w, 2);
	trace(w, "node %u is not heard by node %u%s", node->pnn, other,
	      w->links[other][node->pnn].cut ? ", nor the reverse" : "");
}

static void clog_one_link(struct world *w, struct node *node)
{
	struct link *link = &w->links[node->pnn][roll(w, w->count)];
	uint64_t until_ms = a_while(w);

	trace(w, "a link from node %u holds its messages back", node->pnn);
	link->busy_until_ms = MAX(link->busy_until_ms, until_ms);
}

static void mend_links(struct world *w, UNUSED struct node *node)
{
	trace(w, "all links are mended");
	for (uint32_t a = 0; a < w->count; a++) {
		for (uint32_t b = 0; b < w->count; b++) {
			w->links[a][b].cut = false;
		}
	}
}

static void change_weather(struct world *w, UNUSED struct node *node)
{
	w->loss_percent = roll(w, 3) ? 0 : roll(w, 40);
	w->delay_ms = roll(w, 3) ? roll(w, 5) : roll(w, w->timeout_ms / 2);
	w->disk_ms = roll(w, 3) ? roll(w, 10) : roll(w, w->timeout_ms);
	trace(w, "loss %u%%, delay %u ms, disks %u ms", w->loss_percent, w->delay_ms, w->disk_ms);
}

static void crash(struct world *w, struct node *node)
{
	if (node->machine != NULL) {
		node_crash(w, node, roll(w, 2));
	}
}

/* Sets a view change going, so that the crash falls on one of its steps. */
static void crash_in_a_step(struct world *w, struct node *node)
{
	node->steps_to_live = 1 + roll(w, 6 * w->count);
	if (is_awake(w, node)) {
		machine_replace_view(node->machine);
		node_step(w, node);
	}
}

static void start(struct world *w, struct node *node)
{
	if (node->machine == NULL && nodeset_has(w->listed, node->pnn)) {
		node_start(w, node);
	}
}

static void start_all(struct world *w, UNUSED struct node *node)
{
	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		start(w, &w->nodes[pnn]);
	}
}

static void restart(struct world *w, struct node *node)
{
	crash(w, node);
	start(w, node);
}

/* Whether these could found a second cluster, which only the operator can join with the first. */
static bool could_found(const struct world *w, struct nodeset listed, uint32_t wiped)
{
	uint32_t blank = 0;

	nodeset_for_each(pnn, listed) {
		blank += pnn == wiped || w->nodes[pnn].disk.stamp == 0;
	}
	if (w->arbiter == ARBITER_MAJORITY) {
		return 2 * blank > nodeset_count(listed);
	}
	return blank > 0 && (wiped == NO_NODE || w->note.epoch == 0);
}

static bool lists_agree(const struct world *w)
{
	nodeset_for_each(pnn, w->listed) {
		if (w->nodes[pnn].machine != NULL &&
		    !nodeset_equal(w->nodes[pnn].listed, w->listed)) {
			return false;
		}
	}
	return w->arbiter != ARBITER_MAJORITY ||
	       nodeset_equal(w->latest.electorate.voters, w->listed);
}

/* If a disk is lost meanwhile, only the operator can say that the deleted node is down. */
static bool deleted_node_has_a_vote(const struct world *w)
{
	nodeset_for_each(pnn, w->listed) {
		const struct record *disk = &w->nodes[pnn].disk;

		if (!nodeset_within(disk->view.electorate.voters, w->listed) ||
		    (disk->stamp != disk->view.epoch &&
		     !nodeset_within(disk->view.previous.voters, w->listed))) {
			return true;
		}
	}
	return false;
}

static void wipe(struct world *w, struct node *node)
{
	node->disk = (struct record){ 0 };
	check_wiped(w, node);
	if (w->with_databases) {
		databases_wipe(w, node);
	}
}

static void lose_disk(struct world *w, struct node *node)
{
	if (lists_agree(w) && !deleted_node_has_a_vote(w) &&
	    !could_found(w, w->listed, node->pnn)) {
		crash(w, node);
		trace(w, "node %u loses its disk", node->pnn);
		wipe(w, node);
		start(w, node);
	}
}

static void hang(struct world *w, struct node *node)
{
	uint64_t until_ms = a_while(w);

	node->hung_until_ms = MAX(node->hung_until_ms, until_ms);
	trace(w, "node %u hangs for %d ms", node->pnn, (int)(node->hung_until_ms - w->now_ms));
}

static void break_disk(struct world *w, struct node *node)
{
	trace(w, "the disk of node %u is in trouble", node->pnn);
	if (roll(w, 4) > 0) {
		node->disk_fails_until_ms = a_while(w);
	} else {
		node->disk_hangs_until_ms = a_while(w) + roll(w, 5000);
	}
}

static void hang_a_client(struct world *w, struct node *node)
{
	trace(w, "a client of node %u is stuck in the kernel", node->pnn);
	node->client_stuck_until_ms = a_while(w) + roll(w, 5000);
}

static void break_lock(struct world *w, struct node *node)
{
	if (roll(w, 4) == 0 && w->arbiter == ARBITER_LOCK && !could_found(w, w->listed, NO_NODE)) {
		trace(w, "the lock and its note vanish");
		w->lock_holder = NO_NODE;
		w->note = (struct view){ 0 };
	} else if (roll(w, 2)) {
		trace(w, "node %u loses access to the lock", node->pnn);
		node->lock_fails_until_ms = a_while(w);
	} else {
		trace(w, "the storage frees the lock");
		w->lock_holder = NO_NODE;
	}
}

void node_shut_down(struct world *w, struct node *node)
{
	if (is_awake(w, node)) {
		trace(w, "node %u shuts down", node->pnn);
		machine_wish(node->machine, STATUS_LEAVING, true);
		node->leave_by_ms = w->now_ms + SHUTDOWN_LIMIT_MS;
		node_step(w, node);
	}
}

static const enum status_flag wishes[] = { STATUS_STOPPED, STATUS_BANNED, STATUS_NO_LEADER,
					   STATUS_NO_LMASTER };

static void change_wish(struct world *w, struct node *node)
{
	enum status_flag flag = wishes[roll(w, ARRAY_SIZE(wishes))];

	if (is_awake(w, node)) {
		machine_wish(node->machine, flag, !(machine_status(node->machine)->flags & flag));
		node_step(w, node);
	}
}

static void reload(struct world *w, struct node *node)
{
	if (is_awake(w, node) && !nodeset_equal(node->listed, w->listed)) {
		trace(w, "node %u reloads the nodes file", node->pnn);
		node->listed = w->listed;
		machine_set_listed(node->machine, w->listed);
		node_step(w, node);
	}
}

static bool all_are_admitted(const struct world *w)
{
	nodeset_for_each(pnn, w->latest.members) {
		if (w->nodes[pnn].disk.stamp != w->latest.epoch ||
		    w->nodes[pnn].disk.promised != w->latest.epoch) {
			return false;
		}
	}
	return true;
}

/* The operator adds a node, or removes one that is down, while all the others serve. */
static void edit_nodes_file(struct world *w, struct node *node)
{
	struct nodeset listed = w->listed;

	nodeset_put(&listed, node->pnn, !nodeset_has(listed, node->pnn));
	if (node->machine != NULL || !lists_agree(w) || !all_are_admitted(w) ||
	    !nodeset_equal(w->latest.members, nodeset_without(w->listed, node->pnn)) ||
	    (w->note.epoch == 0 && could_found(w, listed, NO_NODE))) {
		return;
	}
	trace(w, "the nodes file now lists %s", nodeset_text(listed).text);
	w->listed = listed;
	if (!nodeset_has(listed, node->pnn)) {
		wipe(w, node);
	}
	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		if (roll(w, 4) > 0) {
			reload(w, &w->nodes[pnn]);
		}
	}
}

static fault_fn *const faults[] = {
	partition,	 partition,	 isolate,    cut_one_link,
	cut_one_link,	 clog_one_link,	 mend_links, mend_links,
	mend_links,	 change_weather, crash,	     crash_in_a_step,
	crash_in_a_step, start,		 start_all,  start_all,
	restart,	 lose_disk,	 hang,	     hang,
	break_disk,	 hang_a_client,	 break_lock, node_shut_down,
	node_shut_down,	 change_wish,	 reload,     edit_nodes_file,
	edit_nodes_file,
};

void faults_set_up(struct world *w)
{
	static const uint32_t counts[] = { 1, 2, 2, 3, 3, 3, 3, 3, 3, 4,
					   4, 4, 5, 5, 5, 5, 6, 7, 8, 9 };
	static const enum arbiter arbiters[] = { ARBITER_MAJORITY, ARBITER_MAJORITY,
						 ARBITER_MAJORITY, ARBITER_LOCK,
						 ARBITER_LOCK,	   ARBITER_LOCK_WITHOUT_NOTE };

	world_populate(w, counts[roll(w, ARRAY_SIZE(counts))]);
	w->arbiter = arbiters[roll(w, ARRAY_SIZE(arbiters))];
	w->timeout_ms = roll(w, 4) ? 2000 : 300;
	w->delay_ms = w->disk_ms = 3;
	trace(w, "%u nodes, arbiter %d, timeout %u ms", w->count, w->arbiter, w->timeout_ms);
	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		w->nodes[pnn] = (struct node){
			.pnn = pnn,
			.drift_ppm = (int)roll(w, 3) * MAX_DRIFT_PPM - MAX_DRIFT_PPM,
			.clock_offset_ms = 1 + roll(w, MIB),
		};
		nodeset_put(&w->listed, pnn, pnn < 2 || roll(w, 10) > 0);
	}
	if (w->with_databases) {
		databases_set_up(w);
	}
	if (w->arbiter == ARBITER_LOCK_WITHOUT_NOTE || roll(w, 4) > 0) {
		start_all(w, NULL);
		world_run(w, w->timeout_ms);
	}
}

/* The leader gets more than its share. */
void faults_inject(struct world *w)
{
	uint32_t pnn = roll(w, 3) ? roll(w, w->count) : epoch_leader(w->latest.epoch);

	faults[roll(w, ARRAY_SIZE(faults))](w, &w->nodes[pnn]);
}

void faults_relieve(struct world *w)
{
	mend_links(w, NULL);
	start_all(w, NULL);
}

void faults_heal(struct world *w)
{
	uint64_t quiet_ms = w->now_ms + w->timeout_ms;

	mend_links(w, NULL);
	w->loss_percent = 0;
	w->delay_ms = w->disk_ms = 3;
	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		struct node *node = &w->nodes[pnn];

		node->steps_to_live = node->disk_fails_until_ms = node->lock_fails_until_ms = 0;
		quiet_ms = MAX(quiet_ms, MAX(node->hung_until_ms, node->disk_hangs_until_ms));
		quiet_ms = MAX(quiet_ms, node->client_stuck_until_ms);
	}
	world_run(w, quiet_ms - w->now_ms);
	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		struct node *node = &w->nodes[pnn];

		if (node->leave_by_ms != 0) {
			crash(w, node);
		}
		reload(w, node);
		for (size_t i = 0; node->machine != NULL && i < ARRAY_SIZE(wishes); i++) {
			machine_wish(node->machine, wishes[i], false);
		}
	}
	start_all(w, NULL);
}
