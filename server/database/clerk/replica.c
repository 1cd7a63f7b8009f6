#include <stdio.h>

#include "server/database/clerk/clerk_private.h"
#include "server/database/clerk/content.h"

struct replica {
	struct job job; /* Its request carries the memo from one order to the next. */
	struct clerk *clerk;
	const char *path;
	replica_report_fn report;
	void *arg;
	struct error failure;
};

struct keeping {
	struct job job;
	clerk_kept_fn fn;
	void *arg;
};

static void on_order_done(struct job *job, const struct answer *answer, const struct blob *dump)
{
	struct replica *replica = list_entry(job, struct replica, job);
	struct memo *memo = &job->request.memo;
	struct copy_report report = { .outcome = COPY_FAILED, .reason = replica->failure.text };

	if (answer->code != 0) {
		/* Orders that fail only because an earlier one has give that one's reason. */
		if (!memo->failed || job->request.task == COPY_REVIEW) {
			replica->failure = answer->reason;
		}
		memo->failed = true;
	} else {
		*memo = (struct memo){ answer->stamp, answer->chain_count, .opened = true };
		report = (struct copy_report){
			.outcome = answer->stale ? COPY_STALE : COPY_DONE,
			.version = answer->version,
			.records = job->request.task == COPY_DUMP ? dump : NULL,
			.reason =
				answer->stale ? "it was built on records that have changed" : NULL,
		};
	}
	replica->report(replica->arg, &report);
}

static int replica_destructor(struct replica *replica)
{
	list_remove(&replica->job.link);
	clerk_close_file(replica->clerk, replica->job.id);
	return 0;
}

struct replica *replica_new(TALLOC_CTX *mem_ctx, struct clerk *clerk,
			    const struct replica_settings *settings)
{
	const struct config *config = clerk->settings.config;
	struct replica *replica = talloc(mem_ctx, struct replica);
	struct request *request;

	if (replica == NULL) {
		return NULL;
	}
	*replica = (struct replica){
		.job = { .kind = CLERK_ORDER, .id = ++clerk->last_id, .done = on_order_done },
		.clerk = clerk,
		.path = talloc_asprintf(replica, "%s/%s.%u",
					settings->persistent ? config->persistent_directory
							     : config->volatile_directory,
					settings->name, clerk->settings.pnn),
		.report = settings->report,
		.arg = settings->arg,
	};
	request = &replica->job.request;
	request->persistent = settings->persistent;
	request->memo.chain_count = settings->chain_count;
	snprintf(request->name, sizeof(request->name), "%s", settings->name);
	talloc_set_destructor(replica, replica_destructor);
	if (replica->path == NULL) {
		TALLOC_FREE(replica);
	}
	return replica;
}

void replica_order(struct replica *replica, const struct copy_order *order)
{
	struct job *job = &replica->job;

	assert(!list_is_linked(&job->link));
	job->request.task = order->task;
	job->request.standing = order->standing;
	job->sent = false;
	job->code = database_check_name(job->request.name, &job->reason);
	if (order->records != NULL &&
	    (job->records = blob_share(replica, order->records)) == NULL) {
		job->code = error_no_memory(&job->reason);
	}
	clerk_submit(replica->clerk, job);
}

const char *replica_path(const struct replica *replica)
{
	return replica->path;
}

int replica_open_flags(const struct replica *replica)
{
	return replica->job.request.persistent ? PERSISTENT_OPEN_FLAGS : REPLICATED_OPEN_FLAGS;
}

static void on_kept(struct job *job, const struct answer *answer, UNUSED const struct blob *dump)
{
	struct keeping *keeping = list_entry(job, struct keeping, job);
	const clerk_kept_fn fn = keeping->fn;
	void *arg = keeping->arg;

	talloc_free(keeping);
	fn(arg, answer->code, answer->code != 0 ? answer->reason.text : NULL);
}

static int keeping_destructor(struct keeping *keeping)
{
	list_remove(&keeping->job.link);
	return 0;
}

int clerk_keep(struct clerk *clerk, TALLOC_CTX *owner, const char *name, const struct blob *records,
	       clerk_kept_fn fn, void *arg)
{
	struct keeping *keeping = talloc(owner, struct keeping);
	struct job *job;

	if (keeping == NULL) {
		return ENOMEM;
	}
	*keeping = (struct keeping){ { .kind = CLERK_KEEP, .done = on_kept }, fn, arg };
	job = &keeping->job;
	if (records != NULL && (job->records = blob_share(keeping, records)) == NULL) {
		talloc_free(keeping);
		return ENOMEM;
	}
	snprintf(job->request.name, sizeof(job->request.name), "%s", name);
	job->code = database_check_name(name, &job->reason);
	talloc_set_destructor(keeping, keeping_destructor);
	clerk_submit(clerk, job);
	return 0;
}
