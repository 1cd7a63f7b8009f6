/*
 * The inner connection carries either the messages themselves or a stream of TLS records, and the
 * dialler's first bytes tell which. A dial that the peer turns down is made again with the old key,
 * and then plain if the file is open. Forcing that gains an attacker nothing, since the listener
 * would take the same from anybody.
 *
 * A connection that could do better is ended, so that its owner dials again: at each loading of the
 * keys, and if a scout finds that the peer takes a newer key after all. That peer was just starting
 * or reloading when it turned the first dial down.
 */
#include "server/link/secure/secure.h"

#include "common/log.h"
#include "server/link/secure/anteroom.h"
#include "server/link/secure/tunnel.h"

struct secure_endpoint {
	struct endpoint base;
	struct endpoint *inner;
	struct secure_settings security;
	struct transport plain, encrypted;
	size_t piece_size; /* Of the stream of records, in one inner message. */
	struct list anteroom;
	struct log_limit refusals;
};

enum stage {
	STAGE_CONNECTING,
	STAGE_SILENT, /* Incoming, and yet to show whether it is plain. */
	STAGE_HANDSHAKE,
	STAGE_OPEN,
	STAGE_ENDING, /* The timer tells the owner. */
};

struct secure_connection {
	struct connection base; /* Without handlers while it is in the anteroom. */
	struct secure_endpoint *endpoint;
	struct connection *inner;
	struct tunnel *tunnel; /* NULL if it is plain. */
	enum stage stage;
	unsigned attempt; /* The index of the key that it dials with; past the last, plain. */
	unsigned attempt_limit;
	struct secure_connection *scout;
	struct visitor visitor;
	struct keyring_user user;
	struct timer *timer;
	bool blocked;
	bool heard, scouted;
	bool *freed; /* Set while the owner's handlers run. */
	int end_code;
	struct error end_reason;
};

static const struct keys *keys_of(const struct secure_connection *c)
{
	return &c->endpoint->security.keyring->keys;
}

static const char *key_in_use(const struct secure_connection *c)
{
	return c->tunnel != NULL ? c->tunnel->key_id.text : "";
}

static bool is_visitor(const struct secure_connection *c)
{
	return list_is_linked(&c->visitor.link);
}

static void log_refusal(const struct secure_connection *c, const char *reason)
{
	if (log_limit_allows(&c->endpoint->refusals)) {
		log_warning("Refused a connection from %s over %s: %s",
			    address_host(&c->base.peer).text, c->base.transport->name, reason);
	}
}

static void close_now(struct secure_connection *c, int code, const char *reason)
{
	c->stage = STAGE_ENDING;
	timer_stop(c->timer);
	if (!is_visitor(c)) {
		list_remove(&c->user.link);
		c->base.handlers->closed(c->base.arg, code, reason);
		return;
	}
	/* A peer hangs up on its own dial whenever it has taken ours. */
	if (code != ECONNRESET) {
		log_refusal(c, reason);
	}
	talloc_free(c);
}

/* Safe anywhere, and it leaves an alert the time to go out. */
static void close_soon(struct secure_connection *c, int code, const char *reason)
{
	if (c->stage != STAGE_ENDING) {
		c->stage = STAGE_ENDING;
		c->end_code = code;
		error_format(&c->end_reason, "%s", reason);
		timer_start(c->timer, 0);
	}
}

static void on_timer(void *arg)
{
	struct secure_connection *c = arg;
	const struct error reason = c->end_reason;

	TALLOC_FREE(c->inner);
	if (c->stage == STAGE_ENDING) {
		close_now(c, c->end_code, reason.text);
	} else {
		close_now(c, ETIMEDOUT, "it has not authenticated in time");
	}
}

static int vet_keys(void *arg, const struct keys *keys, struct error *error)
{
	const struct secure_connection *c = arg;
	const struct address_text host = address_host(&c->base.peer);

	if (c->stage != STAGE_OPEN || !c->heard) {
		return 0;
	}
	if (c->tunnel == NULL && !keys->open) {
		return error_set(error, EBUSY,
				 "%s is connected without a key, and the file is not open",
				 host.text);
	}
	if (c->tunnel != NULL && keys_find(keys, key_in_use(c)) == NULL) {
		return error_set(error, EBUSY, "%s is connected with key %s, which the file lacks",
				 host.text, key_in_use(c));
	}
	return 0;
}

static void on_keys_loaded(void *arg)
{
	struct secure_connection *c = arg;
	const char *in_use = key_in_use(c);
	bool undecided = is_visitor(c) && in_use[0] == '\0';

	if (!undecided && strcmp(in_use, keys_of(c)->list[0].id.text) != 0) {
		close_soon(c, ECONNRESET, "the keys have been reloaded");
	}
}

