/* The nodes file: one address a line. A line that starts with # is a deleted node. */
#pragma once

#include "common/error.h"
#include "common/payload.h"

#define MAX_NODES 256

/* `source` is a path, or "!command" whose output is the list. Flags are 0 or DELETED. */
int nodes_load(TALLOC_CTX *mem_ctx, const char *source, struct ctdb_node_map **map,
	       struct error *error);

/* The same for `text`, which has been read from `source` and is cut up in place. */
int nodes_parse(TALLOC_CTX *mem_ctx, char *text, const char *source, struct ctdb_node_map **map,
		struct error *error);

/* Whether the node is listed and not deleted. */
bool nodes_has(const struct ctdb_node_map *map, uint32_t pnn);

/* The pnn of the node that has this host address, or CTDB_UNKNOWN_PNN. */
uint32_t nodes_find(const struct ctdb_node_map *map, const union address *address);
