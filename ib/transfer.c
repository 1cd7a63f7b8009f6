/*
 * Each SEND occupies one slot of the send queue until a completion at or after it is polled, inline
 * or not, and there are as many slots as the queue pair has entries. So the queue pair cannot
 * overflow, also on devices that free unsignalled entries no sooner than that.
 */
#include "ib/transfer.h"

#include <errno.h>

#define POST_BATCH 16
#define POLL_BATCH 8 /* Half the default window: credits go back while the rest is delivered. */
#define BATCHES_PER_TURN 4
#define SIGNALS_PER_QUEUE 4

static bool wants_empty_frame(const struct ibw_link *link)
{
	/* Only a later completion can confirm the unsignalled frames before a disconnect. */
	bool needs_marker =
		link->phase == IBW_DRAINING && link->sendq.unconfirmed > 0 && link->unsignalled > 0;

	return needs_marker || ibw_flow_wants_frame(&link->flow);
}

static bool take_signal(struct ibw_link *link)
{
	uint32_t interval = link->endpoint->options.max_send_wr / SIGNALS_PER_QUEUE;

	if (++link->unsignalled < interval && link->sendq.free_count > 0 &&
	    link->phase != IBW_DRAINING) {
		return false;
	}
	link->unsignalled = 0;
	return true;
}

/* Turns the next slot into a work request. Returns false if nothing can be sent now. */
static bool prepare_send(struct ibw_link *link, struct ibv_send_wr *request, struct ibv_sge *frame)
{
	struct ibw_stats *stats = &link->endpoint->stats;
	struct ibw_frame_header header;
	struct ibw_chunk *slot;

	if (!ibw_flow_may_send(&link->flow)) {
		return false;
	}
	slot = ibw_sendq_next(&link->sendq, wants_empty_frame(link));
	if (slot == NULL) {
		return false;
	}
	header = ibw_flow_send(&link->flow);
	ibw_frame_encode(slot->data - IBW_FRAME_HEADER, &header);
	*frame = (struct ibv_sge){
		.addr = (uintptr_t)(slot->data - IBW_FRAME_HEADER),
		.length = IBW_FRAME_HEADER + slot->used,
		.lkey = link->qp.mr->lkey,
	};
	*request = (struct ibv_send_wr){
		.wr_id = (uint64_t)(slot - link->sendq.slots),
		.opcode = IBV_WR_SEND,
		.send_flags = take_signal(link) ? IBV_SEND_SIGNALED : 0,
		.sg_list = frame,
		.num_sge = 1,
	};
	if (frame->length <= link->qp.max_inline) {
		request->send_flags |= IBV_SEND_INLINE;
		stats->inline_sends++;
	}
	stats->work_requests++;
	stats->control_sends += slot->used == 0;
	return true;
}

/* Returns whether there may be more to post. */
static bool post_batch(struct ibw_link *link)
{
	struct ibv_send_wr requests[POST_BATCH];
	struct ibv_sge frames[POST_BATCH];
	struct ibv_send_wr *refused;
	int count = 0;

	while (count < POST_BATCH && prepare_send(link, &requests[count], &frames[count])) {
		if (count > 0) {
			requests[count - 1].next = &requests[count];
		}
		count++;
	}
	if (count == 0) {
		return false;
	}
	link->endpoint->stats.doorbells++;
	errno = ibv_post_send(link->id->qp, requests, &refused);
	if (errno != 0) {
		ibw_link_fail(link, ibw_error_errno("post a send"));
		return false;
	}
	return count == POST_BATCH;
}

void ibw_transfer_flush(struct ibw_link *link)
{
	bool more = ibw_link_is_established(link) && !link->ending.decided;

	while (more) {
		more = post_batch(link);
	}
}

static int deliver_messages(struct ibw_link *link)
{
	while (link->phase != IBW_CLOSED) {
		struct ibw_endpoint *endpoint = link->endpoint;
		struct ibw_message message;
		int err = ibw_reader_next(&link->reader, &message);

		if (err != 0) {
			return err == EAGAIN ? 0 : err;
		}
		endpoint->stats.messages_received++;
		endpoint->stats.bytes_received += message.length;
		endpoint->stats.copies += message.copied;
		if (endpoint->receive_fn(link->conn, message.data, (int)message.length) != 0) {
			return ibw_error(ECONNABORTED, "this side refused a message from the peer");
		}
	}
	return 0;
}

