/*
 * The cluster lock as arbiter: its holder leads, even alone.
 *
 * Holding the lock does not show that the last holder has noticed losing it, so a new holder waits
 * a lease out, unless the note and its own grants tell it that there is none left to wait for.
 */
#include "server/membership/machine/machine_private.h"

#define FIRST_PAUSE_MS 2

static void give_order(struct machine *m, enum lock_order order)
{
	m->lock.order = m->out->lock_order = order;
	m->lock.ordered_ms = m->now_ms;
}

static void forget_lock(struct machine *m)
{
	m->lock.held = m->lock.reigning = false;
	m->lock.rival_seen_ms = 0;
	set_flag(m, STATUS_HOLDER, false);
}

static void let_go(struct machine *m, uint64_t pause_ms)
{
	forget_lock(m);
	m->out->release_lock = true;
	m->lock.next_try_ms = m->now_ms + pause_ms;
}

static struct nodeset other_holders(const struct machine *m)
{
	return nodes_flagged(m, nodeset_without(m->own.reach, m->self), STATUS_HOLDER);
}

/* The nodes that were there before, and may still be. */
static struct nodeset expected_nodes(const struct machine *m)
{
	struct nodeset nodes = m->view.epoch != 0 ? m->view.members : m->own.listed;

	return nodeset_minus(nodes, nodes_fenced(m, nodes));
}

/* A group of less than half gives larger ones a head start. */
static uint64_t head_start_ms(const struct machine *m)
{
	uint32_t size = nodeset_count(m->group), all = nodeset_count(expected_nodes(m));

	return 2 * size >= all ? 0 : (uint64_t)m->settings.timeout_ms * (all - size) / all;
}

static void confirm(struct machine *m, enum lock_order order, uint64_t now_ms,
		    const struct view *note)
{
	struct lock_state *lock = &m->lock;

	if (order == LOCK_TAKE) {
		lock->held = lock->was_held = true;
		lock->held_since_ms = now_ms;
		lock->note = note != NULL ? *note : (struct view){ 0 };
	} else if (order == LOCK_WRITE_NOTE) {
		lock->note = lock->noting;
	}
	lock->checked_ms = lock->ordered_ms;
	if (lock->rival_seen_ms != 0 && lock->checked_ms >= lock->rival_seen_ms) {
		set_flag(m, STATUS_LOCK_SHARED, true);
	}
}

void machine_lock_answered(struct machine *m, uint64_t now_ms, enum lock_result result,
			   const struct view *note)
{
	struct lock_state *lock = &m->lock;
	enum lock_order order = lock->order;

	lock->order = LOCK_NO_ORDER;
	set_flag(m, STATUS_LOCK_TROUBLE, result == LOCK_FAILED);
	if (result == LOCK_HELD) {
		confirm(m, order, now_ms, note);
		return;
	}
	forget_lock(m);
	lock->probed |= result == LOCK_BUSY && !nodeset_is_empty(other_holders(m));
	lock->outlived |= result == LOCK_BUSY && !m->settings.has_note && head_start_ms(m) > 0;
	lock->pause_ms = MIN(MAX(2 * lock->pause_ms, FIRST_PAUSE_MS), heartbeat_ms(m) / 2);
	lock->next_try_ms = now_ms + (result == LOCK_BUSY ? lock->pause_ms : 2 * heartbeat_ms(m));
}

/* Every node also tries once while another holds the lock, to see that it excludes. */
static void try_to_take(struct machine *m)
{
	bool wanted;

	if (head_start_ms(m) == 0 || !nodeset_is_empty(other_holders(m)) ||
	    !nodeset_is_empty(nodes_flagged(m, m->group, STATUS_FORCED))) {
		m->lock.outlived = false;
	}
	if (!nodeset_is_empty(other_holders(m))) {
		wanted = !m->lock.probed || has_flag(m, STATUS_LOCK_TROUBLE);
	} else {
		wanted = (m->leader == m->self || has_flag(m, STATUS_LOCK_TROUBLE)) &&
			 !m->lock.outlived && is_due(m, m->group_since_ms + head_start_ms(m));
	}
	/* Taking the lock may itself change the group, which ends any pause. */
	if (wanted && !has_flag(m, STATUS_SICK) &&
	    is_due(m, MAX(m->lock.next_try_ms, m->lock.ordered_ms + FIRST_PAUSE_MS))) {
		give_order(m, LOCK_TAKE);
	}
}

/* A rival that has checked its lock since we took ours has not simply lost it to us. */
static void watch_rivals(struct machine *m, struct nodeset rivals)
{
	uint64_t proof_ms = m->lock.held_since_ms + lease_wait_ms(m->settings.timeout_ms);

	nodeset_for_each(pnn, rivals) {
		if (m->nodes[pnn].heard.echo_ms >= proof_ms && m->lock.rival_seen_ms == 0) {
			m->lock.rival_seen_ms = m->now_ms;
		}
	}
}

