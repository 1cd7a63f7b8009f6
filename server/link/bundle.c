/*
 * Paths are judged against each other, never against the clock, so a node that is slow as a whole
 * moves nothing. All get a probe in each round. One that fails has fallen LAG_ROUNDS behind at the
 * third round after, which is within 0.3 failure timeouts.
 */
#include "server/link/path.h"

#include <stdio.h>

#define ROUNDS_PER_TIMEOUT 10
#define LONGEST_ROUND_MS 500
#define LAG_ROUNDS 2
#define GIVE_UP_ROUNDS 10
#define STABLE_ROUNDS 20

/* With a single path there is only its round trip to learn. */
#define LONE_ROUND_MS 5000

/* A path that has carried this much in a round works, though its probe may wait behind the rest. */
#define BUSY_BYTES (64 * KIB)

/* As the nodes file has it, if that is a name. */
static struct host_text far_end(const struct path *path)
{
	const struct identity *self = path->bundle->self;
	unsigned network = ports_at(self->ports, path->index)->network;
	uint32_t pnn = path->bundle->pnn;
	const struct addresses there = atlas_addresses(self->atlas, pnn, network);

	return network == 0 ? node_list_entry(atlas_nodes(self->atlas), pnn)
			    : host_format(NULL, there.list);
}

static bool is_sound(const struct path *path)
{
	return path != NULL && path->connection != NULL && path->lagging == 0;
}

static bool is_stable(const struct path *path)
{
	return !path->has_failed || path->bundle->round - path->sound_since >= STABLE_ROUNDS;
}

/* Some path always does best, unless it has just been lost. */
static struct path *best_path(const struct bundle *bundle)
{
	struct path *sound = NULL, *connected = NULL;

	for (unsigned i = 0; i < MAX_PATHS; i++) {
		struct path *path = bundle->paths[i];

		if (is_sound(path) && (path == bundle->active || is_stable(path))) {
			return path;
		}
		if (sound == NULL && is_sound(path)) {
			sound = path;
		}
		if (connected == NULL && path != NULL && path->connection != NULL) {
			connected = path;
		}
	}
	return sound != NULL ? sound : connected;
}

static void choose(struct bundle *bundle)
{
	struct path *before = bundle->active, *best = best_path(bundle);

	bundle->active = best;
	if (best == before) {
		return;
	}
	if (best == NULL) {
		bundle->handlers->lost(bundle->arg);
		return;
	}
	if (before != NULL && log_limit_allows(&bundle->lines)) {
		log_notice("Sending to node %u over %s (%s) now: %s", bundle->pnn,
			   best->connection->transport->name, far_end(best).text,
			   is_sound(before) ? "that is preferred" : "the last path has failed");
	}
	bundle->handlers->ready(bundle->arg, true);
}

static void disconnect(struct path *path, const char *reason)
{
	struct bundle *bundle = path->bundle;

	if (log_limit_allows(&bundle->lines)) {
		log_notice("The %s connection to node %u (%s) is down: %s",
			   path->connection->transport->name, bundle->pnn, far_end(path).text,
			   reason);
	}
	error_format(&path->problem, "%s", reason);
	TALLOC_FREE(path->connection);
	path->has_failed = true;
}

void bundle_lose(struct path *path, const char *reason)
{
	disconnect(path, reason);
	choose(path->bundle);
	if (path->bundle->active != NULL) {
		join_tend(path);
	}
}

void bundle_drop(struct bundle *bundle, const char *reason)
{
	for (unsigned i = 0; i < MAX_PATHS; i++) {
		if (bundle->paths[i] != NULL && bundle->paths[i]->connection != NULL) {
			disconnect(bundle->paths[i], reason);
		}
	}
	choose(bundle);
}

/* NULL without memory. */
static struct path *path_at(struct bundle *bundle, unsigned index)
{
	struct path **path = &bundle->paths[index];

	if (*path == NULL && (*path = talloc(bundle, struct path)) != NULL) {
		**path = (struct path){ .bundle = bundle, .index = index };
	}
	return *path;
}

static uint64_t latest_answer(const struct bundle *bundle)
{
	uint64_t latest = 0;

	for (unsigned i = 0; i < MAX_PATHS; i++) {
		if (bundle->paths[i] != NULL && bundle->paths[i]->connection != NULL) {
			latest = MAX(latest, bundle->paths[i]->answered);
		}
	}
	return latest;
}

static void judge(struct path *path, uint64_t latest)
{
	static const char reason[] = "it does not answer probes";
	bool is_busy = path->bytes_received >= path->bytes_judged + BUSY_BYTES;

	path->bytes_judged = path->bytes_received;
	if (path->answered + LAG_ROUNDS > latest) {
		path->lagging = 0;
		return;
	}
	path->has_failed = true;
	path->sound_since = path->bundle->round;
	error_format(&path->problem, "%s", reason);
	/* Echoes may wait behind what comes in. It may also work one way, so traffic still moves.
	 */
	path->lagging = is_busy ? 1 : path->lagging + 1;

	/* TCP's own retries would leave a mended link idle for many seconds, so dial afresh. */
	if (path->lagging == GIVE_UP_ROUNDS) {
		disconnect(path, reason);
	}
}

