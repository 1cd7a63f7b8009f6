/* A packet on the flow lane is: u32 length, u32 enum wish, u64 srvid. */
#include "server/clients/flow.h"

#include <errno.h>

#include "common/clock.h"
#include "common/map.h"
#include "server/clients/backlog.h"
#include "server/clients/delivery.h"

#define FLOW_PACKET_SIZE 16

/* Requests beyond this are ignored; the reader's own limit then protects its node. */
#define MAX_PAUSES 65536

/* The bytes of replies that a full lane still takes, so that our own senders cannot starve them. */
#define REPLY_ALLOWANCE MIB

/* Beyond the high-water mark comes only what was in flight, unless the node ignores our wish. */
#define BACKLOG_HIGH_WATER MIB
#define BACKLOG_LIMIT (128 * MIB)

/*
 * How often messages that wait for the clients' budget are tried again, and for how long. By then
 * the clients that had stopped are gone, and the node's controls are not to wait for slow ones.
 */
#define RETRY_MS 10
#define BUDGET_PATIENCE_MS 3000

enum wish {
	WISH_RESUME_SRVID,
	WISH_HOLD_SRVID,
	WISH_RESUME_ALL,
	WISH_HOLD_ALL,
};

struct flow {
	struct service *service;
	uint32_t pnn;
	struct gate lane;
	struct map *holds;
	struct map *pauses;
	unsigned pause_count;
	struct gate all; /* Closed while the node wants no requests. */

	flow_serve_fn *serve;
	size_t excess_replies; /* Bytes, since the lane became full. */
	struct backlog *backlog;
	struct timer *catch_up;
	uint64_t blocked_ms; /* Since when the clients' budget has let nothing pass; or 0. */
	bool holding_all;
	struct load load;
};

/* We have asked the node to hold back `entry.key`, and wait for the readers here. */
struct hold {
	struct map_entry entry;
	struct flow *flow;
	struct gate_waiter waiter;
};

/* The node has asked us to hold back `entry.key`. */
struct pause {
	struct map_entry entry;
	struct gate gate;
};

static void on_catch_up(void *arg);

static int flow_destructor(struct flow *flow)
{
	gate_open(&flow->all);
	gate_open(&flow->lane);
	return 0;
}

struct flow *flow_new(TALLOC_CTX *mem_ctx, struct service *service, uint32_t pnn,
		      flow_serve_fn *serve)
{
	struct flow *flow = talloc(mem_ctx, struct flow);

	if (flow == NULL) {
		return NULL;
	}
	*flow = (struct flow){
		.service = service,
		.pnn = pnn,
		.holds = map_new(flow),
		.pauses = map_new(flow),
		.serve = serve,
		.backlog = backlog_new(flow),
		.catch_up = timer_new(flow, service->node.timers, on_catch_up, flow),
	};
	gate_init(&flow->all);
	gate_init(&flow->lane);
	gate_init(&flow->load.gate);
	talloc_set_destructor(flow, flow_destructor);
	if (flow->holds == NULL || flow->pauses == NULL || flow->backlog == NULL ||
	    flow->catch_up == NULL) {
		TALLOC_FREE(flow);
	}
	return flow;
}

static struct pause *find_pause(const struct flow *flow, uint64_t id)
{
	return map_object(map_find(flow->pauses, id), struct pause, entry);
}

struct gate *flow_gate(struct flow *flow, const struct packet *packet)
{
	if (flow->lane.closed) {
		return &flow->lane;
	}
	if (flow->pause_count > 0 && packet->operation != CTDB_REQ_CONTROL) {
		struct pause *pause = find_pause(flow, packet->srvid);

		if (pause != NULL || (pause = find_pause(flow, CTDB_SRVID_ALL)) != NULL) {
			return &pause->gate;
		}
	}
	return gate_if_closed(&flow->all);
}

struct load *flow_load(struct flow *flow)
{
	return &flow->load;
}

void flow_rouse(struct flow *flow)
{
	gate_wake_all(&flow->lane);
	gate_wake_all(&flow->all);
}

void flow_send(struct flow *flow, const struct packet *packet)
{
	struct encoded_packet encoded;

	packet_encode(packet, &encoded);
	if (flow->lane.closed && packet->operation == CTDB_REPLY_CONTROL) {
		flow->excess_replies += encoded.size;
	}
	if (!links_send(flow->service->node.links, flow->pnn, LANE_RELAY, encoded.iov,
			encoded.count)) {
		flow->lane.closed = true;
	}
}

void flow_on_room(struct flow *flow)
{
	flow->excess_replies = 0;
	gate_open(&flow->lane);
	if (backlog_first(flow->backlog) != NULL) {
		timer_start(flow->catch_up, 0); /* After the clients that have just been woken. */
	}
}

static void ask(struct flow *flow, enum wish wish, uint64_t id)
{
	uint8_t buffer[FLOW_PACKET_SIZE];
	struct writer out = writer_of(buffer, sizeof(buffer));
	struct iovec iov = iov_of(buffer, sizeof(buffer));

	write_u32(&out, sizeof(buffer));
	write_u32(&out, wish);
	write_u64(&out, id);
	links_send(flow->service->node.links, flow->pnn, LANE_FLOW, &iov, 1);
}

