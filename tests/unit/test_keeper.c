/* The keeper with real files and commands. A stopped keeper stands for storage that hangs. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/text.h"
#include "server/membership/child.h"
#include "server/membership/keeper/keeper.h"
#include "tests/support/processes.h"

#define LONG_MS 600000
#define SHORT_MS 1000

struct rig {
	char *directory;
	const char *lock;
	const char *note;
	struct timers *timers;
};

struct node {
	struct rig *rig;
	struct keeper *keeper;
	bool answered;
	enum keeper_result result;
	char *note;
	char *reason;
};

static const char *path_in(struct rig *rig, const char *name)
{
	return talloc_asprintf(rig, "%s/%s", rig->directory, name);
}

static struct rig *rig_new(void **state)
{
	struct rig *rig = talloc_zero(*state, struct rig);

	rig->directory = scratch_directory(rig);
	rig->lock = path_in(rig, "shared/lock");
	rig->note = path_in(rig, "shared/note");
	rig->timers = timers_new(rig, tevent_context_init(rig));
	assert_int_equal(mkdir(path_in(rig, "shared"), 0700), 0);
	return rig;
}

static void on_answer(void *arg, enum keeper_result result, struct bytes note, const char *reason)
{
	struct node *node = arg;

	assert_false(node->answered);
	node->answered = true;
	node->result = result;
	node->note = talloc_strndup(node, note.size > 0 ? (const char *)note.data : "", note.size);
	node->reason = talloc_strdup(node, reason != NULL ? reason : "");
}

static struct node *node_new(struct rig *rig, uint64_t patience_ms)
{
	struct node *node = talloc_zero(rig, struct node);
	const struct keeper_settings settings = {
		.timers = rig->timers,
		.lock = rig->lock,
		.note_path = rig->note,
		.patience_ms = patience_ms,
		.answer = on_answer,
		.arg = node,
	};
	struct error error;

	node->rig = rig;
	assert_int_equal(keeper_new(node, &settings, &node->keeper, &error), 0);
	return node;
}

static enum keeper_result await(struct node *node)
{
	assert_false(node->answered);
	run_until(node->rig->timers, node->answered);
	node->answered = false;
	return node->result;
}

static enum keeper_result take(struct node *node)
{
	keeper_take(node->keeper);
	return await(node);
}

static enum keeper_result check(struct node *node)
{
	keeper_check(node->keeper);
	return await(node);
}

static enum keeper_result write_note(struct node *node, const char *text)
{
	keeper_write_note(node->keeper, bytes_of(text, strlen(text)));
	return await(node);
}

static struct node *holder_new(struct rig *rig, uint64_t patience_ms)
{
	struct node *node = node_new(rig, patience_ms);

	assert_int_equal(take(node), KEEPER_HELD);
	return node;
}

static void assert_failed(const struct node *node, enum keeper_result result, const char *path,
			  const char *cause)
{
	assert_int_equal(result, KEEPER_FAILED);
	if (strstr(node->reason, path) == NULL || strstr(node->reason, cause) == NULL) {
		fail_msg("\"%s\" lacks \"%s\" or \"%s\"", node->reason, path, cause);
	}
}

/* The process that has byte 0 locked, or 0. */
static pid_t holder_of(const char *path)
{
	struct flock lock = { .l_type = F_RDLCK, .l_len = 1 };
	int fd = open(path, O_RDONLY);

	if (fd >= 0) {
		assert_int_equal(fcntl(fd, F_GETLK, &lock), 0);
		close(fd);
	}
	return lock.l_pid;
}

static pid_t keeper_pid(const struct rig *rig)
{
	pid_t pid = holder_of(rig->lock);

	assert_true(pid > 0);
	return pid;
}

static void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0700);

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	close(fd);
}

static const char *read_file(struct rig *rig, const char *path)
{
	struct error error;
	char *text;

	return text_read_file(rig, path, &text, &error) == 0 ? text : "";
}

/* Makes the lock a shell script, which gets the scratch directory as $1. */
static void use_script(struct rig *rig, const char *body)
{
	const char *path = path_in(rig, "script");

	unlink(path_in(rig, "pid"));
	write_file(path, talloc_asprintf(rig, "echo $$ >$1/pid\n%s\n", body));
	rig->lock = talloc_asprintf(rig, "!/bin/sh  %s %s", path, rig->directory);
}

static pid_t script_pid(struct rig *rig)
{
	return (pid_t)strtol(read_file(rig, path_in(rig, "pid")), NULL, 10);
}

