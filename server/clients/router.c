/*
 * A client's packets are dealt with strictly in turn, and all those for one node share a lane,
 * so they take effect there in the order in which they were sent. A packet passes all of its
 * gates or none: a broadcast is never half sent. Since they may never be open all at once, it takes
 * them in the order of their nodes, and overdraws those that have closed again behind it.
 */
#include "server/clients/router.h"

#include <errno.h>
#include <inttypes.h>

#include "common/log.h"
#include "common/nodes.h"
#include "server/clients/answers.h"
#include "server/clients/calls.h"
#include "server/clients/controls.h"
#include "server/clients/delivery.h"
#include "server/clients/flow.h"
#include "server/clients/nap.h"
#include "server/clients/requests.h"

struct router {
	struct service *service;
	struct requests *requests;
	struct nap *nap;
	struct log_limit complaints;
};

struct targets {
	uint32_t count;
	uint32_t pnns[MAX_NODES];
};

static bool is_broadcast(uint32_t destnode)
{
	return destnode == CTDB_BROADCAST_ALL || destnode == CTDB_BROADCAST_ACTIVE ||
	       destnode == CTDB_BROADCAST_CONNECTED;
}

static bool is_reachable(const struct service *service, uint32_t pnn)
{
	return pnn == service->pnn || (pnn < MAX_NODES && service->flows[pnn] != NULL &&
				       !members_is_foreign(service->node.members, pnn));
}

static void find_targets(const struct service *service, uint32_t destnode, struct targets *targets)
{
	struct nodeset wanted = NO_NODES;

	if (destnode == CTDB_BROADCAST_ACTIVE) {
		wanted = members_active(service->node.members);
	} else if (is_broadcast(destnode)) {
		wanted = nodeset_listed(links_nodes(service->node.links));
	} else if (destnode < MAX_NODES) {
		nodeset_put(&wanted, destnode, true);
	}
	targets->count = 0;
	nodeset_for_each(pnn, wanted) {
		if (is_reachable(service, pnn)) {
			targets->pnns[targets->count++] = pnn;
		}
	}
}

static bool wants_reply(const struct packet *packet)
{
	return packet->operation == CTDB_REQ_CONTROL &&
	       !(packet->flags & CTDB_CONTROL_FLAG_NOREPLY);
}

static bool has_need(const struct packet *packet, enum control_need need)
{
	return packet->operation == CTDB_REQ_CONTROL && (control_needs(packet->opcode) & need);
}

/* These are for the databases, which deal with the other nodes themselves. */
static bool stays_here(const struct packet *packet)
{
	return packet->operation == CTDB_REQ_CALL || has_need(packet, NEEDS_ORIGIN);
}

static struct gate *local_gate(struct service *service, const struct client *client,
			       const struct packet *packet)
{
	size_t size = packet->key.size + packet->data.size;

	if (packet->operation != CTDB_REQ_CONTROL && packet->operation != CTDB_REQ_CALL) {
		return delivery_packet_gate(service, packet);
	}
	if (packet->operation == CTDB_REQ_CONTROL && packet->opcode == CTDB_CONTROL_ECHO_DATA &&
	    size > SMALL_PACKET) {
		return gate_if_closed(&service->budget.output);
	}
	return load_budget_gate(&service->budget, &client->requests, size);
}

static struct gate *own_gate(struct client *client, const struct packet *packet)
{
	if (client->hung_up || (packet->operation != CTDB_REQ_CONTROL && !stays_here(packet))) {
		return NULL;
	}
	if (client->pushes.closed && has_need(packet, NEEDS_PUSHES)) {
		return &client->pushes;
	}
	if (client->output.closed && (wants_reply(packet) || packet->operation == CTDB_REQ_CALL)) {
		return &client->output;
	}
	if (client->requests.gate.closed) {
		return &client->requests.gate;
	}
	return wants_reply(packet) ? load_budget_gate(client->budget, &client->requests, 0) : NULL;
}

