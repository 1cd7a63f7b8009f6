/* What stands behind a struct ibw_ctx: the event channel, the listener and the list of links. */
#pragma once

#include <rdma/rdma_cma.h>

#include "ib/address.h"
#include "ib/options.h"
#include "ib/timer.h"

struct ibw_endpoint {
	struct ibw_ctx *ctx;
	struct tevent_context *ev;
	struct ibw_options options;
	struct ibw_stats stats;
	ibw_connstate_fn_t connstate_fn;
	ibw_receive_fn_t receive_fn;
	void (*writable_fn)(struct ibw_conn *conn);

	pid_t pid;
	struct ibw_clock *clock;
	struct rdma_event_channel *channel; /* Opened on first use. */
	struct tevent_fd *channel_watch;
	struct list links;
	struct list devices;

	bool bound;
	union ibw_address address;
	struct rdma_cm_id *listener; /* NULL while its device is away. */
	int backlog;
	struct ibw_timer relisten_timer;

	bool stopping;
	struct ibw_timer stop_timer;

	bool *freed; /* During a connect request: where to note that the callback freed this. */
};

/* Makes an id whose events go to `link`, or to the listener if that is NULL. */
int ibw_endpoint_create_id(struct ibw_endpoint *endpoint, struct ibw_link *link,
			   struct rdma_cm_id **id);

/* Whether this process is a forked child of the one that made the endpoint. */
bool ibw_endpoint_is_inherited(const struct ibw_endpoint *endpoint);

/* ESHUTDOWN after ibw_stop(). */
int ibw_endpoint_check_running(const struct ibw_endpoint *endpoint);

/* To be called when a link has closed, since ibw_stop() may be waiting for it. */
void ibw_endpoint_link_closed(struct ibw_endpoint *endpoint);

/* Changes the context's state and calls back, which may free the endpoint. */
void ibw_endpoint_report(struct ibw_endpoint *endpoint, enum ibw_state_ctx state);
