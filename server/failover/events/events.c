/*
 * The queue. Its callers only ever change lists and send signals; scripts are started, and `done`
 * is called, one step per turn of the event loop, so that nobody is called back from within a call.
 */
#include "common/event_scripts.h"
#include "common/log.h"
#include "common/script_environment.h"
#include "server/failover/events/private.h"

struct event {
	struct list link;
	struct events *events; /* NULL once they are gone. */
	struct event_task task;
	event_done_fn *done;
	void *arg;
	struct run *run; /* From its turn on. */
};

static struct event *first_of(struct list *list)
{
	return list_is_empty(list) ? NULL : list_entry(list->next, struct event, link);
}

static bool is_monitor(const struct event *event)
{
	return event != NULL && strcmp(event->task.words[0], "monitor") == 0;
}

static void schedule(struct events *events)
{
	if (!timer_is_running(events->step)) {
		timer_start(events->step, 0);
	}
}

static void withdraw(struct event *event)
{
	list_remove(&event->link);
	TALLOC_FREE(event->run);
	schedule(event->events);
}

static void cancel(struct event *monitor)
{
	log_info("The monitor event gives way to another");
	withdraw(monitor);
	list_append(&monitor->events->cancelled, &monitor->link);
}

static void finish(void *finished, const struct event_outcome *outcome)
{
	struct event *event = finished;
	event_done_fn *done = event->done;
	void *arg = event->arg;

	talloc_free(event);
	done(arg, outcome);
}

static void begin(struct event *event)
{
	log_debug("Running the %s event", event->task.words[0]);
	event->run = run_new(event, event->events, &event->task, finish, event);
	if (event->run != NULL) {
		run_begin(event->run);
	} else {
		finish(event, &(struct event_outcome){ ENOEXEC, "out of memory" });
	}
}

static void on_step(void *arg)
{
	struct events *events = arg;
	struct event *next = first_of(&events->queue);

	if (!list_is_empty(&events->cancelled)) {
		finish(first_of(&events->cancelled), &(struct event_outcome){ ECANCELED, "" });
	} else if (next != NULL && next->run == NULL) {
		begin(next);
	}
}

static int event_destructor(struct event *event)
{
	if (event->events != NULL) {
		withdraw(event);
	}
	return 0;
}

static const char *const *copy_words(TALLOC_CTX *mem_ctx, const char *const *words)
{
	size_t count = 0;
	const char **copy;

	while (words[count] != NULL) {
		count++;
	}
	copy = talloc_zero_array(mem_ctx, const char *, count + 1);
	for (size_t i = 0; copy != NULL && i < count; i++) {
		if ((copy[i] = talloc_strdup(copy, words[i])) == NULL) {
			TALLOC_FREE(copy);
		}
	}
	return copy;
}

struct event *events_submit(struct events *events, TALLOC_CTX *owner, const struct event_task *task,
			    event_done_fn *done, void *arg)
{
	struct event *event = talloc(owner, struct event);

	if (event == NULL) {
		return NULL;
	}
	*event = (struct event){ .events = events, .task = *task, .done = done, .arg = arg };
	event->task.component = talloc_strdup(event, task->component);
	event->task.words = copy_words(event, task->words);
	if (event->task.component == NULL || event->task.words == NULL) {
		talloc_free(event);
		return NULL;
	}
	talloc_set_destructor(event, event_destructor);

	/* So a monitor is only ever in the queue alone. */
	if (is_monitor(first_of(&events->queue))) {
		cancel(first_of(&events->queue));
	}
	if (is_monitor(event) && !list_is_empty(&events->queue)) {
		cancel(event);
	} else {
		list_append(&events->queue, &event->link);
		schedule(events);
	}
	return event;
}

struct event *events_run(struct events *events, TALLOC_CTX *owner, const struct event_order *order)
{
	const char *words[1 + ARRAY_SIZE(order->args)] = { order->name };
	const struct event_task task = {
		.component = EVENT_COMPONENT,
		.words = words,
		.timeout_s = events->settings.tunables->values[TUNABLE_EVENT_SCRIPT_TIMEOUT],
		.keep_going = order->keep_going,
		.adds_address = order->adds_address,
	};

	memcpy(words + 1, order->args, sizeof(order->args));
	return events_submit(events, owner, &task, order->done, order->arg);
}

bool event_has_begun(const struct event *event)
{
	return event->run != NULL;
}

static void disown(struct list *list)
{
	list_for_each(link, list) {
		struct event *event = list_entry(link, struct event, link);

		withdraw(event);
		event->events = NULL;
	}
}

static int events_destructor(struct events *events)
{
	disown(&events->queue);
	disown(&events->cancelled);
	return 0;
}

int events_new(TALLOC_CTX *mem_ctx, const struct events_settings *settings, struct events **events,
	       struct error *error)
{
	struct events *e = talloc_zero(mem_ctx, struct events);
	int ret;

	if (e == NULL) {
		return error_no_memory(error);
	}
	e->settings = *settings;
	list_init(&e->queue);
	list_init(&e->cancelled);
	list_init(&e->statuses);
	talloc_set_destructor(e, events_destructor);
	e->step = timer_new(e, settings->timers, on_step, e);
	e->environment = script_environment(e, settings->paths, settings->config);
	e->notifier = notifier_new(e);
	ret = e->step != NULL && e->environment != NULL && e->notifier != NULL
		      ? event_socket_open(e, error)
		      : error_no_memory(error);
	if (ret != 0) {
		talloc_free(e);
		return ret;
	}
	*events = e;
	return 0;
}
