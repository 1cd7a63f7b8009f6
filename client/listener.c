/* Messages and tunnels: sending them, and the listeners that receive them. */
#include "client/internal.h"

#include <errno.h>
#include <inttypes.h>

#include "common/map.h"

/* Exactly one of the two callbacks is set. */
struct ctdb_listener {
	struct list link;
	struct map_entry by_id;
	struct ctdb_client *client; /* NULL unless the daemon may hold the registration. */
	uint64_t id;
	ctdb_message_fn on_message;
	ctdb_tunnel_fn on_tunnel;
	void *arg;
};

/* The state of a request. */
struct registering {
	struct tevent_req *req;
	struct ctdb_listener *listener;
	const char *cause;
};

static bool is_tunnel(const struct ctdb_listener *listener)
{
	return listener->on_tunnel != NULL;
}

static struct ctdb_listener *find(const struct map *map, uint64_t id)
{
	return map_object(map_find(map, id), struct ctdb_listener, by_id);
}

static void attach(struct ctdb_listener *listener, struct ctdb_client *client)
{
	listener->client = client;
	client->srvid_count += !is_tunnel(listener);
	list_append(&client->listeners, &listener->link);
	map_insert(is_tunnel(listener) ? client->tunnels : client->srvids, &listener->by_id,
		   listener->id);
}

static void detach(struct ctdb_listener *listener)
{
	if (listener->client != NULL) {
		listener->client->srvid_count -= !is_tunnel(listener);
		listener->client = NULL;
		list_remove(&listener->link);
		map_remove(&listener->by_id);
	}
}

void listeners_detach_all(struct ctdb_client *client)
{
	list_for_each(link, &client->listeners) {
		detach(list_entry(link, struct ctdb_listener, link));
	}
}

static int listener_destructor(struct ctdb_listener *listener)
{
	struct ctdb_request request = {
		.node = CTDB_CURRENT_NODE,
		.opcode = is_tunnel(listener) ? CTDB_CONTROL_TUNNEL_DEREGISTER
					      : CTDB_CONTROL_DEREGISTER_SRVID,
		.srvid = listener->id,
	};

	if (listener->client != NULL) {
		/* This fails only without a connection, and then the registration is gone. */
		ctdb_post_control(listener->client, &request);
	}
	detach(listener);
	return 0;
}

static void on_registered(struct tevent_req *control)
{
	struct registering *r = tevent_req_callback_data(control, struct registering);
	struct ctdb_reply *reply;
	struct error error;
	int ret = ctdb_control_recv(control, r, &reply, &error);

	talloc_free(control);
	if (ret == 0 && reply->status != 0) {
		detach(r->listener);
		ret = is_tunnel(r->listener)
			      ? error_set(&error, EEXIST, "tunnel 0x%" PRIx64 " is taken",
					  r->listener->id)
			      : error_set(&error, EREMOTEIO, "srvid 0x%" PRIx64 " was refused: %s",
					  r->listener->id, reply->text);
	}
	if (ret != 0) {
		TALLOC_FREE(r->listener);
		request_fail(r->req, &r->cause, ret, error.text);
		return;
	}
	tevent_req_done(r->req);
}

/* The daemon sends a copy for each matching registration, and the copies look alike. */
static bool overlaps(const struct ctdb_client *client, const struct ctdb_listener *wanted)
{
	if (is_tunnel(wanted)) {
		return find(client->tunnels, wanted->id) != NULL;
	}
	if (wanted->id == CTDB_SRVID_ALL) {
		return client->srvid_count > 0;
	}
	return find(client->srvids, wanted->id) != NULL ||
	       find(client->srvids, CTDB_SRVID_ALL) != NULL;
}

static int start(struct registering *r, struct ctdb_client *client,
		 const struct ctdb_listener *wanted, struct error *error)
{
	struct ctdb_request request = {
		.node = CTDB_CURRENT_NODE,
		.opcode = is_tunnel(wanted) ? CTDB_CONTROL_TUNNEL_REGISTER
					    : CTDB_CONTROL_REGISTER_SRVID,
		.srvid = wanted->id,
	};
	struct tevent_req *control;

	if (overlaps(client, wanted)) {
		return error_set(error, EEXIST, "this client already listens to 0x%" PRIx64,
				 wanted->id);
	}
	r->listener = talloc(r, struct ctdb_listener);
	control = r->listener != NULL ? ctdb_control_send(r, client, &request) : NULL;
	if (control == NULL) {
		return error_no_memory(error);
	}
	tevent_req_set_callback(control, on_registered, r);
	*r->listener = *wanted;
	attach(r->listener, client);
	talloc_set_destructor(r->listener, listener_destructor);
	return 0;
}

