#include "server/membership/machine/machine_private.h"

/* A write or an exclusion that takes longer than this, and than two timeouts, makes a node sick. */
#define PATIENCE_MS 4000

/* How long an override waits for a view to use it, in timeouts. */
#define FORCE_TIMEOUTS 30

struct machine *machine_new(TALLOC_CTX *mem_ctx, const struct machine_settings *settings,
			    const struct record *saved, uint64_t now_ms)
{
	struct machine *m = talloc_zero(mem_ctx, struct machine);

	if (m == NULL) {
		return NULL;
	}
	m->settings = *settings;
	m->self = settings->pnn;
	m->now_ms = m->group_since_ms = now_ms;
	m->record = m->own.record = *saved;
	m->own.committed = saved->stamp;
	m->own.listed = settings->listed;
	m->own.flags = STATUS_DATABASES;
	m->leader = NO_NODE;
	lease_start(m);
	return m;
}

struct nodeset nodes_flagged(const struct machine *m, struct nodeset among, uint64_t flags)
{
	nodeset_for_each(pnn, among) {
		nodeset_put(&among, pnn, (status_of(m, pnn)->flags & flags) != 0);
	}
	return among;
}

struct nodeset nodes_fenced(const struct machine *m, struct nodeset among)
{
	nodeset_for_each(pnn, among) {
		nodeset_put(&among, pnn, m->nodes[pnn].fenced);
	}
	return among;
}

bool machine_is_foreign(const struct machine *m, uint32_t pnn)
{
	const struct record *theirs = &status_of(m, pnn)->record;

	return theirs->stamp != 0 && m->record.stamp != 0 && theirs->cluster != m->record.cluster;
}

/* Its clients are gone, and whatever it took part in is void. */
static void forget_incarnation(struct machine *m, uint32_t pnn)
{
	m->nodes[pnn].granted_until_ms = 0;
	if (nodeset_has(m->own.proposal.view.members, pnn)) {
		m->own.proposal = (struct proposal){ 0 };
	}
	if (epoch_leader(m->following) == pnn) {
		m->following = 0;
	}
}

void machine_heard(struct machine *m, uint64_t now_ms, uint32_t pnn,
		   const struct heartbeat *heartbeat, const struct status *status)
{
	struct contact *node = &m->nodes[pnn];

	if (heartbeat->incarnation != node->heard.incarnation) {
		/* A daemon starts only after the guard of the one before has done its work. */
		if (nodeset_has(m->heard, pnn)) {
			forget_incarnation(m, pnn);
		}
		node->fenced = false;
	}
	if (memcmp(&node->status, status, sizeof(*status)) != 0) {
		node->status = *status;
		m->regroup = true;
	}
	/* Answer at once while making contact, but not for ever if it cannot succeed. */
	if (heartbeat->incarnation != node->heard.incarnation ||
	    (!nodeset_has(m->own.reach, pnn) && now_ms > node->heard_ms + heartbeat_ms(m) / 2)) {
		nodeset_put(&m->send_due, pnn, true);
	}
	node->heard = *heartbeat;
	node->heard_ms = now_ms;
	if (heartbeat->echo_incarnation != m->settings.incarnation || heartbeat->echo_ms > now_ms) {
		node->heard.echo_ms = node->heard.grant_ms = node->heard.bound_ms = 0;
	}
	nodeset_put(&m->heard, pnn, true);
	lease_heard(m, pnn);
}

void machine_connected(struct machine *m, uint32_t pnn)
{
	nodeset_put(&m->send_due, pnn, true);
}

void machine_fenced(struct machine *m, uint32_t pnn, uint64_t incarnation)
{
	if (nodeset_has(m->heard, pnn) && m->nodes[pnn].heard.incarnation == incarnation) {
		m->nodes[pnn].fenced = true;
		forget_incarnation(m, pnn);
	}
}

