/* Accepts connections on a socket, and rests instead of spinning when descriptors run out. */
#pragma once

#include <sys/socket.h>

#include "common/timer.h"

struct acceptor;

/* `fd` is non-blocking and the callback's to close. The callback must not free the acceptor. */
typedef void (*acceptor_fn)(void *arg, int fd, const struct sockaddr *from);

/* Takes over the bound, non-blocking `fd`, also on failure. Returns NULL with errno set. */
struct acceptor *acceptor_new(TALLOC_CTX *mem_ctx, struct timers *timers, int fd, acceptor_fn fn,
			      void *arg);

/* While it is held, connections wait in the kernel. */
void acceptor_hold(struct acceptor *acceptor, bool held);
