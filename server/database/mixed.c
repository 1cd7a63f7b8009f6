/*
 * A member of the release before databases only votes, yet membership counts it as current, also
 * once it has been upgraded. The same goes for any node that has joined while the databases were
 * closed. Such a node is *unproven* until it has caught up, and no view relies on it for the data.
 */
#include "server/database/private.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct proof_path {
	char text[PATH_MAX];
};

/* An empty file. Its loss only makes the node wait for others, so it is never synced. */
static struct proof_path proof_path(const struct databases *dbs)
{
	struct proof_path path;

	snprintf(path.text, sizeof(path.text), "%s/databases.%u",
		 dbs->settings.config->state_directory, dbs->pnn);
	return path;
}

static void set_proven(struct databases *dbs, bool proven)
{
	int fd;

	members_wish(dbs->settings.members, STATUS_UNPROVEN, !proven);
	if (!proven) {
		unlink(proof_path(dbs).text);
	} else if ((fd = open(proof_path(dbs).text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) >= 0) {
		close(fd);
	}
}

/* A node without a past can only become current by catching up, or by founding a cluster. */
void mixed_start(struct databases *dbs)
{
	members_wish(dbs->settings.members, STATUS_LOANS, true);
	set_proven(dbs, access(proof_path(dbs).text, F_OK) == 0 ||
				!members_has_past(dbs->settings.members));
}

void mixed_on_caught_up(struct databases *dbs)
{
	bool proven = !members_wishes(dbs->settings.members, STATUS_UNPROVEN);

	if (dbs->state == EPOCH_RUNNING ? !proven
					: proven && !nodeset_has(dbs->roster.current, dbs->pnn)) {
		set_proven(dbs, !proven);
	}
}

/* Any two majorities share a node that has the data. */
bool mixed_make_roster(const struct databases *dbs, const struct view *view, struct roster *roster)
{
	const struct members *members = dbs->settings.members;
	struct nodeset able = members_flagged(members, STATUS_DATABASES);

	*roster = (struct roster){
		.epoch = view->epoch,
		.cluster = view->cluster,
		.members = nodeset_and(view->members, able),
		.current = nodeset_and(view->current, able),
		.active = nodeset_and(view->active, able),
		.homes = nodeset_and(view->lmasters, able),
		.survivors = nodeset_and(view->survivors, able),
		.lenders = members_flagged(members, STATUS_LOANS),
		.listed = nodeset_listed(links_nodes(dbs->settings.links)),
		.leader = epoch_leader(view->epoch),
	};
	if (nodeset_is_empty(roster->homes)) {
		roster->homes = roster->active;
	}
	if (!nodeset_has(roster->members, roster->leader)) {
		roster->leader = nodeset_first(roster->members);
	}
	return 2 * nodeset_count(roster->members) > nodeset_count(roster->listed) ||
	       (nodeset_within(view->members, able) &&
		!nodeset_within(view->current, members_flagged(members, STATUS_UNPROVEN)));
}
