#include "common/record.h"

#include <sys/stat.h>
#include <tdb.h>

static_assert(sizeof(struct ctdb_record_header) == 24, "clients read it from the files");
static_assert(sizeof(struct ctdb_db_statistics) == 464, "the wire format");

bool record_from_stored(struct bytes key, struct bytes stored, struct ctdb_record *record)
{
	struct reader in = reader_of(stored);

	record->key = key;
	read_into(&in, &record->header, sizeof(record->header));
	record->value = in.rest;
	return !in.overrun;
}

void record_write(struct writer *out, uint32_t reqid, const struct ctdb_record *record)
{
	write_u32(out, record_size(record));
	write_u32(out, reqid);
	write_u32(out, record->key.size);
	write_u32(out, sizeof(record->header) + record->value.size);
	write_bytes(out, record->key.data, record->key.size);
	write_bytes(out, &record->header, sizeof(record->header));
	write_bytes(out, record->value.data, record->value.size);
}

int record_append(struct blob *run, const struct ctdb_record *record)
{
	struct writer out = writer_of(blob_extend(run, record_size(record)), record_size(record));

	if (out.data == NULL) {
		return ENOMEM;
	}
	record_write(&out, 0, record);
	return 0;
}

bool record_read(struct reader *in, struct ctdb_record *record)
{
	uint32_t length, key_size, data_size;
	struct bytes key;

	if (in->rest.size == 0) {
		return false;
	}
	length = read_u32(in);
	read_u32(in); /* The reqid. */
	key_size = read_u32(in);
	data_size = read_u32(in);
	key = read_bytes(in, key_size);
	if (!record_from_stored(key, read_bytes(in, data_size), record) ||
	    length != record_size(record)) {
		in->overrun = true;
	}
	return !in->overrun;
}

int record_buffer_decode(struct bytes bytes, uint32_t *db_id, uint32_t *count,
			 struct bytes *records)
{
	struct reader in = reader_of(bytes);
	struct ctdb_record record;

	*db_id = read_u32(&in);
	*count = read_u32(&in);
	*records = in.rest;
	for (uint32_t i = 0; i < *count; i++) {
		if (!record_read(&in, &record)) {
			return EBADMSG;
		}
	}
	return in.overrun || in.rest.size != 0 ? EBADMSG : 0;
}

uint32_t record_hash(struct bytes key)
{
	TDB_DATA data = { .dptr = (uint8_t *)key.data, .dsize = key.size };

	return tdb_jenkins_hash(&data);
}

uint32_t database_id(const char *name)
{
	return record_hash(bytes_of(name, strlen(name) + 1));
}

int database_check_name(const char *name, struct error *error)
{
	if (name[0] == '\0' || strlen(name) > CTDB_MAX_DB_NAME) {
		return error_set(error, EINVAL, "a database name has 1 to %d characters",
				 CTDB_MAX_DB_NAME);
	}
	for (const char *c = name; *c != '\0'; c++) {
		if (*c == '/' || (unsigned char)*c < ' ' || *c == 0x7F) {
			return error_set(error, EINVAL,
					 "a database name holds no slash and no control character");
		}
	}
	if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0) {
		return error_set(error, EINVAL, "\"%s\" is no database name", name);
	}
	return 0;
}
