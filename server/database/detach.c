/*
 * Clients keep a file open after its database is gone, and would go on writing the records that
 * they own in it (I5). So a node confirms a detach only when it has emptied the file.
 */
#include "server/database/private.h"

#include <unistd.h>

#include "common/clock.h"
#include "server/database/shelf/tdb_shelf.h"

#define RETRY_MS 50

struct detach {
	struct job job;
	uint32_t db_id;
	struct nodeset awaited;
};

static void confirm(struct databases *dbs, uint32_t db_id, uint32_t pnn)
{
	const struct post_address asker = { pnn, LANE_RECORDS, TOPIC_DETACHED, db_id };

	if (pnn == dbs->pnn) {
		detach_on_answer(dbs, &asker);
	} else {
		post_send(dbs->post, &asker, NULL, 0, NULL);
	}
}

static void try_to_empty(void *arg)
{
	struct disposal *disposal = arg;

	if (tdb_shelf_empty(disposal->shelf) == EAGAIN) {
		timer_start(disposal->retry, RETRY_MS);
		return;
	}
	nodeset_for_each(pnn, disposal->askers) {
		confirm(disposal->dbs, database_id(disposal->name), pnn);
	}
	list_remove(&disposal->link);
	talloc_free(disposal);
}

/* Has the node told once the database's file is empty, which it may be already. */
static void confirm_when_empty(struct databases *dbs, uint32_t db_id, uint32_t pnn)
{
	struct disposal *latest = NULL;

	list_for_each(link, &dbs->disposals) {
		if (database_id(list_entry(link, struct disposal, link)->name) == db_id) {
			latest = list_entry(link, struct disposal, link);
		}
	}
	if (latest != NULL) {
		nodeset_put(&latest->askers, pnn, true);
	} else {
		confirm(dbs, db_id, pnn);
	}
}

static void ignore_chain(UNUSED void *arg, UNUSED uint32_t chain)
{
}

void detach_here(struct database *db)
{
	struct databases *dbs = db->dbs;
	struct disposal *disposal = talloc(dbs, struct disposal);
	struct timer *retry =
		disposal != NULL ? timer_new(disposal, dbs->settings.timers, try_to_empty, disposal)
				 : NULL;

	log_notice("Detaching the database %s", db->name);
	if (retry != NULL) {
		*disposal = (struct disposal){
			.dbs = dbs,
			.name = talloc_steal(disposal, db->name),
			.shelf = talloc_steal(disposal, db->shelf),
			.retry = retry,
			.since_ms = clock_now_ms(),
		};
		list_append(&dbs->disposals, &disposal->link);
		db->shelf->ready = ignore_chain;
		timer_start(retry, 0);
	} else {
		trouble_raise(dbs, "out of memory");
	}
	unlink(db->path);
	catalog_remove(db, "the database has been detached");
}

void database_detach(struct database *db, struct asker asker)
{
	struct databases *dbs = db->dbs;
	struct detach *detach = job_new(&dbs->detaches, asker, sizeof(*detach));
	const struct post_address to = { 0, LANE_RECORDS, TOPIC_DETACH, db->id };

	if (detach == NULL) {
		return;
	}
	if (!dbs->serving || members_in_recovery(dbs->settings.members)) {
		job_fail(&detach->job, EBUSY, "this node does not serve, or the view is changing");
		return;
	}
	detach->db_id = db->id;
	detach->awaited = dbs->roster.members;
	databases_tell(dbs, detach->awaited, to, bytes_of(NULL, 0));
	detach_here(db);
	confirm_when_empty(dbs, to.db_id, dbs->pnn);
}

void detach_on_order(struct databases *dbs, const struct post_address *from)
{
	struct database *db = databases_find(dbs, from->db_id);

	if (db != NULL && db->kind == DB_VOLATILE) {
		detach_here(db);
	}
	confirm_when_empty(dbs, from->db_id, from->pnn);
}

void detach_on_answer(struct databases *dbs, const struct post_address *from)
{
	list_for_each(link, &dbs->detaches) {
		struct detach *detach = list_entry(link, struct detach, job.link);

		if (detach->db_id == from->db_id) {
			nodeset_put(&detach->awaited, from->pnn, false);
		}
		if (nodeset_is_empty(detach->awaited)) {
			job_succeed(detach);
		}
	}
}

void detaches_cancel(struct databases *dbs)
{
	list_for_each(link, &dbs->disposals) {
		list_entry(link, struct disposal, link)->askers = NO_NODES;
	}
	jobs_fail_all(&dbs->detaches, EAGAIN, "the view has changed meanwhile; try again");
}