/* What the inner connection does not take now stays in the tunnel, until `writable`. */
static void flush(struct secure_connection *c)
{
	struct fifo *output = &c->tunnel->output;
	int ret = 0;

	while (ret == 0 && output->size > 0) {
		struct iovec iov[TRANSPORT_MAX_PIECES];
		int count = fifo_peek(output, 0, c->endpoint->piece_size, iov, ARRAY_SIZE(iov));

		ret = c->inner->transport->send(c->inner, iov, count);
		if (ret == 0) {
			fifo_drop(output, iov_size(iov, count));
		}
	}
	/* After ENOTCONN comes `closed`, with a better reason. */
	if (ret != 0 && ret != EAGAIN && ret != ENOTCONN) {
		close_soon(c, ret, strerror(ret));
	}
}

static int encrypted_send(struct connection *connection, const struct iovec *iov, int count)
{
	struct secure_connection *c = (struct secure_connection *)connection;
	int ret;

	if (iov_size(iov, count) > TRANSPORT_MAX_MESSAGE) {
		return EMSGSIZE;
	}
	if (c->stage != STAGE_OPEN) {
		return ENOTCONN;
	}
	if (c->tunnel->output.size > 0) {
		c->blocked = true;
		return EAGAIN;
	}
	ret = tunnel_send(c->tunnel, iov, count);
	if (ret != 0) {
		close_soon(c, ret, "cannot encrypt a message");
		return ret;
	}
	flush(c);
	return 0;
}

static int plain_send(struct connection *connection, const struct iovec *iov, int count)
{
	struct secure_connection *c = (struct secure_connection *)connection;

	return c->stage == STAGE_OPEN ? c->inner->transport->send(c->inner, iov, count) : ENOTCONN;
}

static void on_writable(void *arg)
{
	struct secure_connection *c = arg;

	if (c->tunnel != NULL && c->stage != STAGE_ENDING) {
		flush(c);
		if (!c->blocked || c->tunnel->output.size > 0) {
			return;
		}
		c->blocked = false;
	}
	if (c->stage == STAGE_OPEN) {
		c->base.handlers->writable(c->base.arg);
	}
}

/* This may free the connection. */
static void establish(struct secure_connection *c)
{
	struct secure_endpoint *e = c->endpoint;

	c->stage = STAGE_OPEN;
	c->base.transport = c->tunnel != NULL ? &e->encrypted : &e->plain;
	c->base.key_id = c->tunnel != NULL ? key_in_use(c) : NULL;
	timer_stop(c->timer);
	if (is_visitor(c)) {
		list_remove(&c->visitor.link);
		if (!e->base.accept(e->base.arg, &c->base)) {
			talloc_free(c);
			return;
		}
	}
	c->base.handlers->established(c->base.arg);
}

static int start_tunnel(struct secure_connection *c, const struct key *key, struct error *error)
{
	const struct secure_endpoint *e = c->endpoint;

	return tunnel_new(c, e->security.keyring, key, e->base.max_message, &c->tunnel, error);
}

static void adopt(struct secure_connection *c, struct connection *inner);
static struct secure_connection *connection_new(TALLOC_CTX *mem_ctx, struct secure_endpoint *e,
						const union address *peer);

static int dial(struct secure_connection *c, struct error *error)
{
	struct endpoint *inner = c->endpoint->inner;
	const struct keys *keys = keys_of(c);
	struct connection *connection;
	int ret = c->attempt < keys->count ? start_tunnel(c, &keys->list[c->attempt], error) : 0;

	if (ret == 0 &&
	    (ret = inner->transport->dial(c, inner, &c->base.peer, &connection, error)) == 0) {
		c->stage = STAGE_CONNECTING;
		adopt(c, connection);
	}
	return ret;
}

static void handshake_failed(struct secure_connection *c, int code, const char *reason)
{
	const struct keys *keys = keys_of(c);
	struct error error;

	if (is_visitor(c) || ++c->attempt >= MIN(keys->count + keys->open, c->attempt_limit)) {
		close_soon(c, code, reason);
		return;
	}
	TALLOC_FREE(c->inner);
	TALLOC_FREE(c->tunnel);
	code = dial(c, &error);
	if (code != 0) {
		close_soon(c, code, error.text);
	}
}

