/* A peer made of bare verbs, which says whatever a test tells it to. It lives on node 1. */
#pragma once

#include <rdma/rdma_cma.h>

#include "ib/wire.h"
#include "tests/rdma/ibw_rig.h"

#define RAW_WINDOW 4
#define RAW_FRAME_SIZE 256

struct raw {
	struct rig *rig;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *listener;
	struct rdma_cm_id *id;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t reply[UINT8_MAX]; /* The private data of the latest event. */
	size_t reply_size;
	uint8_t receive_buffer[RAW_FRAME_SIZE];
	uint8_t send_buffer[4096];
};

struct raw *raw_new(struct rig *rig);

/* Returns whether the node accepted. The handshake stays unfinished until raw_establish(). */
bool raw_connect(struct raw *raw, const struct node *to, const uint8_t *hello, size_t size);
void raw_establish(struct raw *raw);

/* Returns when the peer's device has taken or refused the frame. It does not run the loop. */
void raw_send(struct raw *raw, const uint8_t *frame, size_t size);

void raw_listen(struct raw *raw);

/* Waits for a connect request, which is then raw->id, and returns what it asked for. */
struct rdma_conn_param raw_take_request(struct raw *raw);
