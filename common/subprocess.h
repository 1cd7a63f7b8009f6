/* Waits through the event loop for a child that leads a process group of its own. */
#pragma once

#include <sys/types.h>
#include <talloc.h>
#include <tevent.h>

struct subprocess;

/*
 * `result` is the exit status, or minus the number of the fatal signal. The child is reaped only
 * after this call, which may free the subprocess.
 */
typedef void subprocess_fn(void *arg, int result);

/*
 * Takes over the child, also on failure, which gives NULL with errno set. Freeing it before its
 * end kills its group without waiting; the event loop reaps it later.
 */
struct subprocess *subprocess_watch(TALLOC_CTX *owner, struct tevent_context *ev, pid_t pid,
				    subprocess_fn *ended, void *arg);

/* Signals the group, unless the child has ended. */
void subprocess_signal(struct subprocess *subprocess, int number);
