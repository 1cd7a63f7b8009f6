/*
 * Finds the best group that includes this node, in which every two nodes reach each other.
 *
 * Groups are ranked by what their own nodes report, so all nodes rank them alike. The best of all
 * is then the choice of each of its members, and they agree on its leader without an election.
 */
#include "server/membership/machine/machine_private.h"

/* The search is exact for a few broken links. For a great many, the first groups found must do. */
#define MAX_GROUPS_TRIED 256

struct candidate {
	struct nodeset nodes;
	uint64_t score;
};

struct search {
	const struct machine *m;
	struct nodeset unlinked[MAX_NODES];
	struct candidate best;
	uint32_t largest;
	unsigned tried;
};

static bool is_incumbent(const struct machine *m, uint32_t pnn)
{
	const struct status *status = status_of(m, pnn);

	return status->joined != 0 && epoch_leader(status->joined) == pnn;
}

static uint64_t score_of(const struct machine *m, struct nodeset nodes)
{
	uint64_t serving = nodeset_count(nodes_flagged(m, nodes, STATUS_LEASED));
	bool may_form, incumbent = false;
	struct survey survey;

	if (m->settings.has_lock) {
		may_form = !nodeset_is_empty(nodes_flagged(m, nodes, STATUS_HOLDER));
	} else {
		plan_survey(m, nodes, NULL, &survey);
		may_form = survey.verdict == VERDICT_MAY_FORM;
	}
	nodeset_for_each(pnn, nodes) {
		incumbent |= is_incumbent(m, pnn);
	}
	return (uint64_t)may_form << 48 | (uint64_t)nodeset_count(nodes) << 32 | serving << 16 |
	       incumbent;
}

static void consider(struct search *search, struct nodeset nodes)
{
	struct candidate candidate = { .nodes = nodes, .score = score_of(search->m, nodes) };
	bool has_lower_pnn = nodeset_first(nodeset_minus(nodes, search->best.nodes)) <
			     nodeset_first(nodeset_minus(search->best.nodes, nodes));

	search->tried++;
	search->largest = MAX(search->largest, nodeset_count(nodes));
	if (candidate.score > search->best.score ||
	    (candidate.score == search->best.score && has_lower_pnn)) {
		search->best = candidate;
	}
}

/* Either the node with the most broken links goes, or all those at their other ends. */
static void narrow(struct search *search, struct nodeset nodes) /* NOLINT(misc-no-recursion) */
{
	uint32_t worst = NO_NODE, most = 0;

	nodeset_for_each(pnn, nodes) {
		uint32_t broken = nodeset_count(nodeset_and(search->unlinked[pnn], nodes));

		if (broken > most) {
			worst = pnn;
			most = broken;
		}
	}
	if (worst == NO_NODE) {
		consider(search, nodes);
		return;
	}
	narrow(search, nodeset_without(nodes, worst));
	if (search->tried < MAX_GROUPS_TRIED) {
		narrow(search, nodeset_minus(nodes, search->unlinked[worst]));
	}
}

static struct nodeset best_group(const struct machine *m, uint32_t *largest)
{
	struct nodeset nodes =
		nodeset_minus(m->own.reach, nodes_flagged(m, m->own.reach, STATUS_SICK));
	struct search search;

	if (!nodeset_has(nodes, m->self)) {
		return NO_NODES;
	}
	search.m = m;
	search.best = (struct candidate){ 0 };
	search.tried = search.largest = 0;
	nodeset_for_each(pnn, nodes) {
		nodeset_put(&nodes, pnn, nodeset_has(status_of(m, pnn)->reach, m->self));
		search.unlinked[pnn] = NO_NODES;
	}
	nodeset_for_each(pnn, nodes) {
		struct nodeset unreached = nodeset_minus(nodes, status_of(m, pnn)->reach);

		nodeset_for_each(other, nodeset_without(unreached, pnn)) {
			nodeset_put(&search.unlinked[pnn], other, true);
			nodeset_put(&search.unlinked[other], pnn, true);
		}
	}
	narrow(&search, nodes);
	*largest = search.largest;
	return search.best.nodes;
}

/* Fitness comes first; among the fit, whoever leads already goes on doing so. */
static uint64_t rank_of(const struct machine *m, uint32_t pnn)
{
	static const uint64_t handicaps[] = { STATUS_LOCK_TROUBLE, STATUS_LEAVING, STATUS_NO_LEADER,
					      STATUS_INACTIVE };
	const struct status *status = status_of(m, pnn);
	uint64_t rank = 1;

	for (size_t i = 0; i < ARRAY_SIZE(handicaps); i++) {
		rank = rank << 1 | !(status->flags & handicaps[i]);
	}
	rank = rank << 1 | ((status->flags & STATUS_HOLDER) != 0);
	return rank << 56 | (is_incumbent(m, pnn) ? status->joined / MAX_NODES : 0);
}

void group_choose(struct machine *m)
{
	uint32_t largest = 0;
	struct nodeset group = best_group(m, &largest);
	uint64_t best_rank = 0;

	if (largest <= nodeset_count(group)) {
		m->outgrown_since_ms = 0;
	} else if (m->outgrown_since_ms == 0) {
		m->outgrown_since_ms = m->now_ms;
	}
	if (!nodeset_equal(group, m->group)) {
		m->group = group;
		m->group_since_ms = m->now_ms;
		m->lock.next_try_ms = m->lock.pause_ms = 0;
	}
	m->leader = NO_NODE;
	nodeset_for_each(pnn, group) {
		uint64_t rank = rank_of(m, pnn);

		if (rank > best_rank) {
			best_rank = rank;
			m->leader = pnn;
		}
	}
}
