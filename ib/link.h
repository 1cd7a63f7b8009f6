/* What stands behind a struct ibw_conn. link.c explains its lifetime. */
#pragma once

#include "ib/endpoint.h"
#include "ib/error.h"
#include "ib/flow.h"
#include "ib/qp.h"
#include "ib/reader.h"
#include "ib/sendq.h"

enum ibw_phase {
	IBW_NEW,
	IBW_OFFERED, /* In the connect request callback, and not accepted so far. */
	IBW_CONNECTING,
	IBW_ACCEPTING,
	IBW_OPEN,
	IBW_DRAINING, /* After ibw_disconnect(), until the peer has all that was queued. */
	IBW_CLOSED,   /* Only memory is left. */
};

/* Why a link ends. The first cause stands. */
struct ibw_ending {
	bool decided;
	enum ibw_state_conn state;
	int err;
	char cause[IBW_ERROR_SIZE];
};

struct ibw_link {
	struct list entry;
	struct ibw_conn *conn;	       /* NULL once freed. */
	struct ibw_endpoint *endpoint; /* NULL once either is freed. */
	enum ibw_phase phase;
	struct ibw_ending ending;
	bool held;

	union ibw_address peer;
	bool resolved; /* The connecting side has found the peer's hardware address. */
	struct ibw_hello peer_hello;
	enum ibw_refusal refusal; /* What to tell the peer if this closes as IBW_OFFERED. */

	struct rdma_cm_id *id;
	struct ibw_device *device;
	struct ibw_qp qp;
	struct tevent_fd *completion_watch;

	struct ibw_flow flow;
	struct ibw_sendq sendq;
	struct ibw_reader reader;
	uint32_t unsignalled; /* SENDs since the last that asked for a completion. */
	bool must_poll;	      /* There may be completions for which no event is due. */
	bool deaf;	      /* The incoming stream is broken: deliver no more. */

	struct tevent_immediate *immediate;
	bool scheduled;
	struct ibw_timer deadline;
	struct ibw_timer keepalive_timer;
	struct ibw_timer trim_timer;
	struct ibw_timer resume_timer;
};

/* Whether a final state has still to be reported. */
static inline bool ibw_link_is_active(const struct ibw_link *link)
{
	return link->phase >= IBW_CONNECTING && link->phase < IBW_CLOSED;
}

static inline bool ibw_link_is_established(const struct ibw_link *link)
{
	return link->phase == IBW_OPEN || link->phase == IBW_DRAINING;
}

/* Gives the link its queue pair, with receives posted, and watches that and the device. */
int ibw_link_open_queues(struct ibw_link *link);

/* Reports IBWC_CONNECTED, or fails the link. It must be held, and know the peer's hello. */
void ibw_link_establish(struct ibw_link *link);

/*
 * Decide that an active link ends, for the cause in ibw_getLastError(). They call nothing back and
 * release nothing; the next turn does.
 */
void ibw_link_end(struct ibw_link *link, enum ibw_state_conn state, int err);
void ibw_link_fail(struct ibw_link *link, int err);

/* Asks for a turn from the event loop. */
void ibw_link_schedule(struct ibw_link *link);

/* A link outlives its callbacks while it is held. Releasing may free it. */
void ibw_link_hold(struct ibw_link *link);
void ibw_link_release(struct ibw_link *link);

/* Releases all but memory, at once and without a callback. It may be repeated. */
void ibw_link_close(struct ibw_link *link);

/* Closes the link and parts it from its endpoint. */
void ibw_link_detach(struct ibw_link *link);
