/*
 * Event scripts refuse to start a node with a damaged persistent file, so they wait for this. A
 * file that makes the clerk crash is renewed only in the next round, and takes the others' turns
 * with it.
 */
#include "server/database/private.h"

void checkup_open(struct database *db)
{
	db->unchecked = true;
	commits_open(db->commits);
}

static bool is_under_way(const struct databases *dbs)
{
	list_for_each(link, &dbs->all) {
		if (database_of(link)->unchecked) {
			return true;
		}
	}
	return false;
}

static void repeat(struct databases *dbs)
{
	dbs->checkup.interrupted = false;
	dbs->checkup.rounds++;
	list_for_each(link, &dbs->all) {
		checkup_open(database_of(link));
	}
}

static void review(void *arg)
{
	struct databases *dbs = arg;
	void (*fn)(void *arg) = dbs->checkup.fn;

	if (fn == NULL || (is_under_way(dbs) && dbs->overdue.text[0] == '\0')) {
		return;
	}
	/* Once there is a view, its epochs see to the files. */
	if (dbs->checkup.interrupted && dbs->checkup.rounds < dbs->count &&
	    dbs->state == EPOCH_NONE && !is_under_way(dbs)) {
		repeat(dbs);
	} else {
		dbs->checkup.fn = NULL;
		fn(dbs->checkup.arg);
	}
}

static void review_soon(struct databases *dbs)
{
	if (dbs->checkup.fn != NULL) {
		timer_start(dbs->checkup.review, 0);
	}
}

void checkup_on_report(struct database *db)
{
	db->unchecked = false;
	review_soon(db->dbs);
}

void checkup_on_overdue(struct databases *dbs)
{
	review_soon(dbs);
}

void checkup_on_clerk_lost(struct databases *dbs)
{
	dbs->checkup.interrupted = true;
}

void databases_when_checked(struct databases *dbs, void (*fn)(void *arg), void *arg)
{
	dbs->checkup.fn = fn;
	dbs->checkup.arg = arg;
	review_soon(dbs);
}

int checkup_start(struct databases *dbs)
{
	dbs->checkup.review = timer_new(dbs, dbs->settings.timers, review, dbs);
	return dbs->checkup.review != NULL ? 0 : ENOMEM;
}
