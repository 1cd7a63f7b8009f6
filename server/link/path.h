/* One path of a bundle. Shared by bundle.c, which chooses, path.c, and join.c, which dials. */
#pragma once

#include "common/log.h"
#include "server/link/bundle.h"
#include "server/link/handshake.h"

struct probe {
	uint32_t lane; /* PROBE_LANE, which tells it from a frame of the session. */
	uint32_t is_echo;
	uint64_t round;
	uint64_t sent_ns;
};

struct path {
	struct bundle *bundle;
	unsigned index;
	struct connection *connection;
	bool blocked;

	/* In rounds of probes. */
	uint64_t answered;
	uint64_t sound_since;
	unsigned lagging; /* For so many in a row, other paths have done better. */
	bool has_failed;
	uint64_t bytes_judged; /* Received, at the last round. */

	bool probe_due;
	struct probe echo; /* Due, if `is_echo`. */

	struct handshake *dial;
	uint64_t dial_round;
	unsigned dial_pause;

	uint64_t round_trip_ns, bytes_sent, bytes_received;
	struct error problem;
};

struct bundle {
	const struct identity *self;
	uint32_t pnn;
	const struct bundle_handlers *handlers;
	void *arg;

	uint64_t session;
	struct path *paths[MAX_PATHS]; /* Made when first needed. */
	struct path *active;
	struct timer *tick;
	uint64_t round;
	uint64_t acknowledged;
	struct log_limit lines;
};

/* bundle.c */

/* Closes the path's connection, and goes on without it. */
void bundle_lose(struct path *path, const char *reason);

/* path.c */

/* Takes over the connection, in place of any that the path has. */
void path_attach(struct path *path, struct connection *connection);

/* Returns false if the message was not taken; the connection may then be gone. */
bool path_send(struct path *path, const struct iovec *iov, int count);
void path_probe(struct path *path);

/* join.c: dials, if the path has no connection and its time has come. */
void join_tend(struct path *path);
