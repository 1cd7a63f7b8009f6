#include "server/membership/members.h"

#include "common/protocol.h"

struct members {
	struct links *links;
	struct ctdb_statistics *counters;
	struct ctdb_node_map *nodes;
	struct ctdb_vnn_map *vnn_map;
	struct timeval started, changed;
};

static void recount(struct members *members)
{
	struct ctdb_vnn_map *vnn_map = members->vnn_map;
	uint64_t digest = 0;

	vnn_map->count = 0;
	for (uint32_t pnn = 0; pnn < members->nodes->count; pnn++) {
		uint64_t incarnation = links_incarnation(members->links, pnn);
		uint32_t *flags = &members->nodes->nodes[pnn].flags;

		if (*flags & CTDB_NODE_DELETED) {
			*flags |= CTDB_NODE_DISCONNECTED;
		} else if (incarnation == 0) {
			*flags = CTDB_NODE_DISCONNECTED | CTDB_NODE_UNHEALTHY;
		} else {
			*flags = 0;
			vnn_map->lmasters[vnn_map->count++] = pnn;
			digest = hash_u64(digest ^ incarnation);
		}
	}
	vnn_map->generation = CTDB_INVALID_GENERATION + 1 + digest % INT32_MAX;
	members->counters->num_recoveries++;
	gettimeofday(&members->changed, NULL);
}

static void on_changed(void *arg, UNUSED uint32_t pnn, UNUSED bool up)
{
	recount(arg);
}

struct members *members_new(TALLOC_CTX *mem_ctx, const struct ctdb_node_map *nodes,
			    struct links *links, struct ctdb_statistics *counters)
{
	static const struct links_handlers handlers = { .changed = on_changed };
	struct members *members = talloc(mem_ctx, struct members);

	if (members == NULL) {
		return NULL;
	}
	*members = (struct members){
		.links = links,
		.counters = counters,
		.nodes = talloc_memdup(members, nodes, node_map_bytes(nodes).size),
		.vnn_map = vnn_map_new(members, nodes->count),
	};
	if (members->nodes == NULL || members->vnn_map == NULL ||
	    links_watch(links, members, &handlers, members) != 0) {
		talloc_free(members);
		return NULL;
	}
	gettimeofday(&members->started, NULL);
	recount(members);
	return members;
}

const struct ctdb_node_map *members_node_map(const struct members *members)
{
	return members->nodes;
}

const struct ctdb_vnn_map *members_vnn_map(const struct members *members)
{
	return members->vnn_map;
}

uint32_t members_leader(const struct members *members)
{
	return members->vnn_map->lmasters[0];
}

struct ctdb_uptime members_uptime(const struct members *members)
{
	struct ctdb_uptime uptime = {
		.started = members->started,
		.recovery_started = members->changed,
		.recovery_finished = members->changed,
	};

	gettimeofday(&uptime.now, NULL);
	return uptime;
}
