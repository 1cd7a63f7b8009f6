/*
 * Clients keep a file open after its database is gone, and would go on writing the records that
 * they own in it (I5). So a node confirms a detach only when it has emptied the file.
 */
#include "server/database/private.h"

#include <unistd.h>

#include "server/database/shelf/tdb_shelf.h"

#define RETRY_MS 50

struct detach {
	struct job job;
	uint32_t db_id;
	struct nodeset awaited;
};

struct disposal {
	struct databases *dbs;
	struct shelf *shelf;
	struct timer *retry;
	uint64_t epoch;
	struct post_address asker;
};

static void confirm(struct databases *dbs, struct post_address asker)
{
	asker.lane = LANE_RECORDS;
	asker.topic = TOPIC_DETACHED;
	if (asker.pnn == dbs->pnn) {
		detach_on_answer(dbs, &asker);
	} else if (asker.pnn != NO_NODE) {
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
	if (disposal->epoch == disposal->dbs->epoch) {
		confirm(disposal->dbs, disposal->asker);
	}
	talloc_free(disposal);
}

static void ignore_chain(UNUSED void *arg, UNUSED uint32_t chain)
{
}

void detach_here(struct database *db, uint32_t asker)
{
	struct databases *dbs = db->dbs;
	struct disposal *disposal = talloc(dbs, struct disposal);
	struct timer *retry =
		disposal != NULL ? timer_new(disposal, dbs->settings.timers, try_to_empty, disposal)
				 : NULL;

	log_notice("Detaching the database %s", db->name);
	if (retry != NULL) {
		*disposal = (struct disposal){ dbs,
					       talloc_steal(disposal, db->shelf),
					       retry,
					       dbs->epoch,
					       { .pnn = asker, .db_id = db->id } };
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
	detach_here(db, dbs->pnn);
}

void detach_on_order(struct databases *dbs, const struct post_address *from)
{
	struct database *db = databases_find(dbs, from->db_id);

	if (db != NULL && db->kind == DB_VOLATILE) {
		detach_here(db, from->pnn);
	} else {
		confirm(dbs, *from);
	}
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
	jobs_fail_all(&dbs->detaches, EAGAIN, "the view has changed meanwhile; try again");
}
