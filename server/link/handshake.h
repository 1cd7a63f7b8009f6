/* A connection until the other side's greeting has come, under a deadline. */
#pragma once

#include "server/link/greeting.h"
#include "server/link/transport.h"

struct handshake;

/* Each may free the handshake, and with it the connection. */
struct handshake_handlers {
	/* Optional: the connection is open. */
	void (*established)(void *arg, struct handshake *handshake);

	/* One of these two is called, once. */
	void (*greeted)(void *arg, struct handshake *handshake, const struct greeting *greeting);
	void (*failed)(void *arg, struct handshake *handshake, int code, const char *reason);
};

/* Takes over the connection, unless it returns NULL. */
struct handshake *handshake_new(TALLOC_CTX *mem_ctx, struct timers *timers,
				struct connection *connection,
				const struct handshake_handlers *handlers, void *arg);

/* A failure to send shows as a failure of the connection, or at the deadline. */
void handshake_send(struct handshake *handshake, const struct greeting *greeting);

/* Sends a last greeting. The handshake frees itself when the other side has hung up. */
void handshake_dismiss(struct handshake *handshake, const struct greeting *greeting);

/* Frees the handshake, and returns its connection as a child of `mem_ctx`. */
struct connection *handshake_finish(TALLOC_CTX *mem_ctx, struct handshake *handshake);
