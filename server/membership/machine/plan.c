/*
 * What a group may do, judged from the records of its nodes.
 *
 * As in Paxos, a new view builds on the one with the highest epoch that any of them has accepted.
 * That base need not have been committed, so whatever a view says must hold either way. Under the
 * cluster lock the note names the base instead, as groups there need not overlap.
 */
#include "server/membership/machine/machine_private.h"

static const struct view no_view;

static const struct record *record_of(const struct machine *m, uint32_t pnn)
{
	return &status_of(m, pnn)->record;
}

/* A node that has never served may have a view of a cluster that came to nothing. */
static const struct view *latest_accepted(const struct machine *m, struct nodeset group,
					  uint64_t *stamp)
{
	const struct view *latest = &no_view;
	uint64_t cluster = 0;

	*stamp = 0;
	nodeset_for_each(pnn, group) {
		if (record_of(m, pnn)->stamp > *stamp) {
			*stamp = record_of(m, pnn)->stamp;
			cluster = record_of(m, pnn)->cluster;
		}
	}
	nodeset_for_each(pnn, group) {
		const struct view *view = &record_of(m, pnn)->view;

		if (view->epoch > latest->epoch && (cluster == 0 || view->cluster == cluster)) {
			latest = view;
		}
	}
	return latest;
}

/* Returns false if the lock has a note, but not one that can be the last word. */
static bool find_base(const struct machine *m, const struct view *note, struct survey *survey)
{
	uint64_t stamp;

	survey->base = latest_accepted(m, survey->group, &stamp);
	if (note == NULL) {
		return true;
	}
	if (note->epoch == 0) {
		return stamp == 0 || !m->settings.has_note;
	}
	if (note->cluster == 0 || (stamp != 0 && note->cluster != survey->base->cluster) ||
	    (note->epoch < stamp && !m->lock.reigning)) {
		return false;
	}
	survey->base = note;
	return true;
}

static bool has_caught_up(const struct machine *m, uint32_t pnn, const struct view *view)
{
	return nodeset_has(view->members, pnn) && record_of(m, pnn)->stamp == view->epoch;
}

static void count_heads(const struct machine *m, struct survey *survey)
{
	const struct view *base = survey->base;

	nodeset_for_each(pnn, survey->group) {
		if (record_of(m, pnn)->cluster != base->cluster) {
			continue;
		}
		survey->base_committed |= status_of(m, pnn)->committed == base->epoch;
		nodeset_put(&survey->voting, pnn, true);
		nodeset_put(&survey->current, pnn,
			    nodeset_has(base->current, pnn) || has_caught_up(m, pnn, base));
	}
}

/* Any later view would have needed one of the base's members, who would know of it. */
static bool has_all_witnesses(const struct survey *survey)
{
	return survey->base_committed && nodeset_within(survey->base->members, survey->voting);
}

static enum verdict judge_founding(const struct machine *m, const struct survey *survey)
{
	struct nodeset listed = m->own.listed;

	nodeset_for_each(pnn, m->own.reach) {
		if (record_of(m, pnn)->view.epoch != 0 && !survey->forced) {
			return VERDICT_CANNOT_FOUND;
		}
	}
	/* No tie counts here: one node of two that has lost its disk must not start afresh. */
	return m->settings.has_lock || survey->forced ||
			       2 * nodeset_count(survey->group) > nodeset_count(listed)
		       ? VERDICT_MAY_FORM
		       : VERDICT_NO_MAJORITY;
}

static bool has_majority(const struct survey *survey)
{
	return electorate_elects(&survey->base->electorate, survey->voting) &&
	       (survey->base_committed ||
		electorate_elects(&survey->base->previous, survey->voting));
}

