/* A packet on the flow lane is: u32 length, u32 1 to hold back or 0 to go on, u64 srvid. */
#include "server/clients/flow.h"

#include <errno.h>

#include "common/map.h"
#include "server/clients/delivery.h"

#define FLOW_PACKET_SIZE 16

/* Requests beyond this are ignored; the reader's own limit then protects its node. */
#define MAX_PAUSES 65536

struct flow {
	struct service *service;
	uint32_t pnn;
	struct gate lane;
	struct map *holds;
	struct map *pauses;
	unsigned pause_count;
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

static int flow_destructor(struct flow *flow)
{
	gate_open(&flow->lane);
	return 0;
}

struct flow *flow_new(TALLOC_CTX *mem_ctx, struct service *service, uint32_t pnn)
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
	};
	gate_init(&flow->lane);
	talloc_set_destructor(flow, flow_destructor);
	if (flow->holds == NULL || flow->pauses == NULL) {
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
	if (flow->pause_count > 0 && packet->operation != CTDB_REQ_CONTROL) {
		struct pause *pause = find_pause(flow, packet->srvid);

		if (pause != NULL || (pause = find_pause(flow, CTDB_SRVID_ALL)) != NULL) {
			return &pause->gate;
		}
	}
	return gate_if_closed(&flow->lane);
}

void flow_send(struct flow *flow, const struct packet *packet)
{
	struct encoded_packet encoded;

	packet_encode(packet, &encoded);
	if (!links_send(flow->service->node.links, flow->pnn, LANE_RELAY, encoded.iov,
			encoded.count)) {
		flow->lane.closed = true;
	}
}

void flow_on_room(struct flow *flow)
{
	gate_open(&flow->lane);
}

static void ask(struct flow *flow, uint64_t id, bool hold_back)
{
	uint8_t buffer[FLOW_PACKET_SIZE];
	struct writer out = writer_of(buffer, sizeof(buffer));
	struct iovec iov = iov_of(buffer, sizeof(buffer));

	write_u32(&out, sizeof(buffer));
	write_u32(&out, hold_back);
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
	ask(hold->flow, hold->entry.key, false);
	talloc_free(hold);
}

static int hold_destructor(struct hold *hold)
{
	list_remove(&hold->waiter.link);
	map_remove(&hold->entry);
	return 0;
}

static int hold_if_needed(struct flow *flow, uint64_t id, struct error *error)
{
	struct gate *gate = delivery_gate(flow->service, id);
	struct hold *hold;

	if (gate == NULL || map_find(flow->holds, id) != NULL) {
		return 0;
	}
	hold = talloc(flow, struct hold);
	if (hold == NULL) {
		return error_no_memory(error);
	}
	*hold = (struct hold){ .flow = flow, .waiter = { .wake = on_reader_ready, .arg = hold } };
	map_insert(flow->holds, &hold->entry, id);
	gate_wait(gate, &hold->waiter);
	talloc_set_destructor(hold, hold_destructor);
	ask(flow, id, true);
	return 0;
}

int flow_delivered(struct flow *flow, uint64_t id, struct error *error)
{
	int ret = hold_if_needed(flow, id, error);

	return ret != 0 ? ret : hold_if_needed(flow, CTDB_SRVID_ALL, error);
}

static int pause_destructor(struct pause *pause)
{
	map_remove(&pause->entry);
	gate_open(&pause->gate);
	return 0;
}

int flow_on_packet(struct flow *flow, struct bytes packet, struct error *error)
{
	struct reader in = reader_of(packet);
	struct pause *pause;
	bool hold_back;
	uint64_t id;

	read_u32(&in);
	hold_back = read_u32(&in) != 0;
	id = read_u64(&in);
	if (in.overrun) {
		return error_set(error, EPROTO, "it sends a flow packet of %zu bytes", packet.size);
	}
	pause = find_pause(flow, id);
	if (!hold_back && pause != NULL) {
		flow->pause_count--;
		talloc_free(pause);
	} else if (hold_back && pause == NULL && flow->pause_count < MAX_PAUSES) {
		pause = talloc(flow, struct pause);
		if (pause == NULL) {
			return error_no_memory(error);
		}
		gate_init(&pause->gate);
		pause->gate.closed = true;
		map_insert(flow->pauses, &pause->entry, id);
		talloc_set_destructor(pause, pause_destructor);
		flow->pause_count++;
	}
	return 0;
}
