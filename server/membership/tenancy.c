/* Where membership and the databases meet: when clients are let in, and when they are put out. */
#include "server/membership/members_private.h"

/* How long the processes that were spared wait for this node to serve again. */
#define REJOIN_MS 5000

const struct view *members_view(const struct members *members)
{
	return machine_view(members->machine);
}

struct nodeset members_flagged(const struct members *members, uint64_t flags)
{
	struct nodeset nodes = members_view(members)->members;

	nodeset_for_each(pnn, nodes) {
		nodeset_put(&nodes, pnn, machine_status_of(members->machine, pnn)->flags & flags);
	}
	return nodes;
}

bool members_has_past(const struct members *members)
{
	return members->has_past;
}

bool members_is_tenant(const struct members *members)
{
	return machine_status(members->machine)->flags & STATUS_TENANT;
}

bool members_serves(const struct members *members)
{
	return members_is_tenant(members) &&
	       (machine_status(members->machine)->flags & STATUS_LEASED);
}

void members_caught_up(struct members *members, uint64_t epoch)
{
	machine_caught_up(members->machine, epoch);
	members_step_soon(members);
}

void members_set_data_trouble(struct members *members, const char *reason)
{
	error_format(&members->data_trouble, "%s", reason);
	machine_set_data_trouble(members->machine, reason[0] != '\0');
	members_step_soon(members);
}

void members_on_eviction(struct members *members, members_eviction_fn fn, void *arg)
{
	members->evict = fn;
	members->evict_arg = arg;
}

void tenancy_on_excluded(void *arg, unsigned killed_count)
{
	struct members *members = arg;

	log_notice("This node is out of service: %u client processes were killed", killed_count);
	if (members->evict != NULL) {
		members->evict(members->evict_arg, machine_heirs(members->machine));
	} else {
		members_evacuated(members);
	}
}

void tenancy_release(void *arg)
{
	struct members *members = arg;

	timer_stop(members->release);
	guard_release(members->guard);
}

/* The main smbd restarts its helpers at once, and they give up on a node that does not serve. */
void members_evacuated(struct members *members)
{
	timer_start(members->release, members_wishes(members, STATUS_INACTIVE) ? 0 : REJOIN_MS);
	machine_excluded(members->machine);
	members_step_soon(members);
}
