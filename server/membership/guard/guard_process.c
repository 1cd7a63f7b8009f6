/*
 * The guard never waits for the daemon. Orders and the passing of time change a few facts, and
 * review() then makes the processes agree with them: they are stopped while the lease is out or an
 * exclusion has not been followed by a release, and run otherwise. Only review() lets a script add
 * an address, right after it has seen the lease hold, so the next pause withdraws that address.
 *
 * An exclusion goes in short steps, between which the guard still answers and would notice the
 * daemon's end. A process is spared only on what is seen after all its threads have halted.
 */
#include "server/membership/guard/guard_process.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/rlimit.h"
#include "common/timer.h"
#include "server/membership/channel.h"
#include "server/membership/guard/fence.h"
#include "server/membership/guard/inspect.h"
#include "server/membership/guard/sweeper.h"
#include "server/membership/guard/word.h"

#define PREDECESSOR_MS 5000
#define PREDECESSOR_STEP_US 1000

#define TRIAL_STEP_MS 20
#define TRIAL_REST_MS 1

/* A process that takes longer than this to halt is not spared. */
#define HALT_MS 1000

struct exclusion {
	unsigned orders; /* That wait for their report; 0 if none is under way. */
	unsigned killed;
	struct listeners *listeners;
	uint64_t halt_by_ms;
	uint64_t step_end_ms;
};

/* A script that waits for leave to run. */
struct launch {
	bool waits;
	int gate; /* -1 if the kernel has dropped it. */
	uint64_t withdrawals;
};

struct guard_process {
	struct tevent_context *ev;
	struct channel *channel;
	struct fence *fence;
	struct ledger *ledger;
	struct sweeper *sweeper;
	struct timer *lease_timer;
	struct timer *trial_timer;
	int lock_fd, ledger_fd;
	uint8_t secret[WORD_SECRET_SIZE];
	struct word_route route;

	bool leased; /* False while idle. */
	uint64_t lease_end_ms;
	bool paused; /* As last reported. */
	struct exclusion exclusion;
	bool holding; /* From an exclusion to its release. */
	struct launch launch;
	bool daemon_gone;
};

static void report(struct guard_process *g, enum guard_report kind, uint64_t number)
{
	channel_send(g->channel, &(struct channel_message){ .kind = kind, .number = number });
}

static void withdraw(struct guard_process *g)
{
	sweeper_begin(g->sweeper);
	report(g, GUARD_REPORT_WITHDRAWN, 0);
}

static void on_sweep_trouble(void *arg, const char *reason)
{
	struct guard_process *g = arg;
	const struct channel_message trouble = {
		.kind = GUARD_REPORT_TROUBLE,
		.data = bytes_of(reason, strlen(reason)),
	};

	if (g->channel != NULL) {
		channel_send(g->channel, &trouble);
	}
}

static void forget_launch(struct guard_process *g)
{
	if (g->launch.waits && g->launch.gate >= 0) {
		close(g->launch.gate);
	}
	g->launch.waits = false;
}

/* A refusal is a withdrawal, which tells the daemon that the script is not to blame. */
static void answer_launch(struct guard_process *g, bool leased)
{
	if (!g->launch.waits) {
		return;
	}
	if (leased && g->launch.withdrawals == ledger_withdrawals(g->ledger)) {
		sweeper_stop(g->sweeper);
		/* This fails only if the script is gone, or the gate. */
		UNUSED ssize_t written = write(g->launch.gate, "\n", 1);
	} else {
		withdraw(g);
	}
	forget_launch(g);
}

static void finish_exclusion(struct guard_process *g)
{
	struct exclusion done = g->exclusion;

	g->exclusion = (struct exclusion){ 0 };
	talloc_free(done.listeners);
	timer_stop(g->trial_timer);
	for (unsigned i = 0; i < done.orders; i++) {
		report(g, GUARD_REPORT_EXCLUDED, i == 0 ? done.killed : 0);
	}
}

static void review(struct guard_process *g)
{
	uint64_t now_ms = clock_now_ms();
	bool expired = g->leased && now_ms >= g->lease_end_ms;

	if (g->daemon_gone) {
		return;
	}
	if (g->exclusion.orders > 0) {
		answer_launch(g, false);
		if (!fence_trial_is_over(g->fence) || sweeper_is_busy(g->sweeper)) {
			return;
		}
		finish_exclusion(g);
	}
	if (g->leased && !expired) {
		timer_start(g->lease_timer, MIN(g->lease_end_ms - now_ms, UINT32_MAX));
	}
	fence_set_stopped(g->fence, expired || g->holding);
	if (expired != g->paused) {
		g->paused = expired;
		/* Before the report, after which the daemon would not stand in. */
		if (expired) {
			withdraw(g);
		}
		report(g, expired ? GUARD_REPORT_PAUSED : GUARD_REPORT_RESUMED,
		       fence_count(g->fence));
	}
	answer_launch(g, g->leased && !expired);
}

