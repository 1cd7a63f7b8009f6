/* A traverse sends a message for each record, no faster than its reader takes them. */
#include "server/clients/controls.h"
#include "server/clients/delivery.h"

#define RECORDS_PER_TURN 1024
#define MAX_PER_CLIENT 16

/* How often it looks whether a reader that has stopped has begun again. */
#define STALLED_MS 100

struct traverse {
	struct service *service;
	struct client *client;
	uint32_t reqid;
	uint64_t srvid;

	struct traversal *traversal;
	struct blob *batch;
	struct reader rest;
	bool last;

	struct timer *turn;
	struct gate_waiter waiter;
};

/* Without a record, the end marker. */
static void send_record(struct traverse *traverse, const struct ctdb_record *record)
{
	const uint32_t end[4] = { sizeof(end), traverse->reqid, 0, 0 };
	struct packet message = {
		.operation = CTDB_REQ_MESSAGE,
		.srvid = traverse->srvid,
		.data = bytes_of(end, sizeof(end)),
	};
	struct writer out = { 0 };

	if (record != NULL) {
		out = payload_writer(NULL, record_size(record));
		if (out.data == NULL) {
			client_drop(traverse->client, "out of memory");
			return;
		}
		record_write(&out, traverse->reqid, record);
		message.data = writer_bytes(&out);
	}
	deliver(traverse->service, &message);
	talloc_free(out.data);
}

static void take_turn(void *arg)
{
	struct traverse *traverse = arg;
	struct ctdb_record record;

	for (int sent = 0; traverse->rest.rest.size > 0; sent++) {
		struct gate *gate = delivery_gate(traverse->service, traverse->srvid);

		if (gate != NULL) {
			gate_wait(gate, &traverse->waiter);
			return;
		}
		if (traverse->client->stalled || sent == RECORDS_PER_TURN) {
			timer_start(traverse->turn, traverse->client->stalled ? STALLED_MS : 0);
			return;
		}
		if (record_read(&traverse->rest, &record)) {
			send_record(traverse, &record);
		}
	}
	TALLOC_FREE(traverse->batch);
	if (traverse->last) {
		send_record(traverse, NULL);
		talloc_free(traverse);
	} else {
		traversal_next(traverse->traversal);
	}
}

static void on_woken(void *arg)
{
	timer_start(((struct traverse *)arg)->turn, 0);
}

static void on_batch(void *arg, const struct blob *records, bool last)
{
	struct traverse *traverse = arg;

	if (records != NULL && (traverse->batch = blob_share(traverse, records)) == NULL) {
		client_drop(traverse->client, "out of memory");
	}
	traverse->rest = reader_of(blob_bytes(traverse->batch));
	traverse->last = last;
	timer_start(traverse->turn, 0);
}

static int traverse_destructor(struct traverse *traverse)
{
	list_remove(&traverse->waiter.link);
	traverse->client->traverse_count--;
	return 0;
}

static int32_t check_readable(struct control_call *call)
{
	const struct clients_settings *node = &call->service->node;
	struct error reason;

	if (call->client->traverse_count == MAX_PER_CLIENT) {
		return control_fail(call, "a connection may run %d traverses at once",
				    MAX_PER_CLIENT);
	}
	if (!members_is_tenant(node->members)) {
		return control_fail(call, "this node does not serve");
	}
	if (node->tunables->values[TUNABLE_ALLOW_UNHEALTHY_DB_READ] == 0 &&
	    !database_is_healthy(call->db, &reason)) {
		return control_fail(call, "the database is unhealthy: %s", reason.text);
	}
	return 0;
}

/* The first turn comes from the event loop, and so after the reply. */
int32_t control_traverse_start(struct control_call *call)
{
	struct reader in = reader_of(call->request->data);
	struct traverse *traverse;
	uint8_t with_empty;

	if (check_readable(call) != 0) {
		return -1;
	}
	traverse = talloc_zero(call->client, struct traverse);
	if (traverse == NULL) {
		return control_fail(call, "out of memory");
	}
	read_u32(&in);
	traverse->service = call->service;
	traverse->client = call->client;
	traverse->reqid = read_u32(&in);
	traverse->srvid = read_u64(&in);
	read_into(&in, &with_empty, sizeof(with_empty)); /* 0 in the short form. */
	traverse->waiter = (struct gate_waiter){ .wake = on_woken, .arg = traverse };
	call->client->traverse_count++;
	talloc_set_destructor(traverse, traverse_destructor);

	traverse->turn = timer_new(traverse, call->service->node.timers, take_turn, traverse);
	traverse->traversal = traversal_new(traverse, call->db, with_empty, on_batch, traverse);
	if (traverse->turn == NULL || traverse->traversal == NULL) {
		talloc_free(traverse);
		return control_fail(call, "out of memory");
	}
	timer_start(traverse->turn, 0);
	return 0;
}
