/* The TCP transport. Each message goes behind a u32 length that counts itself. */
#include "server/link/transport.h"

#include <assert.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "common/acceptor.h"
#include "common/stream.h"
#include "server/link/knock.h"

#define LENGTH_SIZE sizeof(uint32_t)

/* Kept small: what waits here can no longer be overtaken by more urgent traffic. */
#define QUEUE_LIMIT (64 * KIB)

struct tcp_endpoint {
	struct endpoint base;
	struct knocks *knocks;
};

struct tcp_connection {
	struct connection base;
	const struct tcp_endpoint *endpoint;
	bool dialled;
	int fd;		   /* Until the stream has it. */
	TALLOC_CTX *early; /* Waits for the socket to be connected, and then for the knock. */
	int early_error;
	struct stream *stream;
	bool blocked;
};

static bool on_packet(void *arg, struct bytes packet)
{
	struct connection *c = arg;

	c->handlers->message(c->arg,
			     bytes_of(packet.data + LENGTH_SIZE, packet.size - LENGTH_SIZE));
	return true;
}

static void on_drained(void *arg)
{
	struct tcp_connection *c = arg;

	if (c->blocked && stream_queued(c->stream) < QUEUE_LIMIT) {
		c->blocked = false;
		c->base.handlers->writable(c->base.arg);
	}
}

static void on_closed(void *arg, int code, const char *reason)
{
	struct connection *c = arg;

	c->handlers->closed(c->arg, code == 0 || code == ECONNREFUSED ? ECONNRESET : code, reason);
}

static const struct stream_handlers stream_handlers = {
	.packet = on_packet,
	.drained = on_drained,
	.closed = on_closed,
};

/* Returns a socket bound to `address` with `option` switched on, or -1 with errno set. */
static int bound_socket(const union address *address, int level, int option)
{
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int on = 1;

	if (fd >= 0 && (setsockopt(fd, level, option, &on, sizeof(on)) != 0 ||
			bind(fd, &address->any, address_size(address)) != 0)) {
		int code = errno;

		close(fd);
		errno = code;
		return -1;
	}
	return fd;
}

static void fail(struct tcp_connection *c, int code, const char *reason)
{
	c->base.handlers->closed(c->base.arg, code, reason);
}

static void establish(struct tcp_connection *c)
{
	const struct endpoint *e = &c->endpoint->base;

	c->stream = stream_new(c, timers_events(e->timers), c->fd, e->max_message + LENGTH_SIZE,
			       &stream_handlers, c);
	c->fd = -1;
	if (c->stream == NULL) {
		fail(c, ENOMEM, strerror(ENOMEM));
		return;
	}
	stream_use_poller(c->stream, e->poller);
	c->base.handlers->established(c->base.arg);
}

static void on_knock(void *arg, enum knock_result result)
{
	struct tcp_connection *c = arg;

	TALLOC_FREE(c->early);
	if (result == KNOCK_DONE) {
		establish(c);
	} else if (result == KNOCK_BY_STOCK) {
		fail(c, EPROTO, STOCK_DAEMON);
	} else {
		fail(c, ECONNRESET, "closed by the other side");
	}
}

static void on_connected(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
			 UNUSED uint16_t flags, void *arg)
{
	struct tcp_connection *c = arg;
	int code = c->early_error, on = 1;
	socklen_t size = sizeof(code);

	TALLOC_FREE(c->early);
	if (code == 0 && (getsockopt(c->fd, SOL_SOCKET, SO_ERROR, &code, &size) != 0 ||
			  setsockopt(c->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) != 0)) {
		code = errno;
	}
	if (code == 0 && c->endpoint->base.knocks) {
		c->early = knock_new(c, c->endpoint->knocks, c->fd, &c->base.peer, c->dialled,
				     on_knock, c);
		code = c->early != NULL ? 0 : ENOMEM;
	}
	if (code != 0) {
		fail(c, code, strerror(code));
	} else if (c->early == NULL) {
		establish(c);
	}
}

static int connection_destructor(struct tcp_connection *c)
{
	TALLOC_FREE(c->early);
	if (c->fd >= 0) {
		close(c->fd);
	}
	return 0;
}

