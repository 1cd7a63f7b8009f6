/*
 * libibwrapper: reliable, ordered messages over RDMA connections, on talloc and tevent.
 *
 * Calls that return int give 0 or a positive errno, and ibw_getLastError() then has the cause in
 * words. Callbacks come only from the event loop, never from inside an ibw_ call, and must not
 * run the loop themselves. A context and its connections belong to one thread.
 *
 * Contexts and connections are talloc objects, whose destructors are the library's. Either may be
 * freed at any moment, also inside any callback, and in either order. Freeing brings no callback
 * and drops what has not been sent. A forked child may free them, which only closes its copies of
 * the descriptors, and must make no other call on them.
 */
#pragma once

#include <stdint.h>
#include <sys/socket.h>
#include <talloc.h>
#include <tevent.h>

#pragma GCC visibility push(default)

#define IBW_MAX_MESSAGE (16U * 1024 * 1024)

/*
 * A setting for ibw_init(). Values are decimal numbers; these are the names and defaults.
 *
 *   max_send_wr         16       registered send buffers per connection
 *   max_recv_wr         16       registered receive buffers per connection
 *   recv_bufsize        32768    bytes in each; a message 16 bytes smaller needs no copy
 *   max_inline          256      largest SEND to pass inline, if the device can
 *   max_queued_bytes    4194304  overflow buffers per connection, before EAGAIN
 *   max_recv_message    16777216 a longer message from the peer ends the connection
 *   idle_ms             1000     unused overflow and reassembly buffers are freed after this
 *   connect_timeout_ms  5000     deadline for connecting, accepting and disconnecting
 *   keepalive_ms        2000     probe a silent peer at this interval; 0 turns it off
 *   keepalive_probes    5        unanswered probes that end the connection
 *   ack_timeout         17       the device resends after 4.096 us * 2^this, six times
 */
struct ibw_initattr {
	const char *name;
	const char *value;
};

enum ibw_state_ctx {
	IBWS_INIT,	      /* Not listening. It can connect. */
	IBWS_READY,	      /* Listening. */
	IBWS_CONNECT_REQUEST, /* Only during the callback that offers a new connection. */
	IBWS_STOPPED,	      /* ibw_stop() has finished. */
	IBWS_ERROR,	      /* The listener lost its device. IBWS_READY follows its return. */
};

/* The last two are final: all that is left to do with such a connection is to free it. */
enum ibw_state_conn {
	IBWC_INIT,
	IBWC_CONNECTED,
	IBWC_DISCONNECTED, /* One of the two sides closed it. */
	IBWC_ERROR,	   /* It broke, or could not be made. */
};

struct ibw_ctx {
	void *ctx_userdata;
	enum ibw_state_ctx state;
	struct ibw_endpoint *endpoint; /* Private. */
};

struct ibw_conn {
	struct ibw_ctx *ctx; /* Freeing the context makes this NULL and closes the connection. */
	void *conn_userdata;
	enum ibw_state_conn state;
	struct ibw_link *link; /* Private. */
};

/* Totals over all connections that a context has had. */
struct ibw_stats {
	uint64_t messages_sent;
	uint64_t messages_received;
	uint64_t bytes_sent;
	uint64_t bytes_received;
	uint64_t work_requests; /* SENDs posted. */
	uint64_t inline_sends;	/* Those of them that were inline. */
	uint64_t control_sends; /* Those of them that carried no message. */
	uint64_t doorbells;	/* Calls of ibv_post_send(). */
	uint64_t completions;	/* Of sends and receives. */
	uint64_t wakeups;	/* Completion events. */
	uint64_t copies;	/* Passes of memcpy() over a message, at either end. */
	uint64_t registrations;
	uint64_t overflow_allocations;
};

/*
 * Reports one of three things. The result is ignored.
 *
 * - conn is NULL: ctx->state has changed to IBWS_ERROR, back to IBWS_READY, or to IBWS_STOPPED.
 * - ctx->state is IBWS_CONNECT_REQUEST: conn is new, and a talloc child of ctx. Unless
 *   ibw_accept() succeeds inside the callback, the library rejects and frees it.
 * - Otherwise conn->state has changed. Each connection for which ibw_connect() or ibw_accept()
 *   succeeded reports IBWC_CONNECTED at most once, and then one final state.
 *
 * With IBWS_ERROR and with a final state, ibw_getLastError() gives the cause.
 */
typedef int (*ibw_connstate_fn_t)(struct ibw_ctx *ctx, struct ibw_conn *conn);

