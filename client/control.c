/* Controls and calls, and the matching of replies to them. */
#include "client/internal.h"

#include <errno.h>
#include <string.h>

#include "common/map.h"
#include "common/timer.h"
#include "common/wire.h"

/* The state of a request. `client` is valid only while it awaits the reply. */
struct control {
	struct list link;
	struct map_entry by_reqid;
	struct tevent_req *req;
	struct ctdb_client *client;
	struct timer *timer;
	uint64_t timeout_ms;
	uint32_t node;
	struct ctdb_reply *reply;
	const char *cause;
};

static struct packet packet_of(const struct ctdb_client *client, const struct ctdb_request *request)
{
	return (struct packet){
		.operation = CTDB_REQ_CONTROL,
		.destnode = request->node,
		.srcnode = client->pnn,
		.opcode = request->opcode,
		.flags = request->flags,
		.srvid = request->srvid,
		.data = request->data,
	};
}

/* Runs as soon as the request ends in any way. A reply that comes later matches nothing. */
static void forget(struct tevent_req *req, UNUSED enum tevent_req_state state)
{
	struct control *control = tevent_req_data(req, struct control);

	list_remove(&control->link);
	map_remove(&control->by_reqid);
	TALLOC_FREE(control->timer);
}

static void on_timeout(void *arg)
{
	struct control *control = arg;
	double seconds = (double)control->timeout_ms / 1000;
	struct error error;

	if (control->node == CTDB_CURRENT_NODE || control->node == control->client->pnn) {
		error_format(&error, "no answer from ctdbd at %s within %g s",
			     control->client->socket, seconds);
	} else {
		error_format(&error, "no answer from node %u within %g s", control->node, seconds);
	}
	request_fail(control->req, &control->cause, ETIMEDOUT, error.text);
}

static uint32_t unused_reqid(struct ctdb_client *client)
{
	do {
		client->last_reqid++;
	} while (map_find(client->controls_by_reqid, client->last_reqid) != NULL);
	return client->last_reqid;
}

static bool is_broadcast(uint32_t node)
{
	return node >= CTDB_BROADCAST_ALL && node <= CTDB_BROADCAST_CONNECTED;
}

static int start(struct control *control, struct packet packet, struct error *error)
{
	struct ctdb_client *client = control->client;
	bool is_control = packet.operation == CTDB_REQ_CONTROL;
	int ret;

	if (is_broadcast(packet.destnode) ||
	    (is_control && (packet.flags & CTDB_CONTROL_FLAG_NOREPLY))) {
		return error_set(error, EINVAL, "a broadcast or NOREPLY control gets no reply");
	}
	if (control->timeout_ms > 0) {
		control->timer = timer_new(control, client->timers, on_timeout, control);
		if (control->timer == NULL) {
			return error_no_memory(error);
		}
		timer_start(control->timer, control->timeout_ms);
	}
	packet.reqid = unused_reqid(client);
	ret = client_write(client, &packet);
	if (ret != 0) {
		return error_set(error, ret, "%s",
				 ret == ENOTCONN ? client->loss.text : "the control is too large");
	}
	list_append(&client->controls, &control->link);
	map_insert(client->controls_by_reqid, &control->by_reqid, packet.reqid);
	return 0;
}

struct tevent_req *exchange_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client,
				 struct packet packet)
{
	struct control *control;
	struct tevent_req *req = tevent_req_create(mem_ctx, &control, struct control);
	struct error error;
	int ret;

	if (req == NULL) {
		return NULL;
	}
	control->req = req;
	control->client = client;
	control->node = packet.destnode;
	control->timeout_ms = client->timeout_ms;
	tevent_req_set_cleanup_fn(req, forget);

	ret = start(control, packet, &error);
	if (ret != 0) {
		request_fail(req, &control->cause, ret, error.text);
		return tevent_req_post(req, client->ev);
	}
	return req;
}

struct tevent_req *ctdb_control_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client,
				     const struct ctdb_request *request)
{
	return exchange_send(mem_ctx, client, packet_of(client, request));
}

/* The data and the text follow the reply in the same allocation. */
static struct ctdb_reply *reply_new(TALLOC_CTX *mem_ctx, const struct packet *packet)
{
	size_t size = sizeof(struct ctdb_reply) + packet->data.size + packet->text.size + 1;
	struct ctdb_reply *reply = talloc_named_const(mem_ctx, size, "struct ctdb_reply");
	struct writer out;

	if (reply == NULL) {
		return NULL;
	}
	out = writer_of(reply + 1, size - sizeof(*reply));
	write_bytes(&out, packet->data.data, packet->data.size);
	write_bytes(&out, packet->text.data, packet->text.size);
	write_bytes(&out, "", 1);
	*reply = (struct ctdb_reply){
		.status = packet->status,
		.data = bytes_of(reply + 1, packet->data.size),
		.text = (char *)out.data + packet->data.size,
	};
	return reply;
}

void controls_on_reply(struct ctdb_client *client, const struct packet *packet)
{
	struct control *control = map_object(map_find(client->controls_by_reqid, packet->reqid),
					     struct control, by_reqid);

	if (control == NULL) {
		return;
	}
	control->reply = reply_new(control, packet);
	if (!tevent_req_nomem(control->reply, control->req)) {
		tevent_req_done(control->req);
	}
}

void controls_fail_all(struct ctdb_client *client, int code, const char *reason)
{
	list_for_each(link, &client->controls) {
		struct control *control = list_entry(link, struct control, link);

		/* Deferred, because a callback could free the client or another request. */
		tevent_req_defer_callback(control->req, client->ev);
		request_fail(control->req, &control->cause, code, reason);
	}
}

int ctdb_control_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx, struct ctdb_reply **reply,
		      struct error *error)
{
	struct control *control = tevent_req_data(req, struct control);
	int ret = request_result(req, control->cause, error);

	if (ret == 0) {
		*reply = talloc_move(mem_ctx, &control->reply);
	}
	return ret;
}

int ctdb_control(TALLOC_CTX *mem_ctx, struct ctdb_client *client,
		 const struct ctdb_request *request, struct ctdb_reply **reply, struct error *error)
{
	/* Without a parent, so that no callback can free it under us. */
	struct tevent_req *req = ctdb_control_send(NULL, client, request);
	int ret = request_wait(req, client->ev, error);

	if (ret == 0) {
		ret = ctdb_control_recv(req, mem_ctx, reply, error);
	}
	talloc_free(req);
	return ret;
}

int ctdb_post_control(struct ctdb_client *client, const struct ctdb_request *request)
{
	struct packet packet = packet_of(client, request);

	packet.flags |= CTDB_CONTROL_FLAG_NOREPLY;
	return client_write(client, &packet);
}

int ctdb_flush(struct ctdb_client *client, struct error *error)
{
	struct ctdb_request request = { .node = CTDB_CURRENT_NODE, .opcode = CTDB_CONTROL_GET_PNN };
	struct ctdb_reply *reply = NULL;
	int ret = ctdb_control(NULL, client, &request, &reply, error);

	talloc_free(reply);
	return ret;
}
