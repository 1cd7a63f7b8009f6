#include "tests/ib/fake_device.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "tests/support/unit.h"

#undef ibv_reg_mr

/* Rings are indexed by counters that only grow. */
#define RING 64

struct fake_send {
	uint64_t wr_id;
	unsigned flags;
	uint8_t *frame;
	uint32_t size;
	uint8_t inline_copy[FAKE_MAX_INLINE];
};

struct fake_completion {
	struct ibv_wc wc;
	unsigned frees_sends_before;
};

static struct fake {
	struct rdma_event_channel cm_channel;
	struct rdma_cm_id listener, id;
	struct rdma_cm_event events[RING];
	unsigned events_raised, events_taken, events_acknowledged;
	uint8_t hello[IBW_HELLO_SIZE];

	struct ibv_device device;
	struct ibv_context verbs;
	struct ibv_pd pd;
	struct ibv_mr mr;
	struct ibv_comp_channel cq_channel;
	struct ibv_cq cq;
	struct ibv_qp qp;

	struct fake_send sends[RING];
	unsigned send_depth, sends_posted, sends_done, sends_freed;
	int send_error;
	uint64_t receives[RING];
	unsigned receives_posted, receives_done;
	uint8_t *receive_buffers[RING];

	struct fake_completion completions[RING];
	unsigned completions_made, completions_polled, cq_events_unacknowledged;
	bool armed;
} fake;

static int new_counter(void)
{
	return eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC);
}

/* Addresses in a work request are integers; this finds them in the registered region. */
static uint8_t *registered(const struct ibv_sge *sge)
{
	uint64_t offset = sge->addr - (uintptr_t)fake.mr.addr;

	assert_in_range(offset, 0, fake.mr.length - sge->length);
	return (uint8_t *)fake.mr.addr + offset;
}

static void complete(struct ibv_wc wc, unsigned frees_sends_before)
{
	assert_true(fake.completions_made - fake.completions_polled < (unsigned)fake.cq.cqe);
	fake.completions[fake.completions_made++ % RING] =
		(struct fake_completion){ wc, frees_sends_before };
	if (fake.armed) {
		fake.armed = false;
		eventfd_write(fake.cq_channel.fd, 1);
	}
}

void fake_raise_with(enum rdma_cm_event_type type, const void *data, uint8_t size)
{
	fake.events[fake.events_raised++ % RING] = (struct rdma_cm_event){
		.id = &fake.id,
		.event = type,
		.param.conn = { .private_data = data, .private_data_len = size },
	};
	eventfd_write(fake.cm_channel.fd, 1);
}

void fake_raise(enum rdma_cm_event_type type)
{
	fake_raise_with(type, fake.hello, sizeof(fake.hello));
}

void fake_request_connection_with(const void *hello, uint8_t size)
{
	fake.id = (struct rdma_cm_id){ .verbs = &fake.verbs };
	fake.id.route.addr.dst_addr.sa_family = AF_INET;
	fake_raise_with(RDMA_CM_EVENT_CONNECT_REQUEST, hello, size);
}

void fake_request_connection(void)
{
	fake_request_connection_with(fake.hello, sizeof(fake.hello));
}

bool fake_receive(const void *frame, size_t size)
{
	unsigned slot = fake.receives_done % RING;

	if (fake.id.qp == NULL || fake.receives_done == fake.receives_posted) {
		return false;
	}
	if (size > FAKE_FRAME_SIZE) {
		fake_fail_receive(IBV_WC_LOC_LEN_ERR);
		return false;
	}
	fake.receives_done++;
	memcpy(fake.receive_buffers[slot], frame, size);
	complete((struct ibv_wc){ .wr_id = fake.receives[slot], .byte_len = size }, 0);
	return true;
}

void fake_receive_empty_frame(void)
{
	uint8_t frame[IBW_FRAME_HEADER];

	ibw_frame_encode(frame, &(struct ibw_frame_header){ .sequence = fake.receives_done });
	assert_true(fake_receive(frame, sizeof(frame)));
}

void fake_fail_receive(enum ibv_wc_status status)
{
	complete((struct ibv_wc){ .wr_id = fake.receives[fake.receives_done++ % RING],
				  .status = status,
				  .opcode = IBV_WC_SEND },
		 0);
}

void fake_transmit(void (*take)(uint8_t *frame, uint32_t size))
{
	while (fake.id.qp != NULL && fake.sends_done < fake.sends_posted) {
		struct fake_send *send = &fake.sends[fake.sends_done++ % RING];

		take(send->frame, send->size);
		if (send->flags & IBV_SEND_SIGNALED) {
			complete((struct ibv_wc){ .wr_id = send->wr_id }, fake.sends_done);
		}
	}
}

void fake_refuse_sends(int err)
{
	fake.send_error = err;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	(void)qp;
	*bad_wr = wr;
	for (; wr != NULL && fake.send_error == 0; wr = wr->next) {
		struct fake_send *send = &fake.sends[fake.sends_posted++ % RING];

		assert_true(fake.sends_posted - fake.sends_freed <= fake.send_depth);
		*send = (struct fake_send){
			.wr_id = wr->wr_id,
			.flags = wr->send_flags,
			.frame = registered(wr->sg_list),
			.size = wr->sg_list->length,
		};
		if (wr->send_flags & IBV_SEND_INLINE) {
			assert_true(send->size <= FAKE_MAX_INLINE);
			send->frame = memcpy(send->inline_copy, send->frame, send->size);
		}
	}
	return fake.send_error;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	(void)qp, (void)bad_wr;
	fake.receive_buffers[fake.receives_posted % RING] = registered(wr->sg_list);
	fake.receives[fake.receives_posted++ % RING] = wr->wr_id;
	return 0;
}

