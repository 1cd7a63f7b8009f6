/*
 * The connecting side goes through ADDR_RESOLVED and ROUTE_RESOLVED, sends its hello, and finds
 * the other's in ESTABLISHED. The accepting side finds the hello in CONNECT_REQUEST, and is
 * established by the event of that name or by the first frame, whichever it sees first.
 */
#include "ib/handshake.h"

#include <errno.h>
#include <string.h>

#include "ib/link.h"
#include "ib/listener.h"

/* The fields have three bits, and 7 means "for ever". */
#define TRANSPORT_RETRIES 6
#define RNR_RETRIES 7

/*
 * The kernel can miss a quick answer from the neighbour, and then sits out the whole timeout before
 * it looks again. So the timeout is short, and resolving is repeated until the deadline.
 */
#define RESOLVE_MS 50

/* The status of REJECTED on InfiniBand and RoCE. iWARP gives a negative errno. */
#define REJECT_INVALID_SERVICE_ID 8
#define REJECT_BY_CONSUMER 28

void ibw_handshake_reject(struct rdma_cm_id *id, enum ibw_refusal refusal)
{
	uint8_t data[IBW_REFUSAL_SIZE];

	ibw_refusal_encode(data, refusal);
	rdma_reject(id, data, sizeof(data));
}

/* say is rdma_connect() or rdma_accept(). */
static int send_hello(struct ibw_link *link,
		      int (*say)(struct rdma_cm_id *, struct rdma_conn_param *))
{
	const struct ibw_options *options = &link->endpoint->options;
	struct ibw_hello hello = { (uint16_t)options->max_recv_wr, options->recv_bufsize };
	uint8_t ack_timeout = (uint8_t)options->ack_timeout;
	uint8_t data[IBW_HELLO_SIZE];
	struct rdma_conn_param param = {
		.private_data = data,
		.private_data_len = sizeof(data),
		.retry_count = TRANSPORT_RETRIES,
		.rnr_retry_count = RNR_RETRIES,
	};
	int err;

	/* Where the kernel lacks this option, the path's own timeout applies. */
	rdma_set_option(link->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &ack_timeout,
			sizeof(ack_timeout));
	err = ibw_link_open_queues(link);
	if (err != 0) {
		return err;
	}
	ibw_hello_encode(data, &hello);
	return say(link->id, &param) != 0 ? ibw_error_errno("start the RDMA connection") : 0;
}

static int unreachable(int err)
{
	return ibw_error(
		EHOSTUNREACH,
		"the peer cannot be reached over RDMA (%s); check its address and the fabric",
		strerror(err));
}

static int resolve_address(struct ibw_link *link)
{
	struct ibw_endpoint *endpoint = link->endpoint;
	union ibw_address source = ibw_address_without_port(&endpoint->address);
	bool has_source = endpoint->bound && !ibw_address_is_wildcard(&source);

	if (has_source && source.any.sa_family != link->peer.any.sa_family) {
		return ibw_error(EAFNOSUPPORT,
				 "the peer and the bound address differ in IP version");
	}
	if (rdma_resolve_addr(link->id, has_source ? &source.any : NULL, &link->peer.any,
			      RESOLVE_MS) == 0) {
		return 0;
	}
	if (has_source && (errno == ENODEV || errno == EADDRNOTAVAIL)) {
		return ibw_error_no_device(&endpoint->address);
	}
	return unreachable(errno);
}

static int start_connecting(struct ibw_link *link, const struct sockaddr *addr)
{
	int err = ibw_endpoint_check_running(link->endpoint);

	if (err == 0) {
		err = ibw_address_copy(&link->peer, addr);
	}
	if (err == 0) {
		err = ibw_endpoint_create_id(link->endpoint, link, &link->id);
	}
	return err != 0 ? err : resolve_address(link);
}

int ibw_connect(struct ibw_conn *conn, const struct sockaddr *addr, void *conn_userdata)
{
	struct ibw_link *link = conn->link;
	int err;

	if (link->phase != IBW_NEW) {
		return ibw_error(EINVAL, "the connection has been used, or its context freed");
	}
	conn->conn_userdata = conn_userdata;
	err = start_connecting(link, addr);
	if (err != 0) {
		ibw_link_close(link);
		link->ending.err = err;
		conn->state = IBWC_ERROR;
		return err;
	}
	link->phase = IBW_CONNECTING;
	ibw_timer_set(&link->deadline, link->endpoint->options.connect_timeout_ms);
	return 0;
}

int ibw_accept(struct ibw_ctx *ctx, struct ibw_conn *conn, void *conn_userdata)
{
	struct ibw_link *link = conn->link;
	int err = ibw_endpoint_check_running(ctx->endpoint);

	if (err != 0) {
		return err;
	}
	if (link->phase != IBW_OFFERED || conn->ctx != ctx ||
	    link->refusal != IBW_REFUSAL_DECLINED) {
		return ibw_error(EINVAL, "the connection is not on offer");
	}
	err = send_hello(link, rdma_accept);
	if (err != 0) {
		link->refusal = IBW_REFUSAL_RESOURCES;
		return err;
	}
	conn->conn_userdata = conn_userdata;
	link->phase = IBW_ACCEPTING;
	ibw_timer_set(&link->deadline, link->endpoint->options.connect_timeout_ms);
	return 0;
}

