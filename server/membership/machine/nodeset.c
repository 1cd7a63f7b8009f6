#include "server/membership/machine/nodeset.h"

#include <stdio.h>

struct nodeset_text nodeset_text(struct nodeset set)
{
	struct nodeset_text out;
	const char *joint = nodeset_count(set) == 1 ? "node " : "nodes ";
	size_t length = 0;

	snprintf(out.text, sizeof(out.text), "no node");
	nodeset_for_each(pnn, set) {
		if (sizeof(out.text) - length < sizeof(", 255, ...")) {
			snprintf(out.text + length, sizeof(out.text) - length, ", ...");
			break;
		}
		length +=
			snprintf(out.text + length, sizeof(out.text) - length, "%s%u", joint, pnn);
		joint = ", ";
	}
	return out;
}

struct nodeset nodeset_listed(const struct ctdb_node_map *map)
{
	struct nodeset set = NO_NODES;

	for (uint32_t pnn = 0; pnn < map->count; pnn++) {
		nodeset_put(&set, pnn, nodes_has(map, pnn));
	}
	return set;
}
