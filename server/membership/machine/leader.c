/*
 * The leader's half of a view change. Each phase needs every member, not just a majority.
 *
 * 1. It proposes an epoch and the members. Each puts its promise on disk, grants no more leases to
 *    the nodes left out, and reports when those that it has granted have run out.
 * 2. It plans the view from the members' records, which can no longer change. Each accepts it.
 * 3. It commits the view; under the cluster lock, by writing the note.
 */
#include "server/membership/machine/machine_private.h"

/* Links that come back after an outage may have to wait this long for address resolution. */
#define SHORTEST_OUTAGE_WAIT_MS 1500

/* A forced view outranks whatever the absent nodes may have done on their own. */
#define FORCED_ROUNDS 65536

/* Each proposal is a write on every member's disk, so those that keep failing are slowed down. */
#define PROMPT_PROPOSALS 32
#define LONGEST_PAUSE_MS 50

static void withdraw(struct machine *m)
{
	m->own.proposal = (struct proposal){ 0 };
}

static bool needs_new_view(const struct machine *m, const struct survey *survey)
{
	const struct view *now = &m->view;
	struct view next = *now;

	if (now->epoch == 0 || epoch_leader(now->epoch) != m->self ||
	    !nodeset_equal(now->members, survey->group) ||
	    (m->settings.has_lock && !m->lock.reigning)) {
		return true;
	}
	nodeset_for_each(pnn, survey->group) {
		const struct status *status = status_of(m, pnn);

		if (status->record.promised > now->epoch || status->joined != now->epoch ||
		    status->replace == now->epoch) {
			return true;
		}
	}
	plan_view(m, survey, &next);
	/* Nodes that this view has admitted are about to get their votes. */
	return !nodeset_equal(next.active, now->active) ||
	       !nodeset_equal(next.lmasters, now->lmasters) ||
	       (nodeset_equal(survey->voting, survey->group) &&
		memcmp(&next.electorate, &now->electorate, sizeof(next.electorate)) != 0);
}

static void watch_for_outage(struct machine *m)
{
	if (!has_flag(m, STATUS_LEASED)) {
		m->outage_epoch = m->view.epoch;
		m->outage_ms = m->now_ms;
	} else if (nodeset_within(m->view.members, m->group)) {
		m->outage_epoch = 0;
	}
}

/* A majority that meets again has its leases back at once, which does not end the outage. */
static bool follows_outage(const struct machine *m, const struct survey *survey)
{
	return nodeset_is_empty(nodes_flagged(m, survey->group, STATUS_LEASED)) ||
	       (m->outage_epoch != 0 && m->outage_epoch == survey->base->epoch);
}

uint64_t leader_patience_ms(const struct machine *m, const struct survey *survey)
{
	struct nodeset former = survey->base->epoch != 0 ? survey->base->members : m->own.listed;
	struct nodeset missing = nodeset_minus(former, survey->group);

	missing = nodeset_minus(missing, nodes_fenced(m, missing));
	if (nodeset_is_empty(missing)) {
		return 0;
	}
	/* After a total outage, the first to meet must not cost the others their clients. */
	if (!m->settings.has_lock && follows_outage(m, survey)) {
		uint64_t since_ms = has_flag(m, STATUS_LEASED) ? m->outage_ms : m->group_since_ms;

		return since_ms + MAX(m->settings.timeout_ms, SHORTEST_OUTAGE_WAIT_MS);
	}
	/* The first report of a broken link does not tell which end is at fault. */
	missing = nodeset_minus(missing, nodes_flagged(m, missing, STATUS_SICK));
	if (!nodeset_is_empty(nodeset_and(missing, m->own.reach))) {
		return m->group_since_ms + 2 * heartbeat_ms(m);
	}
	return 0;
}

static bool has_paused(const struct machine *m)
{
	return m->vain_proposals <= PROMPT_PROPOSALS ||
	       is_due(m,
		      m->proposed_ms + MIN(m->vain_proposals - PROMPT_PROPOSALS, LONGEST_PAUSE_MS));
}

static void propose(struct machine *m, const struct survey *survey)
{
	struct proposal *proposal = &m->own.proposal;
	uint64_t floor = MAX(MAX(m->record.promised, m->last_proposed), survey->base->epoch);

	nodeset_for_each(pnn, survey->group) {
		floor = MAX(floor, status_of(m, pnn)->record.promised);
	}
	if (m->settings.has_lock) {
		floor = MAX(floor, m->lock.note.epoch);
	}
	m->last_proposed = epoch_after(floor, survey->forced ? FORCED_ROUNDS : 1, m->self);
	m->proposed_ms = m->now_ms;
	m->vain_proposals++;
	*proposal = (struct proposal){
		.view = { .epoch = m->last_proposed, .members = survey->group },
		.founding = survey->base->epoch == 0,
	};
	if (proposal->founding) {
		proposal->view.cluster = hash_u64(m->settings.incarnation + m->last_proposed) | 1;
	}
}

/* Whether some member can never follow the proposal to its end. */
static bool is_spoiled(const struct machine *m)
{
	const struct view *view = &m->own.proposal.view;

	nodeset_for_each(pnn, view->members) {
		const struct status *status = status_of(m, pnn);

		if (!nodeset_has(m->own.reach, pnn) || (status->flags & STATUS_SICK) ||
		    (status->record.promised >= view->epoch && status->following != view->epoch)) {
			return true;
		}
	}
	return false;
}

static void gather_promises(struct machine *m, const struct survey *survey)
{
	struct proposal *proposal = &m->own.proposal;
	uint64_t forced_wait_ms = lease_wait_ms(m->settings.timeout_ms);

	nodeset_for_each(pnn, survey->group) {
		const struct status *status = status_of(m, pnn);

		if (status->following != proposal->view.epoch || !(status->flags & STATUS_CLEAR)) {
			return;
		}
	}
	if ((survey->forced && !is_due(m, m->proposed_ms + forced_wait_ms)) ||
	    (m->settings.has_lock && !locking_wait_is_over(m, survey->group))) {
		return;
	}
	plan_view(m, survey, &proposal->view);
	proposal->ready = true;
}

static void gather_acceptances(struct machine *m)
{
	const struct view *view = &m->own.proposal.view;

	nodeset_for_each(pnn, view->members) {
		if (status_of(m, pnn)->joined != view->epoch) {
			return;
		}
	}
	if (m->record.view.epoch == view->epoch &&
	    (!m->settings.has_lock || locking_publish(m, view))) {
		follower_commit(m);
		withdraw(m);
	}
}

void leader_step(struct machine *m)
{
	const struct proposal *proposal = &m->own.proposal;
	struct survey survey;

	watch_for_outage(m);
	if (is_spoiled(m) || (m->settings.has_lock && !m->lock.held)) {
		withdraw(m);
	}
	if (proposal->ready) {
		gather_acceptances(m);
		return;
	}
	if (m->leader != m->self || (m->settings.has_lock && !m->lock.held)) {
		withdraw(m);
		return;
	}
	plan_survey(m, m->group, locking_note(m), &survey);
	if (survey.verdict != VERDICT_MAY_FORM ||
	    !nodeset_equal(proposal->view.members, m->group) ||
	    proposal->founding != (survey.base->epoch == 0)) {
		withdraw(m);
	}
	if (proposal->view.epoch != 0) {
		gather_promises(m, &survey);
	} else if (survey.verdict == VERDICT_MAY_FORM && needs_new_view(m, &survey) &&
		   is_due(m, leader_patience_ms(m, &survey)) && has_paused(m)) {
		propose(m, &survey);
	}
}