static struct tevent_req *register_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client,
					const struct ctdb_listener *wanted)
{
	struct registering *r;
	struct tevent_req *req = tevent_req_create(mem_ctx, &r, struct registering);
	struct error error;
	int ret;

	if (req == NULL) {
		return NULL;
	}
	r->req = req;
	ret = start(r, client, wanted, &error);
	if (ret != 0) {
		request_fail(req, &r->cause, ret, error.text);
		return tevent_req_post(req, client->ev);
	}
	return req;
}

static int register_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx,
			 struct ctdb_listener **listener, struct error *error)
{
	struct registering *r = tevent_req_data(req, struct registering);
	int ret = request_result(req, r->cause, error);

	if (ret == 0) {
		*listener = talloc_move(mem_ctx, &r->listener);
	}
	return ret;
}

/* Waits for `req`, and frees it. */
static int register_wait(struct tevent_req *req, struct tevent_context *ev, TALLOC_CTX *mem_ctx,
			 struct ctdb_listener **listener, struct error *error)
{
	int ret = request_wait(req, ev, error);

	if (ret == 0) {
		ret = register_recv(req, mem_ctx, listener, error);
	}
	talloc_free(req);
	return ret;
}

struct tevent_req *ctdb_listen_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint64_t srvid,
				    ctdb_message_fn fn, void *arg)
{
	struct ctdb_listener wanted = { .id = srvid, .on_message = fn, .arg = arg };

	return register_send(mem_ctx, client, &wanted);
}

int ctdb_listen_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx, struct ctdb_listener **listener,
		     struct error *error)
{
	return register_recv(req, mem_ctx, listener, error);
}

int ctdb_listen(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint64_t srvid, ctdb_message_fn fn,
		void *arg, struct ctdb_listener **listener, struct error *error)
{
	return register_wait(ctdb_listen_send(NULL, client, srvid, fn, arg), client->ev, mem_ctx,
			     listener, error);
}

int ctdb_post_message(struct ctdb_client *client, uint32_t node, uint64_t srvid, struct bytes data)
{
	struct packet packet = {
		.operation = CTDB_REQ_MESSAGE,
		.destnode = node,
		.srcnode = client->pnn,
		.srvid = srvid,
		.data = data,
	};

	return client_write(client, &packet);
}

void listeners_on_message(struct ctdb_client *client, const struct packet *packet)
{
	struct ctdb_listener *listener = find(client->srvids, packet->srvid);

	if (listener == NULL) {
		listener = find(client->srvids, CTDB_SRVID_ALL);
	}
	if (listener != NULL) {
		listener->on_message(listener->arg, packet->srvid, packet->data);
	}
}

struct tevent_req *ctdb_tunnel_open_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client,
					 uint64_t id, ctdb_tunnel_fn fn, void *arg)
{
	struct ctdb_listener wanted = { .id = id, .on_tunnel = fn, .arg = arg };

	return register_send(mem_ctx, client, &wanted);
}

int ctdb_tunnel_open_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx,
			  struct ctdb_listener **listener, struct error *error)
{
	return register_recv(req, mem_ctx, listener, error);
}

int ctdb_tunnel_open(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint64_t id,
		     ctdb_tunnel_fn fn, void *arg, struct ctdb_listener **listener,
		     struct error *error)
{
	return register_wait(ctdb_tunnel_open_send(NULL, client, id, fn, arg), client->ev, mem_ctx,
			     listener, error);
}

int ctdb_post_tunnel(struct ctdb_client *client, const struct ctdb_tunnel_packet *packet)
{
	struct packet outgoing = {
		.operation = CTDB_REQ_TUNNEL,
		.destnode = packet->node,
		.srcnode = client->pnn,
		.reqid = packet->reqid,
		.srvid = packet->id,
		.flags = packet->flags,
		.data = packet->data,
	};

	return client_write(client, &outgoing);
}

void listeners_on_tunnel(struct ctdb_client *client, const struct packet *packet)
{
	struct ctdb_listener *listener = find(client->tunnels, packet->srvid);
	struct ctdb_tunnel_packet incoming = {
		.id = packet->srvid,
		.node = packet->srcnode,
		.reqid = packet->reqid,
		.flags = packet->flags,
		.data = packet->data,
	};

	if (listener != NULL) {
		listener->on_tunnel(listener->arg, &incoming);
	}
}
