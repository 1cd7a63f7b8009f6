/* The verbs objects of one connection: queue pair, completion queue and registered buffers. */
#pragma once

#include <rdma/rdma_cma.h>
#include <stdbool.h>

#include "ib/options.h"

/* A work request's id is the index of its buffer, with this bit for a receive. */
#define IBW_WR_RECEIVE (UINT64_C(1) << 32)

struct ibw_qp {
	struct rdma_cm_id *id; /* Borrowed. id->qp is the queue pair. */
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	uint8_t *receive_buffers;
	uint8_t *send_buffers;
	uint32_t buffer_size;
	uint32_t max_inline;
	bool armed; /* The next completion brings an event. */
	unsigned unacknowledged_events;
};

/*
 * Makes the objects, posts every receive and arms the completion queue. Call ibw_qp_close() also
 * after a failure. The buffers belong to `memory`, so that they can outlive the rest.
 */
int ibw_qp_open(struct ibw_qp *qp, TALLOC_CTX *memory, struct rdma_cm_id *id,
		const struct ibw_options *options, struct ibw_stats *stats);

/* Destroys whatever exists, without waiting for work in progress. */
void ibw_qp_close(struct ibw_qp *qp);

/* For a forked child: closes its descriptor and leaves the parent's objects alone. */
void ibw_qp_abandon(struct ibw_qp *qp);

uint8_t *ibw_qp_receive_buffer(const struct ibw_qp *qp, uint32_t index);
int ibw_qp_post_receive(struct ibw_qp *qp, uint32_t index);

/* No other event comes until the caller has armed the queue again. */
int ibw_qp_take_event(struct ibw_qp *qp);

/* Completions that are already there bring no event, so poll for them afterwards. */
int ibw_qp_arm(struct ibw_qp *qp);

int ibw_set_nonblocking(int fd);
