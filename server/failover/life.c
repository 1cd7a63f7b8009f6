#include "server/failover/life.h"

#include "common/log.h"
#include "server/failover/addresses/hosting.h"
#include "server/failover/addresses/takeover.h"
#include "server/failover/chore.h"
#include "server/failover/events/events.h"
#include "server/failover/health.h"

#define STARTUP_RETRY_MS 5000

/* `startup` follows the first takeover run, but does not wait long for another node's scripts. */
#define FIRST_RUN_MS 1000

enum ending {
	ENDING_NONE,
	ENDING_MOVE,	/* Other nodes take the addresses. */
	ENDING_LINGER,	/* For `shutdown extra timeout`. */
	ENDING_RELEASE, /* Whatever addresses are left. The guard sees to those that take too long.
			 */
	ENDING_EVENT,
};

struct life {
	struct failover *f;
	enum ctdb_runstate state;
	enum ending ending;
	struct event *event; /* `init`, `setup` or `startup`. */
	struct timer *pause;
	bool startup_tried;

	struct chore *start_recovery, *recovered;
	uint64_t begun_epoch, recovered_epoch;
};

enum ctdb_runstate life_state(const struct life *life)
{
	return life->state;
}

bool life_has_recovered(const struct life *life)
{
	return life->recovered_epoch == life->f->footing.epoch;
}

bool life_is_over(const struct life *life)
{
	return life->ending == ENDING_EVENT;
}

static struct event *run(struct life *life, const char *name,
			 void (*done)(void *arg, const struct event_outcome *outcome))
{
	const struct event_order order = { .name = name, .done = done, .arg = life };
	struct failover *f = life->f;
	struct event *event = events_run(f->events, life, &order);

	if (event == NULL) {
		f->node.give_up(f->node.arg, "out of memory");
	}
	return event;
}

/* The daemon ends if it has not. */
static bool has_succeeded(struct life *life, const char *name, const struct event_outcome *outcome)
{
	struct failover *f = life->f;
	struct error error;

	life->event = NULL;
	if (outcome->code != 0) {
		error_format(&error, "the event %s has failed: %s", name, outcome->reason);
		f->node.give_up(f->node.arg, error.text);
		return false;
	}
	events_notify(f->events, name);
	return true;
}

static void on_setup(void *arg, const struct event_outcome *outcome)
{
	struct life *life = arg;
	struct failover *f = life->f;
	struct error error;

	if (!has_succeeded(life, "setup", outcome)) {
		return;
	}
	life->state = CTDB_RUNSTATE_FIRST_RECOVERY;
	if (members_join(f->node.members, &error) != 0) {
		f->node.give_up(f->node.arg, error.text);
	}
}

static void on_init(void *arg, const struct event_outcome *outcome)
{
	struct life *life = arg;

	if (has_succeeded(life, "init", outcome)) {
		life->state = CTDB_RUNSTATE_SETUP;
		life->f->node.initialised(life->f->node.arg);
		life->event = run(life, "setup", on_setup);
	}
}

/* Debian's 00.ctdb fails on a damaged file, which by now has been put aside. */
static void on_files_checked(void *arg)
{
	struct life *life = arg;

	if (life->state == CTDB_RUNSTATE_INIT) {
		life->event = run(life, "init", on_init);
	}
}

static void on_startup(void *arg, const struct event_outcome *outcome)
{
	struct life *life = arg;
	struct failover *f = life->f;
	struct error reason;

	life->event = NULL;
	if (outcome->code != 0) {
		error_format(&reason, "startup fails: %s", outcome->reason);
		log_error("Trying again in %u s, as %s", STARTUP_RETRY_MS / 1000, reason.text);
		health_set_reason(f->health, reason.text);
		timer_start(life->pause, STARTUP_RETRY_MS);
		return;
	}
	life->state = CTDB_RUNSTATE_RUNNING;
	health_set_reason(f->health, "its first monitor event has not ended");
	events_notify(f->events, "startup");
	takeover_remind_scripts(f->takeover);
	failover_review(f);
}

