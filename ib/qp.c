#include "ib/qp.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ib/error.h"

/* Acknowledging takes a lock, so it is done for this many events at once. */
#define EVENTS_PER_ACK 64

int ibw_set_nonblocking(int fd)
{
	int flags = fcntl(fd, F_GETFL);

	if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0) {
		return ibw_error_errno("make a descriptor non-blocking");
	}
	return 0;
}

static size_t buffer_bytes(const struct ibw_options *options)
{
	return (size_t)(options->max_recv_wr + options->max_send_wr) * options->recv_bufsize;
}

/* For the calls that pin memory, which say ENOMEM or EPERM when the limit is reached. */
static int pinning_error(const char *action, const struct ibw_options *options)
{
	int err = errno;
	struct rlimit limit;

	if ((err != ENOMEM && err != EPERM) || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
	    limit.rlim_cur == RLIM_INFINITY) {
		return ibw_error_errno(action);
	}
	return ibw_error(
		ENOMEM,
		"cannot %s: the locked-memory limit is %llu KiB and each connection needs "
		"%zu KiB; raise it with \"ulimit -l\", or LimitMEMLOCK= in the systemd unit",
		action, (unsigned long long)limit.rlim_cur / 1024, buffer_bytes(options) / 1024);
}

/* The region is whole pages of its own, because ibv_fork_init() keeps such pages from a child. */
static int register_buffers(struct ibw_qp *qp, TALLOC_CTX *memory,
			    const struct ibw_options *options)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE);
	size_t size = roundup(buffer_bytes(options), page);
	uint8_t *block = talloc_named_const(memory, size + page, "registered buffers");

	if (block == NULL) {
		return ibw_error_memory();
	}
	qp->buffer_size = options->recv_bufsize;
	qp->receive_buffers = block + (page - (uintptr_t)block % page);
	qp->send_buffers = ibw_qp_receive_buffer(qp, options->max_recv_wr);

	qp->pd = ibv_alloc_pd(qp->id->verbs);
	if (qp->pd == NULL) {
		return ibw_error_errno("allocate a protection domain");
	}
	qp->mr = ibv_reg_mr(qp->pd, qp->receive_buffers, size, IBV_ACCESS_LOCAL_WRITE);
	return qp->mr == NULL ? pinning_error("register memory", options) : 0;
}

int ibw_qp_arm(struct ibw_qp *qp)
{
	qp->armed = true;
	errno = ibv_req_notify_cq(qp->cq, 0);
	return errno != 0 ? ibw_error_errno("arm the completion queue") : 0;
}

static int create_cq(struct ibw_qp *qp, const struct ibw_options *options)
{
	/* After an error every work request completes, signalled or not. */
	int depth = (int)(options->max_send_wr + options->max_recv_wr);
	int err;

	qp->channel = ibv_create_comp_channel(qp->id->verbs);
	if (qp->channel == NULL) {
		return ibw_error_errno("create a completion channel");
	}
	err = ibw_set_nonblocking(qp->channel->fd);
	if (err != 0) {
		return err;
	}
	qp->cq = ibv_create_cq(qp->id->verbs, depth, NULL, qp->channel, 0);
	return qp->cq == NULL ? pinning_error("create a completion queue", options)
			      : ibw_qp_arm(qp);
}

/* No call tells how much a device can send inline, so ask for less until it agrees. */
static int create_qp(struct ibw_qp *qp, const struct ibw_options *options)
{
	for (uint32_t wanted = options->max_inline;; wanted /= 2) {
		struct ibv_qp_init_attr attr = {
			.qp_type = IBV_QPT_RC,
			.send_cq = qp->cq,
			.recv_cq = qp->cq,
			.cap.max_send_wr = options->max_send_wr,
			.cap.max_recv_wr = options->max_recv_wr,
			.cap.max_send_sge = 1,
			.cap.max_recv_sge = 1,
			.cap.max_inline_data = wanted,
		};

		if (rdma_create_qp(qp->id, qp->pd, &attr) == 0) {
			qp->max_inline = MIN(attr.cap.max_inline_data, options->max_inline);
			return 0;
		}
		if (errno != EINVAL || wanted == 0) {
			return pinning_error("create a queue pair", options);
		}
	}
}

int ibw_qp_open(struct ibw_qp *qp, TALLOC_CTX *memory, struct rdma_cm_id *id,
		const struct ibw_options *options, struct ibw_stats *stats)
{
	int err;

	qp->id = id;
	err = register_buffers(qp, memory, options);
	if (err != 0) {
		return err;
	}
	stats->registrations++;
	err = create_cq(qp, options);
	if (err == 0) {
		err = create_qp(qp, options);
	}
	for (uint32_t i = 0; i < options->max_recv_wr && err == 0; i++) {
		err = ibw_qp_post_receive(qp, i);
	}
	return err;
}

void ibw_qp_close(struct ibw_qp *qp)
{
	if (qp->id != NULL && qp->id->qp != NULL) {
		rdma_destroy_qp(qp->id);
	}
	if (qp->cq != NULL) {
		ibv_ack_cq_events(qp->cq, qp->unacknowledged_events);
		ibv_destroy_cq(qp->cq);
	}
	if (qp->channel != NULL) {
		ibv_destroy_comp_channel(qp->channel);
	}
	if (qp->mr != NULL) {
		ibv_dereg_mr(qp->mr);
	}
	if (qp->pd != NULL) {
		ibv_dealloc_pd(qp->pd);
	}
	*qp = (struct ibw_qp){ 0 };
}

void ibw_qp_abandon(struct ibw_qp *qp)
{
	if (qp->channel != NULL) {
		close(qp->channel->fd);
	}
	*qp = (struct ibw_qp){ 0 };
}

uint8_t *ibw_qp_receive_buffer(const struct ibw_qp *qp, uint32_t index)
{
	return qp->receive_buffers + (size_t)index * qp->buffer_size;
}

int ibw_qp_post_receive(struct ibw_qp *qp, uint32_t index)
{
	struct ibv_sge buffer = {
		.addr = (uintptr_t)ibw_qp_receive_buffer(qp, index),
		.length = qp->buffer_size,
		.lkey = qp->mr->lkey,
	};
	struct ibv_recv_wr request = { .wr_id = IBW_WR_RECEIVE | index,
				       .sg_list = &buffer,
				       .num_sge = 1 };
	struct ibv_recv_wr *refused;

	errno = ibv_post_recv(qp->id->qp, &request, &refused);
	return errno != 0 ? ibw_error_errno("post a receive") : 0;
}

int ibw_qp_take_event(struct ibw_qp *qp)
{
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(qp->channel, &cq, &context) != 0) {
		if (errno == EAGAIN || errno == EINTR) {
			return 0;
		}
		return ibw_error(ENODEV, "the RDMA device is gone: %s", strerror(errno));
	}
	if (++qp->unacknowledged_events == EVENTS_PER_ACK) {
		ibv_ack_cq_events(qp->cq, qp->unacknowledged_events);
		qp->unacknowledged_events = 0;
	}
	qp->armed = false;
	return 0;
}
