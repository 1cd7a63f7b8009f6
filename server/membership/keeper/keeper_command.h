/*
 * A cluster lock that another program holds for the keeper. The program writes one character: 0 if
 * it has the lock, 1 if someone else has, 2 for a timeout, 3 for an error. After 0 it has the lock
 * until it ends or closes its output, and SIGTERM asks it to.
 */
#pragma once

#include <poll.h>
#include <talloc.h>

#include "common/error.h"

#define LOCK_COMMAND_FDS 3

struct lock_command;

typedef void (*lock_command_line_fn)(void *arg, const char *line);

/* `text` must last. `fn` gets its standard error. Freeing the command blocks until it has ended. */
int lock_command_start(TALLOC_CTX *mem_ctx, const char *text, lock_command_line_fn fn, void *arg,
		       struct lock_command **command, struct error *error);

/* When one of these is ready, lock_command_check() has something to do. */
void lock_command_watch(const struct lock_command *command, struct pollfd fds[LOCK_COMMAND_FDS]);

/* Never waits. 0: held; EINPROGRESS: no answer yet; EAGAIN: someone else has it; else failed. */
int lock_command_check(struct lock_command *command, struct error *error);
