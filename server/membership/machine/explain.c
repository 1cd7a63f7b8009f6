/* Why a node does not serve, and what the operator can do about it. */
#include "server/membership/machine/machine_private.h"

#define CATCHING_UP "it is catching up on the persistent databases"

#define say(reason, ...) error_set(reason, true, __VA_ARGS__)

static bool explain_flags(uint64_t flags, struct error *reason)
{
	if (flags & STATUS_DATA_TROUBLE) {
		return say(reason, "it cannot keep its databases; see its log");
	}
	if (flags & STATUS_DISK_TROUBLE) {
		return say(reason, "it cannot write to its state database directory; see its log");
	}
	if (flags & STATUS_FENCE_STUCK) {
		return say(reason, "a client process that it has killed does not end; look for one "
				   "in state D");
	}
	if (flags & STATUS_LOCK_SHARED) {
		return say(reason,
			   "the cluster lock does not exclude: it held the lock while another "
			   "node did. Put the lock on storage that all nodes share, and restart "
			   "this node");
	}
	if (flags & STATUS_LEAVING) {
		return say(reason, "it is shutting down");
	}
	if (flags & STATUS_STOPPED) {
		return say(reason, "it is stopped; `ctdb continue` brings it back");
	}
	if (flags & STATUS_BANNED) {
		return say(reason, "it is banned; `ctdb unban` lifts that");
	}
	return false;
}

static bool explain_verdict(const struct machine *m, const struct survey *survey,
			    struct error *reason)
{
	const struct view *base = survey->base;
	struct nodeset absent = nodeset_minus(m->own.listed, survey->group);
	struct nodeset voters = base->epoch != 0 ? base->electorate.voters : m->own.listed;
	struct nodeset votes = base->epoch != 0
				       ? electorate_votes(&base->electorate, survey->voting)
				       : survey->group;

	switch (survey->verdict) {
	case VERDICT_NO_MAJORITY:
		if (nodeset_is_empty(absent)) {
			return say(reason,
				   "the votes of deleted nodes still count, as no majority has "
				   "confirmed "
				   "their deletion. If they are down, run `ctdb force-quorum`");
		}
		if (nodeset_is_empty(voters)) {
			return say(reason,
				   "the cluster has had a lock until now, so it is waiting for %s; "
				   "`ctdb force-quorum` goes on without",
				   nodeset_text(absent).text);
		}
		return say(reason,
			   "waiting for a majority: its group (%s) has %u of %u votes%s. Start or "
			   "reconnect %s; if that cannot be done and they are down, run `ctdb "
			   "force-quorum`",
			   nodeset_text(survey->group).text, nodeset_count(votes),
			   nodeset_count(voters),
			   nodeset_equal(survey->voting, survey->group)
				   ? ""
				   : ", as a node with an empty state directory has none",
			   nodeset_text(absent).text);
	case VERDICT_NO_DATA:
		return say(
			reason,
			"waiting for a node with the latest data (%s). `ctdb force-quorum` goes on "
			"without, and gives up what they have written since",
			nodeset_text(nodeset_minus(base->members, survey->group)).text);
	case VERDICT_CANNOT_FOUND:
		return say(reason,
			   "waiting to be admitted by the cluster that other nodes belong to");
	case VERDICT_BAD_NOTE:
		return say(reason,
			   "the note of the cluster lock is lost, damaged or not this cluster's "
			   "latest, so it is "
			   "waiting for %s; `ctdb force-quorum` goes on without",
			   nodeset_text(absent).text);
	default:
		return false;
	}
}

static bool explain_left_out(const struct machine *m, struct error *reason)
{
	nodeset_for_each(pnn,
			 nodes_flagged(m, nodeset_without(m->own.reach, m->self), STATUS_LEASED)) {
		struct nodeset unreached =
			nodeset_minus(status_of(m, pnn)->record.view.members, m->own.reach);

		if (!nodeset_is_empty(unreached) &&
		    !nodeset_has(status_of(m, pnn)->record.view.members, m->self)) {
			return say(reason, "the cluster goes on without it, as it cannot reach %s",
				   nodeset_text(unreached).text);
		}
	}
	return false;
}

static bool explain_self(const struct machine *m, struct error *reason)
{
	struct nodeset holders = nodes_flagged(m, m->group, STATUS_HOLDER);
	struct nodeset leased = lease_holders_outside(m, m->group);
	struct survey survey;

	if (explain_left_out(m, reason)) {
		return true;
	}
	if (m->view.epoch > m->record.stamp && machine_is_settled(m) &&
	    has_flag(m, STATUS_LEASED)) {
		return say(reason, CATCHING_UP);
	}
	plan_survey(m, m->group, m->lock.was_held ? &m->lock.note : NULL, &survey);
	if (explain_verdict(m, &survey, reason)) {
		return true;
	}
	if (m->lock.outlived) {
		return say(reason,
			   "nodes that it cannot reach have held the cluster lock, so its data "
			   "may be stale; `ctdb force-quorum` goes on with that");
	}
	if (m->settings.has_lock && nodeset_is_empty(holders)) {
		return say(reason, "waiting for the cluster lock, which %s",
			   nodeset_is_empty(nodes_flagged(m, m->group, STATUS_LOCK_TROUBLE))
				   ? "no node that it reaches holds"
				   : "cannot be taken");
	}
	if (leader_patience_ms(m, &survey) > m->now_ms) {
		return say(reason, "waiting a moment for %s",
			   nodeset_text(nodeset_minus(m->own.listed, m->group)).text);
	}
	if (!nodeset_is_empty(leased)) {
		return say(reason, "waiting for the leases of %s to run out",
			   nodeset_text(leased).text);
	}
	return say(reason, "a new view is being formed");
}

static bool explain_other(const struct machine *m, uint32_t pnn, struct error *reason)
{
	const struct status *status = status_of(m, pnn);
	struct nodeset unreached = nodeset_minus(m->view.members, status->reach);

	if (m->nodes[pnn].fenced) {
		return say(reason, "its daemon has ended, and its clients with it");
	}
	if (machine_is_foreign(m, pnn)) {
		return say(reason,
			   "it belongs to another cluster. On the side whose data is to go, stop "
			   "the nodes and remove their membership files from the state database "
			   "directory");
	}
	if (!nodeset_has(m->own.reach, pnn)) {
		return say(reason, "it does not answer");
	}
	if (explain_flags(status->flags, reason)) {
		return true;
	}
	if (machine_is_member(m, m->now_ms) && !nodeset_is_empty(unreached)) {
		return say(reason, "it cannot reach %s", nodeset_text(unreached).text);
	}
	return say(reason, "it is connected, but in no view with this node");
}

bool machine_explain(const struct machine *m, uint32_t pnn, struct error *reason)
{
	const struct status *status = status_of(m, pnn);

	if (machine_is_member(m, m->now_ms) && nodeset_has(m->view.active, pnn)) {
		return !(status->flags & STATUS_TENANT) && status->record.stamp < m->view.epoch &&
		       status->joined == m->view.epoch && say(reason, CATCHING_UP);
	}
	if (pnn != m->self) {
		return explain_other(m, pnn, reason);
	}
	return explain_flags(m->own.flags, reason) || explain_self(m, reason);
}
