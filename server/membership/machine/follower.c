/*
 * A member's half of a view change, which the leader plays too, and what follows from it for
 * this node's clients. A node is a *tenant* from when it lets them in until it has them excluded.
 */
#include "server/membership/machine/machine_private.h"

static void exclude_clients(struct machine *m, struct nodeset heirs)
{
	if (has_flag(m, STATUS_TENANT)) {
		m->heirs = heirs;
		set_flag(m, STATUS_TENANT, false);
		m->excluding = m->out->exclude = true;
		m->excluding_since_ms = m->now_ms;
		m->out->lease_until_ms = m->guard_until_ms = 0;
	}
}

/* Only the leader of our own choice gets a promise, so two leaders cannot outbid each other. */
static void promise(struct machine *m)
{
	const struct proposal *proposal = &status_of(m, m->leader)->proposal;

	if (proposal->view.epoch <= m->record.promised || proposal->ready ||
	    epoch_leader(proposal->view.epoch) != m->leader ||
	    !nodeset_has(proposal->view.members, m->self) ||
	    (m->settings.has_lock && !locking_may_follow(m))) {
		return;
	}
	m->following = m->record.promised = proposal->view.epoch;
	m->following_members = proposal->view.members;
	if (proposal->founding && m->record.view.epoch == 0) {
		m->record.cluster = proposal->view.cluster;
	}
	/* Leases from before a restart may have been longer. */
	m->record.lease_ms = MAX(m->now_ms < m->old_grants_end_ms ? m->record.lease_ms : 0,
				 m->settings.timeout_ms);
}

static void accept_view(struct machine *m, const struct view *view)
{
	if (m->record.stamp != 0 && view->cluster != m->record.cluster) {
		m->following = 0;
		return;
	}
	/* The others take our records over once we have accepted, so the fence comes first. */
	if (!nodeset_has(view->survivors, m->self)) {
		exclude_clients(m, view->survivors);
	}
	if (m->excluding) {
		return;
	}
	m->record.view = *view;
	m->accepted = view->epoch;
	if (m->record.cluster != view->cluster) {
		m->record.cluster = 0;
	}
}

static void follow(struct machine *m)
{
	uint32_t leader = epoch_leader(m->following);
	const struct proposal *proposal = &status_of(m, leader)->proposal;

	if (m->following == 0 || m->following == m->accepted) {
		return;
	}
	if (!nodeset_has(m->own.reach, leader) || proposal->view.epoch != m->following) {
		m->following = 0;
	} else if (proposal->ready) {
		accept_view(m, &proposal->view);
	}
}

void follower_commit(struct machine *m)
{
	m->view = m->record.view;
	m->own.committed = m->view.epoch;
	m->record.cluster = m->view.cluster;
	m->forced_until_ms = m->vain_proposals = 0;
	lease_committed(m);
}

static void learn_from_others(struct machine *m)
{
	const struct view *ours = &m->record.view;

	nodeset_for_each(pnn, m->heard) {
		const struct status *status = status_of(m, pnn);
		const struct view *theirs = &status->record.view;

		if (theirs->cluster != ours->cluster || status->committed != theirs->epoch) {
			continue;
		}
		/* A leader that has lost its disk may use an epoch again, so compare it all. */
		if (m->own.joined == ours->epoch && m->view.epoch != ours->epoch &&
		    memcmp(theirs, ours, sizeof(*ours)) == 0) {
			follower_commit(m);
		}
		if (theirs->epoch > ours->epoch && !nodeset_has(theirs->members, m->self)) {
			exclude_clients(m, NO_NODES);
		}
	}
}

static bool may_let_clients_in(const struct machine *m)
{
	return nodeset_has(m->view.active, m->self) && machine_is_settled(m) && !m->excluding &&
	       m->own.record.stamp == m->view.epoch;
}

static void tend_clients(struct machine *m)
{
	uint64_t end_ms = lease_end_ms(m);

	m->lease_until_ms = MAX(m->lease_until_ms, end_ms);
	if (!has_flag(m, STATUS_TENANT) && may_let_clients_in(m)) {
		if (nodeset_has(m->view.survivors, m->self) || m->tenancy == m->view.epoch) {
			machine_replace_view(m); /* It counts on clients that we no longer have. */
		} else if (end_ms > m->now_ms) {
			set_flag(m, STATUS_TENANT, true);
			m->tenancy = m->view.epoch;
			m->lease_until_ms = end_ms;
		}
	}
	set_flag(m, STATUS_LEASED, !is_due(m, m->lease_until_ms));
	/* No view may be in sight to carry the order out, and a lease might return first. */
	if (!has_flag(m, STATUS_LEASED) && has_flag(m, STATUS_STOPPED | STATUS_BANNED)) {
		exclude_clients(m, NO_NODES);
	}
	if (has_flag(m, STATUS_LEASED) || m->forced_until_ms == 0) {
		m->forced_until_ms = 0;
		set_flag(m, STATUS_FORCED, false);
	}
	if (has_flag(m, STATUS_TENANT) && has_flag(m, STATUS_LEASED) &&
	    (m->lease_until_ms >= m->guard_until_ms + heartbeat_ms(m) / 4 ||
	     (m->lease_until_ms > m->guard_until_ms &&
	      is_due(m, m->guard_until_ms - heartbeat_ms(m))))) {
		m->out->lease_until_ms = m->guard_until_ms = m->lease_until_ms;
	}
}

void follower_show_progress(struct machine *m)
{
	const struct record *saved = &m->own.record;

	if (saved->view.epoch == m->accepted) {
		m->own.joined = m->accepted;
	}
	m->own.following = saved->promised == m->following ? m->following : 0;
	set_flag(m, STATUS_CLEAR,
		 m->own.following != 0 &&
			 (m->following == m->accepted ||
			  nodeset_is_empty(lease_holders_outside(m, m->following_members))));
}

void follower_step(struct machine *m)
{
	if (m->leader != NO_NODE) {
		promise(m);
	}
	follow(m);
	follower_show_progress(m);
	learn_from_others(m);
	tend_clients(m);
}
