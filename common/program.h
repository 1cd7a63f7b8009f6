/*
 * Runs a program in the background and logs its output. It gets a process group of its own, default
 * signals, no input and none of our descriptors. What it leaves running at its exit is left alone.
 */
#pragma once

#include "common/error.h"
#include "common/subprocess.h"
#include "common/timer.h"

#define PROGRAM_GATE 3

struct program;

/* Nothing that it points to is needed after program_start(). */
struct program_settings {
	struct timers *timers;
	const char *name;		/* For the log. */
	const char *const *argv;	/* Its path first, NULL last. */
	const char *const *environment; /* NULL for our own. */
	int log_level;
	unsigned limit_s; /* After that it is killed, and counts as ended. 0 is no limit. */
	int *gate;	  /* If not NULL, gets a pipe whose other end is its PROGRAM_GATE. */

	/* Called once. If it is NULL, the program frees itself at its end. */
	subprocess_fn *ended;
	void *arg;
};

/*
 * Freeing the program, or its `owner`, before its end kills its group and does not wait. That must
 * come before the event loop is freed. `program` may be NULL.
 */
int program_start(TALLOC_CTX *owner, const struct program_settings *settings,
		  struct program **program, struct error *error);

pid_t program_pid(const struct program *program);
void program_signal(struct program *program, int number);

/* From now on its end calls nobody, and does not free it. */
void program_disown(struct program *program);

/* The end of its output so far. It lasts as long as the program. */
const char *program_output(struct program *program);
