/* Who is in the cluster: the nodes that this one is connected to. The lowest pnn leads. */
#pragma once

#include "common/payload.h"
#include "server/link/links.h"

struct members;

struct members *members_new(TALLOC_CTX *mem_ctx, const struct ctdb_node_map *nodes,
			    struct links *links, struct ctdb_statistics *counters);

/* With each node's present flags. */
const struct ctdb_node_map *members_node_map(const struct members *members);

/* The generation is the same on all nodes that see the same daemons. */
const struct ctdb_vnn_map *members_vnn_map(const struct members *members);

uint32_t members_leader(const struct members *members);
struct ctdb_uptime members_uptime(const struct members *members);
