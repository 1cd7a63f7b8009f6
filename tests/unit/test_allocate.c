/* The allocation algorithms: examples, and properties of sites that are made from seeds. */
#include <stdio.h>
#include <talloc.h>

#include "common/public_addresses.h"
#include "common/util.h"
#include "server/failover/addresses/allocate.h"
#include "tests/support/unit.h"

#define SEEDS 300
#define MAX_SUBNETS 6

struct site {
	unsigned seed;
	uint64_t draws;
	struct allocation_rules rules;
	size_t count;
	struct placement *now, *before;
	unsigned *subnets; /* Of each address. */
};

#define check(site, condition)                                              \
	do {                                                                \
		if (!(condition)) {                                         \
			fail_msg("seed %u, algorithm %d: %s", (site)->seed, \
				 (site)->rules.algorithm, #condition);      \
		}                                                           \
	} while (0)

static uint32_t draw(struct site *site, uint32_t limit)
{
	return hash_u64((uint64_t)site->seed << 32 | ++site->draws) % limit;
}

static struct nodeset first_nodes(uint32_t count)
{
	struct nodeset nodes = NO_NODES;

	for (uint32_t pnn = 0; pnn < count; pnn++) {
		nodeset_put(&nodes, pnn, true);
	}
	return nodes;
}

static struct nodeset some_nodes(struct site *site, uint32_t percent)
{
	struct nodeset nodes = NO_NODES;

	for (uint32_t pnn = 0; pnn < site->rules.node_count; pnn++) {
		nodeset_put(&nodes, pnn, draw(site, 100) < percent);
	}
	return nodes;
}

static struct site *site_new(void **state, enum algorithm algorithm, uint32_t node_count)
{
	struct site *site = talloc_zero(*state, struct site);

	site->rules = (struct allocation_rules){ .algorithm = algorithm, .node_count = node_count };
	return site;
}

/* Subnets are added in rising order, and are IPv6 from number 3 on. */
static void add_subnet(struct site *site, unsigned subnet, size_t size)
{
	site->now = talloc_realloc(site, site->now, struct placement, site->count + size);
	site->subnets = talloc_realloc(site, site->subnets, unsigned, site->count + size);
	for (unsigned host = 0; size-- > 0; site->count++) {
		struct placement *placement = &site->now[site->count];
		char text[64];

		host += 1 + draw(site, 3);
		snprintf(text, sizeof(text), subnet < 3 ? "10.%u.%u.%u" : "fd00:%x::%x:%x", subnet,
			 host / 256, host % 256);
		*placement = (struct placement){ .holder = NO_NODE, .home = NO_NODE };
		assert_int_equal(address_parse(text, 0, &placement->address), 0);
		site->subnets[site->count] = subnet;
	}
}

static struct site *seeded_site(void **state, enum algorithm algorithm, unsigned seed)
{
	struct site *site = site_new(state, algorithm, 0);

	site->seed = seed;
	site->rules.node_count = 2 + draw(site, seed % 50 == 0 ? MAX_NODES - 1 : 8);
	for (unsigned subnet = 0; subnet < MAX_SUBNETS; subnet++) {
		add_subnet(site, subnet, draw(site, 2) * draw(site, 2 + seed % 40));
	}
	return site;
}

/* Each address has its own eligible nodes, and any holder and home, even one that is not listed. */
static void disorder(struct site *site)
{
	uint32_t percent = 10 + draw(site, 90), nodes = MIN(site->rules.node_count + 1, MAX_NODES);

	for (size_t i = 0; i < site->count; i++) {
		site->now[i].eligible = some_nodes(site, percent);
		site->now[i].holder = draw(site, 3) == 0 ? NO_NODE : draw(site, nodes);
		site->now[i].home = draw(site, 3) != 0 ? NO_NODE : draw(site, nodes);
	}
	site->rules.rebalance = some_nodes(site, 20);
}

/* Returns how many addresses have changed hands. */
static size_t run(struct site *site)
{
	size_t changes = 0;

	talloc_free(site->before);
	site->before = talloc_array(site, struct placement, site->count);
	for (size_t i = 0; i < site->count; i++) {
		site->before[i] = site->now[i];
	}
	assert_int_equal(allocate(site->now, site->count, &site->rules), 0);
	for (size_t i = 0; i < site->count; i++) {
		changes += site->now[i].holder != site->before[i].holder;
	}
	return changes;
}

static size_t run_on(struct site *site, struct nodeset healthy)
{
	for (size_t i = 0; i < site->count; i++) {
		site->now[i].eligible = healthy;
	}
	return run(site);
}

static bool is_valid(const struct placement *placement)
{
	return nodeset_has(placement->eligible, placement->holder);
}

static size_t held_by(const struct site *site, const struct placement *placements, uint32_t pnn)
{
	size_t held = 0;

	for (size_t i = 0; i < site->count; i++) {
		held += placements[i].holder == pnn && is_valid(&placements[i]);
	}
	return held;
}

/* Between the fullest and the emptiest of `nodes`, in one subnet or with -1 in all together. */
static size_t gap(const struct site *site, struct nodeset nodes, int subnet)
{
	size_t held[MAX_NODES + 1] = { 0 }, least = site->count, most = 0;

	for (size_t i = 0; i < site->count; i++) {
		held[site->now[i].holder] += subnet < 0 || site->subnets[i] == (unsigned)subnet;
	}
	nodeset_for_each(pnn, nodes) {
		least = MIN(least, held[pnn]);
		most = MAX(most, held[pnn]);
	}
	return most - MIN(least, most);
}

static size_t widest_subnet_gap(const struct site *site, struct nodeset nodes)
{
	size_t widest = 0;

	for (int subnet = 0; subnet < MAX_SUBNETS; subnet++) {
		widest = MAX(widest, gap(site, nodes, subnet));
	}
	return widest;
}

/* A digit for each address. */
static void expect_holders(const struct site *site, const char *expected)
{
	char holders[32] = "";

	for (size_t i = 0; i < site->count; i++) {
		holders[i] =
			(char)(site->now[i].holder == NO_NODE ? '-' : '0' + site->now[i].holder);
	}
	assert_string_equal(holders, expected);
}

static void for_each_site(void **state, enum algorithm first, enum algorithm last,
			  void (*test)(struct site *site))
{
	for (enum algorithm algorithm = first; algorithm <= last; algorithm++) {
		for (unsigned seed = 0; seed < SEEDS; seed++) {
			struct site *site = seeded_site(state, algorithm, seed);

			test(site);
			talloc_free(site);
		}
	}
}

/* A test case that tries the block behind it on each seeded site, under those algorithms. */
#define PROPERTY(name, first, last)                           \
	static void name##_on(struct site *site);             \
	static void name(void **state)                        \
	{                                                     \
		for_each_site(state, first, last, name##_on); \
	}                                                     \
	static void name##_on(struct site *site)

PROPERTY(all_that_can_be_hosted_is_and_then_stays, ALGORITHM_DETERMINISTIC, ALGORITHM_LCP2)
{
	disorder(site);
	site->rules.no_failback = draw(site, 4) == 0;
	run(site);
	for (size_t i = 0; i < site->count; i++) {
		const struct placement *placement = &site->now[i];

		check(site, nodeset_is_empty(placement->eligible) ? placement->holder == NO_NODE
								  : is_valid(placement));
	}
	check(site, run(site) == 0);
}

PROPERTY(no_takeover_only_takes_away, ALGORITHM_DETERMINISTIC, ALGORITHM_LCP2)
{
	disorder(site);
	site->rules.no_takeover = true;
	run(site);
	for (size_t i = 0; i < site->count; i++) {
		const struct placement *before = &site->before[i];

		check(site, site->now[i].holder == (is_valid(before) ? before->holder : NO_NODE));
	}
}

PROPERTY(no_failback_moves_nothing_that_may_stay, ALGORITHM_FEWEST, ALGORITHM_LCP2)
{
	disorder(site);
	site->rules.no_failback = true;
	run(site);
	for (size_t i = 0; i < site->count; i++) {
		check(site,
		      !is_valid(&site->before[i]) || site->now[i].holder == site->before[i].holder);
	}
}

PROPERTY(addresses_move_to_the_nodes_that_may_take_them, ALGORITHM_FEWEST, ALGORITHM_LCP2)
{
	size_t held[MAX_NODES + 1] = { 0 };
	struct nodeset takers = NO_NODES;

	disorder(site);
	run(site);
	for (uint32_t pnn = 0; pnn < site->rules.node_count; pnn++) {
		held[pnn] = held_by(site, site->now, pnn);
		nodeset_put(&takers, pnn,
			    site->rules.algorithm == ALGORITHM_FEWEST ||
				    held_by(site, site->before, pnn) == 0 ||
				    nodeset_has(site->rules.rebalance, pnn));
	}
	for (size_t i = 0; i < site->count; i++) {
		uint32_t holder = site->now[i].holder;

		check(site, !is_valid(&site->before[i]) || holder == site->before[i].holder ||
				    nodeset_has(takers, holder));
		nodeset_for_each(pnn, nodeset_and(takers, site->now[i].eligible)) {
			check(site, held[holder] <= held[pnn] + 1);
		}
	}
}

PROPERTY(a_fresh_start_deals_out_each_subnet, ALGORITHM_DETERMINISTIC, ALGORITHM_LCP2)
{
	struct nodeset all = first_nodes(site->rules.node_count);

	run_on(site, all);
	check(site, gap(site, all, -1) <= 1);
	check(site, widest_subnet_gap(site, all) <= 1);
}

PROPERTY(nodes_that_join_one_by_one_get_their_share, ALGORITHM_DETERMINISTIC, ALGORITHM_LCP2)
{
	struct nodeset all = first_nodes(site->rules.node_count);

	for (uint32_t healthy = 1; healthy <= site->rules.node_count; healthy++) {
		run_on(site, first_nodes(healthy));
		check(site, gap(site, first_nodes(healthy), -1) <= 1);
	}
	check(site, widest_subnet_gap(site, all) <= 3);
}

PROPERTY(only_the_share_of_a_node_that_comes_or_goes_moves, ALGORITHM_FEWEST, ALGORITHM_LCP2)
{
	struct nodeset healthy = first_nodes(site->rules.node_count);

	run_on(site, healthy);
	for (unsigned step = 0; step < 20; step++) {
		uint32_t pnn = 1 + draw(site, site->rules.node_count - 1);
		size_t had = held_by(site, site->now, pnn), changes;

		nodeset_put(&healthy, pnn, !nodeset_has(healthy, pnn));
		changes = run_on(site, healthy);
		check(site, changes == had + held_by(site, site->now, pnn));
		check(site, gap(site, healthy, -1) <= 1);
		check(site, widest_subnet_gap(site, healthy) <= 3);
	}
}

PROPERTY(the_deterministic_rule_ignores_the_past, ALGORITHM_DETERMINISTIC, ALGORITHM_DETERMINISTIC)
{
	struct placement *first;

	disorder(site);
	site->rules.no_failback = draw(site, 2);
	run(site);
	first = talloc_memdup(site, site->now, site->count * sizeof(*first));
	for (size_t i = 0; i < site->count; i++) {
		uint32_t home = first[i].home;
		uint32_t wanted = home != NO_NODE ? home : i % site->rules.node_count;

		check(site, first[i].holder == wanted || !nodeset_has(first[i].eligible, wanted));
		site->now[i].holder = NO_NODE;
	}
	run(site);
	for (size_t i = 0; i < site->count; i++) {
		check(site, site->now[i].holder == first[i].holder);
	}
}

static void an_address_without_its_own_node_goes_to_the_emptiest(void **state)
{
	struct site *site = site_new(state, ALGORITHM_DETERMINISTIC, 3);

	add_subnet(site, 0, 6);
	site->now[2].home = 0;
	run_on(site, first_nodes(3));
	expect_holders(site, "010012");
	run_on(site, nodeset_without(first_nodes(3), 1));
	expect_holders(site, "020022");
	run_on(site, NO_NODES);
	expect_holders(site, "------");
}

static void a_third_node_gets_one_address_of_each_subnet(void **state)
{
	struct site *site = site_new(state, ALGORITHM_LCP2, 3);

	add_subnet(site, 0, 3);
	add_subnet(site, 1, 3);
	run_on(site, first_nodes(1));
	run_on(site, first_nodes(2));
	assert_int_equal(run_on(site, first_nodes(3)), 2);
	assert_int_equal(widest_subnet_gap(site, first_nodes(3)), 0);
}

static void a_free_address_avoids_its_neighbours(void **state)
{
	for (unsigned subnet = 0; subnet < MAX_SUBNETS; subnet += 2) {
		struct site *site = site_new(state, ALGORITHM_LCP2, 2);

		add_subnet(site, subnet, 2);
		add_subnet(site, subnet + 1, 2);
		site->now[0].holder = 0;
		site->now[3].holder = 1;
		run_on(site, first_nodes(2));
		expect_holders(site, "0101");
	}
}

static void lcp2_leaves_a_node_short_until_it_is_named(void **state)
{
	struct site *site = site_new(state, ALGORITHM_LCP2, 2);

	add_subnet(site, 0, 6);
	run_on(site, first_nodes(1));
	site->now[0].holder = 1;
	assert_int_equal(run_on(site, first_nodes(2)), 0);
	site->rules.rebalance = nodeset_with(NO_NODES, 1);
	assert_int_equal(run(site), 2);
}

static void addresses_with_a_choice_make_way_for_those_without(void **state)
{
	struct site *site = site_new(state, ALGORITHM_LCP2, 2);

	add_subnet(site, 0, 4);
	for (size_t i = 0; i < site->count; i++) {
		site->now[i].eligible = first_nodes(i < 2 ? 2 : 1);
	}
	site->rules.no_failback = true;
	run(site);
	expect_holders(site, "1100");
}

static void the_largest_site_is_balanced(void **state)
{
	struct site *site = site_new(state, ALGORITHM_LCP2, MAX_NODES);

	add_subnet(site, 0, MAX_PUBLIC_ADDRESSES / 4);
	add_subnet(site, 3, MAX_PUBLIC_ADDRESSES / 4 * 3);
	run_on(site, first_nodes(1));
	run_on(site, first_nodes(MAX_NODES));
	assert_int_equal(gap(site, first_nodes(MAX_NODES), -1), 0);
	assert_in_range(widest_subnet_gap(site, first_nodes(MAX_NODES)), 0, 2);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(all_that_can_be_hosted_is_and_then_stays),
		unit_case(no_takeover_only_takes_away),
		unit_case(no_failback_moves_nothing_that_may_stay),
		unit_case(addresses_move_to_the_nodes_that_may_take_them),
		unit_case(a_fresh_start_deals_out_each_subnet),
		unit_case(nodes_that_join_one_by_one_get_their_share),
		unit_case(only_the_share_of_a_node_that_comes_or_goes_moves),
		unit_case(the_deterministic_rule_ignores_the_past),
		unit_case(an_address_without_its_own_node_goes_to_the_emptiest),
		unit_case(a_third_node_gets_one_address_of_each_subnet),
		unit_case(a_free_address_avoids_its_neighbours),
		unit_case(lcp2_leaves_a_node_short_until_it_is_named),
		unit_case(addresses_with_a_choice_make_way_for_those_without),
		unit_case(the_largest_site_is_balanced),
	};

	return unit_main(argc, argv, tests);
}