static int read_frame(struct ibw_link *link, uint8_t *frame, uint32_t size)
{
	struct ibw_frame_header header;
	int err;

	if (!ibw_link_is_established(link)) {
		return ibw_error(EPROTO, "the peer sent a frame before its turn");
	}
	err = ibw_frame_decode(&header, frame, size);
	if (err == 0) {
		err = ibw_flow_receive(&link->flow, &header);
	}
	if (err != 0) {
		return err;
	}
	ibw_reader_feed(&link->reader, frame + IBW_FRAME_HEADER, size - IBW_FRAME_HEADER);
	return deliver_messages(link);
}

static void on_received(struct ibw_link *link, uint32_t index, uint32_t size)
{
	int err;

	if (link->phase == IBW_ACCEPTING) {
		/* The frame has overtaken the last packet of the handshake, which may be lost. */
		rdma_notify(link->id, IBV_EVENT_COMM_EST);
		ibw_link_establish(link);
	}
	if (link->phase == IBW_CLOSED || link->deaf) {
		return;
	}
	err = read_frame(link, ibw_qp_receive_buffer(&link->qp, index), size);
	link->deaf = err != 0;
	if (err == 0 && link->phase != IBW_CLOSED && !link->ending.decided) {
		err = ibw_qp_post_receive(&link->qp, index);
	}
	if (err != 0) {
		ibw_link_fail(link, err);
	}
}

static int completion_error(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_RETRY_EXC_ERR:
		return ibw_error(ETIMEDOUT, "the peer's RDMA device has stopped acknowledging; its "
					    "host is down, or the path to it is broken");
	case IBV_WC_LOC_LEN_ERR:
		return ibw_error(EPROTO, "the peer sent a frame larger than the receive buffers");
	case IBV_WC_WR_FLUSH_ERR:
		return ibw_error(ECONNRESET, "the RDMA device has shut the connection down");
	default:
		return ibw_error(EIO, "the RDMA device reports: %s", ibv_wc_status_str(status));
	}
}

/* A failed completion has no valid opcode, so only wr_id tells sends from receives. */
static void on_completion(struct ibw_link *link, const struct ibv_wc *completion)
{
	uint32_t index = (uint32_t)completion->wr_id;

	if (completion->status != IBV_WC_SUCCESS) {
		/* During the handshake, the connection manager is about to give a better cause. */
		if (ibw_link_is_established(link)) {
			ibw_link_fail(link, completion_error(completion->status));
		}
	} else if (completion->wr_id & IBW_WR_RECEIVE) {
		on_received(link, index, completion->byte_len);
	} else {
		ibw_sendq_complete(&link->sendq, index);
	}
}

/* Returns whether there may be more to poll. */
static bool poll_batch(struct ibw_link *link)
{
	struct ibv_wc completions[POLL_BATCH];
	int count = ibv_poll_cq(link->qp.cq, POLL_BATCH, completions);

	if (count < 0) {
		ibw_link_fail(link, ibw_error(EIO, "cannot poll the completion queue"));
		return false;
	}
	link->endpoint->stats.completions += (unsigned)count;
	for (int i = 0; i < count && link->phase != IBW_CLOSED; i++) {
		on_completion(link, &completions[i]);
	}
	return count == POLL_BATCH && link->phase != IBW_CLOSED;
}

/* Arming comes last: answers do not wait for it, and a busy queue raises no needless events. */
bool ibw_transfer_poll(struct ibw_link *link)
{
	for (int i = 0; i < BATCHES_PER_TURN; i++) {
		bool more = poll_batch(link);
		int err;

		ibw_transfer_flush(link);
		if (more) {
			continue;
		}
		if (link->phase == IBW_CLOSED || link->qp.armed) {
			return true;
		}
		err = ibw_qp_arm(&link->qp);
		if (err != 0) {
			ibw_link_fail(link, err);
		}
	}
	return false;
}

/* This comes to an end, because a link that is ending posts nothing more. */
void ibw_transfer_drain(struct ibw_link *link)
{
	bool more = link->qp.cq != NULL;

	while (more) {
		more = poll_batch(link);
	}
}
