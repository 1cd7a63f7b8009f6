/* Runs the scripts of one event, and notes what became of each. */
#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "common/event_scripts.h"
#include "common/log.h"
#include "server/failover/events/private.h"

#define EXCERPT_SIZE 240

/* Goes before the command of a script that has to wait for the guard's line on PROGRAM_GATE. */
static const char *const gatekeeper[] = {
	"/bin/sh", "-c",
	"read -r _ <&3 && exec \"$@\" 3<&-; echo 'not run: this node has no lease'; exit 1", "sh"
};

struct run {
	struct events *events;
	const struct event_task *task;
	event_done_fn *done;
	void *arg;

	struct timer *deadline;
	struct event_script *scripts;
	struct event_status
		status; /* Its count is also the index of the script whose turn it is. */
	struct program *program;
	bool launched; /* The guard knows of the program. */
	struct error reason;
};

static const struct event_script *current(const struct run *run)
{
	return &run->scripts[run->status.count];
}

static void land(struct run *run)
{
	if (run->launched) {
		run->launched = false;
		guard_land(run->events->settings.guard);
	}
}

/* Adds the end of the output to the reason, with its lines joined. */
static void quote(struct error *reason, const char *output)
{
	size_t size = strlen(output), at = strlen(reason->text);
	const char *gap = ": ";

	if (size > EXCERPT_SIZE) {
		gap = ": ...";
		output += size - EXCERPT_SIZE;
		while ((*output & 0xC0) == 0x80) { /* The middle of a UTF-8 character. */
			output++;
		}
	}
	for (bool begun = false; *output != '\0'; output++) {
		if (*output == ' ' || iscntrl((unsigned char)*output)) {
			gap = begun ? " " : gap;
		} else if (at + strlen(gap) + 1 < sizeof(reason->text)) {
			at += sprintf(reason->text + at, "%s%c", gap, *output);
			gap = "";
			begun = true;
		}
	}
}

/* Ends the current script's turn. For a failure, the reason has been set. */
static void note(struct run *run, int result)
{
	struct script_status *script = &run->status.scripts[run->status.count];
	const char *output = run->program != NULL ? program_output(run->program) : "";

	script->name = current(run)->name;
	script->result = result;
	script->output = output[0] != '\0' ? talloc_strdup(run->status.scripts, output) : NULL;
	gettimeofday(&script->end, NULL);
	run->status.count++;
	if (result != 0 && result != -ENOEXEC) {
		run->status.summary = result;
		quote(&run->reason, output);
	}
}

static void finish(struct run *run, int code)
{
	struct error reason = run->reason;

	if (run->status.scripts != NULL) {
		statuses_put(run->events, run->task->component, run->task->words[0], &run->status);
	}
	run->done(run->arg, &(struct event_outcome){ .code = code, .reason = reason.text });
}

static void proceed(struct run *run);

static void on_script_ended(void *arg, int result)
{
	struct run *run = arg;
	const char *name = current(run)->name;

	land(run);
	if (result > 0) {
		error_format(&run->reason, "%s exited with status %d", name, result);
	} else if (result < 0) {
		error_format(&run->reason, "%s was killed by signal %d", name, -result);
	}
	note(run, result < 0 ? -EINTR : result);
	TALLOC_FREE(run->program);
	proceed(run);
}

static void on_deadline(void *arg)
{
	struct run *run = arg;

	/* What may add an address must not outlive the guard's watch, even for the debug script. */
	if (run->launched) {
		program_signal(run->program, SIGKILL);
		land(run);
	}
	error_format(&run->reason, "%s timed out after %u s", current(run)->name,
		     run->task->timeout_s);
	note(run, -ETIMEDOUT);
	hooks_debug(run->events, run->program, run->task->words[0]);
	run->program = NULL;
	finish(run, ETIMEDOUT);
}

