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
