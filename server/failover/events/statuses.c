#include "common/clock.h"
#include "common/event_scripts.h"
#include "server/failover/events/private.h"

/* Clients may make up any number of events. */
#define MAX_STATUSES 64

struct last_run {
	struct list link;
	const char *component;
	const char *name;
	struct event_status status;
};

static struct last_run *find(struct events *events, const char *component, const char *name)
{
	list_for_each(link, &events->statuses) {
		struct last_run *last = list_entry(link, struct last_run, link);

		if (strcmp(last->name, name) == 0 && strcmp(last->component, component) == 0) {
			return last;
		}
	}
	return NULL;
}

void statuses_put(struct events *events, const char *component, const char *name,
		  const struct event_status *status)
{
	struct last_run *old = find(events, component, name);
	struct last_run *last = talloc_zero(events, struct last_run);

	if (old == NULL && events->status_count == MAX_STATUSES) {
		old = list_entry(events->statuses.next, struct last_run, link);
	}
	if (old != NULL) {
		list_remove(&old->link);
		talloc_free(old);
		events->status_count--;
	}
	if (last == NULL || (last->component = talloc_strdup(last, component)) == NULL ||
	    (last->name = talloc_strdup(last, name)) == NULL) {
		talloc_free(last);
		return;
	}
	last->status = *status;
	talloc_steal(last, status->scripts);
	list_append(&events->statuses, &last->link);
	events->status_count++;
}

void statuses_answer(struct events *events, const struct event_request *request,
		     struct event_reply *reply)
{
	const struct last_run *last = find(events, request->component, request->name);

	if (last != NULL) {
		reply->status = last->status;
	} else if (event_component_find(events->settings.paths->events, request->component) == 0) {
		reply->result = EINVAL;
	} else {
		reply->result = ENOENT;
	}
}

int events_status(TALLOC_CTX *mem_ctx, struct events *events, struct bytes request,
		  struct bytes *reply)
{
	struct event_request asked;
	struct event_reply answer = { .command = EVENT_STATUS };
	int ret = event_request_decode(request, &asked);

	if (ret != 0 || asked.command != EVENT_STATUS) {
		return ret != 0 ? ret : EBADMSG;
	}
	answer.reqid = asked.reqid;
	statuses_answer(events, &asked, &answer);
	*reply = event_reply_encode(mem_ctx, &answer);
	return reply->data != NULL ? 0 : ENOMEM;
}

static double duration_s(const struct script_status *script)
{
	return MAX(seconds_between(&script->begin, &script->end), 0);
}

static double has_failed(const struct script_status *script)
{
	return script->result != 0;
}

static void measure_scripts(const struct events *events, struct metrics *m,
			    double (*value_of)(const struct script_status *script))
{
	list_for_each(link, &events->statuses) {
		const struct last_run *last = list_entry(link, struct last_run, link);

		for (uint32_t i = 0; i < last->status.count; i++) {
			const struct script_status *script = &last->status.scripts[i];

			if (script->result != -ENOEXEC &&
			    strcmp(last->component, EVENT_COMPONENT) == 0) {
				metrics_label(m, "event", "%s", last->name);
				metrics_label(m, "script", "%s", script->name);
				metrics_value(m, value_of(script));
			}
		}
	}
}

void events_measure(const struct events *events, struct metrics *m)
{
	metrics_single(m, "event_timeout_seconds", "EventScriptTimeout.",
		       events->settings.tunables->values[TUNABLE_EVENT_SCRIPT_TIMEOUT]);
	metrics_family(m, "script_duration_seconds", "Of a script, in the last run of an event.");
	measure_scripts(events, m, duration_s);
	metrics_family(m, "script_failed", "1 if it failed or timed out in that run.");
	measure_scripts(events, m, has_failed);
}
