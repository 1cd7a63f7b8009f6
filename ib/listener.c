#include "ib/listener.h"

#include <errno.h>
#include <string.h>

#include "ib/error.h"

/* Nothing tells a listener that its device is back, so it tries at this interval. */
#define RELISTEN_MS 250

int ibw_error_no_device(const union ibw_address *address)
{
	return ibw_error(ENODEV,
			 "no RDMA device has the address %s; it must be on an interface that "
			 "\"rdma link\" lists",
			 ibw_address_name(address).text);
}

void ibw_listener_close(struct ibw_endpoint *endpoint)
{
	ibw_timer_cancel(&endpoint->relisten_timer);
	if (endpoint->listener != NULL && !ibw_endpoint_is_inherited(endpoint)) {
		rdma_destroy_id(endpoint->listener);
	}
	endpoint->listener = NULL;
}

static int bind_id(struct rdma_cm_id *id, union ibw_address *address)
{
	if (rdma_bind_addr(id, &address->any) != 0) {
		int err = errno;

		if (err == ENODEV || err == EADDRNOTAVAIL) {
			return ibw_error_no_device(address);
		}
		return ibw_error(err, "cannot bind the RDMA address %s: %s",
				 ibw_address_name(address).text, strerror(err));
	}
	/* The kernel takes a loopback address for the wildcard, and binds it to no device. */
	if (id->verbs == NULL && !ibw_address_is_wildcard(address)) {
		return ibw_error_no_device(address);
	}
	return 0;
}

static int bind_listener(struct ibw_endpoint *endpoint)
{
	int err = ibw_endpoint_create_id(endpoint, NULL, &endpoint->listener);

	if (err == 0) {
		err = bind_id(endpoint->listener, &endpoint->address);
	}
	if (err != 0) {
		ibw_listener_close(endpoint);
	}
	return err;
}

static int start_listening(struct ibw_endpoint *endpoint)
{
	int err = endpoint->listener == NULL ? bind_listener(endpoint) : 0;

	if (err == 0 && rdma_listen(endpoint->listener, endpoint->backlog) != 0) {
		err = ibw_error_errno("listen");
		ibw_listener_close(endpoint);
	}
	return err;
}

static void relisten(void *data)
{
	struct ibw_endpoint *endpoint = data;

	if (start_listening(endpoint) == 0) {
		ibw_endpoint_report(endpoint, IBWS_READY);
	} else {
		ibw_timer_set(&endpoint->relisten_timer, RELISTEN_MS);
	}
}

void ibw_listener_init(struct ibw_endpoint *endpoint)
{
	ibw_timer_init(&endpoint->relisten_timer, endpoint->clock, relisten, endpoint);
}

void ibw_listener_on_removal(struct ibw_endpoint *endpoint)
{
	ibw_listener_close(endpoint);
	if (endpoint->ctx->state == IBWS_READY) {
		ibw_timer_set(&endpoint->relisten_timer, RELISTEN_MS);
		ibw_error(ENODEV,
			  "the RDMA device of %s was removed; listening resumes when it is back",
			  ibw_address_name(&endpoint->address).text);
		ibw_endpoint_report(endpoint, IBWS_ERROR);
	}
}

int ibw_bind(struct ibw_ctx *ctx, const struct sockaddr *addr)
{
	struct ibw_endpoint *endpoint = ctx->endpoint;
	int err = ibw_endpoint_check_running(endpoint);

	if (err != 0) {
		return err;
	}
	if (endpoint->bound) {
		return ibw_error(EINVAL, "the context is already bound");
	}
	err = ibw_address_copy(&endpoint->address, addr);
	if (err == 0) {
		err = bind_listener(endpoint);
	}
	endpoint->bound = err == 0;
	return err;
}

int ibw_listen(struct ibw_ctx *ctx, int backlog)
{
	struct ibw_endpoint *endpoint = ctx->endpoint;
	int err = ibw_endpoint_check_running(endpoint);

	if (err != 0) {
		return err;
	}
	if (!endpoint->bound || ctx->state != IBWS_INIT) {
		return ibw_error(EINVAL, "the context is not bound, or listens already");
	}
	endpoint->backlog = backlog;
	err = start_listening(endpoint);
	if (err == 0) {
		ctx->state = IBWS_READY;
	}
	return err;
}