/* This may free the connection. */
static void shake_hands(struct secure_connection *c, struct bytes *input)
{
	struct error error;
	int ret = tunnel_handshake(c->tunnel, input, &error);

	/* GnuTLS answers a hello only if that fits the key which it names. */
	c->visitor.has_key |=
		ret == EAGAIN && c->tunnel->output.size > 0 && c->tunnel->key_id.text[0] != '\0';
	flush(c);
	if (c->stage == STAGE_ENDING || ret == EAGAIN) {
		return;
	}
	if (ret == 0) {
		establish(c);
	} else {
		handshake_failed(c, ret, error.text);
	}
}

static void on_established(void *arg)
{
	struct secure_connection *c = arg;

	if (c->stage == STAGE_CONNECTING && c->tunnel != NULL) {
		c->stage = STAGE_HANDSHAKE;
		shake_hands(c, &(struct bytes){ 0 });
	} else if (c->stage == STAGE_CONNECTING) {
		establish(c);
	}
}

/* This may free the connection. */
static void classify(struct secure_connection *c, struct bytes first)
{
	struct error error;
	int ret;

	if (tunnel_is_hello(first)) {
		c->stage = STAGE_HANDSHAKE;
		ret = start_tunnel(c, NULL, &error);
		if (ret != 0) {
			close_soon(c, ret, error.text);
		}
	} else if (keys_allow_plain(keys_of(c))) {
		establish(c);
	} else {
		close_soon(c, EACCES, "it uses no key, and this node's key file is not open");
	}
}

static void decrypt(struct secure_connection *c, struct bytes *input, const bool *freed)
{
	while (!*freed && c->stage == STAGE_OPEN) {
		struct bytes message;
		struct error error;
		int ret = tunnel_receive(c->tunnel, input, &message, &error);

		if (ret == EAGAIN) {
			return;
		}
		if (ret == 0) {
			c->base.handlers->message(c->base.arg, message);
		} else {
			close_soon(c, ret, error.text);
		}
	}
}

static void on_scout_established(void *arg)
{
	struct secure_connection *c = arg;

	TALLOC_FREE(c->scout);
	close_soon(c, ECONNRESET, "it takes a newer key");
}

static void on_scout_closed(void *arg, UNUSED int code, UNUSED const char *reason)
{
	TALLOC_FREE(((struct secure_connection *)arg)->scout);
}

/* Makes the attempts that have failed once more, now that the peer has answered. */
static void send_scout(struct secure_connection *c)
{
	static const struct connection_handlers handlers = {
		.established = on_scout_established,
		.closed = on_scout_closed,
	};
	struct error ignored;

	c->scouted = true;
	c->scout = connection_new(c, c->endpoint, &c->base.peer);
	if (c->scout == NULL || dial(c->scout, &ignored) != 0) {
		TALLOC_FREE(c->scout);
		return;
	}
	c->scout->base.handlers = &handlers;
	c->scout->base.arg = c;
	c->scout->attempt_limit = c->attempt;
	timer_start(c->scout->timer, HANDSHAKE_TIMEOUT_MS);
}

static void on_message(void *arg, struct bytes input)
{
	struct secure_connection *c = arg;
	bool is_first = !c->heard, freed = false;

	c->heard = true;
	c->freed = &freed;
	if (c->stage == STAGE_SILENT) {
		classify(c, input);
	} else if (is_first && keys_of(c)->count == 0 && tunnel_is_hello(input)) {
		close_soon(c, EACCES, "it uses a key, and this node has no key file");
	}
	if (!freed && c->stage == STAGE_HANDSHAKE) {
		shake_hands(c, &input);
	}
	if (!freed && c->stage == STAGE_OPEN && c->tunnel == NULL) {
		c->base.handlers->message(c->base.arg, input);
	} else {
		decrypt(c, &input, &freed);
	}
	if (freed) {
		return; /* NOLINT(clang-analyzer-core.StackAddressEscape): the connection is gone.
			 */
	}
	c->freed = NULL;
	if (c->stage == STAGE_OPEN && c->attempt > 0 && !c->scouted) {
		send_scout(c);
	}
}

static void on_closed(void *arg, int code, const char *reason)
{
	struct secure_connection *c = arg;
	struct error error;

	/* Lengths outside TLS can be forged, and EMSGSIZE would cost the owner its session. */
	if (code == EMSGSIZE && c->tunnel != NULL) {
		code = EBADMSG;
	}
	if (c->stage == STAGE_HANDSHAKE && !is_visitor(c)) {
		error_format(&error, "it does not take this node's key, or has none: %s", reason);
		handshake_failed(c, code, error.text);
	} else if (c->stage != STAGE_ENDING) {
		close_now(c, code, reason);
	}
}

