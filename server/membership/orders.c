/* What operators ask of membership. */
#include "server/membership/members_private.h"

#include <errno.h>

#include "common/clock.h"

void members_wish(struct members *members, enum status_flag flag, bool on)
{
	machine_wish(members->machine, flag, on);
	members_step_soon(members);
}

bool members_wishes(const struct members *members, enum status_flag flag)
{
	return machine_wishes(members->machine, flag);
}

void members_ban(struct members *members, uint32_t seconds)
{
	members->ban_seconds = seconds;
	if (seconds > 0) {
		timer_start(members->ban, seconds * UINT64_C(1000));
	} else {
		timer_stop(members->ban);
	}
	members_wish(members, STATUS_BANNED, seconds > 0);
}

uint32_t members_ban_seconds(const struct members *members)
{
	return members->ban_seconds;
}

static void on_ban_over(void *arg)
{
	log_notice("The ban has expired");
	members_ban(arg, 0);
}

void members_replace_view(struct members *members)
{
	machine_replace_view(members->machine);
	members_wish(members, STATUS_RECOVERY_ORDERED, false);
}

void members_recover(struct members *members)
{
	machine_replace_view(members->machine);
	members_wish(members, STATUS_RECOVERY_ORDERED, true);
}

int members_force(struct members *members, struct error *error)
{
	nodeset_for_each(pnn, machine_status(members->machine)->reach) {
		if (machine_status_of(members->machine, pnn)->flags & STATUS_LEASED) {
			return error_set(error, EALREADY,
					 "node %u is a member of a working cluster; there is "
					 "nothing to force",
					 pnn);
		}
	}
	log_warning("The operator overrides the arbiter: the absent nodes are taken to be down");
	machine_force(members->machine, clock_now_ms());
	members_step_soon(members);
	return 0;
}

static int check_reload(const struct members *members, const struct node_list *next,
			struct error *error)
{
	const struct node_list *now = links_node_list(members->settings.links);

	nodeset_for_each(pnn, nodeset_listed(now->map)) {
		if (pnn >= next->map->count ||
		    (nodes_has(next->map, pnn) && !node_lists_agree(now, next, pnn))) {
			return error_set(error, EINVAL,
					 "node %u is no longer %s. A node keeps its line; to "
					 "delete it, put a # "
					 "before its address",
					 pnn, node_list_entry(now, pnn).text);
		}
		if (!nodes_has(next->map, pnn) &&
		    (links_incarnation(members->settings.links, pnn) != 0 ||
		     nodeset_has(members->held, pnn))) {
			return error_set(error, EBUSY,
					 "node %u is still a member or connected; shut it down "
					 "before deleting it",
					 pnn);
		}
	}
	return 0;
}

int members_reload(struct members *members, const struct node_list *nodes, struct error *error)
{
	int ret = check_reload(members, nodes, error);

	if (ret != 0 || (ret = links_set_nodes(members->settings.links, nodes, error)) != 0) {
		return ret;
	}
	log_notice("The nodes file now lists %s", nodeset_text(nodeset_listed(nodes->map)).text);
	machine_set_listed(members->machine, nodeset_listed(nodes->map));
	members_step_soon(members);
	return contacts_introduce(members, error);
}

bool members_has_left(const struct members *members)
{
	return machine_has_left(members->machine);
}

int orders_start(struct members *members)
{
	const struct config *config = members->settings.config;

	machine_wish(members->machine, STATUS_STOPPED, config->start_as_stopped);
	machine_wish(members->machine, STATUS_DISABLED, config->start_as_disabled);
	machine_wish(members->machine, STATUS_NO_LEADER, !config->leader_capability);
	machine_wish(members->machine, STATUS_NO_LMASTER, !config->lmaster_capability);
	members->ban = timer_new(members, members->settings.timers, on_ban_over, members);
	return members->ban != NULL ? 0 : ENOMEM;
}
