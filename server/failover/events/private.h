/* What the files of this folder share. */
#pragma once

#include "common/list.h"
#include "common/payload_events.h"
#include "common/program.h"
#include "server/failover/events/events.h"

struct events {
	struct events_settings settings;
	const char **environment; /* Of all that is run. */

	struct list queue;     /* Events; only the first may have begun. */
	struct list cancelled; /* Events whose `done` is due. */
	struct timer *step;

	struct list statuses; /* The oldest first. */
	unsigned status_count;
	struct notifier *notifier;
	unsigned connection_count; /* To the event socket. */
};

/* What to run. */
struct event_task {
	const char *component;
	const char *const *words; /* The event's name, its arguments, then NULL. */
	uint32_t timeout_s;	  /* 0 is no limit. */
	bool keep_going;
	bool adds_address;
};

typedef void event_done_fn(void *arg, const struct event_outcome *outcome);

/* events.c */

/* Like events_run(), for any task. */
struct event *events_submit(struct events *events, TALLOC_CTX *owner, const struct event_task *task,
			    event_done_fn *done, void *arg);

/* run.c: the scripts of one event. */

struct run;

/* `task` must outlive the run, which `done` has to free. Freeing it earlier kills its script. */
struct run *run_new(TALLOC_CTX *mem_ctx, struct events *events, const struct event_task *task,
		    event_done_fn *done, void *arg);

/* It may call `done` at once. */
void run_begin(struct run *run);

/* statuses.c: the last run of each event that was not cancelled. */

/* Takes over `status->scripts`. */
void statuses_put(struct events *events, const char *component, const char *name,
		  const struct event_status *status);

/* Fills in the result and the status, which lasts until the next statuses_put(). */
void statuses_answer(struct events *events, const struct event_request *request,
		     struct event_reply *reply);

/* hooks.c */

struct notifier *notifier_new(struct events *events);

/* Takes over a script that has run out of time, shows it to the debug script, and kills it. */
void hooks_debug(struct events *events, struct program *script, const char *event);

/* socket.c */

int event_socket_open(struct events *events, struct error *error);
