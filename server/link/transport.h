/*
 * A transport carries whole messages, reliably and in order, over connections between two
 * addresses. Endpoints and connections are talloc objects: freeing one closes it, at any
 * moment and without a further callback. Handlers are called from the event loop only.
 */
#pragma once

#include "common/address.h"
#include "common/config.h"
#include "common/error.h"
#include "common/poller.h"
#include "common/timer.h"
#include "common/util.h"

#define TRANSPORT_MAX_MESSAGE (16 * MIB)
#define TRANSPORT_MAX_PIECES 16

/* For each layer's opening of a connection. Long enough for TCP to repeat a lost SYN twice. */
#define HANDSHAKE_TIMEOUT_MS 4000

struct connection;

/* Each may free the connection. */
struct connection_handlers {
	/* The first call, for dialled and accepted connections alike. Sending may begin. */
	void (*established)(void *arg);

	/* `message` lasts until the handler returns or frees the connection. */
	void (*message)(void *arg, struct bytes message);

	/* There is room again after EAGAIN. */
	void (*writable)(void *arg);

	/* The last call. `code` is ECONNREFUSED only if nobody listens at the dialled address. */
	void (*closed)(void *arg, int code, const char *reason);
};

/* What every transport's connection begins with. The owner may change `handlers` and `arg`. */
struct connection {
	const struct transport *transport;
	union address peer;
	unsigned path;	    /* For the owner: see ports.h. */
	const char *key_id; /* Of the key that protects it, once it is established; or NULL. */
	const struct connection_handlers *handlers;
	void *arg;
};

/*
 * Offers an incoming connection. To take it, set its handlers, give it a talloc parent and
 * return true. Otherwise it is refused and freed. The callback may free other connections.
 */
typedef bool (*endpoint_accept_fn)(void *arg, struct connection *connection);

/* What every transport's endpoint begins with. It must outlive its connections. */
struct endpoint {
	struct poller *poller; /* Optional. */
	const struct transport *transport;
	struct timers *timers;
	union address local;
	size_t max_message; /* A longer incoming message closes its connection. */
	bool knocks;	    /* Stock CTDB may be on the other side: see knock.h. */
	endpoint_accept_fn accept;
	void *arg;
};

/* Running totals of the device work behind an endpoint's messages. */
struct endpoint_counters {
	uint64_t work_requests, doorbells, completions, copies, registrations;
};

struct transport {
	const char *name;

	/* Messages up to this size are the cheapest to move. */
	size_t best_size;

	/*
	 * Listens as `settings` says. Gives EADDRINUSE for a taken port, and ENODEV if this
	 * transport cannot use the address.
	 */
	int (*listen)(TALLOC_CTX *mem_ctx, const struct endpoint *settings,
		      struct endpoint **endpoint, struct error *error);

	/* Dials from the endpoint's address. The caller sets the handlers and the deadline. */
	int (*dial)(TALLOC_CTX *mem_ctx, struct endpoint *endpoint, const union address *peer,
		    struct connection **connection, struct error *error);

	/*
	 * Copies and queues one message of up to TRANSPORT_MAX_PIECES pieces. Returns 0, EAGAIN,
	 * EMSGSIZE, or another errno if the connection is unusable.
	 */
	int (*send)(struct connection *connection, const struct iovec *iov, int count);

	/* NULL where the work is the kernel's. */
	void (*count)(const struct endpoint *endpoint, struct endpoint_counters *counters);
};

extern const struct transport tcp_transport;
extern const struct transport ib_transport;

static inline const struct transport *transport_of(enum link_kind kind)
{
	return kind == LINK_IB ? &ib_transport : &tcp_transport;
}
