#include "common/list.h"
#include "common/payload.h"
#include "server/link/transport.h"
#include "tests/fuzz/daemon/standins.h"

struct port {
	struct endpoint base;
	struct list link;
};

/* One end of a connection. */
struct wire {
	struct connection base;
	struct list link;
	const struct endpoint *endpoint;
	struct wire *other; /* NULL once that has hung up. */
	bool dials, established;
	struct list inbox;
	struct timer *turn;
};

struct message {
	struct list link;
	uint8_t *data;
};

static struct list ports = { &ports, &ports }, wires = { &wires, &wires };
static struct tampering pending;
static size_t tampered_size;
static uint64_t dials;

uint64_t wires_dials(void)
{
	return dials;
}

void wires_tamper(struct tampering tampering)
{
	pending = tampering;
	tampered_size = 0;
}

static void tamper(struct message *message)
{
	const size_t size = talloc_get_size(message->data), offset = pending.offset % (size + 1);
	const size_t end = offset + pending.bytes.size;

	if (pending.bytes.data == NULL || size < pending.least_size ||
	    (tampered_size != 0 && size != tampered_size)) {
		return;
	}
	if (pending.skip > 0) {
		pending.skip--;
		return;
	}
	if (end > 0 && (pending.cuts || end > size)) {
		message->data = talloc_realloc_size(message, message->data, end);
	}
	memcpy(message->data + offset, pending.bytes.data, pending.bytes.size);
	tampered_size = pending.repeats ? size : SIZE_MAX;
}

static void part(struct wire *wire)
{
	if (wire->other != NULL) {
		timer_start(wire->other->turn, 0);
		wire->other->other = NULL;
		wire->other = NULL;
	}
}

void wires_cut(void)
{
	list_for_each(link, &wires) {
		struct wire *wire = list_entry(link, struct wire, link);

		part(wire);
		timer_start(wire->turn, 0);
	}
}

static struct wire *wire_new(TALLOC_CTX *mem_ctx, const struct endpoint *endpoint,
			     const union address *peer);

/* Returns false if nobody listens. */
static bool reach(struct wire *wire)
{
	list_for_each(link, &ports) {
		struct endpoint *there = &list_entry(link, struct port, link)->base;

		if (address_same_host(&there->local, &wire->base.peer)) {
			struct wire *other = wire_new(there, there, &wire->endpoint->local);

			wire->other = other;
			other->other = wire;
			if (!there->accept(there->arg, &other->base)) {
				talloc_free(other);
			}
			return true;
		}
	}
	return false;
}

static void hand_over(struct wire *wire, struct message *message)
{
	const struct bytes bytes = bytes_of(message->data, talloc_get_size(message->data));

	list_remove(&message->link);
	talloc_steal(NULL, message);
	if (bytes.size <= wire->endpoint->max_message) {
		wire->base.handlers->message(wire->base.arg, bytes);
	} else {
		part(wire);
	}
	talloc_free(message);
}

/* One call at a time, as any may free the wire. */
static void take_turn(void *arg)
{
	struct wire *wire = arg;
	const struct connection *c = &wire->base;

	if (!wire->established && wire->dials && !reach(wire)) {
		c->handlers->closed(c->arg, ECONNREFUSED, "nobody listens");
	} else if (!wire->established) {
		wire->established = true;
		timer_start(wire->turn, 0);
		c->handlers->established(c->arg);
	} else if (!list_is_empty(&wire->inbox)) {
		timer_start(wire->turn, 0);
		hand_over(wire, list_entry(wire->inbox.next, struct message, link));
	} else if (wire->other == NULL) {
		list_remove(&wire->link);
		c->handlers->closed(c->arg, ECONNRESET, "reset");
	}
}

static int wire_destructor(struct wire *wire)
{
	list_remove(&wire->link);
	part(wire);
	return 0;
}

static struct wire *wire_new(TALLOC_CTX *mem_ctx, const struct endpoint *endpoint,
			     const union address *peer)
{
	struct wire *wire = talloc(mem_ctx, struct wire);

	*wire = (struct wire){
		.base = { .transport = &tcp_transport, .peer = *peer },
		.endpoint = endpoint,
		.turn = timer_new(wire, endpoint->timers, take_turn, wire),
	};
	list_init(&wire->inbox);
	list_append(&wires, &wire->link);
	talloc_set_destructor(wire, wire_destructor);
	timer_start(wire->turn, 0);
	return wire;
}

static int wire_dial(TALLOC_CTX *mem_ctx, struct endpoint *endpoint, const union address *peer,
		     struct connection **connection, UNUSED struct error *error)
{
	struct wire *wire = wire_new(mem_ctx, endpoint, peer);

	dials++;
	wire->dials = true;
	*connection = &wire->base;
	return 0;
}

static int wire_send(struct connection *connection, const struct iovec *iov, int count)
{
	struct wire *other = ((struct wire *)connection)->other;
	struct message *message;
	struct writer out;

	if (other == NULL) {
		return 0;
	}
	message = talloc_zero(other, struct message);
	out = payload_writer(message, iov_size(iov, count));
	for (int i = 0; i < count; i++) {
		write_bytes(&out, iov[i].iov_base, iov[i].iov_len);
	}
	message->data = out.data;
	tamper(message);
	list_append(&other->inbox, &message->link);
	timer_start(other->turn, 0);
	return 0;
}

static int port_destructor(struct port *port)
{
	list_remove(&port->link);
	return 0;
}

static int wire_listen(TALLOC_CTX *mem_ctx, const struct endpoint *settings,
		       struct endpoint **endpoint, UNUSED struct error *error)
{
	struct port *port = talloc_zero(mem_ctx, struct port);

	port->base = *settings;
	port->base.transport = &tcp_transport;
	list_append(&ports, &port->link);
	talloc_set_destructor(port, port_destructor);
	*endpoint = &port->base;
	return 0;
}

/* Frames are small, so that packets span them. */
const struct transport tcp_transport = {
	.name = "tcp",
	.best_size = 2 * KIB,
	.listen = wire_listen,
	.dial = wire_dial,
	.send = wire_send,
};

const struct transport ib_transport = { .name = "ib" };