static void adopt(struct secure_connection *c, struct connection *inner)
{
	static const struct connection_handlers handlers = {
		.established = on_established,
		.message = on_message,
		.writable = on_writable,
		.closed = on_closed,
	};

	inner->handlers = &handlers;
	inner->arg = c;
	c->inner = talloc_steal(c, inner);
}

static int connection_destructor(struct secure_connection *c)
{
	list_remove(&c->visitor.link);
	list_remove(&c->user.link);
	if (c->freed != NULL) {
		*c->freed = true;
	}
	return 0;
}

static struct secure_connection *connection_new(TALLOC_CTX *mem_ctx, struct secure_endpoint *e,
						const union address *peer)
{
	struct secure_connection *c = talloc(mem_ctx, struct secure_connection);

	if (c == NULL) {
		return NULL;
	}
	*c = (struct secure_connection){
		.base = { .transport = &e->plain, .peer = *peer },
		.endpoint = e,
		.stage = STAGE_CONNECTING,
		.attempt_limit = MAX_KEYS + 1,
		.visitor = { .peer = &c->base.peer },
		.user = { .vet = vet_keys, .loaded = on_keys_loaded, .arg = c },
		.timer = timer_new(c, e->base.timers, on_timer, c),
	};
	keyring_watch(e->security.keyring, &c->user);
	talloc_set_destructor(c, connection_destructor);
	if (c->timer == NULL) {
		TALLOC_FREE(c);
	}
	return c;
}

static void seat(struct secure_connection *c)
{
	struct visitor *visitor = anteroom_enter(&c->endpoint->anteroom, &c->visitor);

	c->stage = STAGE_SILENT;
	timer_start(c->timer, HANDSHAKE_TIMEOUT_MS);
	if (visitor != NULL) {
		close_now(list_entry(visitor, struct secure_connection, visitor), EBUSY,
			  "too many handshakes are unfinished");
	}
}

static bool on_accept(void *arg, struct connection *inner)
{
	struct secure_endpoint *e = arg;
	struct secure_connection *c = e->security.expects(e->security.arg, &inner->peer)
					      ? connection_new(e, e, &inner->peer)
					      : NULL;

	if (c == NULL) {
		return false;
	}
	if (keys_of(c)->count > 0) {
		seat(c);
	} else if (!e->base.accept(e->base.arg, &c->base)) {
		talloc_free(c);
		return false;
	}
	adopt(c, inner);
	return true;
}

static int secure_dial(TALLOC_CTX *mem_ctx, struct endpoint *endpoint, const union address *peer,
		       struct connection **connection, struct error *error)
{
	struct secure_connection *c =
		connection_new(mem_ctx, (struct secure_endpoint *)endpoint, peer);
	int ret = c != NULL ? dial(c, error) : error_no_memory(error);

	if (ret != 0) {
		talloc_free(c);
		return ret;
	}
	*connection = &c->base;
	return 0;
}

static void secure_count(const struct endpoint *endpoint, struct endpoint_counters *counters)
{
	const struct endpoint *inner = ((const struct secure_endpoint *)endpoint)->inner;

	inner->transport->count(inner, counters);
}

static void make_tables(struct secure_endpoint *e, const struct transport *inner)
{
	e->plain = (struct transport){
		.name = inner->name,
		.best_size = inner->best_size,
		.dial = secure_dial,
		.send = plain_send,
		.count = inner->count != NULL ? secure_count : NULL,
	};
	e->encrypted = e->plain;
	e->encrypted.best_size = tunnel_capacity(e->piece_size);
	e->encrypted.send = encrypted_send;
	e->base.transport = &e->plain;
}

int secure_listen(TALLOC_CTX *mem_ctx, const struct transport *inner,
		  const struct endpoint *settings, const struct secure_settings *security,
		  struct endpoint **endpoint, struct error *error)
{
	struct endpoint inner_settings = *settings;
	struct secure_endpoint *e;
	int ret;

	if (security->keyring == NULL) {
		return inner->listen(mem_ctx, settings, endpoint, error);
	}
	e = talloc(mem_ctx, struct secure_endpoint);
	if (e == NULL) {
		return error_no_memory(error);
	}
	*e = (struct secure_endpoint){
		.base = *settings,
		.security = *security,
		.piece_size = MIN(inner->best_size, settings->max_message),
	};
	list_init(&e->anteroom);
	make_tables(e, inner);
	inner_settings.accept = on_accept;
	inner_settings.arg = e;
	ret = inner->listen(e, &inner_settings, &e->inner, error);
	if (ret != 0) {
		talloc_free(e);
		return ret;
	}
	*endpoint = &e->base;
	return 0;
}
