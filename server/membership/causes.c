/* Why one view has followed another, as far as this node can tell from the last statuses. */
#include "server/membership/members_private.h"

#include <stdio.h>

struct inquest {
	const struct members *members;
	const struct view *before, *view;
	struct nodeset restarted;
};

/* Each reads well after one node and after several. */
struct cause {
	char text[160];
};

static const struct status *status_of(const struct inquest *inquest, uint32_t pnn)
{
	return machine_status_of(inquest->members->machine, pnn);
}

static const char *flagged_cause(uint64_t flags)
{
	static const struct {
		enum status_flag flag;
		const char *text;
	} causes[] = {
		{ STATUS_DATA_TROUBLE, "could not keep the databases" },
		{ STATUS_DISK_TROUBLE, "could not write to the state database directory" },
		{ STATUS_FENCE_STUCK, "could not end a client process" },
		{ STATUS_LOCK_SHARED, "found that the cluster lock does not exclude" },
		{ STATUS_LEAVING, "began to shut down" },
		{ STATUS_STOPPED, "got stopped" },
		{ STATUS_BANNED, "got banned" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
		if (flags & causes[i].flag) {
			return causes[i].text;
		}
	}
	return "left service";
}

/* The members to which a node that is left out has no link in both directions. */
static struct nodeset unlinked_from(const struct inquest *inquest, uint32_t gone)
{
	struct nodeset unlinked = NO_NODES;
	bool is_heard = members_reaches(inquest->members, gone);

	nodeset_for_each(pnn, inquest->view->members) {
		nodeset_put(
			&unlinked, pnn,
			!nodeset_has(status_of(inquest, pnn)->reach, gone) ||
				(is_heard && !nodeset_has(status_of(inquest, gone)->reach, pnn)));
	}
	return unlinked;
}

static const char *why_gone(const struct inquest *inquest, uint32_t pnn, struct cause *buffer)
{
	const uint64_t flags = status_of(inquest, pnn)->flags;
	const struct nodeset unlinked = unlinked_from(inquest, pnn);

	if (flags & STATUS_LEAVING) {
		return "shut down";
	}
	if (machine_has_ended(inquest->members->machine, pnn)) {
		return "crashed and got fenced";
	}
	if (nodeset_equal(unlinked, inquest->view->members)) {
		return "fell silent";
	}
	if (flags & STATUS_SICK) {
		return flagged_cause(flags);
	}
	if (nodeset_is_empty(unlinked)) {
		return "dropped out for a moment";
	}
	snprintf(buffer->text, sizeof(buffer->text), "lost the link to %s",
		 nodeset_text(unlinked).text);
	return buffer->text;
}

static const char *why_changed(const struct inquest *inquest, uint32_t pnn)
{
	const struct view *before = inquest->before, *view = inquest->view;
	const struct status *status = status_of(inquest, pnn);
	const bool was_active = nodeset_has(before->active, pnn);

	if (nodeset_has(inquest->restarted, pnn)) {
		return "restarted";
	}
	if (was_active != nodeset_has(view->active, pnn)) {
		return was_active ? flagged_cause(status->flags) : "returned to service";
	}
	if (was_active && !nodeset_has(view->survivors, pnn)) {
		return "rejoined";
	}
	if (status->replace == before->epoch && (status->flags & STATUS_RECOVERY_ORDERED)) {
		return "got the order `ctdb recover`";
	}
	return "";
}

/* Empty for a node that has no part in the change. */
static struct cause cause_of(const struct inquest *inquest, uint32_t pnn)
{
	struct cause cause, buffer;

	snprintf(cause.text, sizeof(cause.text), "%s",
		 !nodeset_has(inquest->view->members, pnn)     ? why_gone(inquest, pnn, &buffer)
		 : !nodeset_has(inquest->before->members, pnn) ? "joined"
							       : why_changed(inquest, pnn));
	return cause;
}

static void add(struct error *causes, struct nodeset nodes, const char *text)
{
	const struct error earlier = *causes;

	error_format(causes, "%s%s%s %s", earlier.text, earlier.text[0] != '\0' ? "; " : "",
		     nodeset_text(nodes).text, text);
}

static void add_by_node(const struct inquest *inquest, struct error *causes)
{
	struct nodeset left = nodeset_or(inquest->before->members, inquest->view->members);

	nodeset_for_each(first, left) {
		const struct cause cause = cause_of(inquest, first);
		struct nodeset alike = NO_NODES;

		nodeset_for_each(pnn, left) {
			nodeset_put(&alike, pnn,
				    strcmp(cause_of(inquest, pnn).text, cause.text) == 0);
		}
		left = nodeset_minus(left, alike);
		if (cause.text[0] != '\0') {
			add(causes, alike, cause.text);
		}
	}
}

/* These follow from the others too, so they count only where there is no other. */
static void add_lesser(const struct inquest *inquest, struct error *causes)
{
	const struct view *before = inquest->before, *view = inquest->view;
	const struct nodeset new_roles =
		nodeset_minus(nodeset_or(before->lmasters, view->lmasters),
			      nodeset_and(before->lmasters, view->lmasters));
	struct nodeset askers = NO_NODES;

	nodeset_for_each(pnn, view->members) {
		nodeset_put(&askers, pnn, status_of(inquest, pnn)->replace == before->epoch);
	}
	if (!nodeset_is_empty(askers)) {
		add(causes, askers, "asked for it, over a broken session or a database");
	} else if (!nodeset_is_empty(new_roles)) {
		add(causes, new_roles, "changed the lmaster role");
	} else if (epoch_leader(before->epoch) != epoch_leader(view->epoch)) {
		add(causes, nodeset_with(NO_NODES, epoch_leader(before->epoch)),
		    "gave up the lead");
	} else if (memcmp(&before->electorate, &view->electorate, sizeof(view->electorate)) != 0) {
		error_format(causes, "the votes changed");
	} else {
		error_format(causes, "a link or the cluster lock failed for a moment");
	}
}

void causes_describe(const struct members *members, const struct view *before,
		     const struct view *view, struct nodeset restarted, struct error *causes)
{
	const struct inquest inquest = { members, before, view, restarted };

	causes->text[0] = '\0';
	if (before->epoch == 0) {
		add(causes, nodeset_with(NO_NODES, members->pnn), "joined");
		return;
	}
	add_by_node(&inquest, causes);
	if (causes->text[0] == '\0') {
		add_lesser(&inquest, causes);
	}
}
