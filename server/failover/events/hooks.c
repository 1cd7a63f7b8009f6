/* The two programs that run beside the events: notify.sh and the debug script. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "common/log.h"
#include "server/failover/events/private.h"

#define DEBUG_LIMIT_S 10

/* Notices run in order, but one that takes longer than TURN_MS does not hold up the next. */
#define TURN_MS 1000
#define MAX_RUNNING 8
#define MAX_WAITING 64
#define NOTIFY_LIMIT_S 300

struct notifier {
	struct events *events;
	const char *path;
	struct list waiting;
	unsigned waiting_count, running_count;
	struct notice *latest; /* It runs, and its turn is not over. */
	struct timer *turn;
};

struct notice {
	struct list link;
	struct notifier *notifier;
	const char *what;
};

static struct notice *take_oldest(struct notifier *notifier)
{
	struct notice *notice = list_entry(notifier->waiting.next, struct notice, link);

	list_remove(&notice->link);
	notifier->waiting_count--;
	return notice;
}

static void start_notices(struct notifier *notifier);

static void on_notice_ended(void *arg, UNUSED int result)
{
	struct notice *notice = arg;
	struct notifier *notifier = notice->notifier;

	if (notifier->latest == notice) {
		notifier->latest = NULL;
	}
	notifier->running_count--;
	talloc_free(notice);
	start_notices(notifier);
}

static void start_notice(struct notifier *notifier, struct notice *notice)
{
	const struct events_settings *node = &notifier->events->settings;
	const struct program_settings settings = {
		.timers = node->timers,
		.name = "notify.sh",
		.argv = (const char *[]){ notifier->path, notice->what, NULL },
		.environment = notifier->events->environment,
		.log_level = node->config->script_log_level,
		.limit_s = NOTIFY_LIMIT_S,
		.ended = on_notice_ended,
		.arg = notice,
	};
	struct error error;

	if (program_start(notice, &settings, NULL, &error) != 0) {
		log_warning("No notice of \"%s\": %s", notice->what, error.text);
		talloc_free(notice);
		return;
	}
	notifier->running_count++;
	notifier->latest = notice;
	timer_start(notifier->turn, TURN_MS);
}

static void start_notices(struct notifier *notifier)
{
	while (notifier->latest == NULL && notifier->waiting_count > 0 &&
	       notifier->running_count < MAX_RUNNING) {
		start_notice(notifier, take_oldest(notifier));
	}
}

static void on_turn_over(void *arg)
{
	struct notifier *notifier = arg;

	notifier->latest = NULL;
	start_notices(notifier);
}

struct notifier *notifier_new(struct events *events)
{
	struct notifier *notifier = talloc_zero(events, struct notifier);

	if (notifier == NULL) {
		return NULL;
	}
	notifier->events = events;
	list_init(&notifier->waiting);
	notifier->path = talloc_asprintf(notifier, "%s/notify.sh", events->settings.paths->etc);
	notifier->turn = timer_new(notifier, events->settings.timers, on_turn_over, notifier);
	if (notifier->path == NULL || notifier->turn == NULL) {
		TALLOC_FREE(notifier);
	}
	return notifier;
}

void events_notify(struct events *events, const char *what)
{
	struct notifier *notifier = events->notifier;
	struct notice *notice;

	if (access(notifier->path, X_OK) != 0) {
		return;
	}
	if (notifier->waiting_count == MAX_WAITING) {
		notice = take_oldest(notifier);
		log_warning("No notice of \"%s\": notify.sh is too far behind", notice->what);
		talloc_free(notice);
	}
	notice = talloc_zero(notifier, struct notice);
	if (notice == NULL || (notice->what = talloc_strdup(notice, what)) == NULL) {
		talloc_free(notice);
		log_warning("No notice of \"%s\": out of memory", what);
		return;
	}
	notice->notifier = notifier;
	list_append(&notifier->waiting, &notice->link);
	notifier->waiting_count++;
	start_notices(notifier);
}

static void on_debugged(void *script, UNUSED int result)
{
	talloc_free(script);
}

/* The script is stopped meanwhile: there to be looked at, but harmless to the next event. */
void hooks_debug(struct events *events, struct program *script, const char *event)
{
	const char *name = events->settings.config->event_debug_script;
	char path[PATH_MAX], pid[16];
	const struct program_settings settings = {
		.timers = events->settings.timers,
		.name = name,
		.argv = (const char *[]){ path, pid, event, NULL },
		.environment = events->environment,
		.log_level = LEVEL_ERROR,
		.limit_s = DEBUG_LIMIT_S,
		.ended = on_debugged,
		.arg = script,
	};
	struct error error;

	if (name == NULL) {
		talloc_free(script);
		return;
	}
	snprintf(path, sizeof(path), "%s/%s", events->settings.paths->etc, basename(name));
	snprintf(pid, sizeof(pid), "%d", program_pid(script));
	program_signal(script, SIGSTOP);
	program_disown(script);
	if (program_start(talloc_steal(events, script), &settings, NULL, &error) != 0) {
		log_error("No debugging of the %s event: %s", event, error.text);
		talloc_free(script);
	}
}
