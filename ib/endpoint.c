#include "ib/endpoint.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "ib/error.h"
#include "ib/handshake.h"
#include "ib/link.h"
#include "ib/listener.h"

static struct ibw_link *link_of(struct list *entry)
{
	return list_entry(entry, struct ibw_link, entry);
}

/*
 * Removing a device can wait until every process has closed it. librdmacm closes it with its last
 * id, but only if it knows that the device is gone, which it finds out by listing them.
 */
static void let_go_of_removed_devices(void)
{
	struct ibv_context **devices = rdma_get_devices(NULL);

	if (devices != NULL) {
		rdma_free_devices(devices);
	}
}

/* Takes one event, and acknowledges it first, since destroying its id would wait for that. */
static void on_cm_event(struct tevent_context *ev, struct tevent_fd *watch, uint16_t flags,
			void *data)
{
	struct ibw_endpoint *endpoint = data;
	struct rdma_cm_event *original;
	struct ibw_cm_event event;

	(void)ev, (void)watch, (void)flags;
	if (rdma_get_cm_event(endpoint->channel, &original) != 0) {
		return;
	}
	event.id = original->id;
	event.type = original->event;
	event.status = original->status;
	event.size = 0;
	if (original->param.conn.private_data != NULL) {
		event.size = original->param.conn.private_data_len;
		memcpy(event.data, original->param.conn.private_data, event.size);
	}
	rdma_ack_cm_event(original);

	if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
		let_go_of_removed_devices();
	}
	if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		ibw_handshake_on_request(endpoint, &event);
	} else if (event.id->context != NULL) {
		ibw_handshake_on_event(event.id->context, &event);
	} else if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
		ibw_listener_on_removal(endpoint);
	}
}

static void close_channel(struct ibw_endpoint *endpoint)
{
	if (endpoint->channel == NULL) {
		return;
	}
	TALLOC_FREE(endpoint->channel_watch);
	if (ibw_endpoint_is_inherited(endpoint)) {
		close(endpoint->channel->fd);
	} else {
		rdma_destroy_event_channel(endpoint->channel);
	}
	endpoint->channel = NULL;
}

static int open_channel(struct ibw_endpoint *endpoint)
{
	int err;

	if (ibv_is_fork_initialized() == IBV_FORK_DISABLED) {
		errno = ibv_fork_init();
		if (errno != 0) {
			return ibw_error_errno("protect RDMA memory from fork()");
		}
	}
	endpoint->channel = rdma_create_event_channel();
	if (endpoint->channel == NULL) {
		if (errno != ENODEV && errno != ENOENT && errno != ENOSYS) {
			return ibw_error_errno("open /dev/infiniband/rdma_cm");
		}
		return ibw_error(ENODEV,
				 "this host has no RDMA device; \"rdma link\" should list one, "
				 "and the module rdma_ucm must be loaded");
	}
	err = ibw_set_nonblocking(endpoint->channel->fd);
	if (err == 0) {
		endpoint->channel_watch =
			tevent_add_fd(endpoint->ev, endpoint, endpoint->channel->fd, TEVENT_FD_READ,
				      on_cm_event, endpoint);
		err = endpoint->channel_watch == NULL ? ibw_error_memory() : 0;
	}
	if (err != 0) {
		close_channel(endpoint);
	}
	return err;
}

int ibw_endpoint_create_id(struct ibw_endpoint *endpoint, struct ibw_link *link,
			   struct rdma_cm_id **id)
{
	int err = endpoint->channel == NULL ? open_channel(endpoint) : 0;

	if (err == 0 && rdma_create_id(endpoint->channel, id, link, RDMA_PS_TCP) != 0) {
		err = ibw_error_errno("create an RDMA identifier");
	}
	return err;
}

bool ibw_endpoint_is_inherited(const struct ibw_endpoint *endpoint)
{
	return endpoint->pid != getpid();
}

int ibw_endpoint_check_running(const struct ibw_endpoint *endpoint)
{
	return endpoint->stopping ? ibw_error(ESHUTDOWN, "the context has been stopped") : 0;
}

