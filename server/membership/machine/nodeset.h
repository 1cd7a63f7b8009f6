/* A set of pnns, passed by value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/nodes.h"

#define NODESET_WORDS (MAX_NODES / 64)
#define NO_NODE MAX_NODES

struct nodeset {
	uint64_t words[NODESET_WORDS];
};

#define NO_NODES ((struct nodeset){ { 0 } })

/* In rising order. The body may remove `pnn` from the set. */
#define nodeset_for_each(pnn, set)                                   \
	for (uint32_t(pnn) = nodeset_next(set, 0); (pnn) != NO_NODE; \
	     (pnn) = nodeset_next(set, (pnn) + 1))

/* The lowest member that is at least `from`, or NO_NODE. */
static inline uint32_t nodeset_next(struct nodeset set, uint32_t from)
{
	for (uint32_t word = from / 64; word < NODESET_WORDS; word++) {
		uint64_t bits = set.words[word] &
				(word == from / 64 ? UINT64_MAX << from % 64 : UINT64_MAX);

		if (bits != 0) {
			return word * 64 + __builtin_ctzll(bits);
		}
	}
	return NO_NODE;
}

static inline uint32_t nodeset_first(struct nodeset set)
{
	return nodeset_next(set, 0);
}

static inline bool nodeset_is_empty(struct nodeset set)
{
	return nodeset_first(set) == NO_NODE;
}

static inline bool nodeset_has(struct nodeset set, uint32_t pnn)
{
	return pnn < MAX_NODES && (set.words[pnn / 64] >> pnn % 64 & 1);
}

static inline void nodeset_put(struct nodeset *set, uint32_t pnn, bool member)
{
	uint64_t bit = UINT64_C(1) << pnn % 64;

	set->words[pnn / 64] = (set->words[pnn / 64] & ~bit) | (member ? bit : 0);
}

static inline struct nodeset nodeset_with(struct nodeset set, uint32_t pnn)
{
	nodeset_put(&set, pnn, true);
	return set;
}

static inline struct nodeset nodeset_without(struct nodeset set, uint32_t pnn)
{
	nodeset_put(&set, pnn, false);
	return set;
}

static inline struct nodeset nodeset_or(struct nodeset a, struct nodeset b)
{
	for (int word = 0; word < NODESET_WORDS; word++) {
		a.words[word] |= b.words[word];
	}
	return a;
}

static inline struct nodeset nodeset_and(struct nodeset a, struct nodeset b)
{
	for (int word = 0; word < NODESET_WORDS; word++) {
		a.words[word] &= b.words[word];
	}
	return a;
}

static inline struct nodeset nodeset_minus(struct nodeset a, struct nodeset b)
{
	for (int word = 0; word < NODESET_WORDS; word++) {
		a.words[word] &= ~b.words[word];
	}
	return a;
}

static inline bool nodeset_within(struct nodeset part, struct nodeset whole)
{
	return nodeset_is_empty(nodeset_minus(part, whole));
}

static inline bool nodeset_equal(struct nodeset a, struct nodeset b)
{
	return nodeset_within(a, b) && nodeset_within(b, a);
}

static inline uint32_t nodeset_count(struct nodeset set)
{
	uint32_t count = 0;

	for (int word = 0; word < NODESET_WORDS; word++) {
		count += set.words[word] != 0 ? __builtin_popcountll(set.words[word]) : 0;
	}
	return count;
}

struct nodeset_text {
	char text[128];
};

/* As "node 2" or "nodes 0, 1, 4", cut short if there are very many. */
struct nodeset_text nodeset_text(struct nodeset set);

/* The nodes of a nodes file that are not deleted. */
struct nodeset nodeset_listed(const struct ctdb_node_map *map);
