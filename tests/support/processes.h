/* For tests that watch real processes while an event loop runs. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/clock.h"
#include "common/timer.h"
#include "tests/support/unit.h"

/* Runs the loop until the condition holds, and fails the test if that takes a minute. */
#define run_until(timers, condition)                                        \
	for (uint64_t give_up_ms = clock_now_ms() + 60000; !(condition);) { \
		if (clock_now_ms() > give_up_ms) {                          \
			fail_msg("never came true: %s", #condition);        \
		}                                                           \
		run_briefly(timers);                                        \
	}

/* Handles one event, or waits a millisecond. With NULL it only waits, as a hung daemon would. */
void run_briefly(struct timers *timers);

/* The letter that ps shows, or 0 if there is no such process. */
char state_of(pid_t pid);

/* Whether the process is a zombie or gone. */
bool has_ended(pid_t pid);

/* A living child of `parent` with that name, or 0. */
pid_t child_named(pid_t parent, const char *name);

unsigned descriptors_of(pid_t pid);

/* Like fork(), but the child dies with the test and has only `keep_fd` besides the first three. */
pid_t fork_bare(int keep_fd);

/* A fresh directory, which is removed with its content when the name is freed. */
char *scratch_directory(TALLOC_CTX *mem_ctx);
