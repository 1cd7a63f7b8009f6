/*
 * The daemon keeps a fence of its own around the same processes, which it uses only to kill them
 * if the guard fails, and likewise a sweeper. The guard's silence is measured in ticks of the
 * daemon's own loop, so time in which the daemon did not run is not held against it.
 */
#include "server/membership/guard/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/list.h"
#include "common/log.h"
#include "common/protocol.h"
#include "server/membership/channel.h"
#include "server/membership/guard/fence.h"
#include "server/membership/guard/guard_process.h"
#include "server/membership/guard/sweeper.h"
#include "server/membership/guard/word.h"

/* Since Linux 6.5. PA-RISC and SPARC have other numbers, and go without. */
#if !defined(SO_PEERPIDFD) && !defined(__hppa__) && !defined(__sparc__)
#define SO_PEERPIDFD 77
#endif

#define TICK_MS 1000
#define SILENT_TICKS 4

/* How late the guard may be with a pause. Well within the margin that the others add to a lease. */
#define OVERDUE_MS 20

/* How long the daemon waits for killed processes, or for the guard, to end. */
#define ENDING_MS 2000

static_assert(GUARD_HASH_SIZE == WORD_HASH_SIZE, "words are handed on as they come");
static_assert(sizeof(struct word_route) <= CHANNEL_MAX_DATA, "the route is one message");

struct guard {
	struct guard_settings settings;
	struct child *child;
	struct channel *channel; /* NULL once the guard is lost. */
	struct fence *fence;
	uint8_t hash[GUARD_HASH_SIZE];

	struct timer *tick;
	unsigned silent_ticks;

	struct timer *overdue;
	bool leased; /* As last ordered. */
	bool paused; /* As last reported. */

	struct list admissions; /* Oldest first, as the answers come. */
	uint64_t last_serial;

	struct ledger *ledger;
	struct sweeper *sweeper;
	uint64_t withdrawals; /* As last read from the ledger. */
};

struct admission {
	struct list link;
	uint64_t serial;
	guard_admitted_fn fn;
	void *arg;
};

static void give_order(struct guard *guard, struct channel_message order)
{
	if (guard->channel != NULL) {
		channel_send(guard->channel, &order);
	}
}

static struct admission *oldest_admission(struct guard *guard)
{
	return list_is_empty(&guard->admissions)
		       ? NULL
		       : list_entry(guard->admissions.next, struct admission, link);
}

static void answer_admission(struct admission *admission, int code)
{
	struct admission copy = *admission;

	talloc_free(admission);
	copy.fn(copy.arg, code);
}

static void announce_withdrawal(struct guard *guard)
{
	guard->withdrawals = ledger_withdrawals(guard->ledger);
	if (guard->settings.handlers->withdrawn != NULL) {
		guard->settings.handlers->withdrawn(guard->settings.arg);
	}
}

static void on_sweep_trouble(UNUSED void *arg, const char *reason)
{
	log_error("Public addresses may be answered by two nodes until they are removed here: %s",
		  reason);
}

static void lose(struct guard *guard, const char *reason)
{
	struct admission *admission;

	fence_kill_all(guard->fence);
	child_discard(guard->child, timers_events(guard->settings.timers));
	guard->child = NULL;
	TALLOC_FREE(guard->channel);
	timer_stop(guard->tick);
	timer_stop(guard->overdue);
	sweeper_run(guard->sweeper, ENDING_MS);
	fence_wait_empty(guard->fence, ENDING_MS);

	announce_withdrawal(guard);
	while ((admission = oldest_admission(guard)) != NULL) {
		answer_admission(admission, EPIPE);
	}
	guard->settings.handlers->lost(guard->settings.arg, reason);
}

static void on_report(void *arg, const struct channel_message *report)
{
	struct guard *guard = arg;
	const struct guard_handlers *handlers = guard->settings.handlers;
	struct admission *admission = oldest_admission(guard);

	guard->silent_ticks = 0;
	switch (report->kind) {
	case GUARD_REPORT_ADMITTED:
		if (admission != NULL && admission->serial == report->number) {
			answer_admission(admission, report->code);
		}
		break;
	case GUARD_REPORT_PAUSED:
	case GUARD_REPORT_RESUMED:
		guard->paused = report->kind == GUARD_REPORT_PAUSED;
		handlers->paused(guard->settings.arg, guard->paused, report->number);
		break;
	case GUARD_REPORT_EXCLUDED:
		guard->paused = false;
		if (!guard->leased) {
			timer_stop(guard->overdue);
		}
		handlers->excluded(guard->settings.arg, report->number);
		break;
	case GUARD_REPORT_WITHDRAWN:
		announce_withdrawal(guard);
		break;
	case GUARD_REPORT_TROUBLE:
		on_sweep_trouble(guard, (const char *)report->data.data);
		break;
	default:
		break;
	}
}

static void on_closed(void *arg)
{
	lose(arg, "the guard process has died");
}

