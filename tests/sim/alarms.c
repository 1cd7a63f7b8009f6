#include "tests/sim/sim.h"

struct alarm {
	struct world *w;
	struct node *node;
	void (*fn)(void *arg);
	void *arg;
	struct event *event;
};

static int alarm_stop(struct alarm *alarm)
{
	if (alarm->event != NULL) {
		alarm->event->alarm = NULL;
		alarm->event = NULL;
	}
	return 0;
}

struct alarm *alarm_new(TALLOC_CTX *mem_ctx, struct world *w, struct node *node,
			void (*fn)(void *arg), void *arg)
{
	struct alarm *alarm = talloc(mem_ctx, struct alarm);

	*alarm = (struct alarm){ .w = w, .node = node, .fn = fn, .arg = arg };
	talloc_set_destructor(alarm, alarm_stop);
	return alarm;
}

void alarm_set(struct alarm *alarm, uint64_t delay_ms)
{
	struct world *w = alarm->w;

	alarm_stop(alarm);
	alarm->event = schedule(w, alarm->node != NULL ? alarm->node : w->nodes, EVENT_ALARM,
				w->now_ms + delay_ms);
	alarm->event->alarm = alarm;
}

bool alarm_needs_daemon(const struct event *event)
{
	return event->alarm != NULL && event->alarm->node != NULL;
}

void alarm_ring(struct event *event, bool daemon_lives)
{
	struct alarm *alarm = event->alarm;

	if (alarm == NULL) {
		return;
	}
	alarm_stop(alarm);
	if (alarm->node == NULL || daemon_lives) {
		alarm->w->digest = hash_u64(alarm->w->digest ^ alarm->w->random_state);
		alarm->fn(alarm->arg);
	}
}
