/* Where a host may have several dials under way, each waits here until its greeting has come. */
#pragma once

#include "server/link/handshake.h"

struct lobby;

/* The callee must finish, dismiss or free the handshake. */
typedef void (*lobby_fn)(void *arg, const union address *host, struct handshake *handshake,
			 const struct greeting *hello);

struct lobby *lobby_new(TALLOC_CTX *mem_ctx, struct timers *timers, lobby_fn greeted, void *arg);

/* For an endpoint_accept_fn. In a full lobby the oldest connection makes way. */
bool lobby_accept(struct lobby *lobby, struct connection *connection);
