/*
 * The addresses as the leaves of a binary tree that branches where their bits first differ. Each
 * branch counts how many addresses below it each node holds, so no question about closeness has
 * to look at pairs of addresses.
 */
#pragma once

#include <talloc.h>

#include "server/failover/addresses/allocate.h"

struct prefix_tree;

/*
 * For at least one placement, and pnns below `width`. It starts out counting none of them. Returns
 * NULL without memory.
 */
struct prefix_tree *prefix_tree_new(TALLOC_CTX *mem_ctx, const struct placement *placements,
				    size_t count, uint32_t width);

/* Adds the address to those of its holder with 1, and takes it off with -1. */
void prefix_tree_count(struct prefix_tree *tree, size_t index, int change);

/* The sum of the squared closeness between a free address and each one that the node holds. */
uint64_t prefix_tree_cost(const struct prefix_tree *tree, size_t index, uint32_t pnn);

/*
 * An address of `giver` for which `taker` is eligible, of which there has to be one. Of those in
 * the subnets where the giver is furthest ahead, it is the one whose move saves the most cost.
 */
size_t prefix_tree_pick(const struct prefix_tree *tree, uint32_t giver, uint32_t taker);