/* A daemon in a process of its own, which holds the lock and then hangs. */
static pid_t fork_holder(struct rig *rig)
{
	pid_t pid = fork_bare(0);

	if (pid == 0) {
		rig->timers = timers_new(rig, tevent_context_init(rig));
		write_note(holder_new(rig, LONG_MS), "held");
		pause();
		_exit(1);
	}
	run_until(NULL, access(rig->note, F_OK) == 0);
	return pid;
}

static void one_holds_and_the_note_goes_to_the_next(void **state)
{
	struct rig *rig = rig_new(state);
	struct node *first = holder_new(rig, LONG_MS), *second = node_new(rig, LONG_MS);
	glob_t files;

	assert_string_equal(first->note, "");
	assert_int_equal(take(second), KEEPER_BUSY);
	assert_int_equal(write_note(first, "a longer note"), KEEPER_HELD);
	assert_int_equal(write_note(first, "epoch 7"), KEEPER_HELD);
	assert_failed(second, write_note(second, "mine"), rig->lock, "someone else");
	assert_int_equal(check(first), KEEPER_HELD);

	keeper_release(first->keeper);
	assert_failed(first, check(first), rig->lock, "released");
	assert_int_equal(take(second), KEEPER_HELD);
	assert_string_equal(second->note, "epoch 7");
	assert_int_equal(glob(path_in(rig, "shared/*"), 0, NULL, &files), 0);
	assert_int_equal(files.gl_pathc, 2);
	globfree(&files);

	talloc_free(second);
	assert_int_equal(holder_of(rig->lock), 0);
}

static void a_plain_fcntl_lock_on_byte_0_excludes(void **state)
{
	const struct flock lock = { .l_type = F_WRLCK, .l_len = 1 };
	struct rig *rig = rig_new(state);
	struct node *node = node_new(rig, LONG_MS);
	int fd = open(rig->lock, O_RDWR | O_CREAT, 0600);

	assert_int_equal(fcntl(fd, F_SETLK, &lock), 0);
	assert_int_equal(take(node), KEEPER_BUSY);
	close(fd);
	assert_int_equal(take(node), KEEPER_HELD);
	assert_int_equal(holder_of(rig->lock), child_named(getpid(), "ctdbd-lock"));
}

static void a_directory_vanishes_and_returns(void **state)
{
	struct rig *rig = rig_new(state);
	struct node *node = holder_new(rig, LONG_MS);

	assert_int_equal(rename(path_in(rig, "shared"), path_in(rig, "away")), 0);
	assert_failed(node, check(node), rig->lock, "No such file");
	assert_int_equal(holder_of(path_in(rig, "away/lock")), 0);
	assert_failed(node, take(node), rig->lock, "No such file");
	assert_int_equal(rename(path_in(rig, "away"), path_in(rig, "shared")), 0);
	assert_int_equal(check(node), KEEPER_FAILED);
	assert_int_equal(take(node), KEEPER_HELD);
}

static void a_replaced_lock_file_allows_no_note(void **state)
{
	struct rig *rig = rig_new(state);
	struct node *node = holder_new(rig, LONG_MS);

	assert_int_equal(write_note(node, "old"), KEEPER_HELD);
	assert_int_equal(rename(rig->lock, path_in(rig, "aside")), 0);
	write_file(rig->lock, "");
	assert_failed(node, write_note(node, "new"), rig->lock, "replaced");
	assert_string_equal(read_file(rig, rig->note), "old");
}

static void a_bad_note_fails_and_lets_go(void **state)
{
	struct rig *rig = rig_new(state);
	struct node *node = holder_new(rig, LONG_MS);
	const char *largest = talloc_asprintf(rig, "%*s", KEEPER_MAX_NOTE, "x");

	assert_int_equal(write_note(node, largest), KEEPER_HELD);
	assert_int_equal(take(node), KEEPER_HELD);
	assert_string_equal(node->note, largest);
	write_file(rig->note, talloc_asprintf(rig, "%sx", largest));
	assert_failed(node, take(node), rig->note, "larger");
	assert_int_equal(holder_of(rig->lock), 0);

	unlink(rig->note);
	assert_int_equal(take(node), KEEPER_HELD);
	assert_int_equal(mkdir(rig->note, 0700), 0);
	assert_failed(node, write_note(node, "x"), rig->note, "Is a directory");
	assert_failed(node, take(node), rig->note, "not a regular file");

	rig->note = path_in(rig, "unmounted/note");
	node = node_new(rig, LONG_MS);
	assert_failed(node, take(node), rig->note, "No such file");
}

