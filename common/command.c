#include "common/command.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/subprocess.h"
#include "common/text.h"

struct command {
	const char *line;
	unsigned timeout_s;
	command_fn *done;
	void *owner;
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

static void on_ended(void *arg, int result)
{
	struct command *command = arg;
	char *text = NULL;

	if (!read_output(command)) {
		return;
	}
	if (result != 0) {
		error_format(&command->error, "the command \"%s\" failed", command->line);
	} else {
		text_finish(command, command->line, &command->buffer, &text, &command->error);
	}
	command->done(command->owner, text, &command->error);
}

static int command_destructor(struct command *command)
{
	TALLOC_FREE(command->readable);
	close(command->output);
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
	if (subprocess_watch(command, ev, pid, on_ended, command) == NULL) {
		return error_system(error, "cannot wait for \"%s\"", command->line);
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