/* Takes over `fd`, also on failure. */
static struct tcp_connection *connection_new(TALLOC_CTX *mem_ctx, const struct tcp_endpoint *e,
					     int fd, const union address *peer)
{
	struct tcp_connection *c = talloc(mem_ctx, struct tcp_connection);

	if (c == NULL) {
		close(fd);
		return NULL;
	}
	*c = (struct tcp_connection){
		.base = { .transport = &tcp_transport, .peer = *peer },
		.endpoint = e,
		.fd = fd,
	};
	talloc_set_destructor(c, connection_destructor);
	/* tevent reports a failed connect only to those who also wait to read. */
	c->early = tevent_add_fd(timers_events(e->base.timers), c, fd,
				 TEVENT_FD_READ | TEVENT_FD_WRITE, on_connected, c);
	if (c->early == NULL) {
		TALLOC_FREE(c);
	}
	return c;
}

static void on_accept(void *arg, int fd, const struct sockaddr *from)
{
	struct tcp_endpoint *e = arg;
	union address peer = address_of(from);
	struct tcp_connection *c = connection_new(e, e, fd, &peer);

	if (c != NULL && !e->base.accept(e->base.arg, &c->base)) {
		talloc_free(c);
	}
}

static int tcp_listen(TALLOC_CTX *mem_ctx, const struct endpoint *settings,
		      struct endpoint **endpoint, struct error *error)
{
	struct tcp_endpoint *e = talloc(mem_ctx, struct tcp_endpoint);
	int fd;

	if (e == NULL || (e->knocks = knocks_new(e, settings->timers)) == NULL) {
		talloc_free(e);
		return error_no_memory(error);
	}
	e->base = *settings;
	e->base.transport = &tcp_transport;
	fd = bound_socket(&settings->local, SOL_SOCKET, SO_REUSEADDR);
	if (fd < 0 || acceptor_new(e, settings->timers, fd, on_accept, e) == NULL) {
		int code = error_system(error, "cannot listen on %s",
					address_host_port(&settings->local).text);

		talloc_free(e);
		return code;
	}
	*endpoint = &e->base;
	return 0;
}

static int tcp_dial(TALLOC_CTX *mem_ctx, struct endpoint *endpoint, const union address *peer,
		    struct connection **connection, struct error *error)
{
	const struct tcp_endpoint *e = (struct tcp_endpoint *)endpoint;
	const union address source = address_with_port(&endpoint->local, 0);
	struct tcp_connection *c;
	int fd, code;

	if (knocks_found_stock(e->knocks, peer)) {
		return error_set(error, EPROTO, STOCK_DAEMON);
	}
	fd = bound_socket(&source, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT);
	if (fd < 0) {
		return error_system(error, "cannot dial from %s", address_host(&source).text);
	}
	code = connect(fd, &peer->any, address_size(peer)) == 0 || errno == EINPROGRESS ? 0 : errno;
	c = connection_new(mem_ctx, e, fd, peer);
	if (c == NULL) {
		return error_no_memory(error);
	}
	c->dialled = true;
	c->early_error = code;
	*connection = &c->base;
	return 0;
}

static int tcp_send(struct connection *connection, const struct iovec *iov, int count)
{
	struct tcp_connection *c = (struct tcp_connection *)connection;
	struct iovec pieces[1 + TRANSPORT_MAX_PIECES];
	size_t size = iov_size(iov, count);
	uint32_t length = LENGTH_SIZE + size;

	assert(count <= TRANSPORT_MAX_PIECES);
	if (size > TRANSPORT_MAX_MESSAGE) {
		return EMSGSIZE;
	}
	if (c->stream == NULL) {
		return ENOTCONN;
	}
	if (stream_queued(c->stream) >= QUEUE_LIMIT) {
		c->blocked = true;
		return EAGAIN;
	}
	pieces[0] = iov_of(&length, LENGTH_SIZE);
	for (int i = 0; i < count; i++) {
		pieces[1 + i] = iov[i];
	}
	stream_write(c->stream, pieces, 1 + count);
	return 0;
}

const struct transport tcp_transport = {
	.name = "tcp",
	.best_size = 256 * KIB,
	.listen = tcp_listen,
	.dial = tcp_dial,
	.send = tcp_send,
};