static void review_recovery(struct life *life)
{
	const struct footing *now = &life->f->footing;

	if (now->active && life->begun_epoch != now->epoch) {
		life->begun_epoch = now->epoch;
		chore_order(life->start_recovery);
	}
	if (!now->recovering && now->active && !life_has_recovered(life)) {
		life->recovered_epoch = now->epoch;
		chore_order(life->recovered);
		if (life->state == CTDB_RUNSTATE_STARTUP && !life->startup_tried) {
			timer_start(life->pause, FIRST_RUN_MS);
		}
	}
}

static void review_startup(struct life *life)
{
	struct failover *f = life->f;
	bool due = !timer_is_running(life->pause) ||
		   (!life->startup_tried && takeover_has_told_scripts(f->takeover));

	if (due && life->event == NULL && f->footing.active && !f->footing.recovering) {
		if (!life->startup_tried) {
			health_set_reason(f->health, "its startup event has not ended");
		}
		life->startup_tried = true;
		life->event = run(life, "startup", on_startup);
	}
}

static void on_shutdown(void *arg, UNUSED const struct event_outcome *outcome)
{
	const struct failover *f = ((struct life *)arg)->f;

	f->node.finished(f->node.arg);
}

static void linger(struct life *life)
{
	life->ending = ENDING_LINGER;
	timer_start(life->pause, life->f->node.config->shutdown_extra_timeout_s * UINT64_C(1000));
}

static void on_moved(void *arg, UNUSED const struct outcome *outcome)
{
	struct life *life = arg;

	if (life->ending == ENDING_MOVE) {
		linger(life);
	}
}

static void review_ending(struct life *life)
{
	struct failover *f = life->f;

	if (life->ending == ENDING_MOVE && (!timer_is_running(life->pause) || !f->footing.serves)) {
		log_warning("Not waiting any longer for other nodes to take the public addresses");
		linger(life);
	}
	if (life->ending == ENDING_LINGER && !timer_is_running(life->pause)) {
		life->ending = ENDING_RELEASE;
		hosting_close(f->hosting);
		timer_start(life->pause, failover_tunable_ms(f, TUNABLE_TAKEOVER_TIMEOUT));
	}
	if (life->ending == ENDING_RELEASE &&
	    (!hosting_holds_any(f->hosting) || !timer_is_running(life->pause))) {
		life->ending = ENDING_EVENT;
		run(life, "shutdown", on_shutdown);
	}
}

void life_end(struct life *life)
{
	struct failover *f = life->f;
	uint64_t patience_ms = f->node.config->shutdown_failover_timeout_s * UINT64_C(1000);

	life->state = CTDB_RUNSTATE_SHUTDOWN;
	TALLOC_FREE(life->event);
	timer_stop(life->pause);
	life->ending = ENDING_LINGER;
	if (hosting_holds_any(f->hosting) && f->footing.serves && patience_ms > 0) {
		life->ending = ENDING_MOVE;
		timer_start(life->pause, patience_ms);
		takeover_await(f->takeover, "is shutting down",
			       (struct asker){ life, on_moved, life });
	}
	failover_review(f);
}

void life_review(struct life *life)
{
	if (life->state == CTDB_RUNSTATE_FIRST_RECOVERY && life->f->footing.epoch != 0) {
		life->state = CTDB_RUNSTATE_STARTUP;
	}
	review_recovery(life);
	if (life->state == CTDB_RUNSTATE_STARTUP) {
		review_startup(life);
	}
	review_ending(life);
}

static void on_pause_over(void *arg)
{
	failover_review(((struct life *)arg)->f);
}

struct life *life_new(struct failover *f)
{
	static const struct chore_kind start_recovery = { "startrecovery", .opens = true,
							  .may_time_out = true };
	static const struct chore_kind recovered = { "recovered", .may_time_out = true };
	struct life *life = talloc(f, struct life);

	if (life == NULL) {
		return NULL;
	}
	*life = (struct life){
		.f = f,
		.state = CTDB_RUNSTATE_INIT,
		.pause = timer_new(life, f->node.timers, on_pause_over, life),
		.start_recovery = chore_new(life, f, &start_recovery),
		.recovered = chore_new(life, f, &recovered),
	};
	if (life->pause == NULL || life->start_recovery == NULL || life->recovered == NULL) {
		talloc_free(life);
		return NULL;
	}
	databases_when_checked(f->node.databases, on_files_checked, life);
	return life;
}