static void on_tick(void *arg)
{
	struct guard *guard = arg;

	if (!channel_drain(guard->channel)) {
		return;
	}
	if (guard->silent_ticks++ == SILENT_TICKS) {
		lose(guard, "the guard process does not answer");
		return;
	}
	give_order(guard, (struct channel_message){ .kind = GUARD_ORDER_PING });
	timer_start(guard->tick, TICK_MS);
}

/* A guard that hangs is given up only after seconds, and the other nodes do not wait for that. */
static void on_overdue(void *arg)
{
	struct guard *guard = arg;

	if (guard->channel != NULL && channel_drain(guard->channel) && !guard->paused) {
		fence_stop_all(guard->fence);
		give_order(guard, (struct channel_message){ .kind = GUARD_ORDER_REVIEW });
		sweeper_begin(guard->sweeper);
		announce_withdrawal(guard);
	}
}

static int share_ledger(struct guard *guard, const int *fd, struct error *error)
{
	static const struct sweeper_handlers handlers = { .trouble = on_sweep_trouble };

	if (fd == NULL) {
		return error_set(error, EMFILE, "no descriptor is left for " GUARD_NAME);
	}
	guard->ledger = ledger_open(guard, *fd);
	close(*fd);
	if (guard->ledger != NULL) {
		guard->sweeper =
			sweeper_new(guard, guard->settings.timers, guard->ledger, &handlers, guard);
	}
	return guard->sweeper != NULL ? 0 : error_no_memory(error);
}

static int await_ready(struct guard *guard, int fd, struct error *error)
{
	struct channel_buffer buffer;
	struct channel_message first;

	if (!wait_readable(fd, CHILD_START_MS)) {
		return error_set(error, ETIMEDOUT, GUARD_NAME " has not started in time");
	}
	if (channel_read(fd, &buffer, &first) != 0) {
		return error_set(error, EPIPE, GUARD_NAME " has died while starting");
	}
	if (first.kind != GUARD_REPORT_READY) {
		return error_set(error, first.code, "%s", (const char *)first.data.data);
	}
	memcpy(guard->hash, first.data.data, sizeof(guard->hash));
	return share_ledger(guard, first.fd, error);
}

static int start_child(struct guard *guard, const char *run_directory, struct error *error)
{
	static const struct channel_handlers handlers = { on_report, on_closed };
	const char *const argv[] = { GUARD_NAME, run_directory, NULL };
	int fd, ret = child_spawn(guard, argv, &guard->child, &fd, error);

	if (ret != 0) {
		return ret;
	}
	guard->channel =
		channel_new(guard, timers_events(guard->settings.timers), fd, &handlers, guard);
	return guard->channel != NULL ? await_ready(guard, fd, error) : error_no_memory(error);
}

static int guard_destructor(struct guard *guard)
{
	bool swept;

	list_for_each(link, &guard->admissions) {
		talloc_free(list_entry(link, struct admission, link));
	}
	if (guard->child != NULL) {
		fence_kill_all(guard->fence);
		TALLOC_FREE(guard->channel);
	}
	swept = guard->sweeper == NULL || sweeper_run(guard->sweeper, ENDING_MS);

	/* A guard that has work left must stay, to hold back the next daemon. */
	if (guard->child != NULL && swept && !child_wait(guard->child, ENDING_MS) &&
	    fence_wait_empty(guard->fence, 0)) {
		child_kill(guard->child);
		child_wait(guard->child, ENDING_MS);
	}
	return 0;
}

int guard_new(TALLOC_CTX *mem_ctx, const struct guard_settings *settings, struct guard **guard,
	      struct error *error)
{
	struct tevent_context *ev = timers_events(settings->timers);
	struct guard *made = talloc_zero(mem_ctx, struct guard);
	int ret;

	if (made == NULL) {
		return error_no_memory(error);
	}
	made->settings = *settings;
	list_init(&made->admissions);
	talloc_set_destructor(made, guard_destructor);
	made->tick = timer_new(made, settings->timers, on_tick, made);
	made->overdue = timer_new(made, settings->timers, on_overdue, made);
	made->fence = fence_new(made, ev, NULL, NULL);
	ret = made->tick != NULL && made->overdue != NULL && made->fence != NULL
		      ? word_listen(made, ev, &settings->address, settings->handlers->word,
				    settings->arg, error)
		      : error_system(error, "cannot prepare for the guard");
	if (ret != 0 || (ret = start_child(made, settings->run_directory, error)) != 0) {
		talloc_free(made);
		return ret;
	}
	timer_start(made->tick, TICK_MS);
	*guard = made;
	return 0;
}

const uint8_t *guard_hash(const struct guard *guard)
{
	return guard->hash;
}

