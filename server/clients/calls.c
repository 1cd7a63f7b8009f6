#include "server/clients/calls.h"

#include "server/clients/delivery.h"

struct call {
	struct service *service;
	struct client *client;
	struct charge charge;
	uint32_t reqid, function, db_id;
	bool shared;

	/* For a fetch that is put off, as its reply would find no room. */
	struct gate_waiter waiter;
	struct timer *again;
	size_t key_size;
	uint8_t key[];
};

static void refuse(struct service *service, struct client *client, uint32_t reqid,
		   const char *reason)
{
	deliver_to(service, client,
		   (struct packet){ .operation = CTDB_REPLY_ERROR,
				    .reqid = reqid,
				    .status = -1,
				    .text = bytes_of(reason, strlen(reason) + 1) });
}

static void reply(struct call *call, const struct ctdb_record *record)
{
	struct packet packet = { .operation = CTDB_REPLY_CALL, .reqid = call->reqid };

	if (call->function == CTDB_CALL_FETCH) {
		packet.data = record->value;
	} else if (call->function == CTDB_CALL_FETCH_WITH_HEADER) {
		struct writer out =
			payload_writer(call, sizeof(record->header) + record->value.size);

		if (out.data == NULL) {
			client_drop(call->client, "out of memory");
			return;
		}
		write_bytes(&out, &record->header, sizeof(record->header));
		write_bytes(&out, record->value.data, record->value.size);
		packet.data = writer_bytes(&out);
	}
	deliver_to(call->service, call->client, packet);
}

static void on_done(void *arg, const struct outcome *outcome);

static void submit(struct call *call, struct database *db, unsigned repeats)
{
	const struct record_use use = {
		.key = bytes_of(call->key, call->key_size),
		.will_lock = call->function == CTDB_CALL_NULL,
		.shared = call->shared,
		.pid = call->client->pid,
		.repeats = repeats,
	};

	database_call(db, &use, (struct asker){ call, on_done, call });
}

static void on_again(void *arg)
{
	struct call *call = arg;
	struct database *db = databases_find(call->service->node.databases, call->db_id);

	if (db != NULL && database_info(db).kind == DB_VOLATILE) {
		submit(call, db, 0);
	} else {
		on_done(call, &(struct outcome){ ENOENT, .reason = "no such database" });
	}
}

static void on_woken(void *arg)
{
	timer_start(((struct call *)arg)->again, 0);
}

/* Small calls can ask for large values, and thousands of them can be done at once. */
static bool put_off(struct call *call, size_t size)
{
	struct gate *gate =
		call->client->output.closed ? &call->client->output : &call->service->budget.output;

	if (call->function == CTDB_CALL_NULL || size <= SMALL_PACKET || !gate->closed) {
		return false;
	}
	if (gate->overdrawn < GATE_OVERDRAFT) {
		gate->overdrawn += size;
		return false;
	}
	if (call->again == NULL &&
	    (call->again = timer_new(call, call->service->node.timers, on_again, call)) == NULL) {
		return false;
	}
	call->waiter = (struct gate_waiter){ .wake = on_woken, .arg = call };
	gate_wait(gate, &call->waiter);
	return true;
}

static void on_done(void *arg, const struct outcome *outcome)
{
	struct call *call = arg;

	if (outcome->code != 0) {
		refuse(call->service, call->client, call->reqid, outcome->reason);
	} else if (put_off(call, outcome->record->value.size)) {
		return;
	} else {
		reply(call, outcome->record);
	}
	talloc_free(call);
}

static int call_destructor(struct call *call)
{
	call->service->node.counters->pending_calls--;
	list_remove(&call->waiter.link);
	charge_end(&call->charge);
	return 0;
}

static unsigned count_repeats(struct client *client, const struct packet *request)
{
	uint32_t hash = record_hash(request->key) ^ request->db_id;

	client->repeats = hash == client->last_key_hash ? client->repeats + 1 : 0;
	client->last_key_hash = hash;
	return client->repeats;
}

static const char *find_fault(const struct database *db, const struct packet *request)
{
	if (db == NULL) {
		return "no such database";
	}
	if (database_info(db).kind != DB_VOLATILE) {
		return "the records of a persistent or replicated database do not move";
	}
	if (request->opcode < CTDB_CALL_NULL || request->opcode > CTDB_CALL_FETCH_WITH_HEADER) {
		return "no such function";
	}
	return request->key.size == 0 ? "the key is empty" : NULL;
}

void call_start(struct service *service, struct client *client, const struct packet *request)
{
	struct database *db = databases_find(service->node.databases, request->db_id);
	const char *fault = find_fault(db, request);
	bool will_lock = request->opcode == CTDB_CALL_NULL;
	struct call *call;

	if (fault != NULL) {
		refuse(service, client, request->reqid, fault);
		return;
	}
	call = talloc_size(client, sizeof(*call) + request->key.size);
	if (call == NULL) {
		client_drop(client, "out of memory");
		return;
	}
	*call = (struct call){
		.service = service,
		.client = client,
		.charge = charge_begin(client->budget, &client->requests, request->key.size),
		.reqid = request->reqid,
		.function = request->opcode,
		.db_id = request->db_id,
		.shared = request->flags & CTDB_CALL_WANT_READONLY,
		.key_size = request->key.size,
	};
	memcpy(call->key, request->key.data, call->key_size);
	service->node.counters->total_calls++;
	service->node.counters->pending_calls++;
	talloc_set_destructor(call, call_destructor);
	submit(call, db, will_lock ? count_repeats(client, request) : 0);
}
