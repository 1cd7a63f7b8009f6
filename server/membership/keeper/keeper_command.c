#include "server/membership/keeper/keeper_command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/text.h"
#include "common/util.h"
#include "server/membership/child.h"

/* Between SIGTERM and SIGKILL. */
#define GRACE_MS 1000

struct lock_command {
	const char *text;
	pid_t pid; /* Also its process group, which lasts until we reap it. */
	int pidfd;
	int output; /* Each -1 after its end. */
	int errors;
	int answer; /* EOF until it has come. */

	lock_command_line_fn fn;
	void *arg;
	char line[400];
	size_t line_size;
};

static void close_fd(int *fd)
{
	if (*fd >= 0) {
		close(*fd);
		*fd = -1;
	}
}

/* Returns 0 if nothing is there now, and closes the pipe at its end. */
static size_t read_pipe(int *fd, void *buffer, size_t capacity)
{
	ssize_t size;

	if (*fd < 0 || !wait_readable(*fd, 0)) {
		return 0;
	}
	size = read(*fd, buffer, capacity);
	if (size <= 0) {
		close_fd(fd);
	}
	return MAX(size, 0);
}

static void end_line(struct lock_command *command)
{
	if (command->line_size > 0) {
		command->line[command->line_size] = '\0';
		command->line_size = 0;
		command->fn(command->arg, command->line);
	}
}

static void relay_errors(struct lock_command *command)
{
	char text[4096];
	size_t size = read_pipe(&command->errors, text, sizeof(text));

	for (size_t i = 0; i < size; i++) {
		if (text[i] != '\n') {
			command->line[command->line_size++] = text[i];
		}
		if (text[i] == '\n' || command->line_size == sizeof(command->line) - 1) {
			end_line(command);
		}
	}
}

static int lock_command_destructor(struct lock_command *command)
{
	if (command->pid > 0) {
		kill(-command->pid, SIGTERM);
		wait_readable(command->pidfd, GRACE_MS);
		kill(-command->pid, SIGKILL);
		kill(command->pid, SIGKILL);
		waitpid(command->pid, NULL, 0);
	}
	relay_errors(command);
	end_line(command);
	close_fd(&command->pidfd);
	close_fd(&command->output);
	close_fd(&command->errors);
	return 0;
}

__attribute__((noreturn)) static void become(char **words, pid_t keeper, int output, int errors)
{
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int number = 1; number < NSIG; number++) {
		signal(number, SIG_DFL);
	}
	if (getppid() == keeper && dup2(output, STDOUT_FILENO) >= 0 &&
	    dup2(errors, STDERR_FILENO) >= 0) {
		execvp(words[0], words);
		dprintf(STDERR_FILENO, "cannot run %s: %s\n", words[0], strerror(errno));
	}
	_exit(127);
}

/* Forks, as posix_spawn() cannot ask for a signal at the parent's death. Sets errno. */
static bool launch(struct lock_command *command, char **words)
{
	int output[2] = { -1, -1 }, errors[2] = { -1, -1 };
	pid_t keeper = getpid();

	if (pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0 &&
	    (command->pid = fork()) == 0) {
		become(words, keeper, output[1], errors[1]);
	}
	if (command->pid > 0) {
		setpgid(command->pid, command->pid);
		command->pidfd = pidfd_open(command->pid, 0);
	}
	command->output = output[0];
	command->errors = errors[0];
	close_fd(&output[1]);
	close_fd(&errors[1]);
	return command->pidfd >= 0;
}

int lock_command_start(TALLOC_CTX *mem_ctx, const char *text, lock_command_line_fn fn, void *arg,
		       struct lock_command **command, struct error *error)
{
	struct lock_command *made = talloc(mem_ctx, struct lock_command);
	char *copy, **words;
	int ret;

	if (made == NULL) {
		return error_no_memory(error);
	}
	*made = (struct lock_command){
		.text = text,
		.pidfd = -1,
		.output = -1,
		.errors = -1,
		.answer = EOF,
		.fn = fn,
		.arg = arg,
	};
	talloc_set_destructor(made, lock_command_destructor);
	if ((copy = talloc_strdup(made, text)) == NULL ||
	    (words = text_split_words(made, copy)) == NULL) {
		ret = error_no_memory(error);
	} else if (words[0] == NULL) {
		ret = error_set(error, EINVAL, "the cluster lock names no command");
	} else if (!launch(made, words)) {
		ret = error_system(error, "cannot run the lock command \"%s\"", text);
	} else {
		*command = made;
		return 0;
	}
	talloc_free(made);
	return ret;
}

void lock_command_watch(const struct lock_command *command, struct pollfd fds[LOCK_COMMAND_FDS])
{
	fds[0] = (struct pollfd){ .fd = command->pidfd, .events = POLLIN };
	fds[1] = (struct pollfd){ .fd = command->output, .events = POLLIN };
	fds[2] = (struct pollfd){ .fd = command->errors, .events = POLLIN };
}

static int fail(const struct lock_command *command, const char *what, struct error *error)
{
	return error_set(error, EIO, "the lock command \"%s\" %s", command->text, what);
}

int lock_command_check(struct lock_command *command, struct error *error)
{
	/* Looked at first, so that an answer given just before the end is not missed. */
	bool ended = wait_readable(command->pidfd, 0);
	uint8_t output[256];

	if (read_pipe(&command->output, output, sizeof(output)) > 0 && command->answer == EOF) {
		command->answer = output[0];
	}
	ended = ended || command->output < 0;
	relay_errors(command);

	switch (command->answer) {
	case EOF:
		return ended ? fail(command, "has ended without an answer", error) : EINPROGRESS;
	case '0':
		return ended ? fail(command, "has ended, so the lock is lost", error) : 0;
	case '1':
		return EAGAIN;
	case '2':
		return fail(command, "reports a timeout", error);
	case '3':
		return fail(command, "reports an error", error);
	default:
		return fail(command, "has answered something other than 0, 1, 2 or 3", error);
	}
}
