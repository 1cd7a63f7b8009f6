#include "server/database/private.h"

#include "common/clock.h"
#include "server/database/shelf/tdb_shelf.h"

static uint64_t on_now(UNUSED void *arg)
{
	return clock_now_ns();
}

static void on_wake_request(void *arg, uint64_t at_ns)
{
	timer_start_at(((struct database *)arg)->wake, at_ns);
}

static void on_wake(void *arg)
{
	records_tick(((struct database *)arg)->records);
}

static void on_send(void *arg, uint32_t pnn, const struct iovec *iov, int count)
{
	const struct database *db = arg;

	post_send(db->dbs->post, &(struct post_address){ pnn, LANE_RECORDS, TOPIC_RECORDS, db->id },
		  iov, count, NULL);
}

static bool is_congested(void *arg)
{
	return post_is_congested(((struct database *)arg)->dbs->post, LANE_RECORDS);
}

static void on_trouble(void *arg, const char *reason)
{
	trouble_raise(((struct database *)arg)->dbs, reason);
}

int volatile_open(struct database *db, struct error *error)
{
	static const struct records_io io = { on_now, on_wake_request, on_send, is_congested,
					      on_trouble };
	const struct databases *dbs = db->dbs;
	const struct config *config = dbs->settings.config;
	const struct tdb_shelf_settings shelf = {
		.timers = dbs->settings.timers,
		.path = talloc_asprintf(db, "%s/%s.%u", config->volatile_directory, db->name,
					dbs->pnn),
		.chain_count = MAX(tunable(dbs, TUNABLE_DATABASE_HASH_SIZE), 1),
		.mutexes = config->tdb_mutexes,
	};
	struct records_settings records = {
		.pnn = dbs->pnn,
		.io = &io,
		.arg = db,
		.counters = dbs->settings.counters,
		.db_counters = &db->counters,
		.lock_times = &db->dbs->lock_times,
	};
	int ret = shelf.path != NULL ? tdb_shelf_new(db, &shelf, &db->shelf, error)
				     : error_no_memory(error);

	if (ret != 0) {
		return ret;
	}
	db->path = shelf.path;
	records.shelf = db->shelf;
	db->wake = timer_new(db, dbs->settings.timers, on_wake, db);
	db->hot_keys = hot_keys_new(db);
	db->records = records_new(db, &records);
	return db->wake != NULL && db->hot_keys != NULL && db->records != NULL
		       ? 0
		       : error_no_memory(error);
}

bool volatile_empty(struct database *db)
{
	int ret;

	if (!db->used) {
		return true;
	}
	records_leave(db->records);
	ret = tdb_shelf_empty(db->shelf);
	if (ret != 0 && ret != EAGAIN) {
		trouble_raise(db->dbs, db->shelf->error.text);
	}
	db->used = ret != 0;
	db->resists_emptying = ret == EAGAIN;
	return ret == 0;
}

void database_set_flag(struct database *db, uint32_t flag)
{
	db->flags |= flag;
	if (flag == CTDB_DB_READONLY) {
		records_allow_loans(db->records);
	}
}

void database_enable_seqnum(struct database *db)
{
	if (db->kind == DB_VOLATILE && !db->wants_seqnum) {
		tdb_shelf_enable_seqnum(db->shelf);
		db->announced_seqnum = tdb_shelf_seqnum(db->shelf);
	}
	db->wants_seqnum = true;
}

/*
 * A change elsewhere takes the record from here first, which raises the number. But smbd may read
 * the number just after that and keep its cache, so each change is also announced (I4).
 */
void volatile_announce_seqnum(struct database *db)
{
	uint32_t seqnum = tdb_shelf_seqnum(db->shelf);

	if (seqnum != db->announced_seqnum) {
		db->announced_seqnum = seqnum;
		databases_tell(db->dbs, db->dbs->roster.active,
			       (struct post_address){ 0, LANE_RECORDS, TOPIC_SEQNUM, db->id },
			       bytes_of(NULL, 0));
	}
}

void volatile_on_seqnum(struct database *db)
{
	tdb_shelf_raise_seqnum(db->shelf);
	db->announced_seqnum++;
}

static void on_answer(void *arg, const struct ctdb_record *record)
{
	struct timed_job *call = arg;

	timed_job_count(call);
	job_finish(&call->job, (struct outcome){ .record = record });
}

void database_call(struct database *db, const struct record_use *use, struct asker asker)
{
	const struct record_call call = {
		.kind = use->will_lock ? CALL_LOCK : CALL_FETCH,
		.shared = use->shared,
		.key = use->key,
		.pid = use->pid,
		.repeats = use->repeats,
		.answer = on_answer,
		.arg = timed_job_new(db, &db->jobs, asker),
	};

	hot_keys_count(db->hot_keys, use->key);
	if (call.arg != NULL && records_call(db->records, call.arg, &call) != 0) {
		job_fail(call.arg, ENOMEM, "out of memory");
	}
}

void database_push(struct database *db, const struct ctdb_record *record, struct asker asker)
{
	struct job *job = job_new(&db->jobs, asker, sizeof(*job));

	if (job == NULL) {
		return;
	}
	if (!db->dbs->tenant) {
		job_fail(job, EBUSY, "this node does not serve");
	} else if (records_push(db->records, job, record, job_succeed, job) != 0) {
		job_fail(job, ENOMEM, "out of memory");
	}
}

int database_update(struct database *db, const struct ctdb_record *record)
{
	return records_update(db->records, record);
}

void database_hint(struct database *db, struct bytes key)
{
	records_hint(db->records, key);
}

void database_vacuum(struct database *db, bool full, struct asker asker)
{
	struct job *job = job_new(&db->tenant_jobs, asker, sizeof(*job));

	if (job == NULL) {
		return;
	}
	if (!db->dbs->tenant) {
		job_fail(job, EBUSY, "this node does not serve");
	} else if (records_vacuum(db->records, job, full, job_succeed, job) != 0) {
		job_fail(job, ENOMEM, "out of memory");
	}
}