/* Returns whether it is of any use to go on holding the lock. */
static bool keep(struct machine *m)
{
	struct nodeset rivals = nodeset_and(other_holders(m), m->group);
	struct electorate members = electorate_of_members(expected_nodes(m), m->view.epoch);
	struct survey survey;

	if (m->own.proposal.ready) {
		return true;
	}
	if (m->leader != m->self) {
		watch_rivals(m, rivals);
		return !nodeset_is_empty(rivals);
	}
	if (!nodeset_is_empty(nodes_flagged(m, m->group, STATUS_OUTGROWN))) {
		return false;
	}
	plan_survey(m, m->group, locking_note(m), &survey);
	return survey.verdict == VERDICT_MAY_FORM &&
	       (!m->lock.reigning || electorate_elects(&members, m->group));
}

/* This has to be said before the holder's smaller view is formed, but not for every newcomer. */
static bool is_outgrown(const struct machine *m)
{
	bool loses_members = !nodeset_within(m->view.members, m->group);

	return m->outgrown_since_ms != 0 && m->own.joined != 0 &&
	       !has_flag(m, STATUS_LOCK_TROUBLE) &&
	       is_due(m, m->outgrown_since_ms +
				 (loses_members ? 3 * heartbeat_ms(m) : m->settings.timeout_ms));
}

void locking_step(struct machine *m)
{
	struct lock_state *lock = &m->lock;
	bool was_holder = has_flag(m, STATUS_HOLDER);

	set_flag(m, STATUS_HOLDER, lock->held && !is_due(m, locking_lease_end_ms(m)));
	set_flag(m, STATUS_OUTGROWN, is_outgrown(m));
	/* Another holder that serves has rewritten the note. */
	if (!lock->held && !nodeset_is_empty(nodes_flagged(m, other_holders(m), STATUS_LEASED))) {
		lock->was_held = false;
	}
	/* The choice of the leader has to take a new holder into account first. */
	if (lock->order != LOCK_NO_ORDER || (has_flag(m, STATUS_HOLDER) && !was_holder)) {
		return;
	}
	if (!lock->held) {
		try_to_take(m);
	} else if (has_flag(m, STATUS_HOLDER) && !keep(m)) {
		let_go(m, m->leader == m->self ? m->settings.timeout_ms / 2 : 0);
	} else if (is_due(m, lock->checked_ms + heartbeat_ms(m))) {
		give_order(m, LOCK_CHECK);
	}
}

const struct view *locking_note(const struct machine *m)
{
	return m->lock.held ? &m->lock.note : NULL;
}

uint64_t locking_lease_end_ms(const struct machine *m)
{
	return m->lock.held ? m->lock.checked_ms + m->settings.timeout_ms : 0;
}

/* A node whose own access to the lock fails or hangs can follow all the same. */
bool locking_may_follow(const struct machine *m)
{
	const struct lock_state *lock = &m->lock;

	if (lock->held) {
		return m->leader == m->self;
	}
	return lock->probed || has_flag(m, STATUS_LOCK_TROUBLE) ||
	       (lock->order == LOCK_TAKE && is_due(m, lock->ordered_ms + m->settings.timeout_ms));
}

/*
 * Whether the members' own grants cover every lease of the last view, which this node was in. They
 * do if its leader is among them, who granted all. They also do if only that leader is missing,
 * provided that it needed one of them for its own lease.
 */
static bool grants_cover_last_view(const struct machine *m, struct nodeset members)
{
	const struct view *last = &m->view;
	uint32_t leader = epoch_leader(last->epoch);
	struct nodeset absent = nodeset_minus(last->members, members);

	if (last->epoch == 0 || last->epoch != m->lock.note.epoch) {
		return false;
	}
	return nodeset_has(members, leader) || nodeset_equal(nodes_fenced(m, absent), absent) ||
	       (nodeset_count(absent) == 1 && nodeset_count(last->members) > 2);
}

bool locking_wait_is_over(const struct machine *m, struct nodeset members)
{
	struct nodeset all = nodeset_or(m->own.listed, m->lock.note.members);

	return m->lock.reigning || nodeset_within(all, members) ||
	       grants_cover_last_view(m, members) ||
	       is_due(m, m->lock.held_since_ms + lease_wait_ms(m->settings.timeout_ms));
}

bool locking_publish(struct machine *m, const struct view *view)
{
	struct lock_state *lock = &m->lock;

	if (!m->settings.has_note && has_flag(m, STATUS_HOLDER)) {
		lock->note = *view;
	} else if (lock->note.epoch != view->epoch && lock->order == LOCK_NO_ORDER) {
		lock->noting = *view;
		m->out->note = &lock->noting;
		give_order(m, m->settings.has_note ? LOCK_WRITE_NOTE : LOCK_CHECK);
	}
	lock->reigning |= lock->note.epoch == view->epoch;
	return lock->note.epoch == view->epoch;
}
