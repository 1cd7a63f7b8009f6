/*
 * The databases begin an epoch when its view is committed, and report back to membership when this
 * node has caught up. Only then does it count as current, and let new clients in (I33).
 *
 * An exclusion passes through here after the guard has killed the clients and before it continues
 * those that it has spared: the records are handed over if the node leaves in order, and the
 * volatile files are emptied (I25).
 */
#include "server/database/private.h"

#include "common/clock.h"
#include "server/database/shelf/tdb_shelf.h"

#define LONGEST_STEP_MS 100

#define TRANSACTION_LOCKS "g_lock.tdb"

/* Less than membership's patience with an exclusion. */
#define HAND_OVER_MS 2500

static struct members *members_of(const struct databases *dbs)
{
	return dbs->settings.members;
}

/*
 * A transaction lock that is lost with its holder's node comes back free, and nobody asks whether
 * the holder lives. So it is not granted until the holder's last commit is settled (I30).
 */
static void review_serving(const struct database *db)
{
	const struct databases *dbs = db->dbs;

	records_set_serving(db->records,
			    dbs->serving &&
				    (dbs->settled || strcmp(db->name, TRANSACTION_LOCKS) != 0));
}

void epochs_include(struct database *db)
{
	const struct databases *dbs = db->dbs;

	if (dbs->state != EPOCH_RUNNING) {
		return;
	}
	catalog_announce(db);
	if (db->kind != DB_VOLATILE) {
		commits_begin(db->commits, &dbs->roster);
	} else if (nodeset_has(dbs->roster.active, dbs->pnn) && !dbs->evicting) {
		db->used = true;
		records_set_serving(db->records, false);
		records_begin(db->records, &dbs->roster);
		review_serving(db);
	}
}

static void begin(struct databases *dbs)
{
	const struct roster *roster = &dbs->roster;

	dbs->state = EPOCH_RUNNING;
	post_begin(dbs->post, roster->epoch,
		   record_hash(bytes_of(&roster->members, sizeof(roster->members))));
	list_for_each(link, &dbs->all) {
		epochs_include(database_of(link));
	}
	dbs->all_defined_by = nodeset_with(NO_NODES, dbs->pnn);
	databases_tell(dbs, roster->members,
		       (struct post_address){ .lane = LANE_COMMITS, .topic = TOPIC_ALL_DEFINED },
		       bytes_of(NULL, 0));
	post_deliver(dbs->post);
}

static bool empty_all(struct databases *dbs)
{
	const struct database *stuck = NULL;
	struct lock_holder holder;
	struct error reason;

	list_for_each(link, &dbs->all) {
		if (database_of(link)->kind == DB_VOLATILE && !volatile_empty(database_of(link))) {
			stuck = database_of(link);
		}
	}
	if (stuck != NULL && clock_now_ms() - dbs->chore_since_ms >
				     HAND_OVER_MS + dbs->settings.config->failure_timeout_ms) {
		holder = lock_holder_of(tdb_shelf_blocker(stuck->shelf, LOCK_WHOLE_FILE));
		error_format(&reason, "%s is no client, and holds a lock on %s",
			     lock_holder_text(&holder).text, stuck->path);
		trouble_raise(dbs, reason.text);
	}
	return stuck == NULL;
}

static bool is_handing_over(const struct databases *dbs)
{
	list_for_each(link, &dbs->all) {
		const struct database *db = database_of(link);

		if (db->kind != DB_VOLATILE || records_have_been_handed_over(db->records)) {
			continue;
		}
		if (clock_now_ms() - dbs->chore_since_ms < HAND_OVER_MS) {
			return true;
		}
		log_warning("Leaving before all records of %s have been handed over", db->name);
	}
	return false;
}

static void do_chores(void *arg)
{
	struct databases *dbs = arg;

	if (dbs->evicting && !is_handing_over(dbs) && empty_all(dbs)) {
		dbs->evicting = false;
		members_evacuated(members_of(dbs));
	}
	if (!dbs->evicting && dbs->state == EPOCH_EMPTYING && empty_all(dbs)) {
		begin(dbs);
		epochs_review(dbs);
	}
	if (dbs->evicting || dbs->state == EPOCH_EMPTYING) {
		timer_start(dbs->chores,
			    MIN(1 + (clock_now_ms() - dbs->chore_since_ms) / 16, LONGEST_STEP_MS));
	}
}

static void on_eviction(void *arg, struct nodeset heirs)
{
	struct databases *dbs = arg;

	dbs->evicting = true;
	dbs->chore_since_ms = clock_now_ms();
	list_for_each(link, &dbs->all) {
		struct database *db = database_of(link);

		if (db->kind == DB_VOLATILE) {
			records_hand_over(db->records, heirs);
		}
	}
	do_chores(dbs);
}