static void offer(struct ibw_endpoint *endpoint, struct ibw_link *link)
{
	struct ibw_ctx *ctx = endpoint->ctx;
	bool endpoint_freed = false;

	ibw_link_hold(link);
	endpoint->freed = &endpoint_freed;
	ctx->state = IBWS_CONNECT_REQUEST;
	endpoint->connstate_fn(ctx, link->conn);
	if (!endpoint_freed) {
		endpoint->freed = NULL;
		ctx->state = IBWS_READY;
	}
	if (link->phase == IBW_OFFERED) {
		talloc_free(link->conn);
	}
	ibw_link_release(link);
}

static void turn_away(struct rdma_cm_id *id, enum ibw_refusal refusal)
{
	ibw_handshake_reject(id, refusal);
	rdma_destroy_id(id);
}

void ibw_handshake_on_request(struct ibw_endpoint *endpoint, const struct ibw_cm_event *event)
{
	struct ibw_hello hello;
	union ibw_address peer;
	struct ibw_conn *conn;

	if (ibw_hello_decode(&hello, event->data, event->size) != 0 ||
	    ibw_address_copy(&peer, rdma_get_peer_addr(event->id)) != 0) {
		turn_away(event->id, IBW_REFUSAL_BAD_HELLO);
		return;
	}
	conn = ibw_conn_new(endpoint->ctx, endpoint->ctx);
	if (conn == NULL) {
		turn_away(event->id, IBW_REFUSAL_RESOURCES);
		return;
	}
	event->id->context = conn->link;
	conn->link->id = event->id;
	conn->link->peer = peer;
	conn->link->peer_hello = hello;
	conn->link->refusal = IBW_REFUSAL_DECLINED;
	conn->link->phase = IBW_OFFERED;
	offer(endpoint, conn->link);
}

static int resolve_route(struct ibw_link *link)
{
	int timeout_ms = (int)link->endpoint->options.connect_timeout_ms;

	link->resolved = true;
	return rdma_resolve_route(link->id, timeout_ms) != 0 ? unreachable(errno) : 0;
}

static int on_established(struct ibw_link *link, const struct ibw_cm_event *event)
{
	int err = 0;

	if (link->phase == IBW_CONNECTING) {
		err = ibw_hello_decode(&link->peer_hello, event->data, event->size);
	}
	if (err == 0 && !ibw_link_is_established(link)) {
		ibw_link_establish(link);
	}
	return err;
}

static int closed_by_peer(struct ibw_link *link)
{
	ibw_link_end(link, IBWC_DISCONNECTED,
		     ibw_error(ECONNRESET, "the peer closed the connection"));
	return 0;
}

static int rejection(const struct ibw_cm_event *event)
{
	int err = ibw_refusal_decode(event->data, event->size);

	if (err != 0) {
		return err;
	}
	if (event->status == REJECT_INVALID_SERVICE_ID || event->status == -ECONNREFUSED) {
		return ibw_error(ECONNREFUSED, "nobody listens on that RDMA port of the peer");
	}
	if (event->status == REJECT_BY_CONSUMER) {
		return ibw_error(EACCES, "the listener rejected the connection and gave no reason");
	}
	return ibw_error(ECONNABORTED, "the peer's connection manager rejected it with status %d",
			 event->status);
}

/* Returns the error with which the link fails, or 0. */
static int handle_event(struct ibw_link *link, const struct ibw_cm_event *event)
{
	switch (event->type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return resolve_route(link);
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return send_hello(link, rdma_connect);
	case RDMA_CM_EVENT_ESTABLISHED:
		return on_established(link, event);
	case RDMA_CM_EVENT_REJECTED:
		/* A peer that gives up halfway through the handshake also rejects. */
		return link->phase == IBW_CONNECTING ? rejection(event) : closed_by_peer(link);
	case RDMA_CM_EVENT_DISCONNECTED:
		return closed_by_peer(link);
	case RDMA_CM_EVENT_ADDR_ERROR:
		return event->status == -ETIMEDOUT ? resolve_address(link)
						   : unreachable(-event->status);
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		return unreachable(event->status < 0 ? -event->status : EHOSTUNREACH);
	case RDMA_CM_EVENT_CONNECT_ERROR:
		return ibw_error(ECONNABORTED, "the RDMA handshake failed with status %d",
				 event->status);
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return ibw_error(ENODEV, "the RDMA device was removed");
	default:
		return 0;
	}
}

void ibw_handshake_on_event(struct ibw_link *link, const struct ibw_cm_event *event)
{
	int err;

	if (link->ending.decided) {
		return;
	}
	ibw_link_hold(link);
	err = handle_event(link, event);
	if (err != 0) {
		ibw_link_fail(link, err);
	}
	ibw_link_release(link);
}
