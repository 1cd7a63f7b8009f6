#include "tests/harness/run.h"

#include <errno.h>
#include <signal.h>

#include "common/clock.h"
#include "tests/harness/progress.h"

#define PROGRESS_TICKS (1000 / PEER_TICK_MS)

/* Time for the last goodbyes to leave, since closing drops what is unsent. */
#define LINGER_MS 50

struct run {
	struct fabric *fabric;
	const struct options *options;
	enum stage stage;
	struct timer *tick;
	uint64_t ticks;
	uint64_t started_ms;
	struct endpoint_counters before_flood, after_flood;
	bool over;
};

bool run_counts_work(const struct fabric *fabric)
{
	return fabric->endpoint != NULL && fabric->endpoint->transport->count != NULL;
}

static void count_work(const struct fabric *fabric, struct endpoint_counters *counters)
{
	if (!run_counts_work(fabric)) {
		return;
	}
	fabric->endpoint->transport->count(fabric->endpoint, counters);

	/* A transport copies all it sends, and a note's few bytes would count like a megabyte. */
	for (size_t i = 0; i < fabric->count; i++) {
		counters->copies -= fabric->peers[i]->notes_sent;
	}
}

static bool holds_up(const struct peer *peer, enum stage stage)
{
	switch (stage) {
	case STAGE_MEETING:
		return peer->state == PEER_AWAITED;
	case STAGE_PINGING:
		return peer->state == PEER_PRESENT && peer->sender->phase != SENDER_IDLE;
	case STAGE_READY:
		return peer->state == PEER_PRESENT && peer->their_stage < STAGE_READY;
	default:
		return peer->state != PEER_GONE;
	}
}

static bool stage_is_over(const struct run *run)
{
	for (size_t i = 0; i < run->fabric->count; i++) {
		if (holds_up(run->fabric->peers[i], run->stage)) {
			return false;
		}
	}
	return true;
}

static void on_peer_changed(void *arg)
{
	struct run *run = arg;

	while (run->stage != STAGE_DONE && stage_is_over(run)) {
		run->stage++;
		if (run->stage == STAGE_FLOODING) {
			count_work(run->fabric, &run->before_flood);
		} else if (run->stage == STAGE_DONE) {
			count_work(run->fabric, &run->after_flood);
			timer_start(run->tick, LINGER_MS);
		}
		for (size_t i = 0; i < run->fabric->count; i++) {
			peer_enter(run->fabric->peers[i], run->stage);
		}
	}
}

static void on_tick(void *arg)
{
	struct run *run = arg;

	if (run->stage == STAGE_DONE) {
		run->over = true;
		return;
	}
	if (!run->options->quiet && run->ticks++ % PROGRESS_TICKS == 0) {
		progress_show(run->fabric, run->stage, (clock_now_ms() - run->started_ms) / 1000);
	}
	for (size_t i = 0; i < run->fabric->count; i++) {
		peer_tick(run->fabric->peers[i]);
	}
	timer_start(run->tick, PEER_TICK_MS);
}

static void on_signal(UNUSED struct tevent_context *ev, UNUSED struct tevent_signal *handler,
		      UNUSED int number, UNUSED int count, UNUSED void *info, void *arg)
{
	const struct run *run = arg;

	for (size_t i = 0; i < run->fabric->count; i++) {
		peer_interrupt(run->fabric->peers[i]);
	}
}

static struct endpoint_counters difference(const struct endpoint_counters *after,
					   const struct endpoint_counters *before)
{
	return (struct endpoint_counters){
		.work_requests = after->work_requests - before->work_requests,
		.doorbells = after->doorbells - before->doorbells,
		.completions = after->completions - before->completions,
		.copies = after->copies - before->copies,
		.registrations = after->registrations - before->registrations,
	};
}

int run_test(struct fabric *fabric, struct timers *timers, const struct options *options,
	     struct endpoint_counters *flood_work, struct error *error)
{
	struct tevent_context *ev = timers_events(timers);
	struct run *run = talloc(fabric, struct run);

	if (run == NULL) {
		return error_no_memory(error);
	}
	*run = (struct run){
		.fabric = fabric,
		.options = options,
		.tick = timer_new(run, timers, on_tick, run),
		.started_ms = clock_now_ms(),
	};
	if (run->tick == NULL || tevent_add_signal(ev, run, SIGINT, 0, on_signal, run) == NULL ||
	    tevent_add_signal(ev, run, SIGTERM, 0, on_signal, run) == NULL) {
		return error_no_memory(error);
	}
	for (size_t i = 0; i < fabric->count; i++) {
		fabric->peers[i]->changed = on_peer_changed;
		fabric->peers[i]->changed_arg = run;
	}
	on_tick(run);
	while (!run->over) {
		if (tevent_loop_once(ev) != 0) {
			return error_system(error, "the event loop failed");
		}
	}
	if (!options->quiet) {
		progress_clear();
	}
	*flood_work = difference(&run->after_flood, &run->before_flood);
	return 0;
}
