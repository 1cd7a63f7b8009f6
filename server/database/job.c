#include "server/database/private.h"

#include <inttypes.h>

#include "common/clock.h"

static int job_destructor(void *job)
{
	list_remove(&((struct job *)job)->link);
	return 0;
}

void *job_new(struct list *jobs, struct asker asker, size_t size)
{
	void *memory = talloc_zero_size(asker.owner, size);
	struct job *job = memory;

	if (job == NULL) {
		asker.done(asker.arg, &(struct outcome){ ENOMEM, .reason = "out of memory" });
		return NULL;
	}
	job->asker = asker;
	list_append(jobs, &job->link);
	talloc_set_destructor(memory, job_destructor);
	return job;
}

void job_finish(struct job *job, struct outcome outcome)
{
	struct asker asker = job->asker;

	talloc_free(job);
	asker.done(asker.arg, &outcome);
}

void job_fail(struct job *job, int code, const char *reason)
{
	job_finish(job, (struct outcome){ .code = code, .reason = reason });
}

void job_succeed(void *job)
{
	job_finish(job, (struct outcome){ 0 });
}

void jobs_fail_all(struct list *jobs, int code, const char *reason)
{
	while (!list_is_empty(jobs)) {
		job_fail(list_entry(jobs->next, struct job, link), code, reason);
	}
}

struct timed_job *timed_job_new(struct database *db, struct list *jobs, struct asker asker)
{
	struct timed_job *job = job_new(jobs, asker, sizeof(*job));

	if (job != NULL) {
		job->db = db;
		job->began_ns = clock_now_ns();
	}
	return job;
}

void timed_job_count(const struct timed_job *job)
{
	struct databases *dbs = job->db->dbs;
	const uint64_t took_ns = clock_now_ns() - job->began_ns, took_ms = took_ns / 1000000;
	const uint32_t limit_ms = tunable(dbs, TUNABLE_LOG_LATENCY_MS);
	const bool is_call = job->db->kind == DB_VOLATILE;
	struct ctdb_statistics *counters = dbs->settings.counters;

	latency_add(is_call ? &counters->call_latency : &counters->childwrite_latency, took_ns);
	histogram_add(is_call ? &dbs->call_times : &dbs->commit_times, took_ns);
	if (limit_ms != 0 && took_ms >= limit_ms && log_limit_allows(&dbs->slow)) {
		log_warning("A %s for %s has taken %" PRIu64 " ms", is_call ? "call" : "commit",
			    job->db->name, took_ms);
	}
}
