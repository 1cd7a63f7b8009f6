/* How membership looks to clients, in CTDB's terms. */
#include "server/membership/members_private.h"

#include <errno.h>

#include "common/clock.h"
#include "common/protocol.h"

/* Of the flags that old clients take for inactive, only this blames nobody. */
#define OUTSIDE (CTDB_NODE_DISCONNECTED | CTDB_NODE_UNHEALTHY)
#define AT_REST (CTDB_NODE_STOPPED | CTDB_NODE_BANNED)

int picture_start(struct members *members)
{
	members->node_map = node_map_new(members, MAX_NODES);
	members->vnn_map = vnn_map_new(members, MAX_NODES);
	members->news = news_new(members);
	members->recovering = true;
	gettimeofday(&members->times.started, NULL);
	members->times.recovery_started = members->times.started;
	return members->node_map != NULL && members->vnn_map != NULL && members->news != NULL
		       ? 0
		       : ENOMEM;
}

static bool is_member(const struct members *members)
{
	return machine_is_member(members->machine, clock_now_ms());
}

static bool is_serving(const struct members *members)
{
	return is_member(members) &&
	       nodeset_has(machine_view(members->machine)->active, members->pnn);
}

static uint32_t wished_flags(const struct status *status)
{
	return (status->flags & STATUS_STOPPED ? CTDB_NODE_STOPPED : 0) |
	       (status->flags & STATUS_BANNED ? CTDB_NODE_BANNED : 0) |
	       (status->flags & STATUS_UNHEALTHY ? CTDB_NODE_UNHEALTHY : 0) |
	       (status->flags & STATUS_DISABLED ? CTDB_NODE_DISABLED : 0);
}

/*
 * Commands poll for a flag and then count on its effect. So STOPPED and BANNED appear only with
 * the view that has fenced the node, and stay until it serves again.
 */
static uint32_t flags_of(const struct members *members, uint32_t pnn, bool member, uint32_t before)
{
	const struct status *status = machine_status_of(members->machine, pnn);
	const struct view *view = machine_view(members->machine);
	uint32_t wished = wished_flags(status), unfit = wished & ~AT_REST;
	bool tenant = status->flags & STATUS_TENANT;
	bool inside = member ? nodeset_has(view->members, pnn) && status->joined != 0
			     : members_reaches(members, pnn) && (status->flags & STATUS_LEASED) &&
				       (pnn != members->pnn || !tenant);
	bool active = member ? nodeset_has(view->active, pnn)
			     : tenant || status->committed != status->record.promised;

	if (!inside) {
		return OUTSIDE | (members_reaches(members, pnn) ? wished : 0);
	}
	if (active && (tenant || !(before & CTDB_NODE_INACTIVE))) {
		return unfit;
	}
	if (wished & AT_REST) {
		return wished;
	}
	return unfit | (before & AT_REST ? before & AT_REST : OUTSIDE);
}

const struct ctdb_node_map *members_node_map(struct members *members)
{
	const struct ctdb_node_map *file = links_nodes(members->settings.links);
	struct ctdb_node_map *map = members->node_map;
	bool member = is_member(members);

	map->count = file->count;
	for (uint32_t pnn = 0; pnn < file->count; pnn++) {
		struct ctdb_node *node = &map->nodes[pnn];

		node->address = file->nodes[pnn].address;
		node->flags = nodes_has(file, pnn) ? flags_of(members, pnn, member, node->flags)
						   : CTDB_NODE_DELETED | CTDB_NODE_DISCONNECTED;
	}
	return map;
}

uint32_t generation_of(const struct view *view)
{
	return CTDB_INVALID_GENERATION + 1 + view->epoch % (UINT32_MAX - CTDB_INVALID_GENERATION);
}

const struct ctdb_vnn_map *members_vnn_map(struct members *members)
{
	const struct view *view = machine_view(members->machine);
	struct ctdb_vnn_map *map = members->vnn_map;

	map->generation = is_serving(members) ? generation_of(view) : CTDB_INVALID_GENERATION;
	map->count = 0;
	nodeset_for_each(pnn, view->lmasters) {
		map->lmasters[map->count++] = pnn;
	}
	return map;
}

uint32_t members_last_generation(const struct members *members)
{
	return members->vnn_map->generation;
}

uint32_t members_leader(const struct members *members)
{
	return is_member(members) ? epoch_leader(machine_view(members->machine)->epoch)
				  : CTDB_UNKNOWN_PNN;
}

static bool have_all_caught_up(const struct members *members, const struct view *view)
{
	nodeset_for_each(pnn, view->members) {
		if (machine_status_of(members->machine, pnn)->record.stamp < view->epoch) {
			return false;
		}
	}
	return true;
}

static bool is_changing(const struct members *members)
{
	const struct status *status = machine_status(members->machine);
	const struct view *view = machine_view(members->machine);

	return !machine_is_settled(members->machine) || status->replace == view->epoch ||
	       !nodeset_within(view->members, status->reach) || !have_all_caught_up(members, view);
}

bool members_in_recovery(const struct members *members)
{
	return !is_serving(members) || is_changing(members);
}

struct ctdb_uptime members_uptime(const struct members *members)
{
	struct ctdb_uptime uptime = members->times;

	gettimeofday(&uptime.now, NULL);
	return uptime;
}

struct nodeset members_active(const struct members *members)
{
	return machine_view(members->machine)->active;
}

bool members_is_foreign(const struct members *members, uint32_t pnn)
{
	return machine_is_foreign(members->machine, pnn);
}

bool members_has_lost(const struct members *members, uint32_t pnn)
{
	return nodeset_has(members->lost, pnn);
}

bool members_reaches(const struct members *members, uint32_t pnn)
{
	return nodeset_has(machine_status(members->machine)->reach, pnn);
}

bool members_is_fenced(const struct members *members, uint32_t pnn)
{
	const struct view *view = machine_view(members->machine);

	if (nodeset_has(view->members, pnn)) {
		return false;
	}
	return !nodes_has(links_nodes(members->settings.links), pnn) ||
	       machine_leaves_out(members->machine, clock_now_ms(), pnn);
}

/* The machine knows that something fails; the links, the keeper and the databases know how. */
static void add_details(const struct members *members, uint32_t pnn, struct error *reason)
{
	const char *detail = members->lock_trouble.text;
	struct error plain = *reason;

	if (pnn != members->pnn) {
		detail = links_problem(members->settings.links, pnn);
	} else if (members->data_trouble.text[0] != '\0') {
		detail = members->data_trouble.text;
	}
	if (detail[0] != '\0') {
		error_format(reason, "%s (%s)", plain.text, detail);
	}
}

bool members_explain(const struct members *members, uint32_t pnn, struct error *reason)
{
	if (!machine_explain(members->machine, pnn, reason)) {
		return false;
	}
	add_details(members, pnn, reason);
	return true;
}

bool picture_update(struct members *members)
{
	const struct view *view = machine_view(members->machine);
	bool new_view = view->epoch != members->shown.epoch && is_member(members);
	bool recovering = members_in_recovery(members);

	if (!members->recovering && (recovering || new_view)) {
		gettimeofday(&members->times.recovery_started, NULL);
	}
	if (new_view || (members->recovering && !recovering)) {
		gettimeofday(&members->times.recovery_finished, NULL);
	}
	if (new_view) {
		news_of_view(members->news, &members->shown, view);
		members->settings.counters->num_recoveries++;
		members->shown = *view;
	}
	members->settings.counters->recovering = members->recovering = recovering;
	members_node_map(members);
	members_vnn_map(members);
	news_update(members->news, is_member(members) && !is_changing(members));
	return new_view;
}