static int poll_cq(struct ibv_cq *cq, int limit, struct ibv_wc *wc)
{
	int count = 0;

	(void)cq;
	while (count < limit && fake.completions_polled < fake.completions_made) {
		struct fake_completion *completion =
			&fake.completions[fake.completions_polled++ % RING];

		wc[count++] = completion->wc;
		if (completion->frees_sends_before > 0) {
			fake.sends_freed = completion->frees_sends_before;
		}
	}
	return count;
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	(void)cq, (void)solicited_only;
	fake.armed = true;
	return 0;
}

/* The rest replaces functions of the two libraries, and so has their signatures. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct rdma_event_channel *rdma_create_event_channel(void)
{
	fake = (struct fake){
		.cm_channel.fd = new_counter(),
		.verbs.device = &fake.device,
		.verbs.async_fd = new_counter(),
		.verbs.ops = { .post_send = post_send,
			       .post_recv = post_recv,
			       .poll_cq = poll_cq,
			       .req_notify_cq = req_notify_cq },
	};
	ibw_hello_encode(fake.hello, &(struct ibw_hello){ IBW_MAX_WINDOW, FAKE_FRAME_SIZE });
	return &fake.cm_channel;
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	close(channel->fd);
	close(fake.verbs.async_fd);
}

struct ibv_context **rdma_get_devices(int *num_devices)
{
	return NULL;
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	eventfd_t one;

	assert_int_equal(eventfd_read(channel->fd, &one), 0);
	*event = &fake.events[fake.events_taken++ % RING];
	return 0;
}

int rdma_ack_cm_event(struct rdma_cm_event *event)
{
	fake.events_acknowledged++;
	return 0;
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
		   enum rdma_port_space ps)
{
	*id = context != NULL ? &fake.id : &fake.listener;
	**id = (struct rdma_cm_id){ .context = context };
	return 0;
}

int rdma_destroy_id(struct rdma_cm_id *id)
{
	assert_int_equal(fake.events_acknowledged, fake.events_taken);
	assert_null(id->qp);
	/* The events of an id go with it. */
	for (eventfd_t one; id == &fake.id && fake.events_raised > fake.events_taken;) {
		eventfd_read(fake.cm_channel.fd, &one);
		fake.events_raised--;
	}
	return 0;
}

int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	id->verbs = &fake.verbs;
	return 0;
}

int rdma_listen(struct rdma_cm_id *id, int backlog)
{
	return 0;
}

int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval, size_t optlen)
{
	return 0;
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	assert_true(fake.receives_posted > 0);
	assert_int_equal(conn_param->rnr_retry_count, 7);
	return 0;
}

int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
		      int timeout_ms)
{
	id->verbs = &fake.verbs;
	fake_raise(RDMA_CM_EVENT_ADDR_RESOLVED);
	return 0;
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	fake_raise(RDMA_CM_EVENT_ROUTE_RESOLVED);
	return 0;
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	return rdma_accept(id, conn_param);
}

int rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
	return 0;
}

int rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event)
{
	return 0;
}

int rdma_disconnect(struct rdma_cm_id *id)
{
	return 0;
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	const struct ibv_qp_cap *cap = &qp_init_attr->cap;

	if (cap->max_inline_data > FAKE_MAX_INLINE) {
		errno = EINVAL;
		return -1;
	}
	assert_in_range(cap->max_send_wr + cap->max_recv_wr, 1, fake.cq.cqe);
	fake.send_depth = cap->max_send_wr;
	fake.qp.context = &fake.verbs;
	id->qp = &fake.qp;
	return 0;
}

void rdma_destroy_qp(struct rdma_cm_id *id)
{
	id->qp = NULL;
	fake.sends_freed = fake.sends_done = fake.sends_posted = 0;
	fake.receives_done = fake.receives_posted = 0;
	fake.completions_polled = fake.completions_made = 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	return &fake.pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	assert_null(fake.mr.addr);
	return 0;
}

/* The macro ibv_reg_mr() turns into one of these two, depending on the optimiser. */
struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	assert_int_equal(access, IBV_ACCESS_LOCAL_WRITE);
	fake.mr = (struct ibv_mr){ .addr = addr, .length = length };
	return &fake.mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	return ibv_reg_mr(pd, addr, length, (int)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	assert_null(fake.id.qp);
	mr->addr = NULL;
	return 0;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	fake.cq_channel.fd = new_counter();
	return &fake.cq_channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	assert_null(fake.cq.context);
	return close(channel->fd);
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector)
{
	assert_true(cqe <= RING);
	fake.cq.context = context;
	fake.cq.cqe = cqe;
	return &fake.cq;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	assert_null(fake.id.qp);
	assert_int_equal(fake.cq_events_unacknowledged, 0);
	cq->context = NULL;
	return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	eventfd_t one;

	assert_int_equal(eventfd_read(channel->fd, &one), 0);
	fake.cq_events_unacknowledged++;
	*cq = &fake.cq;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
	fake.cq_events_unacknowledged -= nevents;
}
