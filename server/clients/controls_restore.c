/*
 * `ctdb restoredb` and `ctdb wipedb` take every node through a freeze and a transaction. Here
 * nothing is frozen or changed before the commit, at which the client's own node replaces the
 * content for the whole cluster. The other nodes only follow the steps and count. So a restore that
 * is broken off leaves nothing to undo.
 */
#include "server/clients/writes.h"

struct restore {
	struct list link;
	struct service *service;
	uint32_t db_id;
	const void *asker; /* The client, or the flow from its node. */

	bool in_transaction, wiped;
	uint32_t transaction;

	bool receiving;
	uint64_t srvid;
	uint32_t count;
	struct blob *records; /* Only on the client's node. */
	const char *fault;
};

static void *asker_of(const struct control_call *call)
{
	return call->client != NULL ? (void *)call->client : call->flow;
}

static struct restore *find(const struct control_call *call)
{
	list_for_each(link, &call->service->restores) {
		struct restore *restore = list_entry(link, struct restore, link);

		if (restore->asker == asker_of(call) &&
		    restore->db_id == database_info(call->db).id) {
			return restore;
		}
	}
	return NULL;
}

static uint32_t second_number(const struct control_call *call)
{
	struct reader in = reader_of(call->request->data);

	read_u32(&in);
	return read_u32(&in);
}

/* NULL, with the cause set, unless a transaction is open; with `by_id`, the one that is named. */
static struct restore *find_transaction(struct control_call *call, bool by_id)
{
	struct restore *restore = find(call);

	if (restore == NULL || !restore->in_transaction ||
	    (by_id && restore->transaction != second_number(call))) {
		error_format(&call->error,
			     "the database is not frozen, or not in that transaction");
		return NULL;
	}
	return restore;
}

static void drop_records(struct restore *restore)
{
	restore->service->restore_size -= blob_bytes(restore->records).size;
	TALLOC_FREE(restore->records);
}

static int restore_destructor(struct restore *restore)
{
	list_remove(&restore->link);
	drop_records(restore);
	return 0;
}

int32_t control_db_freeze(struct control_call *call)
{
	struct restore *restore;

	talloc_free(find(call));
	restore = talloc_zero(asker_of(call), struct restore);
	if (restore == NULL ||
	    (call->client != NULL && (restore->records = blob_new(restore)) == NULL)) {
		talloc_free(restore);
		return control_fail(call, "out of memory");
	}
	restore->service = call->service;
	restore->db_id = database_info(call->db).id;
	restore->asker = asker_of(call);
	list_append(&call->service->restores, &restore->link);
	talloc_set_destructor(restore, restore_destructor);
	return 0;
}

int32_t control_db_thaw(struct control_call *call)
{
	talloc_free(find(call));
	return 0;
}

int32_t control_db_transaction_start(struct control_call *call)
{
	struct restore *restore = find(call);

	if (restore == NULL || restore->in_transaction) {
		return control_fail(call,
				    "the database is not frozen, or in a transaction already");
	}
	restore->in_transaction = true;
	restore->transaction = second_number(call);
	return 0;
}

int32_t control_wipe_database(struct control_call *call)
{
	struct restore *restore = find_transaction(call, true);

	if (restore == NULL) {
		return -1;
	}
	restore->wiped = true;
	return 0;
}

int32_t control_db_push_start(struct control_call *call)
{
	struct restore *restore = find_transaction(call, false);
	struct reader in = reader_of(call->request->data);

	if (restore == NULL) {
		return -1;
	}
	if (!restore->wiped) {
		return control_fail(call, "records can be pushed only into a wiped database");
	}
	read_u64(&in); /* The db_id, and padding. */
	restore->srvid = read_u64(&in);
	restore->receiving = true;
	restore->count = 0;
	return 0;
}

/* Returns the fault, or NULL. */
static const char *keep(struct restore *restore, struct bytes records)
{
	struct service *service = restore->service;

	if (service->restore_size + records.size > service->node.config->limits.restore_size) {
		return "the records exceed the \"restore size\" of this node";
	}
	if (blob_append(restore->records, records) != 0) {
		return "out of memory";
	}
	service->restore_size += records.size;
	return NULL;
}

/* The db_id in a block is garbage. */
static void take_block(struct restore *restore, struct bytes block)
{
	struct bytes records;
	uint32_t db_id, count;

	if (record_buffer_decode(block, &db_id, &count, &records) != 0) {
		restore->fault = "a block of records is malformed";
	} else if (restore->records != NULL) {
		restore->fault = keep(restore, records);
	}
	if (restore->fault == NULL) {
		restore->count += count;
	} else {
		drop_records(restore);
	}
}

void restores_take_message(struct service *service, const void *asker, const struct packet *message)
{
	list_for_each(link, &service->restores) {
		struct restore *restore = list_entry(link, struct restore, link);

		if (restore->receiving && restore->srvid == message->srvid &&
		    restore->asker == asker) {
			take_block(restore, message->data);
		}
	}
}

int32_t control_db_push_confirm(struct control_call *call)
{
	struct restore *restore = find_transaction(call, false);

	if (restore == NULL) {
		return -1;
	}
	if (!restore->receiving || restore->fault != NULL) {
		return control_fail(call, "%s",
				    restore->receiving ? restore->fault : "no push has begun");
	}
	restore->receiving = false;
	return control_output(call, &restore->count, sizeof(restore->count));
}

/* Within a restore, the commit sees to that. */
int32_t control_db_set_healthy(struct control_call *call)
{
	if (find(call) == NULL) {
		database_make_do(call->db);
	}
	return 0;
}

int32_t control_db_transaction_commit(struct control_call *call)
{
	struct restore *restore = find_transaction(call, true);
	int32_t status = 0;

	if (restore == NULL) {
		return -1;
	}
	if (restore->receiving) {
		return control_fail(call, "the push has not been confirmed");
	}
	if (restore->wiped && call->client != NULL) {
		status = write_restore(call, restore->records);
	}
	talloc_free(restore);
	return status;
}
