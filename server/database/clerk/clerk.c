#include <stdio.h>

#include "common/clock.h"
#include "common/lock_waits.h"
#include "common/log.h"
#include "server/database/clerk/clerk_private.h"
#include "server/membership/child.h"

/* The slowest that a working disk is taken to be. */
#define BYTES_PER_MS (2 * KIB)

static struct job *first_job(const struct clerk *clerk)
{
	return list_is_empty(&clerk->jobs) ? NULL : list_entry(clerk->jobs.next, struct job, link);
}

static struct job *job_in_process(const struct clerk *clerk)
{
	struct job *job = first_job(clerk);

	return job != NULL && job->sent ? job : NULL;
}

static void allow_time(struct clerk *clerk, uint64_t file_size)
{
	timer_start(clerk->deadline,
		    clerk->settings.patience_ms + (clerk->request_size + file_size) / BYTES_PER_MS);
}

static void on_deadline(void *arg)
{
	struct clerk *clerk = arg;
	struct lock_holder holder;
	struct error reason;

	/* After a stall of the daemon's own, the answer may be waiting. */
	channel_drain(clerk->channel);
	if (!clerk->busy || clerk->overdue || timer_is_running(clerk->deadline)) {
		return;
	}
	clerk->overdue = true;
	holder = lock_holder_of(clerk->blocker);
	if (holder.pid != 0) {
		error_format(&reason, "database %s is held up by %s, which has it locked",
			     clerk->name, lock_holder_text(&holder).text);
	} else {
		error_format(
			&reason,
			"database %s is held up by its disk, or by a process that has it locked",
			clerk->name);
	}
	clerk->settings.overdue(clerk->settings.arg, reason.text);
}

static void end_request(struct clerk *clerk)
{
	clerk->busy = false;
	timer_stop(clerk->deadline);
	if (!list_is_empty(&clerk->jobs)) {
		timer_start(clerk->next_job, 0);
	}
}

static void end_overdue(struct clerk *clerk)
{
	if (clerk->overdue) {
		clerk->overdue = false;
		clerk->settings.overdue(clerk->settings.arg, NULL);
	}
}

static void finish(struct job *job, const struct answer *answer, const struct blob *dump)
{
	list_remove(&job->link);
	TALLOC_FREE(job->records);
	job->done(job, answer, dump);
}

static void on_answer(struct clerk *clerk, const struct channel_message *message)
{
	struct answer answer;
	struct error error;
	struct blob *dump;
	struct job *job;
	int ret = parcel_unpack(NULL, message, &answer, sizeof(answer), &dump, &error);

	if (ret != 0) {
		answer.code = ret;
		answer.reason = error;
	}
	end_overdue(clerk);
	job = job_in_process(clerk);
	if (job != NULL) {
		list_remove(&job->link);
	}
	end_request(clerk);
	if (job != NULL) {
		finish(job, &answer, dump);
	}
	talloc_free(dump);
}

static void on_message(void *arg, const struct channel_message *message)
{
	struct clerk *clerk = arg;
	struct job *job = job_in_process(clerk);

	if (message->kind == CLERK_ANSWER) {
		on_answer(clerk, message);
	} else if (message->kind == CLERK_WORKING) {
		allow_time(clerk, message->number);
	} else if (message->kind == CLERK_LOG) {
		log_at(message->code, "%s", (const char *)message->data.data);
	} else if (message->kind == CLERK_BLOCKED) {
		clerk->blocker = (pid_t)message->number;
	} else if (message->kind == CLERK_CHOKED && job != NULL) {
		job->request.memo.choked = true;
	}
}

static void end_process(struct clerk *clerk)
{
	struct tevent_context *ev = timers_events(clerk->settings.timers);

	TALLOC_FREE(clerk->channel);
	if (clerk->child != NULL) {
		child_discard(talloc_steal(ev, clerk->child), ev);
		clerk->child = NULL;
	}
}

static void on_closed(void *arg)
{
	static const char reason[] = "the process that writes the persistent databases has died";
	struct clerk *clerk = arg;

	end_process(clerk);
	list_for_each(link, &clerk->jobs) {
		struct job *job = list_entry(link, struct job, link);

		job->sent = false;
		job->code = error_set(&job->reason, EPIPE, reason);
	}
	end_request(clerk);
	clerk->settings.lost(clerk->settings.arg, reason);
	end_overdue(clerk);
}