/* Stock passes over what the kernel does not take for a program; the gatekeeper would run it. */
static bool looks_like_program(const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char start[4] = "";

	if (fd < 0) {
		return true; /* Starting it will tell. */
	}
	(void)!read(fd, start, sizeof(start));
	close(fd);
	return memcmp(start, "#!", 2) == 0 || memcmp(start, "\177ELF", 4) == 0;
}

static const char **make_argv(struct run *run)
{
	size_t lead = run->task->adds_address ? ARRAY_SIZE(gatekeeper) : 0;
	size_t count = talloc_array_length(run->task->words);
	const char **argv = talloc_array(run, const char *, lead + 1 + count);

	if (argv != NULL) {
		memcpy(argv, gatekeeper, lead * sizeof(*argv));
		argv[lead] = current(run)->path;
		memcpy(argv + lead + 1, run->task->words, count * sizeof(*argv));
	}
	return argv;
}

static int start_script(struct run *run)
{
	const struct events_settings *node = &run->events->settings;
	const char **argv = make_argv(run);
	int gate = -1, ret;
	const struct program_settings settings = {
		.timers = node->timers,
		.name = current(run)->name,
		.argv = argv,
		.environment = run->events->environment,
		.log_level = node->config->script_log_level,
		.gate = run->task->adds_address ? &gate : NULL,
		.ended = on_script_ended,
		.arg = run,
	};

	ret = argv != NULL ? program_start(run, &settings, &run->program, &run->reason)
			   : error_no_memory(&run->reason);
	talloc_free(argv);
	if (ret == ENOENT) {
		quote(&run->reason, "check its #! line, and that its lines do not end in CRLF");
	}
	if (gate >= 0) {
		/* Without the guard's line the gatekeeper fails by itself. */
		run->launched = guard_launch(node->guard, program_pid(run->program), gate) == 0;
		close(gate);
	}
	return ret;
}

static bool is_runnable(const struct event_script *script)
{
	static struct log_limit limit;

	if (!script->enabled || looks_like_program(script->path)) {
		return script->enabled;
	}
	if (log_limit_allows(&limit)) {
		log_warning("Passing over %s, which does not begin with #!", script->path);
	}
	return false;
}

static void proceed(struct run *run)
{
	while (run->status.count < talloc_array_length(run->scripts) &&
	       (run->status.summary == 0 || run->task->keep_going)) {
		int ret;

		gettimeofday(&run->status.scripts[run->status.count].begin, NULL);
		ret = is_runnable(current(run)) ? start_script(run) : ENOEXEC;
		if (ret == 0) {
			return;
		}
		note(run, -ret);
	}
	finish(run, run->status.summary == 0 ? 0 : ENOEXEC);
}

static int list_scripts(struct run *run)
{
	int ret = event_scripts_list(run, run->events->settings.paths->events, run->task->component,
				     &run->scripts, &run->reason);

	if (ret != 0) {
		return ret;
	}
	run->status.scripts =
		talloc_array(run, struct script_status, talloc_array_length(run->scripts));
	if (run->status.scripts == NULL) {
		return error_no_memory(&run->reason);
	}
	talloc_steal(run->status.scripts, run->scripts); /* It holds the names. */
	return 0;
}

static int run_destructor(struct run *run)
{
	TALLOC_FREE(run->program);
	land(run);
	return 0;
}

struct run *run_new(TALLOC_CTX *mem_ctx, struct events *events, const struct event_task *task,
		    event_done_fn *done, void *arg)
{
	struct run *run = talloc(mem_ctx, struct run);

	if (run == NULL) {
		return NULL;
	}
	*run = (struct run){ .events = events, .task = task, .done = done, .arg = arg };
	talloc_set_destructor(run, run_destructor);
	run->deadline = timer_new(run, events->settings.timers, on_deadline, run);
	if (run->deadline == NULL) {
		TALLOC_FREE(run);
	}
	return run;
}

void run_begin(struct run *run)
{
	if (list_scripts(run) != 0) {
		finish(run, ENOEXEC);
		return;
	}
	if (run->task->timeout_s > 0) {
		timer_start(run->deadline, run->task->timeout_s * UINT64_C(1000));
	}
	proceed(run);
}
