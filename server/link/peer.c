#include "server/link/peer.h"

#include <errno.h>
#include <string.h>

#include "common/log.h"
#include "common/random.h"
#include "server/link/session.h"

/* Senders wait at the high-water mark, and overshoot it by far less than this. */
#define LANE_LIMIT (128 * MIB)

static_assert(FRAME_MAX_PIECES <= TRANSPORT_MAX_PIECES, "a frame is one message");

struct peer {
	const struct identity *self;
	uint32_t pnn;
	struct atlas *atlas;
	struct ctdb_statistics *counters;
	const struct peer_handlers *handlers;
	void *arg;

	struct connector *connector;
	struct connection *connection;
	bool blocked;
	uint64_t unanswered; /* Keepalives since the last frame. A handshake is no answer. */
	struct error logged; /* The last reason for not connecting, which is logged only once. */

	struct session *session;
	uint64_t session_id;
	uint64_t incarnation;
	bool announced;
	bool held;
	bool full[LANE_COUNT];
	const char *doom; /* Why the session is to end, once that can be done safely. */

	struct tevent_immediate *later;
	bool scheduled;
};

static void on_later(struct tevent_context *ev, struct tevent_immediate *immediate, void *arg);

static struct host_text name_of(const struct peer *peer)
{
	return node_list_entry(atlas_nodes(peer->atlas), peer->pnn);
}

static void schedule(struct peer *peer)
{
	if (!peer->scheduled) {
		peer->scheduled = true;
		tevent_schedule_immediate(peer->later, timers_events(peer->self->timers), on_later,
					  peer);
	}
}

/* The connection goes too, as it is bound to the session. */
static void end_session(struct peer *peer, const char *reason)
{
	bool announced = peer->announced;

	if (announced) {
		log_notice("Lost node %u (%s): %s", peer->pnn, name_of(peer).text, reason);
	}
	TALLOC_FREE(peer->connection);
	TALLOC_FREE(peer->session);
	peer->session_id = peer->incarnation = 0;
	peer->unanswered = 0;
	peer->announced = false;
	peer->doom = NULL;
	memset(peer->full, 0, sizeof(peer->full));
	if (announced) {
		peer->handlers->changed(peer->arg, peer->pnn, false);
	}
}

static void start_over(struct peer *peer, const char *reason)
{
	end_session(peer, reason);
	connector_redial(peer->connector);
}

static void drop_connection(struct peer *peer, const char *reason)
{
	log_notice("The %s connection to node %u (%s) is down: %s",
		   peer->connection->transport->name, peer->pnn, name_of(peer).text, reason);
	TALLOC_FREE(peer->connection);
	connector_redial(peer->connector);
}

static void flush(struct peer *peer)
{
	struct connection *connection = peer->connection;
	struct frame frame;

	while (connection != NULL && !peer->blocked &&
	       session_next_frame(peer->session, connection->transport->best_size, &frame)) {
		int ret = connection->transport->send(connection, frame.iov, frame.count);

		if (ret == 0) {
			session_frame_sent(peer->session, &frame);
			peer->counters->keepalive_packets_sent += frame.flags != 0;
		} else if (ret == EAGAIN || ret == ENOTCONN) {
			peer->blocked = true; /* Until `writable`, or `closed`. */
		} else {
			drop_connection(peer, strerror(ret));
			return;
		}
	}
}

static void report_room(struct peer *peer)
{
	for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
		if (peer->full[lane] &&
		    session_backlog(peer->session, lane) <= LANE_HIGH_WATER / 2) {
			peer->full[lane] = false;
			peer->handlers->room(peer->arg, peer->pnn, lane);
		}
	}
}

static void on_later(UNUSED struct tevent_context *ev, UNUSED struct tevent_immediate *immediate,
		     void *arg)
{
	struct peer *peer = arg;

	peer->scheduled = false;
	if (peer->doom != NULL) {
		start_over(peer, peer->doom);
	} else if (peer->session != NULL) {
		flush(peer);
		report_room(peer);
	}
}

