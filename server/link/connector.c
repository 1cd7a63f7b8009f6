/*
 * Both sides dial, so that a node which starts late is connected at once. The rules for a hello:
 *
 * - One that is older than a greeting we have acted on is dismissed: its sender has moved on.
 * - If our own hello is under way too, the connection that the lower pnn dialled stays.
 * - Otherwise it replaces whatever we have, since the peer would not dial if that still worked.
 */
#include "server/link/connector.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/log.h"

#define FIRST_PAUSE_MS 10
#define LONGEST_PAUSE_MS 1000
#define SLOW_DIAL_MS 200

/* The peer's dial, until its handshake ends. */
struct call {
	struct handshake *handshake; /* Its talloc parent. */
	struct connector *connector;
};

struct connector {
	const struct identity *self;
	uint32_t pnn;
	const struct connector_handlers *handlers;
	void *arg;

	uint64_t serial;
	uint64_t peer_incarnation, peer_serial;

	struct timer *pause;
	uint64_t pause_ms;
	uint64_t connected_ms, lost_ms;

	/* A round tries each path in turn, at each address. */
	struct handshake *dial;
	uint64_t dialled_ms;
	bool hello_sent;
	unsigned attempt;
	unsigned path;
	bool hasty; /* Every other round soon passes over a path that is silent. */
	bool standing_by;
	bool absent;
	struct error failure;

	struct call *call;
	struct log_limit complaints;
};

static struct greeting greeting_for(struct connector *c, enum greeting_type type)
{
	struct greeting greeting = identity_greeting(c->self, c->pnn, type);

	greeting.serial = ++c->serial;
	greeting.terms = c->self->terms;
	return greeting;
}

static struct host_text name_of(const struct connector *c, uint32_t pnn)
{
	return host_format(NULL, &atlas_nodes(c->self->atlas)->map->nodes[pnn].address);
}

/* The reason reads the same on both nodes, as it is logged on both. */
static int check(const struct connector *c, const struct greeting *greeting,
		 enum greeting_type expected, struct error *error)
{
	if (greeting->min_version > LINK_VERSION_MAX || greeting->max_version < LINK_VERSION_MIN) {
		return error_set(error, EPROTO,
				 "node %u speaks protocol versions %u to %u, but node %u speaks "
				 "%u to %u",
				 c->pnn, greeting->min_version, greeting->max_version, c->self->pnn,
				 LINK_VERSION_MIN, LINK_VERSION_MAX);
	}
	if (greeting->type != expected) {
		return error_set(error, EPROTO, "node %u sends a greeting of the wrong type %u",
				 c->pnn, greeting->type);
	}
	if (greeting->from_pnn != c->pnn || greeting->to_pnn != c->self->pnn) {
		struct host_text there = name_of(c, c->pnn), here = name_of(c, c->self->pnn);

		return error_set(
			error, EPROTO,
			"the nodes files differ: %s and %s are nodes %u and %u in the file "
			"of the first, but %u and %u in that of the second",
			here.text, there.text, c->self->pnn, c->pnn, greeting->to_pnn,
			greeting->from_pnn);
	}
	return 0;
}

static void stop_dialling(struct connector *c)
{
	TALLOC_FREE(c->dial);
	c->hello_sent = false;
	timer_stop(c->pause);
}

