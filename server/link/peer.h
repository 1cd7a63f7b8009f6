/* One other node: the session with it, and the connection that carries that for now. */
#pragma once

#include "common/payload.h"
#include "server/link/connector.h"

/* A lane with more than this unacknowledged is full, and has room again at half of it. */
#define LANE_HIGH_WATER (2 * MIB)

struct peer;

/* Called from the event loop only. They may send, but not free the peer. */
struct peer_handlers {
	/* A session has begun, or has ended and taken with it whatever was under way. */
	void (*changed)(void *arg, uint32_t pnn, bool up);

	/* An error ends the session. */
	int (*packet)(void *arg, uint32_t pnn, enum lane lane, struct bytes packet,
		      struct error *error);

	/* A full lane has room again. */
	void (*room)(void *arg, uint32_t pnn, enum lane lane);
};

struct peer *peer_new(TALLOC_CTX *mem_ctx, const struct identity *self,
		      const struct ctdb_node *node, struct ctdb_statistics *counters,
		      const struct peer_handlers *handlers, void *arg);

bool peer_accept(struct peer *peer, struct connection *connection);

/* 0 while there is no session. */
uint64_t peer_incarnation(const struct peer *peer);

/* Queues a packet, or drops it if there is no session. Returns false if the lane is now full. */
bool peer_send(struct peer *peer, enum lane lane, const struct iovec *iov, int count);

/*
 * Sends a keepalive. With `limit` of them unanswered the session ends instead; half-way there
 * the connection is replaced.
 */
void peer_keepalive(struct peer *peer, uint64_t limit);

/* Whether all that was sent is acknowledged. If not, asks for that. */
bool peer_settle(struct peer *peer);