static void on_message(void *arg, struct bytes frame)
{
	struct peer *peer = arg;
	struct error error;
	uint32_t flags;

	if (session_receive(peer->session, frame, &flags, &error) != 0) {
		start_over(peer, error.text);
		return;
	}
	peer->counters->keepalive_packets_recv += flags != 0;
	peer->unanswered = 0;
	schedule(peer);
}

static void on_writable(void *arg)
{
	struct peer *peer = arg;

	peer->blocked = false;
	schedule(peer);
}

static void on_closed(void *arg, int code, const char *reason)
{
	if (code == EMSGSIZE) {
		start_over(arg, reason); /* Resuming would only bring the same again. */
	} else {
		drop_connection(arg, reason);
	}
}

static int on_packet(void *arg, enum lane lane, struct bytes packet, struct error *error)
{
	struct peer *peer = arg;

	peer->counters->keepalive_packets_recv += lane == LANE_MEMBERSHIP;
	peer->counters->node_packets_recv += lane != LANE_MEMBERSHIP;
	return peer->handlers->packet(peer->arg, peer->pnn, lane, packet, error);
}

/* Goes on with the session `id` from where the peer stands, or begins it. */
static int join(struct peer *peer, uint64_t id, const struct greeting *theirs, struct error *error)
{
	int ret;

	if (id != peer->session_id) {
		end_session(peer, theirs->incarnation != peer->incarnation
					  ? "it has restarted"
					  : "it had given this node up");
		peer->session = session_new(peer, on_packet, peer);
		ret = peer->session != NULL ? 0 : error_no_memory(error);
	} else {
		TALLOC_FREE(peer->connection);
		ret = session_resume(peer->session, theirs->received, error);
	}
	if (ret != 0) {
		end_session(peer, error->text);
		return ret;
	}
	peer->session_id = id;
	peer->incarnation = theirs->incarnation;
	return 0;
}

static int check_terms(struct peer *peer, const struct greeting *theirs, struct error *error)
{
	return peer->handlers->terms(peer->arg, peer->pnn, theirs->incarnation, theirs->terms,
				     error);
}

static void on_describe(void *arg, struct greeting *greeting)
{
	const struct peer *peer = arg;

	greeting->session = peer->session_id;
	if (peer->session != NULL) {
		session_received(peer->session, greeting->received);
	}
}

static int on_answer(void *arg, const struct greeting *hello, struct greeting *welcome,
		     struct error *error)
{
	struct peer *peer = arg;
	bool same = peer->session != NULL && hello->session == peer->session_id;
	int ret = check_terms(peer, hello, error);

	if (ret != 0) {
		return ret;
	}
	ret = join(peer, same ? hello->session : random_id(), hello, error);
	if (ret != 0) {
		connector_redial(peer->connector);
		return ret;
	}
	on_describe(peer, welcome);
	return 0;
}

static int on_follow(void *arg, const struct greeting *welcome, struct error *error)
{
	int ret = check_terms(arg, welcome, error);

	if (ret != 0) {
		return ret;
	}
	if (welcome->session == 0) {
		return error_set(error, EPROTO, "its welcome names no session");
	}
	return join(arg, welcome->session, welcome, error);
}

static void on_connected(void *arg, struct connection *connection)
{
	static const struct connection_handlers handlers = {
		.message = on_message,
		.writable = on_writable,
		.closed = on_closed,
	};
	struct peer *peer = arg;

	connection->handlers = &handlers;
	connection->arg = peer;
	peer->connection = talloc_steal(peer, connection);
	peer->blocked = false;
	peer->logged.text[0] = '\0';
	atlas_confirm(peer->atlas, peer->pnn, &connection->peer);
	/* The last keepalive may have gone down with its connection. */
	if (peer->unanswered > 0) {
		session_ping(peer->session);
	}
	schedule(peer);

	log_notice("%s node %u (%s) over %s", peer->announced ? "Reconnected to" : "Connected to",
		   peer->pnn, name_of(peer).text, connection->transport->name);
	if (!peer->announced) {
		peer->announced = true;
		peer->handlers->changed(peer->arg, peer->pnn, true);
	}
	peer->handlers->connected(peer->arg, peer->pnn);
}

