#include "common/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/text.h"

/* It belongs to the event loop, since even a killed process may take long to end. */
struct child {
	pid_t pid;
	struct command *command; /* NULL once nobody waits for it. */
};

struct command {
	const char *line;
	unsigned timeout_s;
	command_fn *done;
	void *owner;
	struct child *child;
	int output;
	struct tevent_fd *readable;
	struct error error;
	struct text_buffer buffer;
};

static void fail(struct command *command)
{
	command->done(command->owner, NULL, &command->error);
}

/* Returns false if that has ended the command. */
static bool read_output(struct command *command)
{
	int ret = text_read_more(command->output, command->line, &command->buffer, &command->error);

	if (ret == 0) {
		TALLOC_FREE(command->readable);
	} else if (ret != EAGAIN) {
		fail(command);
		return false;
	}
	return true;
}

static void on_output(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		      UNUSED uint16_t flags, void *arg)
{
	read_output(arg);
}

static void on_deadline(void *arg)
{
	struct command *command = arg;

	error_format(&command->error, "the command \"%s\" has not ended within %u s", command->line,
		     command->timeout_s);
	fail(command);
}

static void finish(struct command *command, bool succeeded)
{
	char *text = NULL;

	if (!succeeded) {
		error_format(&command->error, "the command \"%s\" failed", command->line);
	} else {
		text_finish(command, command->line, &command->buffer, &text, &command->error);
	}
	command->done(command->owner, text, &command->error);
}

static void on_ended(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		     UNUSED uint16_t flags, void *arg)
{
	struct child *child = arg;
	struct command *command = child->command;
	int status;
	bool succeeded = waitpid(child->pid, &status, WNOHANG) == child->pid && status == 0;

	talloc_free(child);
	if (command != NULL && read_output(command)) {
		finish(command, succeeded);
	}
}

static int child_destructor(struct child *child)
{
	if (child->command != NULL) {
		child->command->child = NULL;
	}
	return 0;
}

static int command_destructor(struct command *command)
{
	if (command->child != NULL) {
		kill(-command->child->pid, SIGKILL);
		command->child->command = NULL;
	}
	TALLOC_FREE(command->readable);
	close(command->output);
	return 0;
}

static int watch_child(struct command *command, struct tevent_context *ev, pid_t pid,
		       struct error *error)
{
	int fd = pidfd_open(pid, 0);
	struct child *child = fd >= 0 ? talloc(ev, struct child) : NULL;
	struct tevent_fd *fde =
		child != NULL ? tevent_add_fd(ev, child, fd, TEVENT_FD_READ, on_ended, child)
			      : NULL;

	if (fde == NULL) {
		int ret = error_system(error, "cannot wait for \"%s\"", command->line);

		talloc_free(child);
		close(fd);
		kill(-pid, SIGKILL);
		waitpid(pid, NULL, 0);
		return ret;
	}
	tevent_fd_set_auto_close(fde);
	*child = (struct child){ .pid = pid, .command = command };
	talloc_set_destructor(child, child_destructor);
	command->child = child;
	return 0;
}

static int spawn(struct command *command, struct tevent_context *ev, struct error *error)
{
	posix_spawnattr_t attributes;
	pid_t pid;
	int ret;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	ret = text_spawn(command->line, &attributes, &pid, &command->output, error);
	posix_spawnattr_destroy(&attributes);
	if (ret != 0) {
		return ret;
	}
	talloc_set_destructor(command, command_destructor);
	ret = watch_child(command, ev, pid, error);
	if (ret != 0) {
		return ret;
	}
	fcntl(command->output, F_SETFL, O_NONBLOCK);
	command->readable =
		tevent_add_fd(ev, command, command->output, TEVENT_FD_READ, on_output, command);
	return command->readable != NULL ? 0 : error_no_memory(error);
}

int command_start(TALLOC_CTX *owner, struct timers *timers, const char *line, unsigned timeout_s,
		  command_fn *done, struct error *error)
{
	struct command *command = talloc_zero(owner, struct command);
	struct timer *deadline =
		command != NULL ? timer_new(command, timers, on_deadline, command) : NULL;
	int ret;

	if (deadline == NULL) {
		talloc_free(command);
		return error_no_memory(error);
	}
	command->line = line;
	command->timeout_s = timeout_s;
	command->done = done;
	command->owner = owner;
	timer_start(deadline, timeout_s * 1000ULL);
	ret = spawn(command, timers_events(timers), error);
	if (ret != 0) {
		talloc_free(command);
	}
	return ret;
}