static int start_process(struct clerk *clerk, struct error *error)
{
	static const struct channel_handlers handlers = { on_message, on_closed };
	const struct config *config = clerk->settings.config;
	char pnn[16];
	const char *argv[1 + CLERK_ARG_COUNT + 1] = {
		CLERK_NAME,
		[1 + CLERK_ARG_PERSISTENT_DIRECTORY] = config->persistent_directory,
		[1 + CLERK_ARG_VOLATILE_DIRECTORY] = config->volatile_directory,
		[1 + CLERK_ARG_STATE_DIRECTORY] = config->state_directory,
		[1 + CLERK_ARG_PNN] = pnn,
	};
	int socket, ret;

	snprintf(pnn, sizeof(pnn), "%u", clerk->settings.pnn);
	ret = child_spawn_ordinary(clerk, argv, &clerk->child, &socket, error);
	if (ret != 0) {
		return ret;
	}
	clerk->channel =
		channel_new(clerk, timers_events(clerk->settings.timers), socket, &handlers, clerk);
	if (clerk->channel == NULL) {
		end_process(clerk);
		return error_no_memory(error);
	}
	return 0;
}

static int send_request(struct clerk *clerk, const struct job *job, struct error *error)
{
	struct parcel parcel;
	int ret = parcel_pack(&parcel, bytes_of(&job->request, sizeof(job->request)),
			      blob_bytes(job->records), error);

	if (ret != 0) {
		return ret;
	}
	if (clerk->child != NULL || (ret = start_process(clerk, error)) == 0) {
		parcel.message.kind = job->kind;
		parcel.message.number = job->id;
		ret = channel_send(clerk->channel, &parcel.message);
		if (ret != 0) {
			error_format(error, "cannot reach " CLERK_NAME ": %s", strerror(ret));
		}
	}
	parcel_release(&parcel);
	return ret;
}

static bool try_to_start(struct clerk *clerk, struct job *job)
{
	const bool was_running = clerk->child != NULL;

	if (job->code != 0 || (job->code = send_request(clerk, job, &job->reason)) != 0) {
		return false;
	}
	job->sent = clerk->busy = true;
	clerk->sent_ms = clock_now_ms();
	clerk->blocker = 0;
	clerk->request_size = blob_bytes(job->records).size;
	memcpy(clerk->name, job->request.name, sizeof(clerk->name));
	TALLOC_FREE(job->records);
	if (was_running) {
		allow_time(clerk, 0);
	} else {
		timer_start(clerk->deadline, CHILD_START_MS);
	}
	return true;
}

static void on_next_job(void *arg)
{
	struct clerk *clerk = arg;
	struct job *job = first_job(clerk);

	if (job != NULL && !clerk->busy && !try_to_start(clerk, job)) {
		timer_start(clerk->next_job, 0);
		finish(job, &(struct answer){ .code = job->code, .reason = job->reason }, NULL);
	}
}

void clerk_submit(struct clerk *clerk, struct job *job)
{
	list_append(&clerk->jobs, &job->link);
	if (!clerk->busy && first_job(clerk) == job && !try_to_start(clerk, job)) {
		timer_start(clerk->next_job, 0);
	}
}

struct clerk_work clerk_work(const struct clerk *clerk)
{
	if (!clerk->busy) {
		return (struct clerk_work){ 0 };
	}
	return (struct clerk_work){ clerk->name, clerk->sent_ms, child_pid(clerk->child),
				    clerk->blocker };
}

void clerk_close_file(struct clerk *clerk, uint64_t id)
{
	if (clerk->channel != NULL) {
		channel_send(clerk->channel,
			     &(struct channel_message){ .kind = CLERK_CLOSE, .number = id });
	}
}

static int clerk_destructor(struct clerk *clerk)
{
	list_for_each(link, &clerk->jobs) {
		list_remove(link);
	}
	end_process(clerk);
	return 0;
}

struct clerk *clerk_new(TALLOC_CTX *mem_ctx, const struct clerk_settings *settings)
{
	struct clerk *clerk = talloc_zero(mem_ctx, struct clerk);

	if (clerk == NULL) {
		return NULL;
	}
	clerk->settings = *settings;
	list_init(&clerk->jobs);
	clerk->next_job = timer_new(clerk, settings->timers, on_next_job, clerk);
	clerk->deadline = timer_new(clerk, settings->timers, on_deadline, clerk);
	talloc_set_destructor(clerk, clerk_destructor);
	if (clerk->next_job == NULL || clerk->deadline == NULL) {
		TALLOC_FREE(clerk);
	}
	return clerk;
}