static void on_unreachable(void *arg, bool absent, const char *reason)
{
	struct peer *peer = arg;

	if (strcmp(reason, peer->logged.text) != 0) {
		error_format(&peer->logged, "%s", reason);
		log_at(absent ? LEVEL_INFO : LEVEL_NOTICE, "Cannot connect to node %u (%s): %s",
		       peer->pnn, name_of(peer).text, reason);
	}
	if (absent && !peer->held) {
		end_session(peer, "its daemon is not listening");
	}
}

struct peer *peer_new(TALLOC_CTX *mem_ctx, const struct identity *self, struct atlas *atlas,
		      uint32_t pnn, struct ctdb_statistics *counters,
		      const struct peer_handlers *handlers, void *arg)
{
	static const struct connector_handlers connector_handlers = {
		.describe = on_describe,
		.answer = on_answer,
		.follow = on_follow,
		.connected = on_connected,
		.unreachable = on_unreachable,
	};
	struct peer *peer = talloc(mem_ctx, struct peer);

	if (peer == NULL) {
		return NULL;
	}
	*peer = (struct peer){
		.self = self,
		.pnn = pnn,
		.atlas = atlas,
		.counters = counters,
		.handlers = handlers,
		.arg = arg,
	};
	peer->later = tevent_create_immediate(peer);
	peer->connector = connector_new(peer, self, pnn, atlas_addresses(atlas, pnn),
					&connector_handlers, peer);
	if (peer->later == NULL || peer->connector == NULL) {
		TALLOC_FREE(peer);
	}
	return peer;
}

struct connector *peer_connector(struct peer *peer)
{
	return peer->connector;
}

uint64_t peer_incarnation(const struct peer *peer)
{
	return peer->incarnation;
}

bool peer_is_connected(const struct peer *peer)
{
	return peer->connection != NULL;
}

const char *peer_problem(const struct peer *peer)
{
	const char *lookup = atlas_problem(peer->atlas, peer->pnn);

	return lookup[0] != '\0' ? lookup : peer->logged.text;
}

void peer_hold(struct peer *peer, bool held)
{
	peer->held = held;
}

void peer_give_up(struct peer *peer, const char *reason)
{
	peer->held = false;
	if (peer->session != NULL) {
		start_over(peer, reason);
	}
}

void peer_reconnect(struct peer *peer, const char *reason)
{
	if (peer->connection != NULL) {
		drop_connection(peer, reason);
	}
}

void peer_hurry(struct peer *peer)
{
	connector_hurry(peer->connector);
}

bool peer_send(struct peer *peer, enum lane lane, const struct iovec *iov, int count)
{
	if (peer->session == NULL || peer->doom != NULL) {
		return true;
	}
	if (session_backlog(peer->session, lane) > LANE_LIMIT) {
		peer->doom = "more than 128 MiB wait to be sent to it";
	} else if (session_queue(peer->session, lane, iov, count) != 0) {
		peer->doom = "out of memory";
	}
	peer->counters->keepalive_packets_sent += lane == LANE_MEMBERSHIP;
	peer->counters->node_packets_sent += lane != LANE_MEMBERSHIP;
	peer->full[lane] |= session_backlog(peer->session, lane) > LANE_HIGH_WATER;
	schedule(peer);
	return !peer->full[lane];
}

/* Counting keepalives, not seconds, keeps a daemon that was itself stopped from blaming others. */
void peer_keepalive(struct peer *peer, uint64_t limit)
{
	if (peer->session == NULL) {
		return;
	}
	if (peer->held) {
		peer->unanswered = 0;
	}
	if (peer->unanswered >= limit) {
		start_over(peer, "it does not answer keepalives");
		return;
	}
	if (peer->unanswered > limit / 2 && peer->connection != NULL) {
		drop_connection(peer, "it does not answer keepalives");
	}
	peer->unanswered++;
	session_ping(peer->session);
	schedule(peer);
}

bool peer_settle(struct peer *peer)
{
	if (peer->connection == NULL || session_backlog(peer->session, LANE_RELAY) == 0) {
		return true;
	}
	session_ping(peer->session);
	schedule(peer);
	return false;
}
