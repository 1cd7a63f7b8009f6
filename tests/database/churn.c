/* Writes many records of a volatile database as smbd does, but asks for them in batches. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/types.h>
#include <tdb.h>

#include "common/record.h"
#include "common/wire.h"
#include "tests/bench/session.h"

#define BATCH 250

static struct session session;
static uint32_t db_id;
static struct tdb_context *tdb;

static struct bytes control(uint32_t opcode, uint32_t flags, struct bytes data)
{
	struct packet packet = {
		.operation = CTDB_REQ_CONTROL,
		.destnode = CTDB_CURRENT_NODE,
		.opcode = opcode,
		.flags = flags,
		.data = data,
	};

	session_send(&session, &packet);
	if ((flags & CTDB_CONTROL_FLAG_NOREPLY) == 0) {
		session_receive(&session, &packet);
	}
	if (packet.status != 0) {
		errx(1, "control %u has failed", opcode);
	}
	return packet.data;
}

static uint32_t number_in(struct bytes data)
{
	struct reader in = reader_of(data);

	return read_u32(&in);
}

static void attach(const char *name)
{
	struct bytes id = bytes_of(&db_id, sizeof(db_id)), path;
	int flags;

	db_id = number_in(control(CTDB_CONTROL_DB_ATTACH, 0, bytes_of(name, strlen(name) + 1)));
	flags = (int)number_in(control(CTDB_CONTROL_DB_OPEN_FLAGS, 0, id));
	path = control(CTDB_CONTROL_GETDBPATH, 0, id);
	tdb = tdb_open((const char *)path.data, 0, flags, O_RDWR, 0);
	if (tdb == NULL) {
		err(1, "cannot open %s", name);
	}
}

static void take(uint64_t first, uint64_t end)
{
	struct packet reply;

	for (uint64_t key = first; key < end; key++) {
		struct packet call = {
			.operation = CTDB_REQ_CALL,
			.opcode = CTDB_CALL_NULL,
			.flags = CTDB_CALL_IMMEDIATE_MIGRATION,
			.db_id = db_id,
			.reqid = (uint32_t)key,
			.key = bytes_of(&key, sizeof(key)),
		};

		session_send(&session, &call);
	}
	for (uint64_t key = first; key < end; key++) {
		session_receive(&session, &reply);
		if (reply.operation != CTDB_REPLY_CALL) {
			errx(1, "a call has failed");
		}
	}
}

static void hint(uint64_t key, const struct ctdb_record_header *header)
{
	uint8_t buffer[64];
	struct writer out = writer_of(buffer, sizeof(buffer));

	write_u32(&out, db_id);
	write_u32(&out, 0);
	write_bytes(&out, header, sizeof(*header));
	write_u32(&out, sizeof(key));
	write_u64(&out, key);
	control(CTDB_CONTROL_SCHEDULE_FOR_DELETION, CTDB_CONTROL_FLAG_NOREPLY, writer_bytes(&out));
}

static int copy_header(TDB_DATA key, TDB_DATA data, void *header)
{
	struct reader in = reader_of(bytes_of(data.dptr, data.dsize));

	(void)key;
	read_into(&in, header, sizeof(struct ctdb_record_header));
	return in.overrun ? -1 : 0;
}

/* Returns false if this node does not own the record. */
static bool try_store(uint64_t number, char *value)
{
	struct ctdb_record_header header;
	TDB_DATA key = { (uint8_t *)&number, sizeof(number) };
	TDB_DATA parts[] = { { (uint8_t *)&header, sizeof(header) },
			     { (uint8_t *)value, strlen(value) } };
	bool owned;

	if (tdb_chainlock(tdb, key) != 0) {
		errx(1, "cannot lock: %s", tdb_errorstr(tdb));
	}
	owned = tdb_parse_record(tdb, key, copy_header, &header) == 0 &&
		header.dmaster == session.pnn;
	if (owned && tdb_storev(tdb, key, parts, 2, TDB_REPLACE) != 0) {
		errx(1, "cannot store: %s", tdb_errorstr(tdb));
	}
	if (owned && value[0] == '\0') {
		hint(number, &header);
	}
	tdb_chainunlock(tdb, key);
	return owned;
}

static void store_batch(uint64_t first, uint64_t end, char **values)
{
	take(first, end);
	for (uint64_t key = first; key < end; key++) {
		for (char **value = values; *value != NULL; value++) {
			while (!try_store(key, *value)) {
				take(key, key + 1);
			}
		}
	}
}

int main(int argc, char **argv)
{
	uint64_t first, end;

	if (argc < 6) {
		errx(2, "usage: churn SOCKET DATABASE FIRST-KEY COUNT VALUE... (\"\" deletes)");
	}
	session_open(&session, argv[1]);
	attach(argv[2]);
	first = strtoull(argv[3], NULL, 10);
	end = first + strtoull(argv[4], NULL, 10);
	for (; first < end; first += BATCH) {
		store_batch(first, end - first < BATCH ? end : first + BATCH, argv + 5);
	}
	control(CTDB_CONTROL_GET_RUNSTATE, 0, bytes_of(NULL, 0)); /* The hints have arrived. */
	return 0;
}
