/*
 * One timer stands behind every order: it is the deadline while a keeper process works on the
 * order, and carries the failure to the event loop when there is no such process. A process that
 * has died or been given up is replaced by the next keeper_take().
 */
#include "server/membership/keeper/keeper.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "common/log.h"
#include "server/membership/channel.h"
#include "server/membership/keeper/keeper_process.h"

#define COMMAND_TAKE_MS 30000

/* How long freeing waits: enough for a command that has to be killed. */
#define ENDING_MS 1500
#define KILLED_MS 100

struct keeper {
	struct timers *timers;
	const char *lock;
	const char *argv[KEEPER_ARG_COUNT + 2];
	uint64_t patience_ms;
	keeper_answer_fn answer;
	void *arg;

	struct child *child; /* Both NULL without a process, and then `why_gone` says why. */
	struct channel *channel;
	struct error why_gone;
	bool ready;
	struct log_limit log_limit;

	bool awaiting;
	bool released; /* Since the awaited order was given. */
	uint64_t allowed_ms;
	struct timer *deadline;
};

static void conclude(struct keeper *keeper, enum keeper_result result, struct bytes note,
		     const char *reason)
{
	keeper->awaiting = false;
	timer_stop(keeper->deadline);
	keeper->answer(keeper->arg, result, note, reason);
}

static void fail(struct keeper *keeper, struct error reason)
{
	conclude(keeper, KEEPER_FAILED, bytes_of(NULL, 0), reason.text);
}

static void discard_process(struct keeper *keeper)
{
	child_discard(keeper->child, timers_events(keeper->timers));
	keeper->child = NULL;
	TALLOC_FREE(keeper->channel);
}

static void on_answer(struct keeper *keeper, const struct channel_message *answer)
{
	struct error error;

	if (answer->code == KEEPER_FAILED) {
		conclude(keeper, KEEPER_FAILED, bytes_of(NULL, 0), (const char *)answer->data.data);
	} else if (answer->code == KEEPER_BUSY) {
		conclude(keeper, KEEPER_BUSY, bytes_of(NULL, 0), NULL);
	} else if (keeper->released) {
		error_format(&error, "the cluster lock %s has been released", keeper->lock);
		fail(keeper, error);
	} else {
		conclude(keeper, KEEPER_HELD, answer->data, NULL);
	}
}

static void on_report(void *arg, const struct channel_message *report)
{
	struct keeper *keeper = arg;

	switch ((enum keeper_report)report->kind) {
	case KEEPER_REPORT_READY:
		keeper->ready = true;
		if (keeper->awaiting) {
			timer_start(keeper->deadline, keeper->allowed_ms);
		}
		break;
	case KEEPER_REPORT_ANSWER:
		on_answer(keeper, report);
		break;
	case KEEPER_REPORT_LINE:
		if (log_limit_allows(&keeper->log_limit)) {
			log_warning("Lock command: %s", (const char *)report->data.data);
		}
		break;
	}
}

static void on_closed(void *arg)
{
	struct keeper *keeper = arg;

	discard_process(keeper);
	error_format(&keeper->why_gone, "the process that keeps the cluster lock %s has died",
		     keeper->lock);
	if (keeper->awaiting) {
		timer_start(keeper->deadline, 0);
	}
}

static void on_deadline(void *arg)
{
	struct keeper *keeper = arg;

	if (keeper->channel != NULL) {
		/* It may be the daemon that has not run, while the answer was waiting. */
		if (!channel_drain(keeper->channel) || !keeper->awaiting ||
		    timer_is_running(keeper->deadline)) {
			return;
		}
		discard_process(keeper);
		error_format(&keeper->why_gone,
			     "the cluster lock %s has not responded within %" PRIu64 " ms",
			     keeper->lock, keeper->ready ? keeper->allowed_ms : CHILD_START_MS);
	}
	fail(keeper, keeper->why_gone);
}

static int start_process(struct keeper *keeper, struct error *error)
{
	static const struct channel_handlers handlers = { on_report, on_closed };
	int fd, ret = child_spawn(keeper, keeper->argv, &keeper->child, &fd, error);

	if (ret != 0) {
		return ret;
	}
	keeper->ready = false;
	keeper->channel = channel_new(keeper, timers_events(keeper->timers), fd, &handlers, keeper);
	if (keeper->channel == NULL) {
		discard_process(keeper);
		return error_no_memory(error);
	}
	return 0;
}

static void give_order(struct keeper *keeper, enum keeper_order kind, struct bytes data,
		       uint64_t allowed_ms)
{
	assert(!keeper->awaiting);
	keeper->awaiting = true;
	keeper->released = false;
	keeper->allowed_ms = allowed_ms;
	if (keeper->channel == NULL) {
		timer_start(keeper->deadline, 0);
		return;
	}
	channel_send(keeper->channel, &(struct channel_message){ .kind = kind, .data = data });
	timer_start(keeper->deadline, keeper->ready ? allowed_ms : CHILD_START_MS);
}

void keeper_take(struct keeper *keeper)
{
	if (keeper->channel == NULL) {
		start_process(keeper, &keeper->why_gone);
	}
	give_order(keeper, KEEPER_ORDER_TAKE, bytes_of(NULL, 0),
		   MAX(keeper->patience_ms, keeper->lock[0] == '!' ? COMMAND_TAKE_MS : 0));
}

void keeper_check(struct keeper *keeper)
{
	give_order(keeper, KEEPER_ORDER_CHECK, bytes_of(NULL, 0), keeper->patience_ms);
}

void keeper_write_note(struct keeper *keeper, struct bytes note)
{
	assert(note.size <= KEEPER_MAX_NOTE);
	give_order(keeper, KEEPER_ORDER_WRITE, note, keeper->patience_ms);
}

void keeper_release(struct keeper *keeper)
{
	keeper->released = true;
	if (keeper->channel != NULL) {
		channel_send(keeper->channel,
			     &(struct channel_message){ .kind = KEEPER_ORDER_RELEASE });
	}
}

static int keeper_destructor(struct keeper *keeper)
{
	TALLOC_FREE(keeper->channel);
	if (keeper->child != NULL && !child_wait(keeper->child, ENDING_MS)) {
		child_kill(keeper->child);
		child_wait(keeper->child, KILLED_MS);
	}
	return 0;
}

static bool make_arguments(struct keeper *keeper, const struct keeper_settings *settings)
{
	const char **argv = keeper->argv;

	argv[0] = KEEPER_NAME;
	argv[1] = keeper->lock = talloc_strdup(keeper, settings->lock);
	argv[2] = talloc_strdup(keeper, settings->note_path != NULL ? settings->note_path : "");
	argv[3] = talloc_asprintf(keeper, "%" PRIu64, settings->patience_ms);
	return argv[1] != NULL && argv[2] != NULL && argv[3] != NULL;
}

int keeper_new(TALLOC_CTX *mem_ctx, const struct keeper_settings *settings, struct keeper **keeper,
	       struct error *error)
{
	struct keeper *made = talloc(mem_ctx, struct keeper);
	int ret;

	if (made == NULL) {
		return error_no_memory(error);
	}
	*made = (struct keeper){
		.timers = settings->timers,
		.patience_ms = settings->patience_ms,
		.answer = settings->answer,
		.arg = settings->arg,
	};
	talloc_set_destructor(made, keeper_destructor);
	made->deadline = timer_new(made, settings->timers, on_deadline, made);
	ret = made->deadline != NULL && make_arguments(made, settings) ? start_process(made, error)
								       : error_no_memory(error);
	if (ret != 0) {
		talloc_free(made);
		return ret;
	}
	*keeper = made;
	return 0;
}
