/* A real daemon for a C test: a cluster of one node, whose socket becomes the usual one. */
#pragma once

#include <sys/types.h>
#include <talloc.h>

struct lone_daemon {
	const char *base;
	pid_t pid;
	int lifeline; /* The daemon's input: it ends when this closes. */
};

/* Returns when the socket is there. */
struct lone_daemon *lone_daemon_start(TALLOC_CTX *mem_ctx);

/* Gives the status of waitpid(). */
int lone_daemon_stop(struct lone_daemon *d);
