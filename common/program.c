#include "common/program.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#include "common/log.h"
#include "common/transcript.h"
#include "common/util.h"

struct program {
	const char *name;
	unsigned limit_s;
	subprocess_fn *ended;
	void *arg;

	pid_t pid;
	struct subprocess *subprocess;
	struct transcript *transcript;
	struct timer *deadline;
};

static void on_ended(void *arg, int result)
{
	struct program *program = arg;

	timer_stop(program->deadline);
	if (program->ended != NULL) {
		program->ended(program->arg, result);
	} else {
		talloc_free(program);
	}
}

static void on_deadline(void *arg)
{
	struct program *program = arg;

	log_warning("Killing %s, which has not ended within %u s", program->name, program->limit_s);
	TALLOC_FREE(program->subprocess);
	on_ended(program, -SIGKILL);
}

static int program_destructor(struct program *program)
{
	TALLOC_FREE(program->subprocess);
	transcript_leave(program->transcript);
	return 0;
}

static int plan_descriptors(posix_spawn_file_actions_t *actions, int output, int gate)
{
	int ret = posix_spawn_file_actions_adddup2(actions, output, STDOUT_FILENO);

	if (ret == 0) {
		ret = posix_spawn_file_actions_adddup2(actions, output, STDERR_FILENO);
	}
	if (ret == 0 && gate >= 0) {
		ret = posix_spawn_file_actions_adddup2(actions, gate, PROGRAM_GATE);
	}
	if (ret == 0) {
		ret = posix_spawn_file_actions_addclosefrom_np(actions, PROGRAM_GATE + (gate >= 0));
	}
	return ret != 0 ? ret
			: posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null",
							   O_RDONLY, 0);
}

static int spawn(const struct program_settings *settings, int output, int gate, pid_t *pid)
{
	char *const *environment = (char *const *)settings->environment;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all, none;
	int ret;

	sigfillset(&all);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	ret = plan_descriptors(&actions, output, gate);
	if (ret == 0) {
		ret = posix_spawn(pid, settings->argv[0], &actions, &attributes,
				  (char *const *)settings->argv,
				  environment != NULL ? environment : environ);
	}
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return ret;
}

static int launch(struct program *program, const struct program_settings *settings, int gate)
{
	struct tevent_context *ev = timers_events(settings->timers);
	int output[2], ret;

	if (pipe2(output, O_CLOEXEC) != 0) {
		return errno;
	}
	program->transcript =
		transcript_new(program, ev, output[0], settings->name, settings->log_level);
	ret = program->transcript != NULL ? spawn(settings, output[1], gate, &program->pid)
					  : ENOMEM;
	close(output[1]);
	if (ret != 0) {
		return ret;
	}
	program->subprocess = subprocess_watch(program, ev, program->pid, on_ended, program);
	return program->subprocess != NULL ? 0 : errno;
}

static int launch_with_gate(struct program *program, const struct program_settings *settings)
{
	int gate[2], ret;

	if (pipe2(gate, O_CLOEXEC) != 0) {
		return errno;
	}
	ret = launch(program, settings, gate[0]);
	close(gate[0]);
	if (ret != 0) {
		close(gate[1]);
		return ret;
	}
	*settings->gate = gate[1];
	return 0;
}

int program_start(TALLOC_CTX *owner, const struct program_settings *settings,
		  struct program **program, struct error *error)
{
	struct program *p = talloc_zero(owner, struct program);
	int ret = ENOMEM;

	if (p != NULL && (p->name = talloc_strdup(p, settings->name)) != NULL &&
	    (p->deadline = timer_new(p, settings->timers, on_deadline, p)) != NULL) {
		ret = settings->gate != NULL ? launch_with_gate(p, settings)
					     : launch(p, settings, -1);
	}
	if (ret != 0) {
		talloc_free(p);
		return error_set(error, ret, "cannot run %s: %s", settings->name, strerror(ret));
	}
	p->limit_s = settings->limit_s;
	p->ended = settings->ended;
	p->arg = settings->arg;
	talloc_set_destructor(p, program_destructor);
	if (p->limit_s > 0) {
		timer_start(p->deadline, p->limit_s * UINT64_C(1000));
	}
	if (program != NULL) {
		*program = p;
	}
	return 0;
}

pid_t program_pid(const struct program *program)
{
	return program->pid;
}

void program_signal(struct program *program, int number)
{
	if (program->subprocess != NULL) {
		subprocess_signal(program->subprocess, number);
	}
}

static void ignore_end(UNUSED void *arg, UNUSED int result)
{
}

void program_disown(struct program *program)
{
	program->ended = ignore_end;
}

const char *program_output(struct program *program)
{
	return transcript_text(program->transcript);
}