static void judge_all(struct bundle *bundle)
{
	uint64_t acknowledged = bundle->handlers->acknowledged(bundle->arg), latest;

	if (bundle->active != NULL && acknowledged >= bundle->acknowledged + BUSY_BYTES) {
		bundle->active->answered = bundle->round;
	}
	bundle->acknowledged = acknowledged;
	latest = latest_answer(bundle);
	for (unsigned i = 0; i < MAX_PATHS; i++) {
		if (bundle->paths[i] != NULL && bundle->paths[i]->connection != NULL) {
			judge(bundle->paths[i], latest);
		}
	}
	choose(bundle);
}

static void on_tick(void *arg)
{
	struct bundle *bundle = arg;
	const struct identity *self = bundle->self;
	bool several = ports_count(self->ports) > 1;

	timer_start(bundle->tick,
		    several ? MIN(self->failure_timeout_ms / ROUNDS_PER_TIMEOUT, LONGEST_ROUND_MS)
			    : LONE_ROUND_MS);
	judge_all(bundle);
	bundle->round++;
	for (unsigned i = 0; i < MAX_PATHS; i++) {
		struct path *path = ports_at(self->ports, i) != NULL ? path_at(bundle, i) : NULL;

		if (path != NULL && path->connection != NULL) {
			path_probe(path);
		} else if (path != NULL) {
			join_tend(path);
		}
	}
}

void bundle_reset(struct bundle *bundle, uint64_t session)
{
	for (unsigned i = 0; i < MAX_PATHS; i++) {
		struct path *path = bundle->paths[i];

		if (path != NULL) {
			TALLOC_FREE(path->connection);
			TALLOC_FREE(path->dial);
			path->has_failed &= session == bundle->session;
			path->dial_round = 0;
		}
	}
	bundle->active = NULL;
	bundle->session = session;
	if (session != 0) {
		timer_start(bundle->tick, 0);
	} else {
		timer_stop(bundle->tick);
	}
}

void bundle_add(struct bundle *bundle, struct connection *connection)
{
	struct path *path = path_at(bundle, connection->path);

	if (path == NULL) {
		talloc_free(connection);
		return;
	}
	if (path == bundle->active) {
		bundle->active = NULL;
	}
	path_attach(path, connection);
	choose(bundle);
}

const struct connection *bundle_active(const struct bundle *bundle)
{
	return bundle->active != NULL ? bundle->active->connection : NULL;
}

bool bundle_send(struct bundle *bundle, const struct iovec *iov, int count)
{
	return bundle->active != NULL && path_send(bundle->active, iov, count);
}

void bundle_note_problem(struct bundle *bundle, unsigned path, const char *reason)
{
	if (path_at(bundle, path) != NULL) {
		error_format(&bundle->paths[path]->problem, "%s", reason);
	}
}

static enum path_state state_of(const struct path *path)
{
	if (path->connection == NULL) {
		return PATH_DOWN;
	}
	if (path->lagging > 0) {
		return PATH_SILENT;
	}
	if (path == path->bundle->active) {
		return PATH_ACTIVE;
	}
	return is_stable(path) ? PATH_STANDBY : PATH_ON_TRIAL;
}

bool bundle_report(const struct bundle *bundle, unsigned index, struct path_report *report)
{
	static const struct path untried;
	const struct port *port = ports_at(bundle->self->ports, index);
	const struct path *path = bundle->paths[index] != NULL ? bundle->paths[index] : &untried;
	struct addresses there;

	if (port == NULL) {
		return false;
	}
	there = atlas_addresses(bundle->self->atlas, bundle->pnn, port->network);
	*report = (struct path_report){
		.pnn = bundle->pnn,
		.state = state_of(path),
		.local = port->local,
		.remote = there.list[0],
		.round_trip_ns = path->connection != NULL ? path->round_trip_ns : 0,
		.bytes_sent = path->bytes_sent,
		.bytes_received = path->bytes_received,
	};
	snprintf(report->kind, sizeof(report->kind), "%s", port->transport->name);
	if (path->connection != NULL && path->connection->key_id != NULL) {
		snprintf(report->key, sizeof(report->key), "%s", path->connection->key_id);
	}
	snprintf(report->problem, sizeof(report->problem), "%s",
		 port->endpoint == NULL ? port->problem.text : path->problem.text);
	return port->network == 0 || there.count > 0;
}

struct bundle *bundle_new(TALLOC_CTX *mem_ctx, const struct identity *self, uint32_t pnn,
			  const struct bundle_handlers *handlers, void *arg)
{
	struct bundle *bundle = talloc(mem_ctx, struct bundle);

	if (bundle == NULL) {
		return NULL;
	}
	*bundle = (struct bundle){
		.self = self,
		.pnn = pnn,
		.handlers = handlers,
		.arg = arg,
		.tick = timer_new(bundle, self->timers, on_tick, bundle),
	};
	if (bundle->tick == NULL) {
		TALLOC_FREE(bundle);
	}
	return bundle;
}
