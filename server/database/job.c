#include "server/database/private.h"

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