/* Returns NULL if the packet passes, or else the gate that it has to wait at. */
static struct gate *pass_gates(struct router *router, struct client *client,
			       const struct packet *packet, const struct targets *targets)
{
	struct gate *overdrawn[MAX_NODES];
	struct gate *gate = own_gate(client, packet);
	uint32_t count = 0;

	/* A control for a lost node is about to fail, or is one of few liveness checks. */
	if (gate != NULL || (wants_reply(packet) &&
			     members_has_lost(router->service->node.members, packet->destnode))) {
		return gate;
	}
	for (uint32_t i = 0; i < targets->count; i++) {
		uint32_t pnn = targets->pnns[i];
		struct flow *flow = router->service->flows[pnn];
		bool may_overdraw = pnn < client->held_for || client->hung_up;

		gate = flow != NULL ? flow_gate(flow, packet)
				    : local_gate(router->service, client, packet);
		if (gate == NULL) {
			continue;
		}
		if (!may_overdraw || gate->overdrawn >= GATE_OVERDRAFT) {
			client->held_for = MAX(client->held_for, pnn);
			return gate;
		}
		overdrawn[count++] = gate;
	}
	while (count > 0) {
		overdrawn[--count]->overdrawn +=
			PACKET_HEADER_SIZE + packet->key.size + packet->data.size;
	}
	client->held_for = 0;
	return NULL;
}

/* Runs a control for a client here, or for the node behind `flow`. */
static void run_control(struct service *service, const struct packet *request,
			struct client *client, struct flow *flow)
{
	struct control_call call = {
		.service = service,
		.client = client,
		.flow = flow,
		.request = request,
	};
	int32_t status = control_run(&call);

	/* `ctdb status` learns the leader only from this message; spare it the wait. */
	if (request->opcode == CTDB_CONTROL_REGISTER_SRVID && status == 0 &&
	    request->srvid == CTDB_SRVID_LEADER) {
		deliver_leader(service, client);
	}
}

/* `sender` is the client, or the flow from its node. */
static void deliver_here(struct service *service, const void *sender, const struct packet *packet)
{
	deliver(service, packet);
	if (packet->operation == CTDB_REQ_MESSAGE) {
		answer_message(service, packet);
		restores_take_message(service, sender, packet);
	}
}

static void send_to_all(struct router *router, struct client *client, const struct packet *packet,
			const struct targets *targets)
{
	for (uint32_t i = 0; i < targets->count; i++) {
		struct flow *flow = router->service->flows[targets->pnns[i]];

		if (flow != NULL) {
			flow_send(flow, packet);
		} else if (packet->operation == CTDB_REQ_CONTROL) {
			run_control(router->service, packet, client, NULL);
		} else {
			deliver_here(router->service, client, packet);
		}
	}
}

/* Each of these three returns whether the packet is still to be sent. */

static bool admit_control(struct router *router, struct client *client, const struct packet *packet)
{
	if (!wants_reply(packet) || packet->destnode == router->service->pnn) {
		return true;
	}
	if (is_broadcast(packet->destnode)) {
		deliver_to(router->service, client,
			   control_failure(packet->reqid,
					   "a broadcast control needs the NOREPLY flag"));
	} else if (requests_send(router->requests, client, packet) != 0) {
		client_drop(client, "out of memory");
	}
	return false;
}

static bool admit_tunnel(struct router *router, const struct client *client,
			 const struct packet *packet)
{
	bool registered = !list_is_empty(registry_find(router->service->tunnels, packet->srvid));

	if (registered && !is_broadcast(packet->destnode)) {
		return true;
	}
	if (log_limit_allows(&router->complaints)) {
		log_warning("Dropped a packet of pid %d for tunnel 0x%" PRIx64 ": %s", client->pid,
			    packet->srvid,
			    registered ? "a tunnel leads to one node"
				       : "the tunnel is not registered on this node");
	}
	return false;
}

static bool admit(struct router *router, struct client *client, const struct packet *packet)
{
	struct ctdb_statistics *counters = router->service->node.counters;
	struct error error;

	counters->client_packets_recv++;
	nap_note(router->nap, packet);
	switch (packet->operation) {
	case CTDB_REQ_MESSAGE:
		counters->client.req_message++;
		return true;
	case CTDB_REQ_CONTROL:
		counters->client.req_control++;
		return admit_control(router, client, packet);
	case CTDB_REQ_TUNNEL:
		counters->client.req_tunnel++;
		return admit_tunnel(router, client, packet);
	case CTDB_REQ_CALL:
		counters->client.req_call++;
		call_start(router->service, client, packet);
		return false;
	default:
		error_format(&error, "operation %u is no request", packet->operation);
		client_drop(client, error.text);
		return false;
	}
}

