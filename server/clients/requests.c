/*
 * A control for a node that is lost fails. But smbd takes a failed liveness check for the death of
 * a process, and removes its locks. Such a check therefore waits, and is sent again as often as
 * needed, until the node answers it or is known to be fenced, and what its processes were
 * committing is settled.
 */
#include "server/clients/requests.h"

#include <errno.h>

#include "common/map.h"
#include "server/clients/controls.h"
#include "server/clients/delivery.h"

#define LOST "was lost before it answered"

struct requests {
	struct service *service;
	struct map *by_reqid;
	struct list all;
	uint32_t last_reqid;
};

struct request {
	struct map_entry entry;
	struct list link;
	struct service *service;
	struct client *client;
	struct charge charge;
	uint32_t client_reqid;
	uint32_t pnn;

	bool is_liveness_check;
	bool found_dead; /* The answer is in, and waits until the databases are settled. */
	uint32_t opcode;
	size_t size;
	uint8_t data[PID_SRVID_SIZE];
};

static int requests_destructor(struct requests *requests)
{
	list_for_each(link, &requests->all) {
		list_remove(link);
	}
	return 0;
}

struct requests *requests_new(TALLOC_CTX *mem_ctx, struct service *service)
{
	struct requests *requests = talloc(mem_ctx, struct requests);

	if (requests == NULL) {
		return NULL;
	}
	*requests = (struct requests){ .service = service, .by_reqid = map_new(requests) };
	list_init(&requests->all);
	talloc_set_destructor(requests, requests_destructor);
	if (requests->by_reqid == NULL) {
		TALLOC_FREE(requests);
	}
	return requests;
}

static int request_destructor(struct request *request)
{
	map_remove(&request->entry);
	list_remove(&request->link);
	charge_end(&request->charge);
	return 0;
}

static void finish(struct request *request, struct packet reply)
{
	reply.reqid = request->client_reqid;
	deliver_to(request->service, request->client, reply);
	talloc_free(request);
}

static void fail(struct request *request, const char *what)
{
	struct error error;

	error_format(&error, "node %u %s", request->pnn, what);
	finish(request, control_failure(0, error.text));
}

static void on_timeout(void *arg)
{
	struct request *request = arg;

	request->service->node.counters->timeouts.control++;
	fail(request, "has not answered within ControlTimeout");
}

static int set_timeout(struct request *request)
{
	const struct clients_settings *node = &request->service->node;
	uint64_t timeout_s = node->tunables->values[TUNABLE_CONTROL_TIMEOUT];
	struct timer *timer;

	if (timeout_s == 0 || request->is_liveness_check) {
		return 0;
	}
	timer = timer_new(request, node->timers, on_timeout, request);
	if (timer == NULL) {
		return ENOMEM;
	}
	timer_start(timer, timeout_s * 1000);
	return 0;
}

/* Why the request is to fail, or NULL. */
static const char *obstacle(const struct request *request)
{
	const struct clients_settings *node = &request->service->node;

	if (request->is_liveness_check &&
	    (!members_is_fenced(node->members, request->pnn) ||
	     (nodes_has(links_nodes(node->links), request->pnn) &&
	      !databases_are_settled(node->databases, request->pnn)))) {
		return NULL;
	}
	if (!nodes_has(links_nodes(node->links), request->pnn)) {
		return "does not exist";
	}
	if (request->is_liveness_check) {
		return "is out of the cluster, and its processes are fenced";
	}
	if (request->service->flows[request->pnn] == NULL ||
	    members_has_lost(node->members, request->pnn) ||
	    members_is_foreign(node->members, request->pnn)) {
		return "is disconnected";
	}
	return NULL;
}

static void transmit(const struct request *request, struct packet packet)
{
	struct flow *flow = request->pnn < MAX_NODES ? request->service->flows[request->pnn] : NULL;

	packet.reqid = request->entry.key;
	if (flow != NULL) {
		flow_send(flow, &packet);
	}
}

static void enter(struct requests *requests, struct request *request)
{
	do {
		requests->last_reqid++;
	} while (map_find(requests->by_reqid, requests->last_reqid) != NULL);
	map_insert(requests->by_reqid, &request->entry, requests->last_reqid);
	list_append(&requests->all, &request->link);
	request->charge = charge_begin(request->client->budget, &request->client->requests, 0);
	talloc_set_destructor(request, request_destructor);
}

int requests_send(struct requests *requests, struct client *client, const struct packet *packet)
{
	struct request *request = talloc(client, struct request);
	const char *reason;

	if (request == NULL) {
		return ENOMEM;
	}
	*request = (struct request){
		.service = requests->service,
		.client = client,
		.client_reqid = packet->reqid,
		.pnn = packet->destnode,
		.is_liveness_check = (control_needs(packet->opcode) & NEEDS_TRUE_ANSWER) &&
				     packet->data.size <= sizeof(request->data),
		.opcode = packet->opcode,
	};
	if (request->is_liveness_check) {
		request->size = packet->data.size;
		fixed_decode(packet->data, request->data, request->size);
	}
	reason = obstacle(request);
	if (reason != NULL) {
		fail(request, reason);
		return 0;
	}
	if (set_timeout(request) != 0) {
		talloc_free(request);
		return ENOMEM;
	}
	enter(requests, request);
	transmit(request, *packet);
	return 0;
}

void requests_answer(struct requests *requests, uint32_t pnn, const struct packet *reply)
{
	struct request *request =
		map_object(map_find(requests->by_reqid, reply->reqid), struct request, entry);

	if (request == NULL || request->pnn != pnn) {
		return;
	}
	if (request->is_liveness_check && reply->status != 0 &&
	    !databases_are_settled(requests->service->node.databases, request->pnn)) {
		request->found_dead = true;
	} else {
		finish(request, *reply);
	}
}

void requests_on_link(struct requests *requests, uint32_t pnn)
{
	list_for_each(link, &requests->all) {
		struct request *request = list_entry(link, struct request, link);

		if (request->pnn == pnn && request->is_liveness_check) {
			transmit(request, (struct packet){
						  .operation = CTDB_REQ_CONTROL,
						  .destnode = pnn,
						  .opcode = request->opcode,
						  .data = bytes_of(request->data, request->size),
					  });
		} else if (request->pnn == pnn) {
			fail(request, LOST);
		}
	}
}

void requests_review(struct requests *requests)
{
	list_for_each(link, &requests->all) {
		struct request *request = list_entry(link, struct request, link);
		const char *reason = obstacle(request);

		if (reason != NULL) {
			fail(request, request->is_liveness_check ? reason : LOST);
		} else if (request->found_dead &&
			   databases_are_settled(requests->service->node.databases, request->pnn)) {
			finish(request, control_failure(0, ""));
		}
	}
}
