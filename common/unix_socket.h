/* Unix stream sockets that have a path. */
#pragma once

#include "common/acceptor.h"
#include "common/error.h"

struct unix_listener;

/*
 * Listens at `path`, for our own user alone. A socket that a crashed daemon has left there is
 * replaced. Freeing the listener removes the path.
 */
int unix_listen(TALLOC_CTX *mem_ctx, struct timers *timers, const char *path, acceptor_fn fn,
		void *arg, struct unix_listener **listener, struct error *error);
void unix_listener_hold(struct unix_listener *listener, bool held);

/* Gives a non-blocking socket, or EAGAIN if the listener's backlog is full. */
int unix_connect(const char *path, int *fd);