static uint64_t patience_ms(const struct machine *m)
{
	return MAX(PATIENCE_MS, 2 * (uint64_t)m->settings.timeout_ms);
}

void machine_saved(struct machine *m, uint64_t now_ms, bool success)
{
	m->is_saving = false;
	m->record_trouble = !success || now_ms >= m->saving_since_ms + patience_ms(m);
	if (success) {
		m->own.record = m->saving;
	}
	if (m->record_trouble) {
		m->save_again_ms = now_ms + m->settings.timeout_ms;
	}
}

void machine_excluded(struct machine *m)
{
	m->excluding = false;
}

void machine_caught_up(struct machine *m, uint64_t epoch)
{
	if (epoch == m->view.epoch) {
		m->record.stamp = epoch;
	}
}

void machine_set_data_trouble(struct machine *m, bool trouble)
{
	set_flag(m, STATUS_DATA_TROUBLE, trouble);
}

void machine_wish(struct machine *m, enum status_flag flag, bool on)
{
	set_flag(m, flag, on);
}

bool machine_wishes(const struct machine *m, enum status_flag flag)
{
	return has_flag(m, flag);
}

void machine_replace_view(struct machine *m)
{
	m->own.replace = m->view.epoch;
}

void machine_force(struct machine *m, uint64_t now_ms)
{
	m->forced_until_ms = now_ms + (uint64_t)FORCE_TIMEOUTS * m->settings.timeout_ms;
}

void machine_set_listed(struct machine *m, struct nodeset listed)
{
	m->own.listed = listed;
}

/* A node is within reach while it echoes a recent heartbeat, which proves both directions. */
static void update_reach(struct machine *m)
{
	struct nodeset reach = nodeset_and(m->heard, m->own.listed);

	nodeset_for_each(pnn, reach) {
		const struct contact *node = &m->nodes[pnn];

		if (node->fenced || node->heard.echo_ms == 0 || machine_is_foreign(m, pnn) ||
		    is_due(m, node->heard.echo_ms + m->settings.timeout_ms)) {
			nodeset_put(&reach, pnn, false);
		}
	}
	m->own.reach = nodeset_with(reach, m->self);
}

/* A disk in trouble is tried again and again, until a write succeeds in good time. */
static void save_if_needed(struct machine *m)
{
	bool changed = memcmp(&m->record, &m->own.record, sizeof(m->record)) != 0;

	if (m->is_saving) {
		m->record_trouble |= is_due(m, m->saving_since_ms + patience_ms(m));
	} else if ((changed || m->record_trouble) && is_due(m, m->save_again_ms)) {
		m->saving = m->record;
		m->is_saving = true;
		m->saving_since_ms = m->now_ms;
		m->out->save = &m->saving;
	}
}

/* Returns whether the status has changed. This node reacts to its own as to any other. */
static bool publish(struct machine *m)
{
	struct status *published = &m->nodes[m->self].status;

	set_flag(m, STATUS_DISK_TROUBLE, m->record_trouble || has_flag(m, STATUS_DATA_TROUBLE));
	if (memcmp(published, &m->own, sizeof(m->own)) == 0) {
		return false;
	}
	*published = m->own;
	m->regroup = true;
	m->send_due = m->own.listed;
	return true;
}

static void send_heartbeats(struct machine *m)
{
	if (is_due(m, m->next_heartbeat_ms)) {
		m->send_due = m->own.listed;
		m->next_heartbeat_ms = m->now_ms + heartbeat_ms(m);
		is_due(m, m->next_heartbeat_ms);
	}
	m->out->send = nodeset_without(m->send_due, m->self);
	m->send_due = NO_NODES;
	nodeset_for_each(pnn, m->out->send) {
		struct contact *node = &m->nodes[pnn];

		node->sent = (struct heartbeat){
			.incarnation = m->settings.incarnation,
			.sent_ms = m->now_ms,
			.echo_incarnation = node->heard.incarnation,
			.echo_ms = node->heard.sent_ms,
		};
		lease_grant(m, pnn, &node->sent);
	}
}

