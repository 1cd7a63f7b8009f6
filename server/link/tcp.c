/* The TCP transport. Each message goes behind a u32 length that counts itself. */
#include "server/link/transport.h"

#include <assert.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "common/acceptor.h"
#include "common/stream.h"

#define LENGTH_SIZE sizeof(uint32_t)

/* Kept small: what waits here can no longer be overtaken by more urgent traffic. */
#define QUEUE_LIMIT (64 * KIB)

struct tcp_connection {
	struct connection base;
	const struct endpoint *endpoint;
	int fd;			 /* Until the stream has it. */
	struct tevent_fd *early; /* Waits for the socket to be connected. */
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

static void on_connected(struct tevent_context *ev, UNUSED struct tevent_fd *fde,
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
	if (code == 0) {
		c->stream = stream_new(c, ev, c->fd, c->endpoint->max_message + LENGTH_SIZE,
				       &stream_handlers, c);
		c->fd = -1;
		code = c->stream != NULL ? 0 : ENOMEM;
	}
	if (code != 0) {
		c->base.handlers->closed(c->base.arg, code, strerror(code));
		return;
	}
	stream_use_poller(c->stream, c->endpoint->poller);
	c->base.handlers->established(c->base.arg);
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
static struct tcp_connection *connection_new(TALLOC_CTX *mem_ctx, const struct endpoint *endpoint,
					     int fd, const union address *peer)
{
	struct tcp_connection *c = talloc(mem_ctx, struct tcp_connection);

	if (c == NULL) {
		close(fd);
		return NULL;
	}
	*c = (struct tcp_connection){
		.base = { .transport = &tcp_transport, .peer = *peer },
		.endpoint = endpoint,
		.fd = fd,
	};
	talloc_set_destructor(c, connection_destructor);
	/* tevent reports a failed connect only to those who also wait to read. */
	c->early = tevent_add_fd(timers_events(endpoint->timers), c, fd,
				 TEVENT_FD_READ | TEVENT_FD_WRITE, on_connected, c);
	if (c->early == NULL) {
		TALLOC_FREE(c);
	}
	return c;
}

static void on_accept(void *arg, int fd, const struct sockaddr *from)
{
	struct endpoint *endpoint = arg;
	union address peer = address_of(from);
	struct tcp_connection *c = connection_new(endpoint, endpoint, fd, &peer);

	if (c != NULL && !endpoint->accept(endpoint->arg, &c->base)) {
		talloc_free(c);
	}
}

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

static int tcp_listen(TALLOC_CTX *mem_ctx, const struct endpoint *settings,
		      struct endpoint **endpoint, struct error *error)
{
	struct endpoint *e = talloc(mem_ctx, struct endpoint);
	int fd;

	if (e == NULL) {
		return error_no_memory(error);
	}
	*e = *settings;
	e->transport = &tcp_transport;
	fd = bound_socket(&e->local, SOL_SOCKET, SO_REUSEADDR);
	if (fd < 0 || acceptor_new(e, e->timers, fd, on_accept, e) == NULL) {
		int code = error_system(error, "cannot listen on %s",
					address_host_port(&e->local).text);

		talloc_free(e);
		return code;
	}
	*endpoint = e;
	return 0;
}

static int tcp_dial(TALLOC_CTX *mem_ctx, struct endpoint *endpoint, const union address *peer,
		    struct connection **connection, struct error *error)
{
	union address source = address_with_port(&endpoint->local, 0);
	int fd = bound_socket(&source, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT);
	struct tcp_connection *c;
	int code;

	if (fd < 0) {
		return error_system(error, "cannot dial from %s", address_host(&source).text);
	}
	code = connect(fd, &peer->any, address_size(peer)) == 0 || errno == EINPROGRESS ? 0 : errno;
	c = connection_new(mem_ctx, endpoint, fd, peer);
	if (c == NULL) {
		return error_no_memory(error);
	}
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
