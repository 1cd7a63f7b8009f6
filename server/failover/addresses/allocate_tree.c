#include "server/failover/addresses/allocate_tree.h"

#include <assert.h>

#define NO_VERTEX UINT32_MAX

/* Bounds the time for a move off a node that has thousands of addresses. */
#define MAX_CANDIDATES 32

/* The leaves come first, with the numbers of their placements. */
struct vertex {
	uint32_t parent;
	uint32_t children[2];
	struct nodeset eligible; /* For any address below. */

	/* What each address below adds to a cost, beyond what it adds at the branches above. */
	uint32_t weight;
};

struct prefix_tree {
	const struct placement *placements;
	uint32_t leaf_count, vertex_count, root;
	struct vertex *vertices;

	uint32_t width;
	uint32_t *held; /* A row of `width` for each branch. */
};

struct search {
	const struct prefix_tree *tree;
	uint32_t giver, taker;
	unsigned candidates;
	uint32_t best;
	int64_t best_saving;
};

/* The common leading bits. IPv4 addresses count as the last 32 of 128. */
static uint32_t closeness(const union address *a, const union address *b)
{
	bool v4 = a->any.sa_family == AF_INET;

	if (a->any.sa_family != b->any.sa_family) {
		return 0;
	}
	for (uint32_t word = v4 ? 3 : 0; word < 4; word++) {
		uint32_t difference =
			v4 ? a->v4.sin_addr.s_addr ^ b->v4.sin_addr.s_addr
			   : a->v6.sin6_addr.s6_addr32[word] ^ b->v6.sin6_addr.s6_addr32[word];

		if (difference != 0) {
			return 32 * word + __builtin_clz(ntohl(difference));
		}
	}
	return 128;
}

/* The first leaf after `first` that shares no more than `common` bits with it. */
static uint32_t parting_leaf(const struct placement *placements, uint32_t first, uint32_t last,
			     uint32_t common)
{
	uint32_t low = first + 1, high = last;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (closeness(&placements[first].address, &placements[middle].address) > common) {
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return low;
}

/* Returns the vertex above the leaves from `first` to `last`. */
static uint32_t grow(struct prefix_tree *tree, uint32_t first, uint32_t last, uint32_t parent,
		     uint32_t parent_common)
{
	const struct placement *placements = tree->placements;
	uint32_t branch, common, parting;
	struct vertex *vertex;

	if (first == last) {
		tree->vertices[first] =
			(struct vertex){ .parent = parent, .eligible = placements[first].eligible };
		return first;
	}
	common = closeness(&placements[first].address, &placements[last].address);
	parting = parting_leaf(placements, first, last, common);
	branch = tree->vertex_count++;
	vertex = &tree->vertices[branch];
	vertex->parent = parent;
	vertex->weight = common * common - parent_common * parent_common;
	vertex->children[0] = grow(tree, first, parting - 1, branch, common);
	vertex->children[1] = grow(tree, parting, last, branch, common);
	vertex->eligible = nodeset_or(tree->vertices[vertex->children[0]].eligible,
				      tree->vertices[vertex->children[1]].eligible);
	return branch;
}

struct prefix_tree *prefix_tree_new(TALLOC_CTX *mem_ctx, const struct placement *placements,
				    size_t count, uint32_t width)
{
	struct prefix_tree *tree = talloc(mem_ctx, struct prefix_tree);

	if (tree == NULL) {
		return NULL;
	}
	*tree = (struct prefix_tree){
		.placements = placements,
		.leaf_count = count,
		.vertex_count = count,
		.vertices = talloc_array(tree, struct vertex, 2 * count),
		.width = width,
		.held = talloc_zero_array(tree, uint32_t, count * width),
	};
	if (tree->vertices == NULL || tree->held == NULL) {
		talloc_free(tree);
		return NULL;
	}
	tree->root = grow(tree, 0, count - 1, NO_VERTEX, 0);
	return tree;
}

static uint32_t *row_of(const struct prefix_tree *tree, uint32_t branch)
{
	return &tree->held[(size_t)(branch - tree->leaf_count) * tree->width];
}

static uint32_t above(const struct prefix_tree *tree, uint32_t vertex)
{
	return tree->vertices[vertex].parent;
}

void prefix_tree_count(struct prefix_tree *tree, size_t index, int change)
{
	for (uint32_t at = above(tree, index); at != NO_VERTEX; at = above(tree, at)) {
		row_of(tree, at)[tree->placements[index].holder] += change;
	}
}

uint64_t prefix_tree_cost(const struct prefix_tree *tree, size_t index, uint32_t pnn)
{
	uint64_t cost = 0;

	for (uint32_t at = above(tree, index); at != NO_VERTEX; at = above(tree, at)) {
		cost += (uint64_t)row_of(tree, at)[pnn] * tree->vertices[at].weight;
	}
	return cost;
}

static int64_t held_below(const struct prefix_tree *tree, uint32_t vertex, uint32_t pnn)
{
	return vertex < tree->leaf_count ? tree->placements[vertex].holder == pnn
					 : row_of(tree, vertex)[pnn];
}

static int64_t lead_below(const struct search *search, uint32_t vertex)
{
	return held_below(search->tree, vertex, search->giver) -
	       held_below(search->tree, vertex, search->taker);
}

/* `saving` is what a move saves at the branches above. The more promising side comes first. */
static void search_below(struct search *search, uint32_t vertex, int64_t saving)
{
	const struct vertex *here = &search->tree->vertices[vertex];
	bool side;

	if (search->candidates == MAX_CANDIDATES || !nodeset_has(here->eligible, search->taker) ||
	    held_below(search->tree, vertex, search->giver) == 0) {
		return;
	}
	if (vertex < search->tree->leaf_count) {
		if (search->candidates++ == 0 || saving > search->best_saving) {
			search->best = vertex;
			search->best_saving = saving;
		}
		return;
	}
	/* The address itself adds nothing to the giver's cost. */
	saving += (lead_below(search, vertex) - 1) * here->weight;
	side = lead_below(search, here->children[1]) > lead_below(search, here->children[0]);
	search_below(search, here->children[side], saving);
	search_below(search, here->children[!side], saving);
}

size_t prefix_tree_pick(const struct prefix_tree *tree, uint32_t giver, uint32_t taker)
{
	struct search search = { .tree = tree, .giver = giver, .taker = taker };

	search_below(&search, tree->root, 0);
	assert(search.candidates > 0);
	return search.best;
}
