/*
 * A lease is the assurance that no view without this node will be committed before it ends.
 *
 * A node counts it from when it *sent* the heartbeat that was echoed with a grant; the granting
 * node counts from when it received that heartbeat, and adds a margin. Under the majority arbiter
 * a lease needs grants from a majority, which overlaps the members of any later view, and each of
 * those waits out its own grants. Under the cluster lock it comes from the holder alone.
 */
#include "server/membership/machine/machine_private.h"

#include <stdlib.h>

/* The margin is for the guard to act, and for clocks whose rates differ by up to 8%. */
#define FENCE_ALLOWANCE_MS 50

uint64_t lease_wait_ms(uint64_t lease_ms)
{
	return lease_ms + lease_ms / 10 + FENCE_ALLOWANCE_MS;
}

static void vouch_until(struct machine *m, uint32_t pnn, uint64_t until_ms)
{
	m->nodes[pnn].granted_until_ms = MAX(m->nodes[pnn].granted_until_ms, until_ms);
}

/* The last incarnation may have granted leases up to its end; to anyone, if the disk is lost. */
void lease_start(struct machine *m)
{
	const struct record *record = &m->record;

	m->old_grants_end_ms =
		m->now_ms + lease_wait_ms(MAX(record->lease_ms, m->settings.timeout_ms));
	nodeset_for_each(pnn, record->view.epoch != 0 ? record->view.members : m->own.listed) {
		vouch_until(m, pnn, m->old_grants_end_ms);
	}
}

/* Those old grants are void for nodes that a committed view has left out since. */
void lease_heard(struct machine *m, uint32_t pnn)
{
	const struct status *status = status_of(m, pnn);
	const struct view *ours = &m->record.view, *theirs = &status->record.view;

	if (m->accepted != 0 || theirs->epoch == 0 || status->committed != theirs->epoch ||
	    (ours->epoch != 0 &&
	     (theirs->cluster != ours->cluster || theirs->epoch < ours->epoch))) {
		return;
	}
	/* Under the lock, a holder that has lost its disk may have granted in any later view. */
	if (ours->epoch == 0 && m->settings.has_lock) {
		return;
	}
	nodeset_for_each(absent, nodeset_minus(m->own.listed, theirs->members)) {
		m->nodes[absent].granted_until_ms = 0;
	}
}

static bool may_grant(const struct machine *m, uint32_t pnn)
{
	const struct contact *node = &m->nodes[pnn];
	const struct view *view = &m->record.view;

	if (m->own.joined == 0 || node->status.joined == 0 || node->fenced ||
	    node->status.record.view.cluster != view->cluster) {
		return false;
	}
	if (!nodeset_has(view->members, pnn) || !nodeset_has(m->own.record.view.members, pnn) ||
	    (m->following != 0 && !nodeset_has(m->following_members, pnn))) {
		return false;
	}
	/* One that has been left out in between must have heard of it, or it would just resume. */
	return nodeset_has(view->survivors, pnn) || node->status.joined >= view->epoch;
}

void lease_grant(struct machine *m, uint32_t pnn, struct heartbeat *heartbeat)
{
	uint64_t own_end_ms = m->lock.reigning ? m->lease_until_ms : 0;

	if (!may_grant(m, pnn)) {
		return;
	}
	heartbeat->grant_ms = m->settings.timeout_ms;
	if (own_end_ms > m->now_ms) {
		heartbeat->bound_ms = MIN(own_end_ms - m->now_ms, m->settings.timeout_ms);
	}
	vouch_until(m, pnn, m->nodes[pnn].heard_ms + lease_wait_ms(m->settings.timeout_ms));
}

/* The survivors' leases may rest on nodes that have no say from this view on. */
void lease_committed(struct machine *m)
{
	struct nodeset survivors = m->view.survivors;

	nodeset_for_each(pnn, nodeset_minus(survivors, nodes_fenced(m, survivors))) {
		vouch_until(m, pnn, m->now_ms + lease_wait_ms(m->settings.timeout_ms));
	}
}

struct nodeset lease_holders_outside(const struct machine *m, struct nodeset members)
{
	struct nodeset holders = NO_NODES;

	for (uint32_t pnn = 0; pnn < MAX_NODES; pnn++) {
		nodeset_put(&holders, pnn,
			    !nodeset_has(members, pnn) &&
				    !is_due(m, m->nodes[pnn].granted_until_ms));
	}
	return holders;
}

static uint64_t earlier(uint64_t a_ms, uint64_t b_ms)
{
	return MIN(a_ms, b_ms);
}

struct grant {
	uint64_t end_ms;
	uint32_t pnn;
};

static int latest_first(const void *a, const void *b)
{
	uint64_t first = ((const struct grant *)a)->end_ms,
		 second = ((const struct grant *)b)->end_ms;

	return (first < second) - (first > second);
}

static uint64_t grant_end_ms(const struct machine *m, uint32_t pnn, uint32_t grant_ms)
{
	return grant_ms != 0 ? m->nodes[pnn].heard.echo_ms + MIN(grant_ms, m->settings.timeout_ms)
			     : 0;
}

/* Until when the grants of a majority last. */
static uint64_t majority_end_ms(const struct machine *m, const struct electorate *electorate)
{
	struct nodeset granting = NO_NODES;
	struct grant grants[MAX_NODES];
	size_t count = 0;

	nodeset_for_each(pnn, nodeset_with(m->heard, m->self)) {
		/* A node that has lost its disk has also forgotten what it has granted. */
		if (m->settings.has_lock ||
		    status_of(m, pnn)->record.cluster == m->record.view.cluster) {
			grants[count].pnn = pnn;
			grants[count++].end_ms =
				pnn == m->self ? m->now_ms + m->settings.timeout_ms
					       : grant_end_ms(m, pnn, m->nodes[pnn].heard.grant_ms);
		}
	}
	qsort(grants, count, sizeof(grants[0]), latest_first);
	for (size_t i = 0; i < count; i++) {
		nodeset_put(&granting, grants[i].pnn, true);
		if (electorate_elects(electorate, granting)) {
			return grants[i].end_ms;
		}
	}
	return 0;
}

/* The holder needs half of its members too, which lets them tell when its lease has ended. */
static uint64_t end_under_lock_ms(const struct machine *m)
{
	uint32_t leader = epoch_leader(m->record.view.epoch);
	struct electorate members = electorate_of_members(m->view.members, m->view.epoch);

	if (leader != m->self) {
		return grant_end_ms(m, leader, m->nodes[leader].heard.bound_ms);
	}
	return m->lock.reigning ? earlier(locking_lease_end_ms(m), majority_end_ms(m, &members))
				: 0;
}

uint64_t lease_end_ms(const struct machine *m)
{
	const struct view *view = &m->record.view;
	uint64_t end_ms;

	if (m->own.joined == 0) {
		return 0;
	}
	if (m->settings.has_lock) {
		return end_under_lock_ms(m);
	}
	end_ms = majority_end_ms(m, &view->electorate);
	return m->view.epoch == view->epoch ? end_ms
					    : earlier(end_ms, majority_end_ms(m, &view->previous));
}