/* Then nobody can be serving elsewhere, or hold data that the group lacks. */
static bool is_everybody(const struct machine *m, const struct survey *survey)
{
	const struct view *base = survey->base;
	struct nodeset all = nodeset_or(m->own.listed, base->members);

	if (!m->settings.has_lock) {
		all = nodeset_or(all, base->electorate.voters);
		all = nodeset_or(all, survey->base_committed ? NO_NODES : base->previous.voters);
	}
	return nodeset_within(all, survey->group);
}

/* The nodes with the newest data that is left. */
static struct nodeset least_stale(const struct machine *m, const struct survey *survey)
{
	struct nodeset best = nodeset_and(survey->group, survey->base->current);
	uint64_t stamp = 0;

	/* Without any stamp, these at least have kept their disks since the base. */
	nodeset_for_each(pnn, best) {
		nodeset_put(&best, pnn, record_of(m, pnn)->view.epoch == survey->base->epoch);
	}
	nodeset_for_each(pnn, survey->voting) {
		if (record_of(m, pnn)->stamp > stamp) {
			stamp = record_of(m, pnn)->stamp;
			best = NO_NODES;
		}
		if (record_of(m, pnn)->stamp == stamp && stamp != 0) {
			nodeset_put(&best, pnn, true);
		}
	}
	return nodeset_is_empty(best) ? survey->group : best;
}

/* Under the lock a view that came to nothing may have a higher epoch than one that served. */
static void distrust_base(const struct machine *m, struct survey *survey)
{
	struct nodeset freshest = least_stale(m, survey);
	struct nodeset both = nodeset_and(survey->current, freshest);

	if (!nodeset_is_empty(survey->current)) {
		survey->current = nodeset_is_empty(both) ? freshest : both;
	}
}

/* Whether the group is sure that no view has been committed since its base. */
static bool knows_latest(const struct machine *m, const struct survey *survey, bool note_is_sound)
{
	if (m->settings.has_lock) {
		return note_is_sound || has_all_witnesses(survey);
	}
	return has_majority(survey);
}

void plan_survey(const struct machine *m, struct nodeset group, const struct view *note,
		 struct survey *survey)
{
	bool note_is_sound, overridden;

	*survey = (struct survey){
		.group = group,
		.forced = !nodeset_is_empty(nodes_flagged(m, group, STATUS_FORCED)),
	};
	note_is_sound = find_base(m, note, survey);
	count_heads(m, survey);
	overridden = survey->forced || is_everybody(m, survey);
	if (survey->base->epoch == 0) {
		survey->voting = survey->current = group;
		survey->verdict =
			note_is_sound || overridden ? judge_founding(m, survey) : VERDICT_BAD_NOTE;
		return;
	}
	survey->rescue = !knows_latest(m, survey, note_is_sound);
	if (m->settings.has_lock && survey->base != note && !survey->base_committed) {
		distrust_base(m, survey);
	}
	if (overridden && nodeset_is_empty(survey->current)) {
		survey->current = least_stale(m, survey);
		survey->guessed = !survey->forced;
	}
	if (survey->rescue && !overridden) {
		survey->verdict = m->settings.has_lock ? VERDICT_BAD_NOTE : VERDICT_NO_MAJORITY;
	} else if (nodeset_is_empty(survey->current)) {
		survey->verdict = VERDICT_NO_DATA;
	}
}

static void lend(struct electorate *electorate, struct nodeset lenders, struct nodeset staying)
{
	electorate->lent = nodeset_and(lenders, electorate->voters);
	if (nodeset_is_empty(electorate->lent)) {
		electorate->borrower = NO_NODE;
	} else if (!nodeset_has(staying, electorate->borrower)) {
		electorate->borrower = nodeset_first(staying);
	}
}

static bool agree_on_listed(const struct machine *m, struct nodeset group)
{
	nodeset_for_each(pnn, group) {
		if (!nodeset_equal(status_of(m, pnn)->listed, m->own.listed)) {
			return false;
		}
	}
	return true;
}

