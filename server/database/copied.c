#include "server/database/private.h"

static void on_send(void *arg, uint32_t pnn, struct bytes head, const struct blob *records)
{
	const struct database *db = arg;
	const struct iovec iov = iov_of(head.data, head.size);

	post_send(db->dbs->post, &(struct post_address){ pnn, LANE_COMMITS, TOPIC_COMMITS, db->id },
		  &iov, 1, records);
}

static void on_order(void *arg, const struct copy_order *order)
{
	replica_order(((struct database *)arg)->replica, order);
}

static void on_replace_view(void *arg)
{
	const struct database *db = arg;

	log_notice("The copies of %s are to be compared anew", db->name);
	members_replace_view(db->dbs->settings.members);
}

static void on_trouble(void *arg, const char *reason)
{
	trouble_raise(((struct database *)arg)->dbs, reason);
}

static void log_health(struct database *db)
{
	struct error reason;
	bool healthy = commits_are_healthy(db->commits, &reason);

	if (healthy && db->logged_unhealthy) {
		log_notice("The database %s is healthy again", db->name);
	} else if (!healthy && !db->logged_unhealthy) {
		log_error("The database %s is unhealthy: %s", db->name, reason.text);
	}
	db->logged_unhealthy = !healthy;
}

static void on_report(void *arg, const struct copy_report *report)
{
	struct database *db = arg;

	if (report->outcome == COPY_FAILED && log_limit_allows(&db->dbs->failures)) {
		log_error("%s", report->reason);
	}
	commits_reported(db->commits, report);
	log_health(db);
	checkup_on_report(db);
	epochs_review(db->dbs);
}

int copied_open(struct database *db, struct error *error)
{
	static const struct commits_io io = { on_send, on_order, on_replace_view, on_trouble };
	const struct replica_settings replica = {
		.name = db->name,
		.persistent = db->kind == DB_PERSISTENT,
		.chain_count = MAX(tunable(db->dbs, TUNABLE_DATABASE_HASH_SIZE), 1),
		.report = on_report,
		.arg = db,
	};

	db->replica = replica_new(db, db->dbs->clerk, &replica);
	db->commits = commits_new(db, db->dbs->pnn, &io, db);
	if (db->replica == NULL || db->commits == NULL) {
		return error_no_memory(error);
	}
	if (db->dbs->state != EPOCH_RUNNING) {
		checkup_open(db);
	}
	return 0;
}

static void on_written(void *arg, enum write_result result)
{
	static const struct outcome outcomes[] = {
		[WRITE_DONE] = { 0 },
		[WRITE_STALE] = { ESTALE, .reason = "it was built on records that have changed" },
		[WRITE_UNHEALTHY] = { EIO, .reason = "the database is unhealthy" },
		[WRITE_FAILED] = { EIO, .reason = "no node can write it; see their logs" },
		[WRITE_UNKNOWN] = { ECANCELED, .reason = "it has failed, unless it was done before "
							 "the view changed" },
	};

	job_finish(arg, outcomes[result]);
}

static void on_committed(void *arg, enum write_result result)
{
	struct timed_job *commit = arg;

	timed_job_count(commit);
	on_written(commit, result);
}

void database_commit(struct database *db, const struct blob *records, bool local_only,
		     struct asker asker)
{
	struct timed_job *commit = timed_job_new(db, &db->tenant_jobs, asker);

	if (commit == NULL) {
		return;
	}
	db->dbs->settings.counters->childwrite_calls++;
	if (!db->dbs->tenant) {
		job_fail(&commit->job, ESTALE, "this node does not serve");
	} else if (commits_write(db->commits, commit, local_only ? WRITE_LOCAL : WRITE_COMMIT,
				 records, on_committed, commit) != 0) {
		job_fail(&commit->job, ENOMEM, "out of memory");
	}
}

void copied_restore(struct database *db, const struct blob *records, struct job *job)
{
	if (commits_write(db->commits, job, WRITE_RESTORE, records, on_written, job) != 0) {
		job_fail(job, ENOMEM, "out of memory");
	}
}

void database_make_do(struct database *db)
{
	struct error reason;

	if (!database_is_healthy(db, &reason)) {
		log_warning("The operator makes do with the best copy of %s that is left",
			    db->name);
		commits_make_do(db->commits);
	}
}
