/*
 * The algorithms differ in which assignments they start from, and in which nodes may be given an
 * address that has a holder. In all of them a node's count of addresses weighs first, and their
 * closeness decides between equal counts, so balance does not depend on how a site numbers its
 * subnets. Free addresses are placed in their order, which deals each subnet out like cards.
 */
#include "server/failover/addresses/allocate.h"

#include <errno.h>
#include <stdlib.h>

#include "server/failover/addresses/allocate_tree.h"

/* A free address, in the queue for a holder. */
struct turn {
	uint32_t choices;
	uint32_t index;
};

struct allocation {
	struct placement *placements;
	size_t count;
	struct nodeset hosts; /* Eligible for any address. */
	uint32_t width;	      /* Above each of their pnns. */

	struct prefix_tree *tree;
	struct turn *turns;
	uint32_t held[MAX_NODES];
	uint32_t
		*offers; /* By holder, then node: for how many of its addresses that is eligible. */
};

static struct allocation *allocation_new(struct placement *placements, size_t count)
{
	struct allocation *a = talloc_zero(NULL, struct allocation);

	if (a == NULL) {
		return NULL;
	}
	a->placements = placements;
	a->count = count;
	for (size_t i = 0; i < count; i++) {
		a->hosts = nodeset_or(a->hosts, placements[i].eligible);
	}
	nodeset_for_each(pnn, a->hosts) {
		a->width = pnn + 1;
	}
	a->tree = prefix_tree_new(a, placements, count, a->width);
	a->turns = talloc_array(a, struct turn, count);
	a->offers = talloc_zero_array(a, uint32_t, a->width * a->width);
	if (a->tree == NULL || a->turns == NULL || a->offers == NULL) {
		TALLOC_FREE(a);
	}
	return a;
}

static void tally(struct allocation *a, size_t index, int change)
{
	const struct placement *placement = &a->placements[index];

	a->held[placement->holder] += change;
	prefix_tree_count(a->tree, index, change);
	for (uint32_t pnn = 0; pnn < a->width; pnn++) {
		a->offers[placement->holder * a->width + pnn] +=
			nodeset_has(placement->eligible, pnn) ? change : 0;
	}
}

static void assign(struct allocation *a, size_t index, uint32_t pnn)
{
	a->placements[index].holder = pnn;
	if (pnn != NO_NODE) {
		tally(a, index, 1);
	}
}

static uint32_t first_choice(const struct placement *placement, size_t index,
			     const struct allocation_rules *rules)
{
	uint32_t pnn = placement->holder;

	if (rules->algorithm == ALGORITHM_DETERMINISTIC && !rules->no_takeover) {
		pnn = placement->home != NO_NODE ? placement->home : index % rules->node_count;
	}
	return nodeset_has(placement->eligible, pnn) ? pnn : NO_NODE;
}

static uint32_t cheapest_node(const struct allocation *a, size_t index)
{
	uint32_t best = NO_NODE;
	uint64_t best_cost = 0;

	nodeset_for_each(pnn, a->placements[index].eligible) {
		uint64_t cost;

		if (best != NO_NODE && a->held[pnn] > a->held[best]) {
			continue;
		}
		cost = prefix_tree_cost(a->tree, index, pnn);
		if (best == NO_NODE || a->held[pnn] < a->held[best] || cost < best_cost) {
			best = pnn;
			best_cost = cost;
		}
	}
	return best;
}

static int compare_turns(const void *left, const void *right)
{
	const struct turn *a = left, *b = right;

	return a->choices != b->choices ? (int)a->choices - (int)b->choices
					: (int)a->index - (int)b->index;
}

/* Those with few eligible nodes go first, so that the others can make up for where they went. */
static void place_free(struct allocation *a)
{
	size_t waiting = 0;

	for (size_t i = 0; i < a->count; i++) {
		if (a->placements[i].holder == NO_NODE) {
			a->turns[waiting++] =
				(struct turn){ nodeset_count(a->placements[i].eligible), i };
		}
	}
	qsort(a->turns, waiting, sizeof(*a->turns), compare_turns);
	for (size_t i = 0; i < waiting; i++) {
		assign(a, a->turns[i].index, cheapest_node(a, a->turns[i].index));
	}
}

/* The nodes that may be given addresses which have a holder. */
static struct nodeset takers_under(const struct allocation *a, const struct allocation_rules *rules)
{
	struct nodeset takers = nodeset_and(a->hosts, rules->rebalance);

	if (rules->no_failback || rules->algorithm == ALGORITHM_DETERMINISTIC) {
		return NO_NODES;
	}
	nodeset_for_each(pnn, a->hosts) {
		if (rules->algorithm == ALGORITHM_FEWEST || a->held[pnn] == 0) {
			nodeset_put(&takers, pnn, true);
		}
	}
	return takers;
}

static uint32_t emptiest_of(const struct allocation *a, struct nodeset nodes)
{
	uint32_t best = nodeset_first(nodes);

	nodeset_for_each(pnn, nodes) {
		best = a->held[pnn] < a->held[best] ? pnn : best;
	}
	return best;
}

/* A move costs clients their connections, so it has to bring two counts closer together. */
static uint32_t fullest_giver(const struct allocation *a, uint32_t taker)
{
	uint32_t best = NO_NODE, most = a->held[taker] + 1;

	for (uint32_t pnn = 0; pnn < a->width; pnn++) {
		if (a->held[pnn] > most && a->offers[pnn * a->width + taker] > 0) {
			best = pnn;
			most = a->held[pnn];
		}
	}
	return best;
}

/* Returns whether an address has moved, which may have made another move possible. */
static bool even_out(struct allocation *a, struct nodeset takers)
{
	bool moved = false;

	while (!nodeset_is_empty(takers)) {
		uint32_t taker = emptiest_of(a, takers), giver = fullest_giver(a, taker);
		size_t index;

		if (giver == NO_NODE) {
			nodeset_put(&takers, taker, false);
			continue;
		}
		index = prefix_tree_pick(a->tree, giver, taker);
		tally(a, index, -1);
		assign(a, index, taker);
		moved = true;
	}
	return moved;
}

int allocate(struct placement *placements, size_t count, const struct allocation_rules *rules)
{
	struct allocation *a;

	if (count == 0) {
		return 0;
	}
	a = allocation_new(placements, count);
	if (a == NULL) {
		return ENOMEM;
	}
	for (size_t i = 0; i < count; i++) {
		assign(a, i, first_choice(&placements[i], i, rules));
	}
	if (!rules->no_takeover) {
		struct nodeset takers = takers_under(a, rules);

		place_free(a);
		while (even_out(a, takers)) {
		}
	}
	talloc_free(a);
	return 0;
}
