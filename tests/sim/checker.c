/* The promises, judged only by what clients and disks would see. */
#include "tests/sim/sim.h"

#include <inttypes.h>

/* Without a note, a group cannot learn what another has done. It can only exclude it. */
static bool knows_history(const struct world *w)
{
	return w->arbiter != ARBITER_LOCK_WITHOUT_NOTE;
}

static void check_data(struct world *w, const struct view *view)
{
	struct nodeset sources = NO_NODES;

	/* A node may have lost its disk since it accepted the view. */
	nodeset_for_each(pnn, view->current) {
		nodeset_put(&sources, pnn, w->nodes[pnn].disk.view.epoch >= view->epoch);
	}
	/* This takes each view to have had commits. With databases, the real ones count. */
	if (!w->with_databases && !nodeset_is_empty(w->has_data) &&
	    !nodeset_within(sources, w->has_data)) {
		fail(w, "P2: view %" PRIx64 " takes its data from %s, but only %s had it",
		     view->epoch, nodeset_text(sources).text, nodeset_text(w->has_data).text);
	}
	if (nodeset_is_empty(w->has_data)) {
		w->has_data = sources;
	}
	w->witnesses = sources;
	w->caught_up = NO_NODES;
}

static bool follows_on(const struct view *view, const struct view *last)
{
	return view->epoch > last->epoch && view->cluster == last->cluster &&
	       nodeset_within(view->current, last->members) &&
	       nodeset_within(view->survivors, last->active);
}

static void check_commit(struct world *w, const struct view *view)
{
	trace(w, "view %" PRIx64 " is committed: %s; %s survive, %s current", view->epoch,
	      nodeset_text(view->members).text, nodeset_text(view->survivors).text,
	      nodeset_text(view->current).text);
	w->views++;
	if (!knows_history(w)) {
		w->forked |= w->latest.epoch != 0 && !follows_on(view, &w->latest);
		w->latest = *view;
		return;
	}
	/* A leader may learn late that all have accepted. If every disk is lost, epochs start over.
	 */
	if (view->epoch < w->latest.epoch && !nodeset_is_empty(w->witnesses)) {
		return;
	}
	if (w->latest.epoch != 0 && view->cluster != w->latest.cluster) {
		fail(w, "P2: a second cluster has been founded");
	}
	check_data(w, view);
	w->latest = *view;
	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		w->nodes[pnn].doomed |= !nodeset_has(view->survivors, pnn);
	}
}

static void check_clients(struct world *w, const struct node *node)
{
	if (node->doomed) {
		fail(w, "P3: clients run on node %u, though a view has gone on without them",
		     node->pnn);
	}
	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		const struct node *other = &w->nodes[pnn];

		if (node_runs_clients(w, other) && other->view.epoch >= node->view.epoch &&
		    node->view.epoch != 0 && !nodeset_has(other->view.members, node->pnn)) {
			fail(w, "P1: nodes %u and %u both serve, in views %" PRIx64 " and %" PRIx64,
			     node->pnn, pnn, node->view.epoch, other->view.epoch);
		}
	}
}

void check_step(struct world *w, struct node *node, const struct effects *effects)
{
	const struct view *view = machine_view(node->machine);
	const struct status *status = machine_status(node->machine);

	if (view->epoch != node->view.epoch) {
		if (view->epoch < node->view.epoch) {
			fail(w, "the epoch of node %u has gone back", node->pnn);
		}
		node->view = *view;
		if (epoch_leader(view->epoch) == node->pnn) {
			check_commit(w, view);
		}
	}
	/* A member has caught up once it has stamped the view. */
	if (node->disk.stamp == w->latest.epoch && nodeset_has(w->latest.members, node->pnn)) {
		nodeset_put(&w->has_data, node->pnn, true);
		nodeset_put(&w->witnesses, node->pnn, true);
	}
	if (status->record.promised > node->disk.promised) {
		fail(w, "node %u has given a promise that is not on its disk", node->pnn);
	}
	if (status->flags & STATUS_LOCK_SHARED) {
		fail(w, "node %u blames a lock that works", node->pnn);
	}
	if (effects->lease_until_ms != 0 && !node->has_clients) {
		trace(w, "node %u lets clients in", node->pnn);
		node->let_in_ms = w->now_ms;
		node->doomed = knows_history(w) && view->epoch != w->latest.epoch;
	}
	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		/* All pairs at each step would take too long in a large cluster. */
		if (w->count > SIM_MAX_NODES && pnn != node->pnn) {
			continue;
		}
		if (node_runs_clients(w, &w->nodes[pnn]) ||
		    (pnn == node->pnn && effects->lease_until_ms != 0)) {
			check_clients(w, &w->nodes[pnn]);
		}
	}
}

/* A view's commits begin when all its members have caught up, and go to those alone. */
void check_caught_up(struct world *w, const struct node *node, uint64_t epoch)
{
	if (epoch != w->latest.epoch) {
		return;
	}
	nodeset_put(&w->caught_up, node->pnn, true);
	if (nodeset_equal(w->caught_up, w->latest.members)) {
		w->has_data = w->caught_up;
	}
}

void check_wiped(struct world *w, struct node *node)
{
	nodeset_put(&w->caught_up, node->pnn, false);
	nodeset_put(&w->witnesses, node->pnn, false);
	nodeset_put(&w->has_data, node->pnn, false);
}

bool check_serving(const struct world *w, struct nodeset nodes)
{
	nodeset_for_each(pnn, nodes) {
		const struct node *node = &w->nodes[pnn];

		if (!node_runs_clients(w, node) || node->view.epoch != w->latest.epoch ||
		    !machine_is_settled(node->machine)) {
			return false;
		}
	}
	return nodeset_equal(w->latest.lmasters, nodes);
}

bool check_votes_are_home(const struct world *w)
{
	const struct electorate *electorate = &w->latest.electorate;

	return w->arbiter != ARBITER_MAJORITY ||
	       (nodeset_equal(electorate->voters, w->listed) && nodeset_is_empty(electorate->lent));
}