static void a_silent_daemon_loses_the_lock(void **state)
{
	struct rig *rig = rig_new(state);
	struct node *node = holder_new(rig, SHORT_MS);
	uint64_t asked_ms = clock_now_ms();

	assert_int_equal(check(node), KEEPER_HELD);
	run_until(NULL, holder_of(rig->lock) == 0);
	assert_true(clock_now_ms() >= asked_ms + SHORT_MS);
	assert_failed(node, check(node), rig->lock, "silent");
}

static void a_daemon_that_slept_reads_the_answer_first(void **state)
{
	struct rig *rig = rig_new(state);
	struct node *node = holder_new(rig, SHORT_MS);
	pid_t keeper = keeper_pid(rig);
	uint64_t overdue_ms = clock_now_ms() + SHORT_MS + 100;

	/* The deadline has to be the first event, and the answer the second. */
	kill(keeper, SIGSTOP);
	run_briefly(rig->timers);
	keeper_check(node->keeper);
	run_until(NULL, clock_now_ms() > overdue_ms);
	kill(keeper, SIGCONT);
	run_until(NULL, holder_of(rig->lock) == 0);
	assert_int_equal(await(node), KEEPER_HELD);
	assert_false(has_ended(keeper));
}

static void a_stuck_keeper_is_replaced(void **state)
{
	struct rig *rig = rig_new(state);
	struct node *node = holder_new(rig, SHORT_MS);
	pid_t keeper = keeper_pid(rig);

	kill(keeper, SIGSTOP);
	assert_failed(node, check(node), rig->lock, "not responded");
	run_until(rig->timers, state_of(keeper) == 0);
	assert_int_equal(take(node), KEEPER_HELD);
}

static void a_dead_keeper_is_replaced(void **state)
{
	struct rig *rig = rig_new(state);
	struct node *node = holder_new(rig, LONG_MS);
	pid_t keeper = keeper_pid(rig);

	kill(keeper, SIGTERM);
	assert_int_equal(check(node), KEEPER_HELD);
	kill(keeper, SIGKILL);
	assert_failed(node, check(node), rig->lock, "died");
	assert_failed(node, check(node), rig->lock, "died");
	run_until(rig->timers, state_of(keeper) == 0);
	assert_int_equal(take(node), KEEPER_HELD);
}

static void a_release_overtakes_an_answer(void **state)
{
	struct rig *rig = rig_new(state);
	struct node *node = holder_new(rig, LONG_MS);

	keeper_check(node->keeper);
	keeper_release(node->keeper);
	assert_failed(node, await(node), rig->lock, "released");
	assert_int_equal(take(node), KEEPER_HELD);
}

static void the_lock_goes_with_the_daemon_even_if_the_keeper_is_stuck(void **state)
{
	struct rig *rig = rig_new(state);
	pid_t daemon = fork_holder(rig), keeper = keeper_pid(rig);

	kill(keeper, SIGSTOP);
	kill(daemon, SIGKILL);
	run_until(NULL, holder_of(rig->lock) == 0);
}

#define POLITE_SCRIPT "trap 'echo asked >$1/ending; exit' TERM; printf 0; sleep 100 & wait"

static void a_command_holds_until_it_is_asked(void **state)
{
	struct rig *rig = rig_new(state);
	struct node *node;

	use_script(rig, POLITE_SCRIPT);
	node = holder_new(rig, LONG_MS);
	assert_int_equal(write_note(node, "epoch 3"), KEEPER_HELD);
	assert_false(has_ended(script_pid(rig)));
	keeper_release(node->keeper);
	assert_int_equal(take(node), KEEPER_HELD);
	assert_string_equal(node->note, "epoch 3");
	assert_string_equal(read_file(rig, path_in(rig, "ending")), "asked\n");

	assert_true(script_pid(rig) > 0);
	kill(script_pid(rig), SIGKILL);
	run_until(NULL, state_of(script_pid(rig)) == 0);
	assert_failed(node, check(node), "script", "lost");
}

static void a_command_is_asked_when_the_daemon_dies(void **state)
{
	struct rig *rig = rig_new(state);

	use_script(rig, POLITE_SCRIPT);
	kill(fork_holder(rig), SIGKILL);
	run_until(NULL, has_ended(script_pid(rig)));
	assert_string_equal(read_file(rig, path_in(rig, "ending")), "asked\n");
}