/* A renewal may be waiting, if it is the guard that has not run for a while. */
static void on_lease_timer(void *arg)
{
	struct guard_process *g = arg;

	channel_drain(g->channel);
	review(g);
}

static void on_progress(void *arg)
{
	struct guard_process *g = arg;

	if (g->exclusion.orders > 0) {
		review(g);
	}
}

static enum verdict judge(void *arg, pid_t pid)
{
	struct exclusion *exclusion = arg;
	uint64_t now_ms = clock_now_ms();

	if (now_ms >= exclusion->step_end_ms) {
		return VERDICT_LATER;
	}
	if (exclusion->listeners != NULL && inspect_listens(exclusion->listeners, pid)) {
		bool halted = inspect_is_stopped(pid);

		if (halted && !inspect_may_hold_tdb_lock(pid)) {
			return VERDICT_SPARE;
		}
		if (!halted && now_ms < exclusion->halt_by_ms) {
			return VERDICT_LATER;
		}
	}
	exclusion->killed++;
	return VERDICT_KILL;
}

static void on_trial_timer(void *arg)
{
	struct guard_process *g = arg;

	g->exclusion.step_end_ms = clock_now_ms() + TRIAL_STEP_MS;
	if (fence_judge(g->fence, judge, &g->exclusion) > 0) {
		timer_start(g->trial_timer, TRIAL_REST_MS);
	}
	review(g);
}

static void begin_exclusion(struct guard_process *g)
{
	g->leased = false;
	g->paused = false;
	g->holding = true;
	fence_set_stopped(g->fence, true);
	withdraw(g);
	fence_open_trial(g->fence);

	g->exclusion.orders++;
	g->exclusion.halt_by_ms = clock_now_ms() + HALT_MS;
	talloc_free(g->exclusion.listeners);
	g->exclusion.listeners = listeners_new(g);
	timer_start(g->trial_timer, 0);
}

static void admit(struct guard_process *g, const struct channel_message *order)
{
	const struct channel_message answer = {
		.kind = GUARD_REPORT_ADMITTED,
		.number = order->number,
		/* The kernel drops a descriptor for which we have no room. */
		.code = order->fd != NULL ? fence_add(g->fence, order->code, *order->fd) : EMFILE,
	};

	channel_send(g->channel, &answer);
}

static void renew(struct guard_process *g, uint64_t end_ms)
{
	g->leased = true;
	g->lease_end_ms = end_ms;
	/* Not reviewed here: this lease may be an old one, with a newer behind it. */
	timer_start(g->lease_timer, 0);
}

static void note_launch(struct guard_process *g, const struct channel_message *order)
{
	forget_launch(g);
	g->launch = (struct launch){
		.waits = true,
		.gate = order->fd != NULL ? *order->fd : -1,
		.withdrawals = order->number,
	};
	timer_start(g->lease_timer, 0);
}

static void on_order(void *arg, const struct channel_message *order)
{
	struct guard_process *g = arg;

	switch ((enum guard_order)order->kind) {
	case GUARD_ORDER_ROUTE:
		memcpy(&g->route, order->data.data, sizeof(g->route));
		break;
	case GUARD_ORDER_LEASE:
		renew(g, order->number);
		break;
	case GUARD_ORDER_ADMIT:
		admit(g, order);
		break;
	case GUARD_ORDER_EXCLUDE:
		begin_exclusion(g);
		break;
	case GUARD_ORDER_RELEASE:
		g->holding = g->exclusion.orders > 0;
		review(g);
		break;
	case GUARD_ORDER_PING:
		report(g, GUARD_REPORT_PONG, 0);
		break;
	case GUARD_ORDER_REVIEW:
		fence_set_stopped(g->fence, true);
		timer_start(g->lease_timer, 0);
		break;
	case GUARD_ORDER_LAUNCH:
		note_launch(g, order);
		break;
	}
}

static void on_closed(void *arg)
{
	struct guard_process *g = arg;

	g->daemon_gone = true;
}

static void on_daemon_exit(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
			   UNUSED uint16_t flags, void *arg)
{
	struct guard_process *g = arg;

	channel_drain(g->channel);
	g->daemon_gone = true;
}

