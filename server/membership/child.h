/*
 * The daemon's long-lived children. Each is this same program, executed anew under another name,
 * so that it has none of the daemon's threads, RDMA state or descriptors.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <talloc.h>
#include <tevent.h>

#include "common/error.h"

/* Loading a program can take long on a machine that is busy, or emulated. */
#define CHILD_START_MS 60000

/*
 * main() calls this first. If the process was started as a child, it plays its part and returns
 * true with the exit status.
 */
bool child_main(int argc, const char *const *argv, int *status);

/* What a child is given. */
struct child_start {
	const char *const *args; /* Those after the name. */
	int socket;		 /* For channel.h. */
	int daemon;		 /* A pidfd. */
};

struct child_part {
	const char *name;
	int arg_count;
	int (*run)(const struct child_start *start);
};

/* The same as child_main(), for a part that another folder defines. */
bool child_play(const struct child_part *part, int argc, const char *const *argv, int *status);

struct child;

/*
 * `argv[0]` is the name of the part. `*socket` is the caller's to close. Freeing the child reaps
 * it if it has ended, and otherwise leaves it running.
 */
int child_spawn(TALLOC_CTX *mem_ctx, const char *const *argv, struct child **child, int *socket,
		struct error *error);

/* The same for a child that is not to share the daemon's real-time scheduling. */
int child_spawn_ordinary(TALLOC_CTX *mem_ctx, const char *const *argv, struct child **child,
			 int *socket, struct error *error);

pid_t child_pid(const struct child *child);
void child_kill(struct child *child);

/* Blocks. Returns whether the child has ended. */
bool child_wait(struct child *child, uint64_t timeout_ms);

/* Kills the child, and frees it from the event loop once it has ended. */
void child_discard(struct child *child, struct tevent_context *ev);

/* Blocks until `fd` is readable, which for a pidfd means that its process has ended. */
bool wait_readable(int fd, uint64_t timeout_ms);
