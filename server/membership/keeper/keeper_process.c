/*
 * The keeper carries out one order at a time and blocks as long as the storage does; ending a
 * keeper that is stuck is the daemon's job. It never waits for the daemon to read, and whenever
 * anything fails it lets go before it says so.
 */
#include "server/membership/keeper/keeper_process.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/clock.h"
#include "server/membership/channel.h"
#include "server/membership/keeper/keeper_command.h"
#include "server/membership/keeper/keeper_storage.h"

struct keeper_process {
	int socket;
	int daemon;
	const char *lock;
	const char *note_path; /* Empty for none. */
	uint64_t patience_ms;

	int lock_fd; /* At most one of these two is in use. */
	struct lock_command *command;
	struct error why_not_held;
	uint64_t hold_until_ms;
};

static bool is_holding(const struct keeper_process *k)
{
	return k->lock_fd >= 0 || k->command != NULL;
}

static void let_go(struct keeper_process *k, const struct error *why)
{
	if (k->lock_fd >= 0) {
		close(k->lock_fd);
		k->lock_fd = -1;
	}
	TALLOC_FREE(k->command);
	k->why_not_held = *why;
}

static void release(struct keeper_process *k, const char *circumstance)
{
	struct error why;

	error_format(&why, "the cluster lock %s %s", k->lock, circumstance);
	let_go(k, &why);
}

/* Lines are dropped long before the socket is full, which leaves room for the answers. */
static void on_line(void *arg, const char *line)
{
	const struct keeper_process *k = arg;
	struct pollfd room = { .fd = k->socket, .events = POLLOUT };
	const struct channel_message report = {
		.kind = KEEPER_REPORT_LINE,
		.data = bytes_of(line, strlen(line)),
	};

	if (poll(&room, 1, 0) > 0) {
		channel_write(k->socket, &report);
	}
}

/* Returns true if the daemon has spoken or ended, false on time or for the command's sake. */
static bool wait_for_daemon(const struct keeper_process *k, int timeout_ms)
{
	struct pollfd fds[2 + LOCK_COMMAND_FDS] = {
		{ .fd = k->socket, .events = POLLIN },
		{ .fd = k->daemon, .events = POLLIN },
	};

	if (k->command != NULL) {
		lock_command_watch(k->command, fds + 2);
	}
	poll(fds, k->command != NULL ? ARRAY_SIZE(fds) : 2, timeout_ms);
	return fds[0].revents != 0 || fds[1].revents != 0;
}

static int check(void *arg, struct error *error)
{
	struct keeper_process *k = arg;

	if (!is_holding(k)) {
		*error = k->why_not_held;
		return ENOLCK;
	}
	return k->command != NULL ? lock_command_check(k->command, error)
				  : lock_file_check(k->lock, k->lock_fd, error);
}

/* The only order that can come meanwhile is to release. */
static int take_by_command(struct keeper_process *k, struct error *error)
{
	int ret = lock_command_start(k, k->lock + 1, on_line, k, &k->command, error);

	if (ret != 0) {
		return ret;
	}
	while ((ret = lock_command_check(k->command, error)) == EINPROGRESS) {
		if (wait_for_daemon(k, -1)) {
			return error_set(error, ECANCELED, "taking %s was called off", k->lock);
		}
	}
	return ret;
}

static enum keeper_result take(struct keeper_process *k, struct stored_note *note,
			       struct error *error)
{
	int ret = 0;

	if (!is_holding(k)) {
		ret = k->lock[0] == '!' ? take_by_command(k, error)
					: lock_file_take(k->lock, &k->lock_fd, error);
	}
	if (ret == EAGAIN) {
		error_format(error, "someone else has the cluster lock %s", k->lock);
		return KEEPER_BUSY;
	}
	if (ret == 0 && k->note_path[0] != '\0') {
		ret = note_file_read(k->note_path, note, error);
	}
	return ret == 0 && check(k, error) == 0 ? KEEPER_HELD : KEEPER_FAILED;
}

static int write_note(struct keeper_process *k, struct bytes note, struct error *error)
{
	int ret = check(k, error);

	if (ret != 0 || k->note_path[0] == '\0') {
		return ret;
	}
	ret = note_file_replace(k->note_path, note, check, k, error);
	return ret != 0 ? ret : check(k, error);
}

static void obey(struct keeper_process *k, const struct channel_message *order)
{
	struct channel_message answer = { .kind = KEEPER_REPORT_ANSWER };
	struct stored_note note = { 0 };
	struct error error;

	switch ((enum keeper_order)order->kind) {
	case KEEPER_ORDER_TAKE:
		answer.code = take(k, &note, &error);
		break;
	case KEEPER_ORDER_CHECK:
		answer.code = check(k, &error) == 0 ? KEEPER_HELD : KEEPER_FAILED;
		break;
	case KEEPER_ORDER_WRITE:
		answer.code = write_note(k, order->data, &error) == 0 ? KEEPER_HELD : KEEPER_FAILED;
		break;
	case KEEPER_ORDER_RELEASE:
		release(k, "has been released");
		return;
	}
	if (answer.code == KEEPER_HELD) {
		answer.data = bytes_of(note.data, note.size);
		k->hold_until_ms = clock_now_ms() + k->patience_ms;
	} else {
		let_go(k, &error);
		answer.data = bytes_of(error.text, strlen(error.text));
	}
	channel_write(k->socket, &answer);
}

/* Minds the lock until the daemon speaks or ends. */
static void idle(struct keeper_process *k)
{
	struct error error;

	for (;;) {
		uint64_t now_ms = clock_now_ms();
		uint64_t left_ms = k->hold_until_ms - MIN(k->hold_until_ms, now_ms);

		if (wait_for_daemon(k, is_holding(k) ? (int)MIN(left_ms, INT_MAX) : -1)) {
			return;
		}
		if (k->command != NULL && lock_command_check(k->command, &error) != 0) {
			let_go(k, &error);
		} else if (is_holding(k) && left_ms == 0) {
			release(k, "was let go, as the daemon had fallen silent");
		}
	}
}

int keeper_process_run(const struct child_start *start)
{
	struct keeper_process *k = talloc(NULL, struct keeper_process);
	struct channel_buffer buffer;
	struct channel_message order;

	if (k == NULL) {
		return 1;
	}
	*k = (struct keeper_process){
		.socket = start->socket,
		.daemon = start->daemon,
		.lock = start->args[0],
		.note_path = start->args[1],
		.patience_ms = strtoull(start->args[2], NULL, 10),
		.lock_fd = -1,
	};
	error_format(&k->why_not_held, "the cluster lock %s has not been taken", k->lock);

	/* This reaches a keeper that is stuck, too. A command has to be asked to let go. */
	if (k->lock[0] != '!') {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	}
	channel_write(k->socket, &(struct channel_message){ .kind = KEEPER_REPORT_READY });
	for (;;) {
		idle(k);
		if (wait_readable(k->daemon, 0) || channel_read(k->socket, &buffer, &order) != 0) {
			break;
		}
		obey(k, &order);
	}
	release(k, "has been released");
	talloc_free(k);
	return 0;
}
