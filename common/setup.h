/* All configuration files of a node, read and checked: for the daemon and for `ctdb checkconfig`.
 */
#pragma once

#include "common/config.h"
#include "common/findings.h"
#include "common/nodes.h"
#include "common/public_addresses.h"
#include "common/tunables.h"

struct setup {
	struct config *config;
	bool config_has_errors;
	struct node_list *nodes; /* Empty if they cannot be read. */
	struct error keys; /* In the words of keys_describe(). Empty if they cannot be read. */
	struct tunables tunables;
	struct public_address *addresses; /* Both are talloc arrays. */
	struct home_node *homes;
};

/*
 * Gives what is good in the files, and notes what is not. It touches neither the shared storage nor
 * a name server. NULL comes with an error in `findings`.
 */
struct setup *setup_read(TALLOC_CTX *mem_ctx, const struct paths *paths, struct findings *findings);

/* Notes an error if node `pnn`, which is at `address`, would lose that in a failover. */
void setup_check_node_address(const struct setup *setup, uint32_t pnn, const union address *address,
			      struct findings *findings);
