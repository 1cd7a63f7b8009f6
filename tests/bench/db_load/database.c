#include "tests/bench/db_load/database.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SEQNUM_KEY bytes_of(CTDB_SEQNUM_KEY, sizeof(CTDB_SEQNUM_KEY))

static TDB_DATA tdb_data_of(const void *data, size_t size)
{
	return (TDB_DATA){ .dptr = (uint8_t *)data, .dsize = size };
}

static struct reader ask(struct database *db, uint32_t opcode, struct bytes input)
{
	struct packet packet = { .destnode = CTDB_CURRENT_NODE, .opcode = opcode, .data = input };

	session_ask(&db->session, &packet);
	if (packet.status != 0) {
		errx(1, "control %u failed with %d: %.*s", opcode, packet.status,
		     (int)packet.text.size, (const char *)packet.text.data);
	}
	return reader_of(packet.data);
}

static void open_file(struct database *db)
{
	struct bytes id = bytes_of(&db->id, sizeof(db->id));
	struct reader in = ask(db, CTDB_CONTROL_GETDBPATH, id);
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s", (int)in.rest.size, (const char *)in.rest.data);
	in = ask(db, CTDB_CONTROL_DB_OPEN_FLAGS, id);
	db->tdb = tdb_open(path, 0, (int)read_u32(&in), O_RDWR, 0);
	if (db->tdb == NULL) {
		err(1, "cannot open %s", path);
	}
}

static struct database *attach(const char *socket_path, uint32_t opcode, const char *name)
{
	struct database *db = malloc(sizeof(*db));
	struct reader in;

	if (db == NULL) {
		errx(1, "out of memory");
	}
	session_open(&db->session, socket_path);
	in = ask(db, opcode, bytes_of(name, strlen(name) + 1));
	db->id = read_u32(&in);
	open_file(db);
	return db;
}

struct database *database_open(const char *socket_path, bool persistent)
{
	return persistent ? attach(socket_path, CTDB_CONTROL_DB_ATTACH_PERSISTENT,
				   "bench_persistent.tdb")
			  : attach(socket_path, CTDB_CONTROL_DB_ATTACH, "bench_volatile.tdb");
}

struct database *database_open_shared(const char *socket_path)
{
	struct database *db = attach(socket_path, CTDB_CONTROL_DB_ATTACH, "bench_shared.tdb");

	ask(db, CTDB_CONTROL_SET_DB_READONLY, bytes_of(&db->id, sizeof(db->id)));
	return db;
}

void database_close(struct database *db)
{
	tdb_close(db->tdb);
	close(db->session.fd);
	free(db);
}

static int copy_stored(UNUSED TDB_DATA key, TDB_DATA data, void *stored)
{
	memcpy(stored, data.dptr, MIN(data.dsize, sizeof(struct stored)));
	return data.dsize >= sizeof(struct ctdb_record_header) ? 0 : -1;
}

bool database_read(struct database *db, struct bytes key, struct stored *stored)
{
	*stored = (struct stored){ 0 };
	return tdb_parse_record(db->tdb, tdb_data_of(key.data, key.size), copy_stored, stored) == 0;
}

static void send_call(struct database *db, struct key key, uint32_t function, uint32_t flags)
{
	static uint32_t reqid;
	const struct packet packet = {
		.operation = CTDB_REQ_CALL,
		.reqid = ++reqid,
		.opcode = function,
		.flags = flags,
		.db_id = db->id,
		.key = bytes_of(&key, sizeof(key)),
	};

	session_send(&db->session, &packet);
}

static struct reader receive_reply(struct database *db)
{
	struct packet packet;

	session_receive(&db->session, &packet);
	if (packet.operation != CTDB_REPLY_CALL || packet.status != 0) {
		errx(1, "a call was answered with operation %u and status %d", packet.operation,
		     packet.status);
	}
	return reader_of(packet.data);
}

void database_call(struct database *db, struct key key)
{
	send_call(db, key, CTDB_CALL_NULL, CTDB_CALL_IMMEDIATE_MIGRATION);
}

void database_await_call(struct database *db)
{
	receive_reply(db);
}

uint64_t database_get(struct database *db, struct key key)
{
	struct stored stored;
	bool present = database_read(db, bytes_of(&key, sizeof(key)), &stored);
	struct reader value;

	if (present && (stored.header.dmaster == db->session.pnn ||
			(stored.header.flags & CTDB_RECORD_RO_HAVE_READONLY))) {
		return stored.value.count;
	}
	send_call(db, key, CTDB_CALL_FETCH, present ? CTDB_CALL_WANT_READONLY : 0);
	value = receive_reply(db);
	return read_u64(&value);
}

static void check(struct database *db, int result)
{
	if (result != 0) {
		errx(1, "%s: %s", tdb_name(db->tdb), tdb_errorstr(db->tdb));
	}
}

static bool is_writable(const struct database *db, const struct ctdb_record_header *header)
{
	return header->dmaster == db->session.pnn &&
	       !(header->flags & CTDB_RECORD_RO_HAVE_DELEGATIONS);
}

uint64_t database_add(struct database *db, struct key key, uint64_t amount)
{
	TDB_DATA name = tdb_data_of(&key, sizeof(key));
	struct stored stored;

	for (;;) {
		check(db, tdb_chainlock(db->tdb, name));
		if (database_read(db, bytes_of(&key, sizeof(key)), &stored) &&
		    is_writable(db, &stored.header)) {
			break;
		}
		check(db, tdb_chainunlock(db->tdb, name));
		database_call(db, key);
		database_await_call(db);
	}
	stored.value.count += amount;
	check(db, tdb_store(db->tdb, name, tdb_data_of(&stored, sizeof(stored)), TDB_REPLACE));
	check(db, tdb_chainunlock(db->tdb, name));
	return stored.value.count;
}

static uint64_t write_increment(struct database *db, struct writer *out, struct bytes key,
				size_t value_size)
{
	struct ctdb_record record = { .key = key };
	struct stored stored;

	database_read(db, key, &stored);
	stored.value.count++;
	record.header.rsn = stored.header.rsn + 1;
	record.header.dmaster = db->session.pnn;
	record.value = bytes_of(&stored.value, value_size);
	record_write(out, 0, &record);
	return stored.value.count;
}

uint64_t database_commit(struct database *db, struct key key)
{
	uint8_t buffer[512];
	struct writer out = writer_of(buffer, sizeof(buffer));
	uint64_t sequence_number;

	write_u32(&out, db->id);
	write_u32(&out, 2);
	write_increment(db, &out, bytes_of(&key, sizeof(key)),
			sizeof(struct stored) - sizeof(struct ctdb_record_header));
	sequence_number = write_increment(db, &out, SEQNUM_KEY, sizeof(sequence_number));
	ask(db, CTDB_CONTROL_TRANS3_COMMIT, writer_bytes(&out));
	return sequence_number;
}

uint64_t database_sequence_number(struct database *db)
{
	struct stored stored;

	database_read(db, SEQNUM_KEY, &stored);
	return stored.value.count;
}
