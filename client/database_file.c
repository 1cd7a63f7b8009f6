/* Reading and writing records in a TDB file. */
#include "client/database_internal.h"

#include "client/internal.h"

int db_check_record(struct bytes key, struct bytes value, struct error *error)
{
	if (key.size + value.size > MAX_RECORD_SIZE) {
		return error_set(error, EMSGSIZE, "a record may have %zu bytes, and this has %zu",
				 MAX_RECORD_SIZE, key.size + value.size);
	}
	return 0;
}

static int file_error(struct tdb_context *tdb, const char *verb, struct error *error)
{
	return error_set(error, EIO, "cannot %s %s: %s", verb, tdb_name(tdb), tdb_errorstr(tdb));
}

/* The state of a TDB callback. */
struct reading {
	struct ctdb_record_header header;
	struct blob *blob;
	const struct ctdb_client *watcher; /* Hears of the progress, if set. */
	int code;
};

static int reading_error(struct tdb_context *tdb, const struct reading *reading,
			 struct error *error)
{
	if (reading->code == EBADMSG) {
		return error_set(error, EBADMSG, "a record in %s has no header", tdb_name(tdb));
	}
	return reading->code != 0 ? error_no_memory(error) : file_error(tdb, "read", error);
}

static int take_value(UNUSED TDB_DATA key, TDB_DATA data, void *arg)
{
	struct reading *reading = arg;
	struct ctdb_record record;

	if (!record_from_stored(bytes_of(NULL, 0), bytes_of(data.dptr, data.dsize), &record)) {
		reading->code = EBADMSG;
		return 0;
	}
	reading->header = record.header;
	reading->code = blob_append(reading->blob, record.value);
	return 0;
}

int db_read(TALLOC_CTX *mem_ctx, struct tdb_context *tdb, struct bytes key,
	    struct ctdb_record_header *header, struct blob **value, struct error *error)
{
	struct reading reading = { .header.dmaster = CTDB_UNKNOWN_PNN, .blob = blob_new(mem_ctx) };
	bool failed;

	if (reading.blob == NULL) {
		return error_no_memory(error);
	}
	failed = tdb_parse_record(tdb, tdb_data_of(key), take_value, &reading) != 0 &&
		 tdb_error(tdb) != TDB_ERR_NOEXIST;
	if (failed || reading.code != 0) {
		talloc_free(reading.blob);
		return reading_error(tdb, &reading, error);
	}
	*header = reading.header;
	*value = reading.blob;
	return 0;
}

int db_write(struct tdb_context *tdb, const struct ctdb_record *record, struct error *error)
{
	const TDB_DATA parts[] = {
		tdb_data_of(bytes_of(&record->header, sizeof(record->header))),
		tdb_data_of(record->value),
	};
	int count = record->value.size > 0 ? 2 : 1;

	if (tdb_storev(tdb, tdb_data_of(record->key), parts, count, TDB_REPLACE) != 0) {
		return file_error(tdb, "write", error);
	}
	return 0;
}

int ctdb_records_append(struct blob *records, const struct ctdb_record *record)
{
	return record_append(records, record);
}

static int take_record(UNUSED struct tdb_context *tdb, TDB_DATA key, TDB_DATA data, void *arg)
{
	struct reading *reading = arg;
	size_t before = blob_bytes(reading->blob).size;
	struct ctdb_record record;

	reading->code = record_from_stored(bytes_of(key.dptr, key.dsize),
					   bytes_of(data.dptr, data.dsize), &record)
				? record_append(reading->blob, &record)
				: EBADMSG;
	if (reading->watcher != NULL && before / MIB != blob_bytes(reading->blob).size / MIB) {
		client_progress(reading->watcher, "read the records",
				blob_bytes(reading->blob).size, 0);
	}
	return reading->code;
}

static int read_all(struct tdb_context *tdb, struct reading reading, struct error *error)
{
	if (tdb_traverse_read(tdb, take_record, &reading) < 0 || reading.code != 0) {
		return reading_error(tdb, &reading, error);
	}
	return 0;
}

int db_read_all(struct tdb_context *tdb, struct blob *records, struct error *error)
{
	return read_all(tdb, (struct reading){ .blob = records }, error);
}

static int read_between_commits(struct tdb_context *tdb, struct reading reading,
				struct error *error)
{
	int ret;

	if (tdb_lockall_read(tdb) != 0) {
		return file_error(tdb, "lock", error);
	}
	ret = read_all(tdb, reading, error);
	tdb_unlockall_read(tdb);
	return ret;
}

int ctdb_db_read_file(TALLOC_CTX *mem_ctx, struct ctdb_db *db, struct blob **records,
		      struct error *error)
{
	struct reading reading = { .blob = blob_new(mem_ctx), .watcher = db->client };
	int ret;

	*records = reading.blob;
	if (*records == NULL) {
		return error_no_memory(error);
	}
	ret = db->is_volatile ? read_all(db->tdb, reading, error)
			      : read_between_commits(db->tdb, reading, error);
	if (ret != 0) {
		TALLOC_FREE(*records);
	}
	return ret;
}