/*
 * Delivers one message, after IBWC_CONNECTED and before the final state. All that had arrived
 * when the connection ended is delivered first. buf is aligned to 8 bytes and lasts until the
 * callback returns, even if that frees conn. A result other than 0 ends the connection with
 * ECONNABORTED.
 */
typedef int (*ibw_receive_fn_t)(struct ibw_conn *conn, void *buf, int n);

/*
 * Makes a context without a talloc parent, or returns NULL with errno set. It needs no device
 * yet. ev must outlive it.
 */
struct ibw_ctx *ibw_init(const struct ibw_initattr *attr, int nattr, void *ctx_userdata,
			 ibw_connstate_fn_t connstate_fn, ibw_receive_fn_t receive_fn,
			 struct tevent_context *ev);

/* fn is called once after an EAGAIN from ibw_alloc_send_buf(), when that message would fit. */
void ibw_set_writable_fn(struct ibw_ctx *ctx, void (*fn)(struct ibw_conn *conn));

/*
 * Takes an IPv4 or IPv6 address and port to listen on. The address is also the source of outgoing
 * connections. ENODEV: the host or the address has no RDMA device. EADDRINUSE: the port is taken.
 * After a failure it may be called again.
 */
int ibw_bind(struct ibw_ctx *ctx, const struct sockaddr *addr);

/* Listens on the bound address, and does so anew when its device is removed and comes back. */
int ibw_listen(struct ibw_ctx *ctx, int backlog);

/* Accepts the connection on offer, which the caller then owns and may talloc_steal(). */
int ibw_accept(struct ibw_ctx *ctx, struct ibw_conn *conn, void *conn_userdata);

/* Makes a connection for one ibw_connect(), or returns NULL when out of memory. */
struct ibw_conn *ibw_conn_new(struct ibw_ctx *ctx, TALLOC_CTX *mem_ctx);

/* Starts to connect. If this call fails, no callback follows and conn can only be freed. */
int ibw_connect(struct ibw_conn *conn, const struct sockaddr *addr, void *conn_userdata);

/*
 * Sends what is queued, closes the connection and reports IBWC_DISCONNECTED; or IBWC_ERROR, if
 * the peer has not taken it all within connect_timeout_ms. It also cancels an attempt to connect.
 */
int ibw_disconnect(struct ibw_conn *conn);

/* Stops listening, disconnects every connection and then reports IBWS_STOPPED, which is final. */
int ibw_stop(struct ibw_ctx *ctx);

/*
 * Lends room for a message of up to len bytes, aligned to 8, until ibw_send(),
 * ibw_cancel_send_buf() or the freeing of conn. Several may be out at once, but one at a time
 * packs best. EAGAIN: the queue is full. EMSGSIZE: len is above IBW_MAX_MESSAGE. ENOTCONN: the
 * connection is not, or no longer, open for sending; in the latter case its final state is or
 * will be reported.
 */
int ibw_alloc_send_buf(struct ibw_conn *conn, void **buf, void **key, uint32_t len);

/*
 * Queues the first len bytes of a lent buffer; they leave in the next turn of the event loop.
 * Messages arrive in the order of these calls. The buffer is taken back even on failure, except
 * for EINVAL, which means that it was not lent or that len exceeds it. Never gives EAGAIN.
 */
int ibw_send(struct ibw_conn *conn, void *buf, void *key, uint32_t len);

/* Takes a lent buffer back unsent. */
int ibw_cancel_send_buf(struct ibw_conn *conn, void *buf, void *key);

/*
 * Why the connection ended, or 0 if it has not or if ibw_disconnect() ended it.
 *
 *   ECONNREFUSED  nobody listens at the peer, and only that
 *   EACCES        the listener did not accept
 *   EPROTO        the peer has another wire version, or broke the protocol
 *   EMSGSIZE      the peer began a message longer than max_recv_message
 *   EHOSTUNREACH  the address cannot be resolved or reached
 *   ETIMEDOUT     a deadline passed, or the peer fell silent
 *   ECONNRESET    the peer closed it
 *   ENETDOWN      the local port went down
 *   ENODEV        the local device is gone
 *   ENOBUFS       the listener lacks the resources for a connection
 */
int ibw_conn_errno(const struct ibw_conn *conn);

/* The peer's address, from the connect request or ibw_connect() until conn is freed. */
const struct sockaddr *ibw_conn_peer(const struct ibw_conn *conn);

void ibw_get_stats(const struct ibw_ctx *ctx, struct ibw_stats *stats);

/* The cause of this thread's latest failure. The next ibw_ call may overwrite it. */
const char *ibw_getLastError(void);

#pragma GCC visibility pop
