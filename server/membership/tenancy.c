/* Where membership and the databases meet: when clients are let in, and when they are put out. */
#include "server/membership/members_private.h"

const struct view *members_view(const struct members *members)
{
	return machine_view(members->machine);
}

static struct nodeset flagged(const struct members *members, struct nodeset among, uint64_t flags)
{
	nodeset_for_each(pnn, among) {
		nodeset_put(&among, pnn, machine_status_of(members->machine, pnn)->flags & flags);
	}
	return among;
}

struct nodeset members_flagged(const struct members *members, uint64_t flags)
{
	return flagged(members, members_view(members)->members, flags);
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

/* There are none unless the whole view is still there to take the records. */
static struct nodeset find_heirs(const struct members *members)
{
	const struct status *status = machine_status(members->machine);
	struct nodeset active = members_view(members)->active;

	if (!(status->flags & STATUS_INACTIVE) || !(status->flags & STATUS_LEASED) ||
	    !nodeset_within(active, status->reach)) {
		return NO_NODES;
	}
	return nodeset_minus(active, flagged(members, active, STATUS_INACTIVE | STATUS_SICK));
}

void tenancy_on_excluded(void *arg, unsigned killed_count)
{
	struct members *members = arg;

	log_notice("This node is out of service: %u client processes were killed", killed_count);
	if (members->evict != NULL) {
		members->evict(members->evict_arg, find_heirs(members));
	} else {
		members_evacuated(members);
	}
}

void members_evacuated(struct members *members)
{
	guard_release(members->guard);
	machine_excluded(members->machine);
	members_step_soon(members);
}