struct gate *router_submit(struct router *router, struct client *client, struct packet packet)
{
	struct targets targets;
	struct gate *gate;

	packet.srcnode = router->service->pnn;
	if (packet.destnode == CTDB_CURRENT_NODE || stays_here(&packet)) {
		packet.destnode = router->service->pnn;
	}
	find_targets(router->service, packet.destnode, &targets);
	gate = pass_gates(router, client, &packet, &targets);
	if (gate == NULL && admit(router, client, &packet)) {
		send_to_all(router, client, &packet, &targets);
	}
	return gate;
}

void router_send_message(struct router *router, uint32_t destnode, uint64_t srvid,
			 struct bytes data)
{
	const struct packet message = {
		.operation = CTDB_REQ_MESSAGE,
		.destnode = destnode,
		.srcnode = router->service->pnn,
		.srvid = srvid,
		.data = data,
	};
	struct targets targets;

	find_targets(router->service, destnode, &targets);
	send_to_all(router, NULL, &message, &targets);
}

void router_review(struct router *router)
{
	struct service *service = router->service;

	requests_review(router->requests);
	for (uint32_t pnn = 0; pnn < MAX_NODES; pnn++) {
		if (service->flows[pnn] != NULL && members_has_lost(service->node.members, pnn)) {
			flow_rouse(service->flows[pnn]);
		}
	}
}

static void serve_relayed(struct service *service, struct flow *flow, const struct packet *request)
{
	struct ctdb_statistics *counters = service->node.counters;

	if (request->operation == CTDB_REQ_CONTROL) {
		counters->node.req_control++;
		run_control(service, request, NULL, flow);
	} else {
		counters->node.req_message += request->operation == CTDB_REQ_MESSAGE;
		counters->node.req_tunnel += request->operation == CTDB_REQ_TUNNEL;
		deliver_here(service, flow, request);
	}
}

static int on_relayed(void *arg, uint32_t pnn, struct bytes bytes, struct error *error)
{
	struct router *router = arg;
	struct ctdb_statistics *counters = router->service->node.counters;
	struct flow *flow = router->service->flows[pnn];
	struct packet packet;
	int ret = flow != NULL ? packet_decode(bytes, &packet, error) : error_no_memory(error);

	if (ret != 0 || !is_reachable(router->service, pnn)) {
		return ret;
	}
	packet.srcnode = pnn;
	switch (packet.operation) {
	case CTDB_REQ_MESSAGE:
	case CTDB_REQ_TUNNEL:
	case CTDB_REQ_CONTROL:
		return flow_receive(flow, &packet, error);
	case CTDB_REPLY_CONTROL:
		counters->node.reply_control++;
		requests_answer(router->requests, pnn, &packet);
		return 0;
	default:
		return error_set(error, EPROTO, "it relays the operation %u", packet.operation);
	}
}

static int on_flow(void *arg, uint32_t pnn, struct bytes packet, struct error *error)
{
	struct flow *flow = ((struct router *)arg)->service->flows[pnn];

	return flow != NULL ? flow_on_packet(flow, packet, error) : error_no_memory(error);
}

static void on_room(void *arg, uint32_t pnn, enum lane lane)
{
	struct flow *flow = ((struct router *)arg)->service->flows[pnn];

	if (flow != NULL && lane == LANE_RELAY) {
		flow_on_room(flow);
	}
}

static void on_changed(void *arg, uint32_t pnn, bool up)
{
	struct router *router = arg;

	if (up) {
		router->service->flows[pnn] = flow_new(router, router->service, pnn, serve_relayed);
	} else {
		TALLOC_FREE(router->service->flows[pnn]);
	}
	requests_on_link(router->requests, pnn);
}

struct router *router_new(TALLOC_CTX *mem_ctx, struct service *service)
{
	static const struct links_handlers handlers = {
		.changed = on_changed,
		.packet = { [LANE_FLOW] = on_flow, [LANE_RELAY] = on_relayed },
		.room = on_room,
	};
	struct router *router = talloc_zero(mem_ctx, struct router);

	if (router == NULL) {
		return NULL;
	}
	router->service = service;
	router->requests = requests_new(router, service);
	router->nap = nap_new(router, timers_events(service->node.timers), service->node.counters);
	if (router->requests == NULL || router->nap == NULL ||
	    links_watch(service->node.links, router, &handlers, router) != 0) {
		TALLOC_FREE(router);
	}
	return router;
}
