/*
 * Runs the event scripts: one event at a time, and its scripts one after the other. Nothing here
 * ever waits. It also serves the event socket.
 */
#pragma once

#include "common/config.h"
#include "common/metrics.h"
#include "common/timer.h"
#include "common/tunables.h"
#include "server/membership/guard/guard.h"

struct events;

/* All that it points to must outlive the events. */
struct events_settings {
	struct timers *timers;
	const struct paths *paths;
	const struct config *config;
	const struct tunables *tunables;
	struct guard *guard;
};

/* Freeing kills the script that runs, and calls nobody. Orders may be freed before or after. */
int events_new(TALLOC_CTX *mem_ctx, const struct events_settings *settings, struct events **events,
	       struct error *error);

struct event_outcome {
	/* 0, ENOEXEC if a script has failed, ETIMEDOUT, or ECANCELED for a `monitor`. */
	int code;

	/* For the first two errors, in one line: the script, its status and the end of its output.
	 */
	const char *reason;
};

struct event_order {
	const char *name;
	const char *args[5]; /* Up to four, then NULL. */
	bool keep_going;     /* A script that fails does not end the event. */
	bool adds_address;   /* Its scripts run by the guard's leave: guard_launch(). */

	/* Called once, from the event loop. The event has been freed; `done` may order the next. */
	void (*done)(void *arg, const struct event_outcome *outcome);
	void *arg;
};

struct event;

/*
 * Queues the event, under EventScriptTimeout, and copies the order's strings. A `monitor` is
 * cancelled by any other event that comes before or after it. Freeing the event, or its `owner`,
 * calls it off and kills its script. Returns NULL without memory.
 */
struct event *events_run(struct events *events, TALLOC_CTX *owner, const struct event_order *order);

/* Whether its turn has come. */
bool event_has_begun(const struct event *event);

/* Starts notify.sh with that argument, if it is executable, and does not wait. */
void events_notify(struct events *events, const char *what);

/* Answers the event socket's status request with its reply, which is under `mem_ctx`. */
int events_status(TALLOC_CTX *mem_ctx, struct events *events, struct bytes request,
		  struct bytes *reply);

void events_measure(const struct events *events, struct metrics *m);
