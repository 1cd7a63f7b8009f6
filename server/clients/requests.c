#include "server/clients/requests.h"

#include <errno.h>

#include "common/map.h"
#include "server/clients/controls.h"
#include "server/clients/delivery.h"

/* A client with this many waits; a refusal could be taken for the death of a process. */
#define MAX_REQUESTS_PER_CLIENT 4096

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
	uint32_t client_reqid;
	uint32_t pnn;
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
	if (--request->client->request_count <= MAX_REQUESTS_PER_CLIENT / 2) {
		gate_open(&request->client->requests);
	}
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

static int set_timeout(struct request *request, uint32_t opcode)
{
	const struct clients_settings *node = &request->service->node;
	uint64_t timeout_s = node->tunables->values[TUNABLE_CONTROL_TIMEOUT];
	struct timer *timer;

	if (timeout_s == 0 || control_needs(opcode) & NEEDS_TRUE_ANSWER) {
		return 0;
	}
	timer = timer_new(request, node->timers, on_timeout, request);
	if (timer == NULL) {
		return ENOMEM;
	}
	timer_start(timer, timeout_s * 1000);
	return 0;
}

int requests_add(struct requests *requests, struct client *client, struct packet *packet)
{
	struct request *request = talloc(client, struct request);

	if (request == NULL) {
		return ENOMEM;
	}
	*request = (struct request){
		.service = requests->service,
		.client = client,
		.client_reqid = packet->reqid,
		.pnn = packet->destnode,
	};
	if (set_timeout(request, packet->opcode) != 0) {
		talloc_free(request);
		return ENOMEM;
	}
	do {
		packet->reqid = ++requests->last_reqid;
	} while (map_find(requests->by_reqid, packet->reqid) != NULL);
	map_insert(requests->by_reqid, &request->entry, packet->reqid);
	list_append(&requests->all, &request->link);
	client->requests.closed |= ++client->request_count >= MAX_REQUESTS_PER_CLIENT;
	talloc_set_destructor(request, request_destructor);
	return 0;
}

void requests_answer(struct requests *requests, uint32_t pnn, const struct packet *reply)
{
	struct request *request =
		map_object(map_find(requests->by_reqid, reply->reqid), struct request, entry);

	if (request != NULL && request->pnn == pnn) {
		finish(request, *reply);
	}
}

void requests_fail(struct requests *requests, uint32_t pnn)
{
	list_for_each(link, &requests->all) {
		struct request *request = list_entry(link, struct request, link);

		if (request->pnn == pnn) {
			fail(request, "was lost before it answered");
		}
	}
}