static void on_reader_ready(void *arg)
{
	struct hold *hold = arg;
	struct gate *gate = delivery_gate(hold->flow->service, hold->entry.key);

	if (gate != NULL) {
		gate_wait(gate, &hold->waiter);
		return;
	}
	ask(hold->flow, WISH_RESUME_SRVID, hold->entry.key);
	talloc_free(hold);
}

static int hold_destructor(struct hold *hold)
{
	list_remove(&hold->waiter.link);
	map_remove(&hold->entry);
	return 0;
}

/* Without memory for this, the next message tries again. */
static void hold_if_needed(struct flow *flow, uint64_t id)
{
	struct gate *gate = delivery_gate(flow->service, id);
	struct hold *hold;

	if (gate == NULL || map_find(flow->holds, id) != NULL) {
		return;
	}
	hold = talloc(flow, struct hold);
	if (hold == NULL) {
		return;
	}
	*hold = (struct hold){ .flow = flow, .waiter = { .wake = on_reader_ready, .arg = hold } };
	map_insert(flow->holds, &hold->entry, id);
	gate_wait(gate, &hold->waiter);
	talloc_set_destructor(hold, hold_destructor);
	ask(flow, WISH_HOLD_SRVID, id);
}

/* If not, `catch_up` will run when it may have changed. */
static bool can_serve(struct flow *flow, const struct packet *request)
{
	if (request->operation == CTDB_REQ_CONTROL) {
		return flow->excess_replies < REPLY_ALLOWANCE;
	}
	if (!flow->service->budget.output.closed) {
		flow->blocked_ms = 0;
		return true;
	}
	if (delivery_packet_gate(flow->service, request) == NULL) {
		return true;
	}
	flow->blocked_ms = flow->blocked_ms != 0 ? flow->blocked_ms : clock_now_ms();
	if (clock_now_ms() - flow->blocked_ms >= BUDGET_PATIENCE_MS) {
		return true;
	}
	timer_start(flow->catch_up, RETRY_MS);
	return false;
}

static void serve_now(struct flow *flow, const struct packet *request)
{
	flow->serve(flow->service, flow, request);
	if (request->operation != CTDB_REQ_CONTROL) {
		hold_if_needed(flow, request->srvid);
		hold_if_needed(flow, CTDB_SRVID_ALL);
	}
}

static void on_catch_up(void *arg)
{
	struct flow *flow = arg;
	const struct packet *request;

	while ((request = backlog_first(flow->backlog)) != NULL && can_serve(flow, request)) {
		serve_now(flow, request);
		backlog_drop_first(flow->backlog);
	}
	if (request == NULL) {
		flow->blocked_ms = 0;
	}
	if (flow->holding_all && backlog_size(flow->backlog) <= BACKLOG_HIGH_WATER / 2) {
		flow->holding_all = false;
		ask(flow, WISH_RESUME_ALL, 0);
	}
}

int flow_receive(struct flow *flow, const struct packet *request, struct error *error)
{
	if (backlog_first(flow->backlog) == NULL && can_serve(flow, request)) {
		serve_now(flow, request);
		return 0;
	}
	if (backlog_size(flow->backlog) > BACKLOG_LIMIT) {
		return error_set(error, ENOBUFS, "more than 128 MiB of its requests wait");
	}
	if (backlog_append(flow->backlog, request) != 0) {
		return error_no_memory(error);
	}
	if (!flow->holding_all && backlog_size(flow->backlog) > BACKLOG_HIGH_WATER) {
		flow->holding_all = true;
		ask(flow, WISH_HOLD_ALL, 0);
	}
	return 0;
}

static int pause_destructor(struct pause *pause)
{
	map_remove(&pause->entry);
	gate_open(&pause->gate);
	return 0;
}

static int add_pause(struct flow *flow, uint64_t id, struct error *error)
{
	struct pause *pause;

	if (find_pause(flow, id) != NULL || flow->pause_count == MAX_PAUSES) {
		return 0;
	}
	pause = talloc(flow, struct pause);
	if (pause == NULL) {
		return error_no_memory(error);
	}
	gate_init(&pause->gate);
	pause->gate.closed = true;
	map_insert(flow->pauses, &pause->entry, id);
	talloc_set_destructor(pause, pause_destructor);
	flow->pause_count++;
	return 0;
}

static void remove_pause(struct flow *flow, uint64_t id)
{
	struct pause *pause = find_pause(flow, id);

	if (pause != NULL) {
		flow->pause_count--;
		talloc_free(pause);
	}
}

int flow_on_packet(struct flow *flow, struct bytes packet, struct error *error)
{
	struct reader in = reader_of(packet);
	uint32_t wish;
	uint64_t id;

	read_u32(&in);
	wish = read_u32(&in);
	id = read_u64(&in);
	if (in.overrun) {
		return error_set(error, EPROTO, "it sends a flow packet of %zu bytes", packet.size);
	}
	switch (wish) {
	case WISH_RESUME_SRVID:
		remove_pause(flow, id);
		return 0;
	case WISH_HOLD_SRVID:
		return add_pause(flow, id, error);
	case WISH_RESUME_ALL:
		gate_open(&flow->all);
		return 0;
	case WISH_HOLD_ALL:
		flow->all.closed = true;
		return 0;
	default:
		return error_set(error, EPROTO, "it sends a flow packet of the unknown kind %u",
				 wish);
	}
}