/* Each guard holds this lock for as long as processes or addresses of its daemon may be left. */
static int succeed_last_guard(struct guard_process *g, const char *directory, struct error *error)
{
	const char *path = talloc_asprintf(g, "%s/guard.lock", directory);
	uint64_t until_ms = clock_now_ms() + PREDECESSOR_MS;

	if (path == NULL) {
		return error_no_memory(error);
	}
	g->lock_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (g->lock_fd < 0) {
		return error_system(error, "cannot open %s", path);
	}
	while (flock(g->lock_fd, LOCK_EX | LOCK_NB) != 0) {
		if (errno != EWOULDBLOCK) {
			return error_system(error, "cannot lock %s", path);
		}
		if (clock_now_ms() >= until_ms) {
			return error_set(error, EBUSY,
					 "the " GUARD_NAME " of an earlier ctdbd still holds %s: "
					 "it is stopped, waits for a killed client to end, "
					 "or cannot remove a public address",
					 path);
		}
		usleep(PREDECESSOR_STEP_US);
	}
	return 0;
}

static void secure_resources(void)
{
	limit_raise(RLIMIT_NOFILE);
	/* Real-time scheduling is of little use to a process that has been paged out. */
	if (sched_getscheduler(0) != SCHED_OTHER) {
		mlockall(MCL_CURRENT);
	}
}

static int prepare(struct guard_process *g, const struct child_start *start, struct error *error)
{
	static const struct channel_handlers handlers = { on_order, on_closed };
	static const struct sweeper_handlers sweeps = { on_sweep_trouble, on_progress };
	struct timers *timers;

	if ((g->ev = tevent_context_init(g)) == NULL || (timers = timers_new(g, g->ev)) == NULL ||
	    (g->lease_timer = timer_new(g, timers, on_lease_timer, g)) == NULL ||
	    (g->trial_timer = timer_new(g, timers, on_trial_timer, g)) == NULL ||
	    (g->fence = fence_new(g, g->ev, on_progress, g)) == NULL ||
	    tevent_add_fd(g->ev, g, start->daemon, TEVENT_FD_READ, on_daemon_exit, g) == NULL ||
	    (g->channel = channel_new(g, g->ev, start->socket, &handlers, g)) == NULL) {
		return error_system(error, "cannot make the guard's event loop");
	}
	if ((g->ledger_fd = ledger_create()) < 0 ||
	    (g->ledger = ledger_open(g, g->ledger_fd)) == NULL ||
	    (g->sweeper = sweeper_new(g, timers, g->ledger, &sweeps, g)) == NULL) {
		return error_system(error, "cannot make the guard's list of public addresses");
	}
	secure_resources();
	return succeed_last_guard(g, start->args[0], error);
}

/* Returns whether the guard is ready, having told the daemon either way. */
static bool start_up(struct guard_process *g, const struct child_start *start)
{
	struct channel_message first = { .kind = GUARD_REPORT_READY, .fd = &g->ledger_fd };
	uint8_t hash[WORD_HASH_SIZE];
	struct error error;

	arc4random_buf(g->secret, sizeof(g->secret));
	first.data = bytes_of(hash, sizeof(hash));
	first.code = word_hash(g->secret, hash)
			     ? prepare(g, start, &error)
			     : error_set(&error, ENOTSUP, "GnuTLS does not offer SHA-256");
	if (first.code != 0) {
		first.kind = GUARD_REPORT_FAILED;
		first.fd = NULL;
		first.data = bytes_of(error.text, strlen(error.text));
	}
	return channel_write(start->socket, &first) == 0 && first.code == 0;
}

static void fence_for_good(struct guard_process *g)
{
	/* Should the daemon still run, it learns that nobody can be admitted any more. */
	TALLOC_FREE(g->channel);
	fence_kill_all(g->fence);
	sweeper_run(g->sweeper, UINT64_MAX);
	while (!fence_wait_empty(g->fence, 1000)) {
		fence_kill_all(g->fence);
	}
	close(g->lock_fd);
	word_give(&g->route, g->secret);
}

int guard_process_run(const struct child_start *start)
{
	struct guard_process *g = talloc_zero(NULL, struct guard_process);

	if (g == NULL || !start_up(g, start)) {
		talloc_free(g);
		return 1;
	}
	while (!g->daemon_gone) {
		if (tevent_loop_once(g->ev) != 0) {
			break;
		}
	}
	fence_for_good(g);
	talloc_free(g);
	return 0;
}
