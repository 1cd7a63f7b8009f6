/* The RDMA transport: a thin layer over libibwrapper, whose messages are ours. */
#include "server/link/transport.h"

#include <errno.h>
#include <stdio.h>

#include "common/log.h"
#include "common/wire.h"
#include "ib/ibwrapper.h"

#define BACKLOG 128

struct ib_endpoint {
	struct endpoint base;
	struct ibw_ctx *ctx;
};

struct ib_connection {
	struct connection base;
	struct ibw_conn *conn;
};

static struct ib_connection *connection_new(TALLOC_CTX *mem_ctx, const union address *peer)
{
	struct ib_connection *c = talloc_zero(mem_ctx, struct ib_connection);

	if (c != NULL) {
		c->base = (struct connection){ .transport = &ib_transport, .peer = *peer };
	}
	return c;
}

static void on_request(struct ib_endpoint *e, struct ibw_conn *conn)
{
	union address peer = address_of(ibw_conn_peer(conn));
	struct ib_connection *c = connection_new(e, &peer);

	if (c == NULL || !e->base.accept(e->base.arg, &c->base)) {
		talloc_free(c);
	} else if (ibw_accept(e->ctx, conn, c) == 0) {
		c->conn = talloc_steal(c, conn);
	} else {
		c->base.handlers->closed(c->base.arg, ECONNABORTED, ibw_getLastError());
	}
}

static void on_listener_state(const struct ib_endpoint *e)
{
	struct address_text local = address_host_port(&e->base.local);

	if (e->ctx->state == IBWS_ERROR) {
		log_error("Not listening on %s over ib: %s", local.text, ibw_getLastError());
	} else if (e->ctx->state == IBWS_READY) {
		log_notice("Listening on %s over ib again", local.text);
	}
}

static int on_state(struct ibw_ctx *ctx, struct ibw_conn *conn)
{
	struct connection *c = conn != NULL ? conn->conn_userdata : NULL;
	struct error cause;

	if (conn == NULL) {
		on_listener_state(ctx->ctx_userdata);
	} else if (ctx->state == IBWS_CONNECT_REQUEST) {
		on_request(ctx->ctx_userdata, conn);
	} else if (conn->state == IBWC_CONNECTED) {
		c->handlers->established(c->arg);
	} else {
		error_format(&cause, "%s", ibw_getLastError());
		c->handlers->closed(c->arg, ibw_conn_errno(conn), cause.text);
	}
	return 0;
}

static int on_receive(struct ibw_conn *conn, void *buffer, int size)
{
	struct connection *c = conn->conn_userdata;

	c->handlers->message(c->arg, bytes_of(buffer, size));
	return 0;
}

static void on_writable(struct ibw_conn *conn)
{
	struct connection *c = conn->conn_userdata;

	c->handlers->writable(c->arg);
}

static int ib_listen(TALLOC_CTX *mem_ctx, const struct endpoint *settings,
		     struct endpoint **endpoint, struct error *error)
{
	char max_message[sizeof("4294967295")];
	/* Whoever uses a transport has keepalives of its own, and wants a short queue below it. */
	const struct ibw_initattr attributes[] = {
		{ "keepalive_ms", "0" },
		{ "max_queued_bytes", "262144" },
		{ "max_recv_message", max_message },
	};
	struct ib_endpoint *e = talloc(mem_ctx, struct ib_endpoint);
	int ret;

	if (e == NULL) {
		return error_no_memory(error);
	}
	snprintf(max_message, sizeof(max_message), "%zu",
		 MIN(settings->max_message, IBW_MAX_MESSAGE));
	e->base = *settings;
	e->base.transport = &ib_transport;
	e->ctx = ibw_init(attributes, ARRAY_SIZE(attributes), e, on_state, on_receive,
			  timers_events(settings->timers));
	ret = talloc_steal(e, e->ctx) != NULL ? ibw_bind(e->ctx, &settings->local.any) : ENOMEM;
	if (ret == 0) {
		ibw_set_writable_fn(e->ctx, on_writable);
		ret = ibw_listen(e->ctx, BACKLOG);
	}
	if (ret != 0) {
		error_format(error, "cannot listen on %s over ib: %s",
			     address_host_port(&settings->local).text, ibw_getLastError());
		talloc_free(e);
		return ret;
	}
	*endpoint = &e->base;
	return 0;
}

static int ib_dial(TALLOC_CTX *mem_ctx, struct endpoint *endpoint, const union address *peer,
		   struct connection **connection, struct error *error)
{
	struct ib_endpoint *e = (struct ib_endpoint *)endpoint;
	struct ib_connection *c = connection_new(mem_ctx, peer);
	int ret;

	if (c == NULL) {
		return error_no_memory(error);
	}
	c->conn = ibw_conn_new(e->ctx, c);
	ret = c->conn != NULL ? ibw_connect(c->conn, &peer->any, c) : ENOMEM;
	if (ret != 0) {
		error_format(error, "%s", ibw_getLastError());
		talloc_free(c);
		return ret;
	}
	*connection = &c->base;
	return 0;
}

static int ib_send(struct connection *connection, const struct iovec *iov, int count)
{
	struct ibw_conn *conn = ((struct ib_connection *)connection)->conn;
	size_t size = iov_size(iov, count);
	struct writer out;
	void *buffer, *key;
	int ret;

	if (size > TRANSPORT_MAX_MESSAGE) {
		return EMSGSIZE;
	}
	ret = conn != NULL ? ibw_alloc_send_buf(conn, &buffer, &key, size) : ENOTCONN;
	if (ret != 0) {
		return ret;
	}
	out = writer_of(buffer, size);
	for (int i = 0; i < count; i++) {
		write_bytes(&out, iov[i].iov_base, iov[i].iov_len);
	}
	return ibw_send(conn, buffer, key, size);
}

static void ib_count(const struct endpoint *endpoint, struct endpoint_counters *counters)
{
	struct ibw_stats stats;

	ibw_get_stats(((const struct ib_endpoint *)endpoint)->ctx, &stats);
	*counters = (struct endpoint_counters){
		.work_requests = stats.work_requests,
		.doorbells = stats.doorbells,
		.completions = stats.completions,
		.copies = stats.copies + stats.messages_sent, /* ib_send() makes one itself. */
		.registrations = stats.registrations,
	};
}

const struct transport ib_transport = {
	.name = "ib",
	.best_size = 32 * KIB - 16, /* What one registered buffer holds. */
	.listen = ib_listen,
	.dial = ib_dial,
	.send = ib_send,
	.count = ib_count,
};