static void a_stubborn_command_is_killed_and_never_outlives_the_keeper(void **state)
{
	struct rig *rig = rig_new(state);
	struct node *node;

	use_script(rig, "trap '' TERM; printf 0; exec sleep 100");
	rig->note = NULL;
	node = holder_new(rig, LONG_MS);
	keeper_release(node->keeper);
	run_until(rig->timers, has_ended(script_pid(rig)));

	assert_int_equal(take(node), KEEPER_HELD);
	assert_int_equal(write_note(node, "goes nowhere"), KEEPER_HELD);
	assert_true(child_named(getpid(), "ctdbd-lock") > 0);
	kill(child_named(getpid(), "ctdbd-lock"), SIGKILL);
	run_until(rig->timers, has_ended(script_pid(rig)));
}

static void a_command_may_be_slow_and_be_called_off(void **state)
{
	struct rig *rig = rig_new(state);
	struct node *node;
	uint64_t overdue_ms;

	use_script(rig, "exec sleep 100");
	node = node_new(rig, 10);
	keeper_take(node->keeper);
	run_until(rig->timers, script_pid(rig) != 0);
	overdue_ms = clock_now_ms() + 100;
	run_until(rig->timers, clock_now_ms() > overdue_ms);
	keeper_release(node->keeper);
	assert_failed(node, await(node), "script", "called off");
	assert_true(has_ended(script_pid(rig)));
}

static void each_answer_of_a_command_has_its_meaning(void **state)
{
	static const char *const failures[][2] = {
		{ "printf 2", "timeout" },
		{ "printf 3; exec sleep 100", "error" },
		{ "echo yes", "something other" },
		{ "exit 0", "without an answer" },
		{ "exec sleep 100 >&-", "without an answer" },
	};
	struct rig *rig = rig_new(state);
	struct node *node;

	use_script(rig, "printf 1");
	node = node_new(rig, LONG_MS);
	assert_int_equal(take(node), KEEPER_BUSY);
	for (size_t i = 0; i < ARRAY_SIZE(failures); i++) {
		use_script(rig, failures[i][0]);
		assert_failed(node, take(node), "script", failures[i][1]);
		assert_true(has_ended(script_pid(rig)));
	}
	rig->lock = "! ";
	node = node_new(rig, LONG_MS);
	assert_failed(node, take(node), "lock", "no command");
}

static void what_a_command_complains_of_is_logged(void **state)
{
	struct rig *rig = rig_new(state);
	const char *log = path_in(rig, "log");
	struct error error;
	struct node *node;

	assert_int_equal(log_open(talloc_asprintf(rig, "file:%s", log), &error), 0);
	rig->lock = talloc_asprintf(rig, "!%s", path_in(rig, "absent"));
	node = node_new(rig, LONG_MS);
	assert_failed(node, take(node), "absent", "without an answer");
	assert_non_null(strstr(read_file(rig, log), "absent: No such file or directory\n"));

	use_script(rig, "printf 'one\\ntwo\\n' >&2; seq 100000 >&2; printf 0; exec sleep 100");
	node = node_new(rig, LONG_MS);
	assert_int_equal(take(node), KEEPER_HELD);
	assert_non_null(strstr(read_file(rig, log), "Lock command: two\n"));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(one_holds_and_the_note_goes_to_the_next),
		unit_case(a_plain_fcntl_lock_on_byte_0_excludes),
		unit_case(a_directory_vanishes_and_returns),
		unit_case(a_replaced_lock_file_allows_no_note),
		unit_case(a_bad_note_fails_and_lets_go),
		unit_case(a_silent_daemon_loses_the_lock),
		unit_case(a_daemon_that_slept_reads_the_answer_first),
		unit_case(a_stuck_keeper_is_replaced),
		unit_case(a_dead_keeper_is_replaced),
		unit_case(a_release_overtakes_an_answer),
		unit_case(the_lock_goes_with_the_daemon_even_if_the_keeper_is_stuck),
		unit_case(a_command_holds_until_it_is_asked),
		unit_case(a_command_is_asked_when_the_daemon_dies),
		unit_case(a_stubborn_command_is_killed_and_never_outlives_the_keeper),
		unit_case(a_command_may_be_slow_and_be_called_off),
		unit_case(each_answer_of_a_command_has_its_meaning),
		unit_case(what_a_command_complains_of_is_logged),
	};
	int status;

	if (child_main(argc, (const char *const *)argv, &status)) {
		return status;
	}
	return unit_main(argc, argv, tests);
}
