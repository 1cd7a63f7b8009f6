#include "server/failover/health.h"

#include "common/chronicle.h"
#include "common/clock.h"
#include "common/log.h"
#include "server/failover/addresses/takeover.h"
#include "server/failover/events/events.h"
#include "server/failover/life.h"

/* After a change of health. It doubles up to MonitorInterval. */
#define FIRST_INTERVAL_MS 5000

/* A cancelled `monitor` comes again at the end of the takeover run, or else after this. */
#define PUT_OFF_MS 1000

struct health {
	struct failover *f;
	struct error reason;
	bool judged; /* A `monitor` has had its say. */
	uint64_t changed_ms;

	struct event *monitor;
	struct timer *next;
	uint64_t interval_ms;
	bool put_off;
	uint32_t timeouts; /* In a row. */
};

bool health_is_good(const struct health *health)
{
	return health->reason.text[0] == '\0';
}

const char *health_reason(const struct health *health)
{
	return health->reason.text;
}

void health_set_reason(struct health *health, const char *reason)
{
	error_format(&health->reason, "%s", reason);
}

/* `fault` is NULL if the monitor has succeeded. */
static void judge(struct health *health, const char *fault)
{
	struct failover *f = health->f;
	bool was_good = health_is_good(health), good = fault == NULL, first = !health->judged;
	uint64_t now_ms = clock_now_ms();

	error_format(&health->reason, "%s%s", good ? "" : "monitor fails: ", good ? "" : fault);
	health->judged = true;
	if (good && !was_good) {
		chronicle_add(CHANGE_HEALTH, now_ms - health->changed_ms, "Node %u is healthy",
			      f->pnn);
	} else if (!good && (was_good || first)) {
		chronicle_add(CHANGE_HEALTH, CHANGE_NO_DURATION, "Node %u is unhealthy: %s", f->pnn,
			      health->reason.text);
	}
	if (good != was_good) {
		health->changed_ms = now_ms;
		health->interval_ms = 0;
		members_wish(f->node.members, STATUS_UNHEALTHY, !good);
		events_notify(f->events, good ? "healthy" : "unhealthy");
		takeover_ask(f->takeover, good ? "is healthy" : "is unhealthy");
	}
}

static void on_monitored(void *arg, const struct event_outcome *outcome)
{
	struct health *health = arg;
	const struct failover *f = health->f;
	uint32_t patience = f->node.tunables->values[TUNABLE_MONITOR_TIMEOUT_COUNT];

	health->monitor = NULL;
	if (outcome->code == ECANCELED) {
		health->put_off = true;
		timer_start(health->next, PUT_OFF_MS);
		return;
	}
	health->timeouts = outcome->code == ETIMEDOUT ? health->timeouts + 1 : 0;
	if (outcome->code == ETIMEDOUT && health->timeouts < patience) {
		log_warning("Timeout %u of %u that make this node unhealthy: %s", health->timeouts,
			    patience, outcome->reason);
		if (!health->judged) {
			error_format(&health->reason, "monitor fails: %s", outcome->reason);
		}
	} else {
		judge(health, outcome->code == 0 ? NULL : outcome->reason);
	}
	health->interval_ms = MIN(MAX(2 * health->interval_ms, FIRST_INTERVAL_MS),
				  failover_tunable_ms(f, TUNABLE_MONITOR_INTERVAL));
	timer_start(health->next, health->interval_ms);
}

static void on_due(void *arg)
{
	struct health *health = arg;

	health->put_off = false;
	failover_review(health->f);
}

void health_review(struct health *health)
{
	const struct event_order order = { .name = "monitor", .done = on_monitored, .arg = health };
	struct failover *f = health->f;
	bool due = !timer_is_running(health->next) ||
		   (health->put_off && !takeover_is_under_way(f->takeover));

	if (life_state(f->life) != CTDB_RUNSTATE_RUNNING || !f->footing.tenant) {
		TALLOC_FREE(health->monitor);
	} else if (due && health->monitor == NULL && !f->footing.recovering) {
		health->put_off = false;
		health->monitor = events_run(f->events, health, &order);
		timer_start(health->next, PUT_OFF_MS); /* In case there was no memory. */
	}
}

struct health *health_new(struct failover *f)
{
	struct health *health = talloc(f, struct health);

	if (health == NULL) {
		return NULL;
	}
	*health = (struct health){
		.f = f,
		.reason = { "it is starting" },
		.changed_ms = clock_now_ms(),
		.next = timer_new(health, f->node.timers, on_due, health),
	};
	members_wish(f->node.members, STATUS_UNHEALTHY, true);
	if (health->next == NULL) {
		TALLOC_FREE(health);
	}
	return health;
}