static void on_new_view(struct databases *dbs, const struct view *view)
{
	bool open = mixed_make_roster(dbs, view, &dbs->roster);

	dbs->epoch = view->epoch;
	dbs->settled = dbs->incomplete = false;
	post_begin(dbs->post, 0, 0);
	detaches_cancel(dbs);
	list_for_each(link, &dbs->all) {
		if (database_of(link)->kind != DB_VOLATILE) {
			commits_begin(database_of(link)->commits, NULL);
		}
	}
	if (!open) {
		dbs->state = EPOCH_CLOSED;
	} else if (nodeset_has(view->survivors, dbs->pnn) && !dbs->evicting) {
		begin(dbs);
	} else {
		dbs->state = EPOCH_EMPTYING;
		dbs->chore_since_ms = clock_now_ms();
		do_chores(dbs);
	}
}

/* A commit of theirs that appeared later would do so behind the back of its lock's next holder. */
static void forget_clients(struct databases *dbs)
{
	list_for_each(link, &dbs->all) {
		struct database *db = database_of(link);

		db->usable = db->confirmed = false;
		jobs_fail_all(&db->tenant_jobs, ECANCELED, "this node has been excluded");
	}
}

static void review_all_serving(const struct databases *dbs)
{
	list_for_each(link, &dbs->all) {
		if (database_of(link)->kind == DB_VOLATILE) {
			review_serving(database_of(link));
		}
	}
}

static void set_serving(struct databases *dbs, bool serving)
{
	if (dbs->serving != serving) {
		dbs->serving = serving;
		review_all_serving(dbs);
	}
}

static void on_members_changed(void *arg, UNUSED bool new_view)
{
	struct databases *dbs = arg;
	const struct view *view = members_view(members_of(dbs));
	bool tenant = members_is_tenant(members_of(dbs));

	if (dbs->tenant && !tenant) {
		set_serving(dbs, false);
		forget_clients(dbs);
	}
	dbs->tenant = tenant;
	if (view->epoch != dbs->epoch) {
		on_new_view(dbs, view);
	}
	set_serving(dbs, members_serves(members_of(dbs)) && dbs->state == EPOCH_RUNNING);
	epochs_review(dbs);
}

static bool has_caught_up(const struct databases *dbs)
{
	if (dbs->state != EPOCH_RUNNING || dbs->incomplete ||
	    !nodeset_within(dbs->roster.members, dbs->all_defined_by)) {
		return dbs->state == EPOCH_CLOSED;
	}
	list_for_each(link, &dbs->all) {
		const struct database *db = database_of(link);

		if (db->kind != DB_VOLATILE && !commits_have_caught_up(db->commits)) {
			return false;
		}
	}
	return true;
}

void epochs_review(struct databases *dbs)
{
	if (!dbs->settled && has_caught_up(dbs)) {
		dbs->settled = true;
		review_all_serving(dbs);
		mixed_on_caught_up(dbs);
		members_caught_up(members_of(dbs), dbs->epoch);
		if (dbs->watcher != NULL) {
			dbs->watcher(dbs->watcher_arg);
		}
	}
	attaches_review(dbs);
}

void databases_add_progress(const struct databases *dbs, struct error *reason)
{
	const char *at_hand = clerk_work(dbs->clerk).db_name;
	const struct error plain = *reason;
	unsigned done = 0, count = 0;

	list_for_each(link, &dbs->all) {
		const struct database *db = database_of(link);

		if (db->kind == DB_VOLATILE) {
			continue;
		}
		count++;
		if (commits_have_caught_up(db->commits)) {
			done++;
		} else if (at_hand == NULL) {
			at_hand = db->name;
		}
	}
	if (dbs->state == EPOCH_RUNNING && done < count) {
		error_format(reason, "%s (%u of %u databases done, now at %s)", plain.text, done,
			     count, at_hand);
	}
}

static bool has_copied_database(const struct databases *dbs)
{
	list_for_each(link, &dbs->all) {
		if (database_of(link)->kind != DB_VOLATILE) {
			return true;
		}
	}
	return false;
}

/*
 * A node that serves, or leaves in order, knows what its clients have under way. One that is active
 * in the view but does neither has forgotten. Waiting for more could hold up a hand-over.
 */
bool databases_are_settled(const struct databases *dbs, uint32_t pnn)
{
	struct nodeset forgetful =
		nodeset_minus(members_active(members_of(dbs)),
			      members_flagged(members_of(dbs), STATUS_TENANT | STATUS_INACTIVE));

	return !dbs->tenant || !has_copied_database(dbs) ||
	       (dbs->settled && !nodeset_has(forgetful, pnn));
}

void databases_watch(struct databases *dbs, void (*fn)(void *arg), void *arg)
{
	dbs->watcher = fn;
	dbs->watcher_arg = arg;
}

int epochs_start(struct databases *dbs)
{
	dbs->chores = timer_new(dbs, dbs->settings.timers, do_chores, dbs);
	members_on_eviction(members_of(dbs), on_eviction, dbs);
	mixed_start(dbs);
	return dbs->chores != NULL ? members_watch(members_of(dbs), dbs, on_members_changed, dbs)
				   : ENOMEM;
}
