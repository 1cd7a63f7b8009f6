/* The controls about single records of volatile databases. */
#include "server/clients/controls.h"

/* What follows the db_id in `key_data` and `push_record`. */
static void read_header_and_key(struct reader *in, struct ctdb_record *record)
{
	read_into(in, &record->header, sizeof(record->header));
	record->key = read_bytes(in, read_u32(in));
}

int32_t control_schedule_for_deletion(struct control_call *call)
{
	struct reader in = reader_of(call->request->data);
	struct ctdb_record record;

	read_u64(&in); /* The db_id, and padding. */
	read_header_and_key(&in, &record);
	if (in.overrun) {
		return control_fail(call, "the key is cut short");
	}
	database_hint(call->db, record.key);
	return 0;
}

int32_t control_db_vacuum(struct control_call *call)
{
	bool full = call->request->data.data[sizeof(uint32_t)] != 0;
	struct asker asker;

	if (control_ask(call, &asker) != 0) {
		return -1;
	}
	database_vacuum(call->db, full, asker);
	return 0;
}

static void on_pushed(void *arg, const struct outcome *outcome)
{
	struct control_call *call = arg;

	if (--call->client->push_count == 0) {
		gate_open(&call->client->pushes);
	}
	control_on_outcome(call, outcome);
}

/* The generation is of no use: a view change copies nothing, so no push may be dropped (I34). */
int32_t control_push_record(struct control_call *call)
{
	struct reader in = reader_of(call->request->data);
	struct ctdb_record record;
	struct asker asker;

	read_u32(&in);
	if (control_find_database(call, read_u32(&in), NEEDS_VOLATILE) != 0) {
		return -1;
	}
	read_header_and_key(&in, &record);
	record.value = read_bytes(&in, read_u32(&in));
	if (in.overrun || record.key.size == 0) {
		return control_fail(call, "the record is cut short, or has no key");
	}
	if (control_ask(call, &asker) != 0) {
		return -1;
	}
	call->client->push_count++;
	call->client->pushes.closed = true;
	asker.done = on_pushed;
	database_push(call->db, &record, asker);
	return 0;
}
