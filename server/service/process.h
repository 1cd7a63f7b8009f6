/* The daemon as a process: going into the background, the pid file, signals and limits. */
#pragma once

#include <stdbool.h>
#include <talloc.h>
#include <tevent.h>

#include "common/error.h"

/*
 * Returns in a child, in a session of its own. The parent exits with 0 when the child calls
 * process_ready(), and with 1 if that ends first; until then the child shares its stderr.
 */
int process_detach(int *ready_fd, struct error *error);
void process_ready(int ready_fd, bool keep_stdin);

/* Writes and locks the file, unless another daemon has it. Freeing the result removes it. */
struct pid_file;
int pid_file_new(TALLOC_CTX *mem_ctx, const char *path, struct pid_file **pid_file,
		 struct error *error);

typedef void (*process_end_fn)(void *arg, const char *reason);

/* Calls `end` on SIGTERM and SIGINT, and reopens the log on SIGHUP. */
int process_watch_signals(TALLOC_CTX *mem_ctx, struct tevent_context *ev, process_end_fn end,
			  void *arg, struct error *error);

bool process_stdin_is_pipe(void);

/* Calls `end` when standard input closes. */
int process_watch_stdin(TALLOC_CTX *mem_ctx, struct tevent_context *ev, process_end_fn end,
			void *arg, struct error *error);

/* Raises the limits on descriptors and locked memory, and asks for real-time scheduling. */
void process_tune(bool realtime);
