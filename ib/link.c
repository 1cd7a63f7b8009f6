/*
 * The life of a connection.
 *
 * The caller owns a struct ibw_conn, and the link is its talloc child. A link is held around its
 * callbacks. If one frees the connection, the link closes at once, but its memory stays until the
 * hold ends. So the code after any callback need only check for IBW_CLOSED.
 *
 * The work is done in turns, each started by the event loop: take completions, post frames, report
 * room, and finish if the link is to end. Whatever ends a link, from wherever, only records the
 * cause and asks for a turn. That gives one path for every kind of failure, and keeps callbacks
 * out of ibw_ calls. Closing waits for nothing: once the queue pair is destroyed, the device has
 * let go of every buffer.
 */
#include "ib/link.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

#include "ib/device.h"
#include "ib/handshake.h"
#include "ib/transfer.h"

void ibw_link_hold(struct ibw_link *link)
{
	assert(!link->held);
	link->held = true;
}

void ibw_link_release(struct ibw_link *link)
{
	link->held = false;
	if (link->conn == NULL) {
		talloc_free(link);
	}
}

void ibw_link_end(struct ibw_link *link, enum ibw_state_conn state, int err)
{
	if (link->ending.decided || !ibw_link_is_active(link)) {
		return;
	}
	link->ending = (struct ibw_ending){ .decided = true, .state = state, .err = err };
	snprintf(link->ending.cause, sizeof(link->ending.cause), "%s", ibw_getLastError());
	ibw_link_schedule(link);
}

void ibw_link_fail(struct ibw_link *link, int err)
{
	ibw_link_end(link, IBWC_ERROR, err);
}

static void end_as_asked(struct ibw_link *link)
{
	ibw_link_end(link, IBWC_DISCONNECTED, ibw_error(0, "this side closed the connection"));
}

static void destroy_rdma_objects(struct ibw_link *link)
{
	if (link->phase == IBW_OFFERED) {
		ibw_handshake_reject(link->id, link->refusal);
	} else if (link->phase == IBW_ACCEPTING || ibw_link_is_established(link)) {
		rdma_disconnect(link->id);
	}
	ibw_qp_close(&link->qp);
	if (link->id != NULL) {
		rdma_destroy_id(link->id);
	}
}

void ibw_link_close(struct ibw_link *link)
{
	if (link->phase == IBW_CLOSED) {
		return;
	}
	ibw_timer_cancel(&link->deadline);
	ibw_timer_cancel(&link->keepalive_timer);
	ibw_timer_cancel(&link->trim_timer);
	ibw_timer_cancel(&link->resume_timer);
	TALLOC_FREE(link->immediate);
	TALLOC_FREE(link->completion_watch);
	ibw_device_detach(link);
	if (ibw_endpoint_is_inherited(link->endpoint)) {
		ibw_qp_abandon(&link->qp);
	} else {
		destroy_rdma_objects(link);
		ibw_endpoint_link_closed(link->endpoint);
	}
	link->id = NULL;
	link->phase = IBW_CLOSED;
}

void ibw_link_detach(struct ibw_link *link)
{
	ibw_link_close(link);
	list_remove(&link->entry);
	link->endpoint = NULL;
	link->conn->ctx = NULL;
	if (link->conn->state != IBWC_ERROR) {
		link->conn->state = IBWC_DISCONNECTED;
	}
}

static void report(struct ibw_link *link, enum ibw_state_conn state)
{
	link->conn->state = state;
	link->endpoint->connstate_fn(link->conn->ctx, link->conn);
}

static void finish(struct ibw_link *link)
{
	ibw_transfer_drain(link);
	if (link->phase != IBW_CLOSED) {
		ibw_link_close(link);
		ibw_error(link->ending.err, "%s", link->ending.cause);
		report(link, link->ending.state);
	}
}

static bool is_working(const struct ibw_link *link)
{
	return ibw_link_is_established(link) && !link->ending.decided;
}

