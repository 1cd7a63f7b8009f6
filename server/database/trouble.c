/*
 * A node that cannot keep its databases says so in its status, and the others go on without it
 * (P5). It tries again after a pause, which grows while the trouble keeps coming back.
 */
#include "server/database/private.h"

#include <sys/statvfs.h>

#include "common/clock.h"

#define FIRST_PAUSE_MS 500
#define LONGEST_PAUSE_MS 30000

/* Time enough for the others to leave this node out, in failure timeouts, if they can. */
#define EXCLUSION_TIMEOUTS 3

#define LEAST_ROOM (64 * KIB)

static void publish(struct databases *dbs)
{
	const char *reason = dbs->trouble.text[0] != '\0' ? dbs->trouble.text : dbs->overdue.text;

	members_set_data_trouble(dbs->settings.members, reason);
}

static bool is_full(const char *directory)
{
	struct statvfs info;

	return statvfs(directory, &info) == 0 && info.f_blocks != 0 &&
	       info.f_bfree * info.f_frsize < LEAST_ROOM;
}

static void on_pause_over(void *arg)
{
	struct databases *dbs = arg;
	const struct config *config = dbs->settings.config;
	uint64_t waited_ms = clock_now_ms() - dbs->trouble_since_ms;

	/*
	 * A damaged file is mended in place, which clients should not watch. The volatile files may
	 * have room inside, now that they are empty.
	 */
	if ((dbs->tenant &&
	     waited_ms < (uint64_t)EXCLUSION_TIMEOUTS * config->failure_timeout_ms) ||
	    (is_full(config->volatile_directory) && waited_ms < LONGEST_PAUSE_MS) ||
	    is_full(config->persistent_directory)) {
		timer_start(dbs->recover, FIRST_PAUSE_MS);
		return;
	}
	log_notice("Trying the databases again");
	dbs->trouble.text[0] = '\0';
	dbs->trouble_since_ms = clock_now_ms();
	publish(dbs);
	members_replace_view(dbs->settings.members);
}

void trouble_raise(struct databases *dbs, const char *reason)
{
	bool is_back =
		dbs->pause_ms != 0 && clock_now_ms() - dbs->trouble_since_ms < LONGEST_PAUSE_MS;

	if (dbs->trouble.text[0] != '\0') {
		return;
	}
	log_error("This node steps out, as it cannot keep its databases: %s", reason);
	error_format(&dbs->trouble, "%s", reason);
	dbs->trouble_since_ms = clock_now_ms();
	dbs->pause_ms = is_back ? MIN(2 * dbs->pause_ms, LONGEST_PAUSE_MS) : FIRST_PAUSE_MS;
	timer_start(dbs->recover, dbs->pause_ms);
	publish(dbs);
}

void trouble_on_overdue(struct databases *dbs, const char *reason)
{
	if (reason != NULL) {
		log_error("This node steps out, as it holds up the others: %s", reason);
	} else if (dbs->overdue.text[0] != '\0' && !dbs->tenant) {
		trouble_raise(dbs, dbs->overdue.text); /* For the pause. */
	}
	error_format(&dbs->overdue, "%s", reason != NULL ? reason : "");
	publish(dbs);
}

int trouble_start(struct databases *dbs)
{
	dbs->recover = timer_new(dbs, dbs->settings.timers, on_pause_over, dbs);
	return dbs->recover != NULL ? 0 : ENOMEM;
}
