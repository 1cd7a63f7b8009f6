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
	struct ctdb_statistics *counters;
	const struct peer_handlers *handlers;
	void *arg;

	struct connector *connector;
	struct bundle *bundle;
	uint64_t unanswered; /* Keepalives since the last frame. A handshake is no answer. */
	struct error logged; /* The last reason for not connecting, which is logged only once. */

	struct session *session;
	uint64_t session_id;
	bool has_paths; /* Its release lets further paths join. */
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
	return node_list_entry(atlas_nodes(peer->self->atlas), peer->pnn);
}

static void schedule(struct peer *peer)
{
	if (!peer->scheduled) {
		peer->scheduled = true;
		tevent_schedule_immediate(peer->later, timers_events(peer->self->timers), on_later,
					  peer);
	}
}

/* The connections go too, as they are bound to the session. */
static void end_session(struct peer *peer, const char *reason)
{
	bool announced = peer->announced;

	if (announced) {
		log_notice("Lost node %u (%s): %s", peer->pnn, name_of(peer).text, reason);
	}
	bundle_reset(peer->bundle, 0);
	TALLOC_FREE(peer->session);
	peer->session_id = peer->incarnation = 0;
	peer->unanswered = 0;
	peer->announced = peer->has_paths = false;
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

static void flush(struct peer *peer)
{
	const struct connection *connection;
	struct frame frame;

	while ((connection = bundle_active(peer->bundle)) != NULL &&
	       session_next_frame(peer->session, connection->transport->best_size, &frame) &&
	       bundle_send(peer->bundle, frame.iov, frame.count)) {
		session_frame_sent(peer->session, &frame);
		peer->counters->keepalive_packets_sent += frame.flags != 0;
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

static void on_frame(void *arg, struct bytes frame)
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

static void on_ready(void *arg, bool afresh)
{
	struct peer *peer = arg;

	if (afresh) {
		session_rewind(peer->session);
	}
	/* The last keepalive may have gone down with its connection. */
	if (afresh && peer->unanswered > 0) {
		session_ping(peer->session);
	}
	schedule(peer);
}

static void on_lost(void *arg)
{
	connector_redial(((struct peer *)arg)->connector);
}

static void on_broken(void *arg, const char *reason)
{
	start_over(arg, reason);
}

static uint64_t acknowledged(void *arg)
{
	return session_acknowledged(((struct peer *)arg)->session);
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
		ret = session_resume(peer->session, theirs->received, error);
	}
	if (ret != 0) {
		end_session(peer, error->text);
		return ret;
	}
	peer->session_id = id;
	peer->incarnation = theirs->incarnation;
	peer->has_paths = theirs->max_version >= LINK_VERSION_PATHS;
	if (peer->has_paths) {
		session_allow_paths(peer->session);
	}
	bundle_reset(peer->bundle, peer->has_paths ? id : 0);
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
	struct peer *peer = arg;
	int ret = check_terms(peer, welcome, error);

	if (ret != 0) {
		return ret;
	}
	if (welcome->session == 0) {
		return error_set(error, EPROTO, "its welcome names no session");
	}
	ret = join(peer, welcome->session, welcome, error);
	if (ret != 0) {
		connector_redial(peer->connector);
	}
	return ret;
}

static bool on_admit(void *arg, uint64_t session)
{
	const struct peer *peer = arg;

	return peer->has_paths && session == peer->session_id;
}

static void on_connected(void *arg, struct connection *connection)
{
	struct peer *peer = arg;
	const char *kind = connection->transport->name;
	bool was_connected = peer_is_connected(peer);

	atlas_confirm(peer->self->atlas, peer->pnn, &connection->peer);
	bundle_add(peer->bundle, connection);
	if (was_connected) {
		return;
	}
	if (!peer_is_connected(peer)) {
		start_over(peer, "out of memory");
		return;
	}
	peer->logged.text[0] = '\0';
	log_notice("%s node %u (%s) over %s", peer->announced ? "Reconnected to" : "Connected to",
		   peer->pnn, name_of(peer).text, kind);
	if (!peer->announced) {
		peer->announced = true;
		peer->handlers->changed(peer->arg, peer->pnn, true);
	}
	peer->handlers->connected(peer->arg, peer->pnn);
}

static void on_joined(void *arg, struct connection *connection)
{
	connector_stand_by(((struct peer *)arg)->connector);
	on_connected(arg, connection);
}

static void on_dial_failed(void *arg, unsigned path, const char *reason)
{
	bundle_note_problem(((struct peer *)arg)->bundle, path, reason);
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

struct peer *peer_new(TALLOC_CTX *mem_ctx, const struct identity *self, uint32_t pnn,
		      struct ctdb_statistics *counters, const struct peer_handlers *handlers,
		      void *arg)
{
	static const struct connector_handlers connector_handlers = {
		.describe = on_describe,
		.answer = on_answer,
		.follow = on_follow,
		.admit = on_admit,
		.connected = on_connected,
		.failed = on_dial_failed,
		.unreachable = on_unreachable,
	};
	static const struct bundle_handlers bundle_handlers = {
		.frame = on_frame,
		.ready = on_ready,
		.joined = on_joined,
		.lost = on_lost,
		.broken = on_broken,
		.acknowledged = acknowledged,
	};
	struct peer *peer = talloc(mem_ctx, struct peer);

	if (peer == NULL) {
		return NULL;
	}
	*peer = (struct peer){
		.self = self,
		.pnn = pnn,
		.counters = counters,
		.handlers = handlers,
		.arg = arg,
	};
	peer->later = tevent_create_immediate(peer);
	peer->connector = connector_new(peer, self, pnn, &connector_handlers, peer);
	peer->bundle = bundle_new(peer, self, pnn, &bundle_handlers, peer);
	if (peer->later == NULL || peer->connector == NULL || peer->bundle == NULL) {
		TALLOC_FREE(peer);
	}
	return peer;
}

struct connector *peer_connector(struct peer *peer)
{
	return peer->connector;
}

const struct bundle *peer_bundle(const struct peer *peer)
{
	return peer->bundle;
}

size_t peer_backlog(const struct peer *peer, enum lane lane)
{
	return peer->session != NULL ? session_backlog(peer->session, lane) : 0;
}

uint64_t peer_incarnation(const struct peer *peer)
{
	return peer->incarnation;
}

bool peer_is_connected(const struct peer *peer)
{
	return bundle_active(peer->bundle) != NULL;
}

const char *peer_problem(const struct peer *peer)
{
	const char *lookup = atlas_problem(peer->self->atlas, peer->pnn);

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
	bundle_drop(peer->bundle, reason);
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
	if (peer->unanswered > limit / 2) {
		bundle_drop(peer->bundle, "it does not answer keepalives");
	}
	peer->unanswered++;
	session_ping(peer->session);
	schedule(peer);
}

bool peer_settle(struct peer *peer)
{
	if (!peer_is_connected(peer) || session_backlog(peer->session, LANE_RELAY) == 0) {
		return true;
	}
	session_ping(peer->session);
	schedule(peer);
	return false;
}
