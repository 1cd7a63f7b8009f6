/* One other node: the session with it, and the paths that carry that. */
#pragma once

#include "common/payload.h"
#include "server/link/bundle.h"
#include "server/link/connector.h"

/* A lane with more than this unacknowledged is full, and has room again at half of it. */
#define LANE_HIGH_WATER (2 * MIB)

struct peer;

/* Called from the event loop only. They may send, but not free the peer. */
struct peer_handlers {
	/* Comes before any session is begun or resumed. An error refuses the connection. */
	int (*terms)(void *arg, uint32_t pnn, uint64_t incarnation, struct bytes terms,
		     struct error *error);

	/* The session has a connection, for the first time or again. */
	void (*connected)(void *arg, uint32_t pnn);

	/* A session has begun, or has ended and taken with it whatever was under way. */
	void (*changed)(void *arg, uint32_t pnn, bool up);

	/* An error ends the session. */
	int (*packet)(void *arg, uint32_t pnn, enum lane lane, struct bytes packet,
		      struct error *error);

	/* A full lane has room again. */
	void (*room)(void *arg, uint32_t pnn, enum lane lane);
};

struct peer *peer_new(TALLOC_CTX *mem_ctx, const struct identity *self, uint32_t pnn,
		      struct ctdb_statistics *counters, const struct peer_handlers *handlers,
		      void *arg);

struct connector *peer_connector(struct peer *peer);
const struct bundle *peer_bundle(const struct peer *peer);

/* 0 while there is no session. */
uint64_t peer_incarnation(const struct peer *peer);

bool peer_is_connected(const struct peer *peer);

/* The bytes of a lane that the other node has not acknowledged. */
size_t peer_backlog(const struct peer *peer, enum lane lane);

/* Why the last attempt to connect has failed; empty while connected. */
const char *peer_problem(const struct peer *peer);

/* See the links_ calls of the same names. */
void peer_hold(struct peer *peer, bool held);
void peer_give_up(struct peer *peer, const char *reason);
void peer_reconnect(struct peer *peer, const char *reason);
void peer_hurry(struct peer *peer);

/* Queues a packet, or drops it if there is no session. Returns false if the lane is now full. */
bool peer_send(struct peer *peer, enum lane lane, const struct iovec *iov, int count);

/*
 * Sends a keepalive. With `limit` of them unanswered the session ends instead; half-way there
 * the connections are replaced.
 */
void peer_keepalive(struct peer *peer, uint64_t limit);

/* Whether all client packets that can be sent are acknowledged. If not, asks for that. */
bool peer_settle(struct peer *peer);
