#include "tests/rdma/ibw_raw.h"

#include "ib/qp.h"

/* The first resolution of an address can take all of this. */
#define RESOLVE_MS 1000

static int raw_destructor(struct raw *raw)
{
	if (raw->qp != NULL) {
		ibv_destroy_qp(raw->qp);
		ibv_destroy_cq(raw->cq);
		ibv_dereg_mr(raw->mr);
	}
	if (raw->id != NULL) {
		rdma_destroy_id(raw->id);
	}
	if (raw->listener != NULL) {
		rdma_destroy_id(raw->listener);
	}
	rdma_destroy_event_channel(raw->channel);
	return 0;
}

struct raw *raw_new(struct rig *rig)
{
	struct raw *raw = talloc_zero(rig, struct raw);

	raw->rig = rig;
	raw->channel = rdma_create_event_channel();
	assert_non_null(raw->channel);
	assert_int_equal(ibw_set_nonblocking(raw->channel->fd), 0);
	talloc_set_destructor(raw, raw_destructor);
	return raw;
}

static struct rdma_cm_event next_event(struct raw *raw)
{
	struct rdma_cm_event *event = NULL;
	struct rdma_cm_event copy;

	rig_wait(raw->rig, rdma_get_cm_event(raw->channel, &event) == 0);
	copy = *event;
	raw->reply_size = event->param.conn.private_data_len;
	if (raw->reply_size > 0) {
		memcpy(raw->reply, event->param.conn.private_data, raw->reply_size);
	}
	rdma_ack_cm_event(event);
	return copy;
}

static void move_qp(struct raw *raw, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	assert_int_equal(rdma_init_qp_attr(raw->id, &attr, &mask), 0);
	assert_int_equal(ibv_modify_qp(raw->qp, &attr, mask), 0);
}

/* With a queue pair that is not librdmacm's, finishing the handshake is left to us. */
static void create_qp(struct raw *raw)
{
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC, .cap = { 1, RAW_WINDOW, 1, 1, 0 } };
	struct ibv_sge buffer = { (uintptr_t)raw->receive_buffer, RAW_FRAME_SIZE, 0 };
	struct ibv_recv_wr request = { .sg_list = &buffer, .num_sge = 1 };
	struct ibv_recv_wr *refused;

	raw->mr = ibv_reg_mr(raw->id->pd, raw, sizeof(*raw), IBV_ACCESS_LOCAL_WRITE);
	raw->cq = ibv_create_cq(raw->id->verbs, RAW_WINDOW + 1, NULL, NULL, 0);
	attr.send_cq = attr.recv_cq = raw->cq;
	raw->qp = ibv_create_qp(raw->id->pd, &attr);
	assert_non_null(raw->qp);
	move_qp(raw, IBV_QPS_INIT);
	buffer.lkey = raw->mr->lkey;
	for (int i = 0; i < RAW_WINDOW; i++) {
		assert_int_equal(ibv_post_recv(raw->qp, &request, &refused), 0);
	}
}

bool raw_connect(struct raw *raw, const struct node *to, const uint8_t *hello, size_t size)
{
	union ibw_address source = rig_address("10.77.0.1", 0);
	union ibw_address target = to->address;
	struct rdma_conn_param param = {
		.private_data = hello,
		.private_data_len = (uint8_t)size,
		.retry_count = 6,
	};

	assert_int_equal(rdma_create_id(raw->channel, &raw->id, NULL, RDMA_PS_TCP), 0);
	assert_int_equal(rdma_resolve_addr(raw->id, &source.any, &target.any, RESOLVE_MS), 0);
	assert_int_equal(next_event(raw).event, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_int_equal(rdma_resolve_route(raw->id, RESOLVE_MS), 0);
	assert_int_equal(next_event(raw).event, RDMA_CM_EVENT_ROUTE_RESOLVED);
	create_qp(raw);
	param.qp_num = raw->qp->qp_num;
	assert_int_equal(rdma_connect(raw->id, &param), 0);
	if (next_event(raw).event != RDMA_CM_EVENT_CONNECT_RESPONSE) {
		return false;
	}
	move_qp(raw, IBV_QPS_INIT);
	move_qp(raw, IBV_QPS_RTR);
	move_qp(raw, IBV_QPS_RTS);
	return true;
}

void raw_establish(struct raw *raw)
{
	assert_int_equal(rdma_establish(raw->id), 0);
}

void raw_send(struct raw *raw, const uint8_t *frame, size_t size)
{
	struct ibv_sge buffer = { (uintptr_t)raw->send_buffer, (uint32_t)size, raw->mr->lkey };
	struct ibv_send_wr request = {
		.wr_id = 1,
		.sg_list = &buffer,
		.num_sge = size > 0,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
	};
	struct ibv_send_wr *refused;
	struct ibv_wc completion = { 0 };

	memcpy(raw->send_buffer, frame, size);
	assert_int_equal(ibv_post_send(raw->qp, &request, &refused), 0);
	while (completion.wr_id != request.wr_id) {
		assert_true(ibv_poll_cq(raw->cq, 1, &completion) >= 0);
	}
}

void raw_listen(struct raw *raw)
{
	union ibw_address address = rig_address("10.77.0.1", RIG_PORT);

	assert_int_equal(rdma_create_id(raw->channel, &raw->listener, NULL, RDMA_PS_TCP), 0);
	assert_int_equal(rdma_bind_addr(raw->listener, &address.any), 0);
	assert_int_equal(rdma_listen(raw->listener, 1), 0);
}

struct rdma_conn_param raw_take_request(struct raw *raw)
{
	struct rdma_cm_event event = next_event(raw);

	assert_int_equal(event.event, RDMA_CM_EVENT_CONNECT_REQUEST);
	raw->id = event.id;
	event.param.conn.private_data = raw->reply;
	return event.param.conn;
}
