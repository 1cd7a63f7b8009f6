/* Which node is to host which public address. The same input always gives the same result. */
#pragma once

#include <stddef.h>

#include "common/address.h"
#include "server/membership/machine/nodeset.h"

/* The values of the tunable IPAllocAlgorithm. */
enum algorithm {
	ALGORITHM_DETERMINISTIC,
	ALGORITHM_FEWEST,
	ALGORITHM_LCP2,
};

struct placement {
	union address address;
	uint32_t holder; /* Before and after. NO_NODE for none. */
	uint32_t home;	 /* From home_nodes, or NO_NODE. */
	struct nodeset eligible;
};

struct allocation_rules {
	enum algorithm algorithm;
	uint32_t node_count; /* Lines of the nodes file; at least 1. */
	bool no_failback;
	bool no_takeover; /* No address gets a holder that it does not have. */
	struct nodeset
		rebalance; /* Under LCP2 these may be given addresses, though they have some. */
};

/* `placements` are in the order of address_compare(). Returns 0, or ENOMEM with nothing changed. */
int allocate(struct placement *placements, size_t count, const struct allocation_rules *rules);
