/* The controls that bring records to store. */
#include "server/clients/writes.h"

static int32_t decode(struct control_call *call, struct bytes *records)
{
	uint32_t db_id, count;

	return record_buffer_decode(call->request->data, &db_id, &count, records) == 0
		       ? 0
		       : control_fail(call, "the records are malformed");
}

static int32_t commit(struct control_call *call, struct bytes records, bool local_only)
{
	struct blob *blob = blob_copy(NULL, records);
	int32_t status = blob != NULL ? write_commit(call, blob, local_only)
				      : control_fail(call, "out of memory");

	talloc_free(blob);
	return status;
}

int32_t control_trans3_commit(struct control_call *call)
{
	struct bytes records;

	return decode(call, &records) == 0 ? commit(call, records, false) : -1;
}

int32_t control_update_record(struct control_call *call)
{
	struct ctdb_record record;
	struct bytes records;

	if (decode(call, &records) != 0) {
		return -1;
	}
	if (database_info(call->db).kind != DB_VOLATILE) {
		return commit(call, records, true);
	}
	for (struct reader in = reader_of(records); record_read(&in, &record);) {
		int ret = database_update(call->db, &record);

		if (ret != 0) {
			return control_fail(call, "a record cannot be updated: %s",
					    ret == ESTALE ? "its rsn is too low"
					    : ret == EAGAIN
						    ? "it is locked, or has read-only copies"
						    : strerror(ret));
		}
	}
	return 0;
}
