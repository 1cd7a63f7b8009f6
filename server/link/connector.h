/*
 * Gets one agreed connection to a peer that has none: dials with back-off, answers the peer's own
 * dials and settles which connection stays when both dial at once.
 */
#pragma once

#include "server/link/handshake.h"
#include "server/link/identity.h"

struct connector;

/* None of them may free the connector. */
struct connector_handlers {
	/* Fills in the session and the received bytes of a hello. */
	void (*describe)(void *arg, struct greeting *hello);

	/* Chooses the session for the peer's hello, and fills in the welcome likewise. */
	int (*answer)(void *arg, const struct greeting *hello, struct greeting *welcome,
		      struct error *error);

	/* Takes the session that the peer's welcome names. */
	int (*follow)(void *arg, const struct greeting *welcome, struct error *error);

	/* Whether a further path may join that session. */
	bool (*admit)(void *arg, uint64_t session);

	/* After one of those three has succeeded. The callee takes over the connection. */
	void (*connected)(void *arg, struct connection *connection);

	void (*failed)(void *arg, unsigned path, const char *reason);

	/* Every path has been tried in vain; `absent` if nobody listens on any. */
	void (*unreachable)(void *arg, bool absent, const char *reason);
};

/* Starts to dial from the event loop, on each path in turn. */
struct connector *connector_new(TALLOC_CTX *mem_ctx, const struct identity *self, uint32_t pnn,
				const struct connector_handlers *handlers, void *arg);

/* A connection has come another way. A hello that is under way still takes its course. */
void connector_stand_by(struct connector *connector);

/* Gives up any dial in progress and starts again, later if connections have been short-lived. */
void connector_redial(struct connector *connector);

/* Starts again at once, after the addresses have changed. */
void connector_restart(struct connector *connector);

/* Cuts a pause short, and replaces a dial that has been unanswered for a while. */
void connector_hurry(struct connector *connector);

/* For an endpoint_accept_fn, once the connection is known to come from this peer's address. */
bool connector_accept(struct connector *connector, struct connection *connection);

/* Answers a hello or a join that has come by another way. Finishes or dismisses the handshake. */
void connector_answer(struct connector *connector, struct handshake *handshake,
		      const struct greeting *hello);