/* Makes one step towards the nodes file, if there is one that keeps the majority. */
static void follow_nodes_file(const struct machine *m, struct electorate *electorate,
			      struct nodeset staying)
{
	struct nodeset listed = m->own.listed, voters = electorate->voters;

	nodeset_for_each(pnn,
			 nodeset_minus(nodeset_or(listed, voters), nodeset_and(listed, voters))) {
		struct electorate next = *electorate;

		nodeset_put(&next.voters, pnn, nodeset_has(listed, pnn));
		next.tie_breaker = nodeset_first(next.voters);
		lend(&next, next.lent, staying);
		if (electorate_elects(&next, staying)) {
			*electorate = next;
			return;
		}
	}
}

static struct electorate next_electorate(const struct machine *m, const struct survey *survey)
{
	struct nodeset leaving = nodes_flagged(m, survey->group, STATUS_LEAVING);
	struct nodeset staying = nodeset_minus(survey->voting, leaving);
	struct electorate next = survey->base->electorate;

	if (nodeset_is_empty(staying)) {
		return next;
	}
	lend(&next, nodeset_minus(next.lent, staying), staying);
	if (!electorate_elects(&next, staying)) {
		lend(&next, nodeset_or(next.lent, nodeset_and(leaving, survey->voting)), staying);
	}
	if (agree_on_listed(m, survey->group)) {
		follow_nodes_file(m, &next, staying);
	}
	return electorate_elects(&next, survey->voting) ? next : survey->base->electorate;
}

/* The electorate changes only on top of a committed view, and with the consent of both. */
static void plan_votes(const struct machine *m, const struct survey *survey, struct view *view)
{
	const struct view *base = survey->base;

	if (m->settings.has_lock) {
		/* Nobody's majority, so that after a change of arbiter all nodes have to meet. */
		view->electorate = view->previous = electorate_of(NO_NODES);
	} else if (base->epoch == 0 || survey->rescue) {
		view->electorate = electorate_of(m->own.listed);
		if (!electorate_elects(&view->electorate, survey->group)) {
			lend(&view->electorate, nodeset_minus(m->own.listed, survey->group),
			     survey->group);
		}
		view->previous = view->electorate;
	} else if (survey->base_committed) {
		view->electorate = next_electorate(m, survey);
		view->previous = base->electorate;
	} else {
		view->electorate = base->electorate;
		view->previous = base->previous;
	}
}

/* Any doubt that a view may have gone on without a node ends its clients. */
static struct nodeset find_survivors(const struct machine *m, const struct survey *survey,
				     struct nodeset active)
{
	const struct view *base = survey->base;
	struct nodeset survivors =
		nodes_flagged(m, nodeset_and(active, base->active), STATUS_TENANT);

	nodeset_for_each(pnn, survivors) {
		nodeset_put(&survivors, pnn,
			    nodeset_has(base->survivors, pnn) || has_caught_up(m, pnn, base));
	}
	return survey->rescue || survey->forced ? NO_NODES : survivors;
}

/* Fills in all but the epoch, and the id of a new cluster. */
void plan_view(const struct machine *m, const struct survey *survey, struct view *view)
{
	struct nodeset group = survey->group;

	if (survey->base->epoch != 0) {
		view->cluster = survey->base->cluster;
	}
	view->members = group;
	view->active = nodeset_minus(group, nodes_flagged(m, group, STATUS_INACTIVE));
	view->lmasters = nodeset_minus(view->active, nodes_flagged(m, group, STATUS_NO_LMASTER));
	if (nodeset_is_empty(view->lmasters) && !nodeset_is_empty(view->active)) {
		nodeset_put(&view->lmasters, nodeset_first(view->active), true);
	}
	view->survivors = find_survivors(m, survey, view->active);
	/* Equal stamps do not mean equal data, so none may go on alone before they have compared.
	 */
	view->current = survey->guessed ? NO_NODES : survey->current;
	plan_votes(m, survey, view);
}