void guard_set_peers(struct guard *guard, const struct ctdb_node_map *nodes)
{
	struct word_route route = { .from = guard->settings.address };

	assert(nodes->count <= MAX_NODES);
	for (uint32_t pnn = 0; pnn < nodes->count; pnn++) {
		const struct ctdb_node *node = &nodes->nodes[pnn];

		if (!(node->flags & CTDB_NODE_DELETED) && !address_is_any(&node->address) &&
		    !address_equal(&node->address, &route.from)) {
			route.to[route.count++] = node->address;
		}
	}
	give_order(guard, (struct channel_message){ .kind = GUARD_ORDER_ROUTE,
						    .data = bytes_of(&route, sizeof(route)) });
}

void guard_lease(struct guard *guard, uint64_t until_ms)
{
	uint64_t left_ms = until_ms - MIN(until_ms, clock_now_ms());

	guard->leased = true;
	timer_start(guard->overdue, MIN(left_ms, UINT32_MAX - OVERDUE_MS) + OVERDUE_MS);
	give_order(guard,
		   (struct channel_message){ .kind = GUARD_ORDER_LEASE, .number = until_ms });
}

void guard_exclude(struct guard *guard)
{
	guard->leased = false;
	give_order(guard, (struct channel_message){ .kind = GUARD_ORDER_EXCLUDE });
}

void guard_release(struct guard *guard)
{
	give_order(guard, (struct channel_message){ .kind = GUARD_ORDER_RELEASE });
}

void guard_claim(struct guard *guard, const union address *address, bool claimed)
{
	ledger_claim(guard->ledger, address, claimed);
}

uint64_t guard_withdrawals(const struct guard *guard)
{
	return guard->withdrawals;
}

int guard_launch(struct guard *guard, pid_t group, int gate)
{
	const struct channel_message order = {
		.kind = GUARD_ORDER_LAUNCH,
		.number = guard->withdrawals,
		.fd = &gate,
	};
	int ret;

	assert(group > 1);
	if (guard->channel == NULL) {
		return EPIPE;
	}
	ledger_set_script(guard->ledger, group);
	ret = channel_send(guard->channel, &order);
	if (ret != 0) {
		ledger_set_script(guard->ledger, 0);
		return ret;
	}
	sweeper_stop(guard->sweeper);
	return 0;
}

void guard_land(struct guard *guard)
{
	ledger_set_script(guard->ledger, 0);
	guard->withdrawals = ledger_withdrawals(guard->ledger);
}

/* A client that is still connected afterwards has not ended and left its pid to another. */
static int pidfd_by_number(int fd, pid_t pid, int *pidfd)
{
	struct pollfd connection = { .fd = fd };

	*pidfd = pidfd_open(pid, 0);
	if (*pidfd < 0) {
		return errno;
	}
	if (TEMP_FAILURE_RETRY(poll(&connection, 1, 0)) != 0) {
		close(*pidfd);
		return ESRCH;
	}
	return 0;
}

static int pidfd_of_peer(int fd, pid_t pid, int *pidfd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid != pid) {
		return EINVAL;
	}
#ifdef SO_PEERPIDFD
	size = sizeof(*pidfd);
	if (getsockopt(fd, SOL_SOCKET, SO_PEERPIDFD, pidfd, &size) == 0) {
		return 0;
	}
	if (errno != ENOPROTOOPT) {
		return errno;
	}
#endif
	return pidfd_by_number(fd, pid, pidfd);
}

static int hand_over(struct guard *guard, uint64_t serial, int fd, pid_t pid)
{
	int pidfd = -1, copy, ret = pidfd_of_peer(fd, pid, &pidfd);
	const struct channel_message order = {
		.kind = GUARD_ORDER_ADMIT,
		.number = serial,
		.code = pid,
		.fd = &pidfd,
	};

	if (ret != 0) {
		return ret;
	}
	copy = fcntl(pidfd, F_DUPFD_CLOEXEC, 0);
	ret = copy >= 0 ? fence_add(guard->fence, pid, copy) : errno;
	if (ret == 0) {
		ret = channel_send(guard->channel, &order);
	}
	close(pidfd);
	return ret;
}

static int admission_destructor(struct admission *admission)
{
	list_remove(&admission->link);
	return 0;
}

int guard_admit(struct guard *guard, TALLOC_CTX *owner, int fd, pid_t pid, guard_admitted_fn fn,
		void *arg)
{
	struct admission *admission;
	int ret;

	if (guard->channel == NULL) {
		return EPIPE;
	}
	if (pid <= 1 || pid == getpid() || pid == child_pid(guard->child)) {
		return EPERM;
	}
	admission = talloc(owner, struct admission);
	if (admission == NULL) {
		return ENOMEM;
	}
	*admission = (struct admission){ .serial = ++guard->last_serial, .fn = fn, .arg = arg };
	list_append(&guard->admissions, &admission->link);
	talloc_set_destructor(admission, admission_destructor);
	ret = hand_over(guard, admission->serial, fd, pid);
	if (ret != 0) {
		talloc_free(admission);
	}
	return ret;
}