static void schedule_trim(struct ibw_link *link)
{
	if ((link->sendq.spare_bytes > 0 || link->reader.buffer != NULL) &&
	    !ibw_timer_is_set(&link->trim_timer)) {
		ibw_timer_set(&link->trim_timer, link->endpoint->options.idle_ms);
	}
}

static void move_output(struct ibw_link *link)
{
	ibw_transfer_flush(link);
	schedule_trim(link);
	if (link->phase == IBW_DRAINING) {
		if (list_is_empty(&link->sendq.queue) && link->sendq.unconfirmed == 0) {
			end_as_asked(link);
		}
	} else if (is_working(link) && ibw_sendq_take_room(&link->sendq) &&
		   link->endpoint->writable_fn != NULL) {
		link->endpoint->writable_fn(link->conn);
	}
}

static void take_turn(struct ibw_link *link)
{
	ibw_link_hold(link);
	if (link->must_poll) {
		link->must_poll = false;
		if (!ibw_transfer_poll(link)) {
			ibw_timer_set(&link->resume_timer, 0);
		}
	}
	if (is_working(link)) {
		move_output(link);
	}
	if (link->ending.decided && link->phase != IBW_CLOSED) {
		finish(link);
	}
	ibw_link_release(link);
}

static void on_immediate(struct tevent_context *ev, struct tevent_immediate *immediate, void *data)
{
	struct ibw_link *link = data;

	(void)ev, (void)immediate;
	link->scheduled = false;
	take_turn(link);
}

void ibw_link_schedule(struct ibw_link *link)
{
	if (!link->scheduled) {
		link->scheduled = true;
		tevent_schedule_immediate(link->immediate, link->endpoint->ev, on_immediate, link);
	}
}

static void poll_now(void *data)
{
	struct ibw_link *link = data;

	link->must_poll = true;
	take_turn(link);
}

static void on_completion_event(struct tevent_context *ev, struct tevent_fd *watch, uint16_t flags,
				void *data)
{
	struct ibw_link *link = data;
	int err = ibw_qp_take_event(&link->qp);

	(void)ev, (void)watch, (void)flags;
	link->endpoint->stats.wakeups++;
	if (err != 0) {
		ibw_link_fail(link, err);
	}
	poll_now(link);
}

static void on_deadline(void *data)
{
	struct ibw_link *link = data;
	uint32_t timeout_ms = link->endpoint->options.connect_timeout_ms;
	int err;

	if (link->phase == IBW_DRAINING) {
		err = ibw_error(ETIMEDOUT, "the peer did not take the last messages within %u ms",
				timeout_ms);
	} else if (link->phase == IBW_CONNECTING && !link->resolved) {
		err = ibw_error(EHOSTUNREACH,
				"the peer's address did not resolve within %u ms; its host is "
				"down, or on another network",
				timeout_ms);
	} else {
		err = ibw_error(ETIMEDOUT, "the peer did not answer within %u ms", timeout_ms);
	}
	ibw_link_fail(link, err);
}

static void on_keepalive(void *data)
{
	struct ibw_link *link = data;
	const struct ibw_options *options = &link->endpoint->options;

	if (ibw_flow_tick(&link->flow) >= options->keepalive_probes) {
		ibw_link_fail(link,
			      ibw_error(ETIMEDOUT,
					"the peer has not answered %u keepalives, %u ms apart; "
					"it hangs, or the path to it is broken",
					options->keepalive_probes, options->keepalive_ms));
		return;
	}
	ibw_timer_set(&link->keepalive_timer, options->keepalive_ms);
	ibw_link_schedule(link);
}

static void on_trim(void *data)
{
	struct ibw_link *link = data;

	ibw_sendq_trim(&link->sendq);
	ibw_reader_trim(&link->reader);
	schedule_trim(link);
}

