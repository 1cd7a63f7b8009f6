/* Adds a connection to a session that exists. Only the lower pnn dials, so no two cross. */
#include "server/link/path.h"

#define LONGEST_PAUSE_ROUNDS 4

static void rest(struct path *path)
{
	path->dial_pause = MIN(2 * path->dial_pause + 1, LONGEST_PAUSE_ROUNDS);
	path->dial_round = path->bundle->round + path->dial_pause;
}

static void on_failed(void *arg, struct handshake *handshake, UNUSED int code, const char *reason)
{
	struct path *path = arg;

	error_format(&path->problem, "%s", reason);
	path->dial = NULL;
	talloc_free(handshake);
	rest(path);
}

static void on_established(void *arg, struct handshake *handshake)
{
	const struct bundle *bundle = ((struct path *)arg)->bundle;
	struct greeting join = identity_greeting(bundle->self, bundle->pnn, GREETING_JOIN);

	join.session = bundle->session;
	handshake_send(handshake, &join);
}

static void on_greeted(void *arg, struct handshake *handshake, const struct greeting *answer)
{
	struct path *path = arg;
	struct bundle *bundle = path->bundle;
	struct error error;

	if (answer->type != GREETING_WELCOME || answer->session != bundle->session ||
	    answer->from_pnn != bundle->pnn) {
		error_format(&error, "refused: %s", answer->reason.text);
		on_failed(path, handshake, EPROTO, error.text);
		return;
	}
	path->dial = NULL;
	path->dial_pause = 0;
	bundle->handlers->joined(bundle->arg, handshake_finish(path, handshake));
}

void join_tend(struct path *path)
{
	static const struct handshake_handlers handlers = {
		.established = on_established,
		.greeted = on_greeted,
		.failed = on_failed,
	};
	const struct bundle *bundle = path->bundle;
	const struct identity *self = bundle->self;
	const struct addresses targets = identity_targets(self, bundle->pnn, path->index);
	struct connection *connection;

	if (bundle->session == 0 || ports_count(self->ports) == 1 || self->pnn > bundle->pnn ||
	    path->connection != NULL || path->dial != NULL || bundle->round < path->dial_round ||
	    targets.count == 0) {
		return;
	}
	path->dial_round = bundle->round + 1;
	if (ports_dial(path, self->ports, path->index, &targets.list[0], &connection,
		       &path->problem) == 0) {
		path->dial = handshake_new(path, self->timers, connection, &handlers, path);
		if (path->dial == NULL) {
			talloc_free(connection);
		}
	}
	if (path->dial == NULL) {
		rest(path);
	}
}