static void rest(struct connector *c)
{
	stop_dialling(c);
	c->attempt = 0;
	c->hasty = !c->hasty;
	timer_start(c->pause, c->pause_ms);
	c->pause_ms = MIN(MAX(2 * c->pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
}

void connector_redial(struct connector *c)
{
	if (c->connected_ms != 0 && clock_now_ms() - c->connected_ms > LONGEST_PAUSE_MS) {
		c->pause_ms = 0;
	}
	c->connected_ms = 0;
	c->lost_ms = clock_now_ms();
	c->standing_by = c->hasty = false;
	rest(c);
}

void connector_stand_by(struct connector *c)
{
	c->standing_by = true;
	c->connected_ms = clock_now_ms();
	if (!c->hello_sent) {
		stop_dialling(c);
	}
}

void connector_restart(struct connector *c)
{
	c->pause_ms = 0;
	c->hasty = false;
	rest(c);
}

void connector_hurry(struct connector *c)
{
	bool slow =
		c->dial != NULL && !c->hello_sent && clock_now_ms() - c->dialled_ms > SLOW_DIAL_MS;
	/* Not after a recent connection, or sessions that keep breaking would never back off. */
	bool idle = c->dial == NULL && timer_is_running(c->pause) && c->pause_ms > SLOW_DIAL_MS &&
		    clock_now_ms() - c->lost_ms > SLOW_DIAL_MS;

	if (slow || idle) {
		stop_dialling(c);
		timer_start(c->pause, 0);
	}
}

static void succeed(struct connector *c, struct handshake *handshake, const struct greeting *theirs)
{
	struct connection *connection = handshake_finish(c, handshake);

	c->peer_incarnation = theirs->incarnation;
	c->peer_serial = theirs->serial;
	c->connected_ms = clock_now_ms();
	stop_dialling(c);
	c->handlers->connected(c->arg, connection);
}

/* Returns false if a round has fewer attempts. */
static bool find_attempt(const struct connector *c, unsigned attempt, unsigned *path,
			 union address *address)
{
	for (*path = 0; *path < MAX_PATHS; (*path)++) {
		const struct addresses targets = identity_targets(c->self, c->pnn, *path);

		if (attempt < targets.count) {
			*address = targets.list[attempt];
			return true;
		}
		attempt -= targets.count;
	}
	return false;
}

static bool has_further_attempt(const struct connector *c)
{
	union address address;
	unsigned path;

	return find_attempt(c, c->attempt + 1, &path, &address);
}

static void dial_failed(struct connector *c, int code, const char *reason)
{
	const char *name = ports_at(c->self->ports, c->path)->transport->name;
	struct error earlier = c->failure;

	if (c->attempt == 0) {
		error_format(&c->failure, "%s: %s", name, reason);
		c->absent = code == ECONNREFUSED;
	} else {
		error_format(&c->failure, "%s; %s: %s", earlier.text, name, reason);
		c->absent &= code == ECONNREFUSED;
	}
	c->handlers->failed(c->arg, c->path, reason);
	stop_dialling(c);
	if (c->standing_by) {
		return;
	}
	if (has_further_attempt(c)) {
		c->attempt++;
		timer_start(c->pause, 0);
		return;
	}
	rest(c);
	c->handlers->unreachable(c->arg, c->absent, c->failure.text);
}

static void on_dial_established(void *arg, struct handshake *handshake)
{
	struct connector *c = arg;
	struct greeting hello = greeting_for(c, GREETING_HELLO);

	c->handlers->describe(c->arg, &hello);
	handshake_send(handshake, &hello);
	c->hello_sent = true;
	timer_stop(c->pause);
}

static void on_dial_greeted(void *arg, struct handshake *handshake, const struct greeting *answer)
{
	struct connector *c = arg;
	struct error error;

	if (answer->type == GREETING_CROSSED) {
		rest(c);
	} else if (answer->type == GREETING_REFUSAL) {
		error_format(&error, "refused: %s", answer->reason.text);
		dial_failed(c, EPROTO, error.text);
	} else if (check(c, answer, GREETING_WELCOME, &error) != 0 ||
		   c->handlers->follow(c->arg, answer, &error) != 0) {
		dial_failed(c, EPROTO, error.text);
	} else {
		c->dial = NULL;
		succeed(c, handshake, answer);
	}
}

static void on_dial_failed(void *arg, UNUSED struct handshake *handshake, int code,
			   const char *reason)
{
	dial_failed(arg, code, reason);
}

static void on_rested(void *arg)
{
	static const struct handshake_handlers handlers = {
		.established = on_dial_established,
		.greeted = on_dial_greeted,
		.failed = on_dial_failed,
	};
	struct connector *c = arg;
	struct connection *connection;
	union address address;
	struct error error;
	int ret;

	if (c->dial != NULL) {
		dial_failed(c, ETIMEDOUT, "no answer");
		return;
	}
	if (c->standing_by || !find_attempt(c, c->attempt, &c->path, &address)) {
		return; /* Until connector_redial() or connector_restart(). */
	}
	if (c->hasty && has_further_attempt(c)) {
		timer_start(c->pause, MAX(c->self->failure_timeout_ms / 4, SLOW_DIAL_MS));
	}
	ret = ports_dial(c, c->self->ports, c->path, &address, &connection, &error);
	c->dialled_ms = clock_now_ms();
	if (ret == 0) {
		c->dial = handshake_new(c, c->self->timers, connection, &handlers, c);
		if (c->dial == NULL) {
			talloc_free(connection);
			ret = error_no_memory(&error);
		}
	}
	if (ret != 0) {
		dial_failed(c, ret, error.text);
	}
}

static void complain(struct connector *c, const char *reason)
{
	if (log_limit_allows(&c->complaints)) {
		log_warning("Refused a connection from %s (node %u): %s", name_of(c, c->pnn).text,
			    c->pnn, reason);
	}
}

static bool is_superseded(const struct connector *c, const struct greeting *hello)
{
	return (hello->incarnation == c->peer_incarnation && hello->serial <= c->peer_serial) ||
	       (c->hello_sent && c->self->pnn < c->pnn);
}

static void answer_join(struct connector *c, struct handshake *handshake,
			const struct greeting *join)
{
	struct greeting answer = identity_greeting(c->self, c->pnn, GREETING_REFUSAL);

	if (check(c, join, GREETING_JOIN, &answer.reason) != 0) {
		complain(c, answer.reason.text);
		handshake_dismiss(handshake, &answer);
	} else if (!c->handlers->admit(c->arg, join->session)) {
		error_format(&answer.reason, "that session has ended");
		handshake_dismiss(handshake, &answer);
	} else {
		answer.type = GREETING_WELCOME;
		answer.session = join->session;
		handshake_send(handshake, &answer);
		connector_stand_by(c);
		c->handlers->connected(c->arg, handshake_finish(c, handshake));
	}
}

static void answer_hello(struct connector *c, struct handshake *handshake,
			 const struct greeting *hello)
{
	struct greeting answer = greeting_for(c, GREETING_WELCOME);
	int ret = check(c, hello, GREETING_HELLO, &answer.reason);

	if (ret == 0 && is_superseded(c, hello)) {
		answer.type = GREETING_CROSSED;
		handshake_dismiss(handshake, &answer);
	} else if (ret != 0 || c->handlers->answer(c->arg, hello, &answer, &answer.reason) != 0) {
		complain(c, answer.reason.text);
		answer.type = GREETING_REFUSAL;
		handshake_dismiss(handshake, &answer);
	} else {
		handshake_send(handshake, &answer);
		succeed(c, handshake, hello);
	}
}

void connector_answer(struct connector *c, struct handshake *handshake,
		      const struct greeting *hello)
{
	if (hello->type == GREETING_JOIN) {
		answer_join(c, handshake, hello);
	} else {
		answer_hello(c, handshake, hello);
	}
}

static void on_call_greeted(void *arg, struct handshake *handshake, const struct greeting *hello)
{
	connector_answer(arg, handshake, hello);
}

static void on_call_failed(void *arg, struct handshake *handshake, int code, const char *reason)
{
	/* A peer hangs up on its own dial whenever it has taken ours. */
	if (code != ECONNRESET) {
		complain(arg, reason);
	}
	talloc_free(handshake);
}

static int call_destructor(struct call *call)
{
	call->connector->call = NULL;
	return 0;
}

bool connector_accept(struct connector *c, struct connection *connection)
{
	static const struct handshake_handlers handlers = {
		.greeted = on_call_greeted,
		.failed = on_call_failed,
	};
	struct call *call = talloc(c, struct call);

	if (call == NULL) {
		return false;
	}
	/* A peer has one dial at a time, so it has abandoned the earlier one. */
	if (c->call != NULL) {
		complain(c, "it has called again, and a path may have 1 unfinished handshake");
		talloc_free(c->call->handshake);
	}
	*call = (struct call){ .connector = c };
	call->handshake = handshake_new(c, c->self->timers, connection, &handlers, c);
	if (call->handshake == NULL) {
		talloc_free(call);
		return false;
	}
	c->call = talloc_steal(call->handshake, call);
	talloc_set_destructor(call, call_destructor);
	return true;
}

struct connector *connector_new(TALLOC_CTX *mem_ctx, const struct identity *self, uint32_t pnn,
				const struct connector_handlers *handlers, void *arg)
{
	struct connector *c = talloc(mem_ctx, struct connector);

	if (c == NULL) {
		return NULL;
	}
	*c = (struct connector){
		.self = self,
		.pnn = pnn,
		.handlers = handlers,
		.arg = arg,
	};
	c->pause = timer_new(c, self->timers, on_rested, c);
	if (c->pause == NULL) {
		talloc_free(c);
		return NULL;
	}
	rest(c);
	return c;
}