int ibw_link_open_queues(struct ibw_link *link)
{
	struct ibw_endpoint *endpoint = link->endpoint;
	int err = ibw_device_attach(link);

	if (err == 0) {
		err = ibw_qp_open(&link->qp, link, link->id, &endpoint->options, &endpoint->stats);
	}
	if (err != 0) {
		return err;
	}
	link->completion_watch = tevent_add_fd(endpoint->ev, link, link->qp.channel->fd,
					       TEVENT_FD_READ, on_completion_event, link);
	return link->completion_watch == NULL ? ibw_error_memory() : 0;
}

void ibw_link_establish(struct ibw_link *link)
{
	const struct ibw_options *options = &link->endpoint->options;
	struct ibw_sendq_layout layout = {
		.frames = link->qp.send_buffers,
		.slot_count = options->max_send_wr,
		.frame_size = MIN(options->recv_bufsize, link->peer_hello.frame_size),
		.overflow_limit = options->max_queued_bytes,
	};
	int err = ibw_sendq_init(&link->sendq, link, &layout);

	if (err != 0) {
		ibw_link_fail(link, err);
		return;
	}
	ibw_flow_init(&link->flow, (uint16_t)options->max_recv_wr, link->peer_hello.window,
		      link->phase == IBW_CONNECTING);
	link->phase = IBW_OPEN;
	ibw_timer_cancel(&link->deadline);
	if (options->keepalive_ms > 0) {
		ibw_timer_set(&link->keepalive_timer, options->keepalive_ms);
	}
	ibw_link_schedule(link);
	report(link, IBWC_CONNECTED);
}

static int conn_destructor(struct ibw_conn *conn)
{
	struct ibw_link *link = conn->link;

	ibw_link_detach(link);
	link->conn = NULL;
	if (link->held) {
		talloc_steal(NULL, link);
	}
	return 0;
}

static struct ibw_link *link_new(struct ibw_conn *conn, struct ibw_endpoint *endpoint)
{
	struct ibw_link *link = talloc_zero(conn, struct ibw_link);

	if (link == NULL) {
		return NULL;
	}
	link->immediate = tevent_create_immediate(link);
	if (link->immediate == NULL) {
		return NULL;
	}
	link->conn = conn;
	link->endpoint = endpoint;
	ibw_reader_init(&link->reader, link, endpoint->options.max_recv_message);
	ibw_timer_init(&link->deadline, endpoint->clock, on_deadline, link);
	ibw_timer_init(&link->keepalive_timer, endpoint->clock, on_keepalive, link);
	ibw_timer_init(&link->trim_timer, endpoint->clock, on_trim, link);
	ibw_timer_init(&link->resume_timer, endpoint->clock, poll_now, link);
	list_append(&endpoint->links, &link->entry);
	return link;
}

struct ibw_conn *ibw_conn_new(struct ibw_ctx *ctx, TALLOC_CTX *mem_ctx)
{
	struct ibw_conn *conn = talloc_zero(mem_ctx, struct ibw_conn);

	if (conn != NULL) {
		conn->link = link_new(conn, ctx->endpoint);
	}
	if (conn == NULL || conn->link == NULL) {
		talloc_free(conn);
		errno = ibw_error_memory();
		return NULL;
	}
	conn->ctx = ctx;
	conn->state = IBWC_INIT;
	talloc_set_destructor(conn, conn_destructor);
	return conn;
}

int ibw_disconnect(struct ibw_conn *conn)
{
	struct ibw_link *link = conn->link;

	if (!ibw_link_is_active(link)) {
		return ibw_error(ENOTCONN, "the connection is not open");
	}
	if (link->phase == IBW_OPEN) {
		link->phase = IBW_DRAINING;
		ibw_timer_set(&link->deadline, link->endpoint->options.connect_timeout_ms);
		ibw_link_schedule(link);
	} else if (link->phase != IBW_DRAINING) {
		end_as_asked(link);
	}
	return 0;
}

int ibw_conn_errno(const struct ibw_conn *conn)
{
	return conn->link->ending.err;
}

const struct sockaddr *ibw_conn_peer(const struct ibw_conn *conn)
{
	return &conn->link->peer.any;
}