void machine_step(struct machine *m, uint64_t now_ms, struct effects *out)
{
	*out = (struct effects){ .wake_ms = UINT64_MAX };
	m->out = out;
	m->now_ms = now_ms;

	update_reach(m);
	set_flag(m, STATUS_FORCED, !is_due(m, m->forced_until_ms));
	set_flag(m, STATUS_FENCE_STUCK,
		 m->excluding && is_due(m, m->excluding_since_ms + patience_ms(m)));
	follower_show_progress(m);
	publish(m);
	do {
		if (m->regroup) {
			m->regroup = false;
			group_choose(m);
		}
		if (m->settings.has_lock) {
			locking_step(m);
		}
		leader_step(m);
		follower_step(m);
		save_if_needed(m);
	} while (publish(m));
	send_heartbeats(m);
	m->out = NULL;
}

const struct status *machine_status(const struct machine *m)
{
	return status_of(m, m->self);
}

const struct heartbeat *machine_heartbeat(const struct machine *m, uint32_t pnn)
{
	return &m->nodes[pnn].sent;
}

const struct status *machine_status_of(const struct machine *m, uint32_t pnn)
{
	return status_of(m, pnn);
}

uint64_t machine_heard_ms(const struct machine *m, uint32_t pnn)
{
	return m->nodes[pnn].heard_ms;
}

bool machine_has_ended(const struct machine *m, uint32_t pnn)
{
	return m->nodes[pnn].fenced;
}

const struct view *machine_view(const struct machine *m)
{
	return &m->view;
}

bool machine_is_member(const struct machine *m, uint64_t now_ms)
{
	return m->view.epoch != 0 && now_ms < m->lease_until_ms &&
	       (has_flag(m, STATUS_TENANT) || !nodeset_has(m->view.active, m->self));
}

uint64_t machine_lease_until_ms(const struct machine *m)
{
	return m->lease_until_ms;
}

/* While this node has a lease, no view is committed that it has not accepted. */
bool machine_leaves_out(const struct machine *m, uint64_t now_ms, uint32_t pnn)
{
	return machine_is_member(m, now_ms) && !nodeset_has(m->view.members, pnn) &&
	       !nodeset_has(m->record.view.members, pnn);
}

bool machine_is_settled(const struct machine *m)
{
	return m->view.epoch == m->record.promised;
}

struct nodeset machine_heirs(const struct machine *m)
{
	struct nodeset staying =
		nodeset_minus(m->heirs, nodes_flagged(m, m->heirs, STATUS_INACTIVE | STATUS_SICK));

	if (!has_flag(m, STATUS_INACTIVE) || !has_flag(m, STATUS_LEASED) ||
	    !nodeset_within(m->view.active, m->own.reach)) {
		return NO_NODES;
	}
	return nodeset_is_empty(staying) ? m->heirs : staying;
}

static bool has_gone_on_without_us(const struct machine *m, uint32_t pnn)
{
	const struct status *status = status_of(m, pnn);
	const struct view *theirs = &status->record.view;

	return theirs->epoch > m->view.epoch && status->committed == theirs->epoch &&
	       !nodeset_has(theirs->members, m->self);
}

bool machine_has_left(const struct machine *m)
{
	struct nodeset present = nodeset_and(m->view.members, m->own.reach);
	struct nodeset staying = nodeset_minus(present, nodes_flagged(m, present, STATUS_LEAVING));

	if (nodeset_is_empty(nodes_flagged(m, staying, STATUS_LEASED))) {
		return true;
	}
	nodeset_for_each(pnn, staying) {
		if (has_gone_on_without_us(m, pnn)) {
			return true;
		}
		if (status_of(m, pnn)->record.stamp < m->view.epoch) {
			return false;
		}
	}
	return !nodeset_has(m->view.active, m->self) &&
	       (m->settings.has_lock || electorate_elects(&m->view.electorate, staying));
}