void ibw_endpoint_report(struct ibw_endpoint *endpoint, enum ibw_state_ctx state)
{
	endpoint->ctx->state = state;
	endpoint->connstate_fn(endpoint->ctx, NULL);
}

void ibw_endpoint_link_closed(struct ibw_endpoint *endpoint)
{
	if (endpoint->stopping && endpoint->ctx->state != IBWS_STOPPED) {
		ibw_timer_set(&endpoint->stop_timer, 0);
	}
}

static void finish_stop(void *data)
{
	struct ibw_endpoint *endpoint = data;

	list_for_each(entry, &endpoint->links) {
		if (ibw_link_is_active(link_of(entry))) {
			return;
		}
	}
	ibw_endpoint_report(endpoint, IBWS_STOPPED);
}

int ibw_stop(struct ibw_ctx *ctx)
{
	struct ibw_endpoint *endpoint = ctx->endpoint;

	if (endpoint->stopping) {
		return 0;
	}
	endpoint->stopping = true;
	ibw_listener_close(endpoint);
	list_for_each(entry, &endpoint->links) {
		if (ibw_link_is_active(link_of(entry))) {
			ibw_disconnect(link_of(entry)->conn);
		}
	}
	ibw_timer_set(&endpoint->stop_timer, 0);
	return 0;
}

static int ctx_destructor(struct ibw_ctx *ctx)
{
	struct ibw_endpoint *endpoint = ctx->endpoint;

	if (endpoint->freed != NULL) {
		*endpoint->freed = true;
	}
	list_for_each(entry, &endpoint->links) {
		ibw_link_detach(link_of(entry));
	}
	ibw_listener_close(endpoint);
	ibw_timer_cancel(&endpoint->stop_timer);
	close_channel(endpoint);
	return 0;
}

static int endpoint_init(struct ibw_ctx *ctx, const struct ibw_initattr *attr, int nattr,
			 struct tevent_context *ev)
{
	struct ibw_endpoint *endpoint = talloc_zero(ctx, struct ibw_endpoint);

	if (endpoint == NULL) {
		return ibw_error_memory();
	}
	ctx->endpoint = endpoint;
	endpoint->ctx = ctx;
	endpoint->ev = ev;
	endpoint->pid = getpid();
	list_init(&endpoint->links);
	list_init(&endpoint->devices);
	endpoint->clock = ibw_clock_new(endpoint, ev);
	if (endpoint->clock == NULL) {
		return ibw_error_errno("create a timer");
	}
	ibw_timer_init(&endpoint->stop_timer, endpoint->clock, finish_stop, endpoint);
	ibw_listener_init(endpoint);
	return ibw_options_parse(&endpoint->options, attr, nattr);
}

struct ibw_ctx *ibw_init(const struct ibw_initattr *attr, int nattr, void *ctx_userdata,
			 ibw_connstate_fn_t connstate_fn, ibw_receive_fn_t receive_fn,
			 struct tevent_context *ev)
{
	struct ibw_ctx *ctx;
	int err;

	if (connstate_fn == NULL || receive_fn == NULL || ev == NULL) {
		errno = ibw_error(EINVAL, "a context needs both callbacks and an event loop");
		return NULL;
	}
	ctx = talloc_zero(NULL, struct ibw_ctx);
	if (ctx == NULL) {
		errno = ibw_error_memory();
		return NULL;
	}
	err = endpoint_init(ctx, attr, nattr, ev);
	if (err != 0) {
		talloc_free(ctx);
		errno = err;
		return NULL;
	}
	ctx->ctx_userdata = ctx_userdata;
	ctx->state = IBWS_INIT;
	ctx->endpoint->connstate_fn = connstate_fn;
	ctx->endpoint->receive_fn = receive_fn;
	talloc_set_destructor(ctx, ctx_destructor);
	return ctx;
}

void ibw_set_writable_fn(struct ibw_ctx *ctx, void (*fn)(struct ibw_conn *conn))
{
	ctx->endpoint->writable_fn = fn;
}

void ibw_get_stats(const struct ibw_ctx *ctx, struct ibw_stats *stats)
{
	*stats = ctx->endpoint->stats;
}
