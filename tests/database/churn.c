/* Creates and deletes many records as smbd does, but sends its requests in batches. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/wire.h"
#include "tests/bench/db_load/database.h"

#define BATCH 500

static struct database *db;
static FILE *output;

static void queue(const struct packet *packet)
{
	struct encoded_packet encoded;

	packet_encode(packet, &encoded);
	for (int i = 0; i < encoded.count; i++) {
		fwrite(encoded.iov[i].iov_base, 1, encoded.iov[i].iov_len, output);
	}
}

static void flush(void)
{
	if (fflush(output) != 0 || ferror(output)) {
		errx(1, "the daemon takes no more");
	}
}

static void take(uint64_t first, uint64_t end)
{
	for (struct key key = { .number = first }; key.number < end; key.number++) {
		queue(&(struct packet){ .operation = CTDB_REQ_CALL,
					.opcode = CTDB_CALL_NULL,
					.flags = CTDB_CALL_IMMEDIATE_MIGRATION,
					.db_id = db->id,
					.reqid = (uint32_t)key.number,
					.key = bytes_of(&key, sizeof(key)) });
	}
	flush();
	for (; first < end; first++) {
		database_await_call(db);
	}
}

static void hint(struct key key, const struct ctdb_record_header *header)
{
	uint8_t buffer[64];
	struct writer out = writer_of(buffer, sizeof(buffer));

	write_u32(&out, db->id);
	write_u32(&out, 0);
	write_bytes(&out, header, sizeof(*header));
	write_u32(&out, sizeof(key));
	write_bytes(&out, &key, sizeof(key));
	queue(&(struct packet){ .operation = CTDB_REQ_CONTROL,
				.destnode = CTDB_CURRENT_NODE,
				.opcode = CTDB_CONTROL_SCHEDULE_FOR_DELETION,
				.flags = CTDB_CONTROL_FLAG_NOREPLY,
				.data = writer_bytes(&out) });
}

/* No other client runs, so a record that has a value stays here. */
static void delete_record(struct key key)
{
	struct stored stored;
	TDB_DATA name = { (uint8_t *)&key, sizeof(key) };
	TDB_DATA header = { (uint8_t *)&stored.header, sizeof(stored.header) };

	if (tdb_chainlock(db->tdb, name) != 0 ||
	    !database_read(db, bytes_of(&key, sizeof(key)), &stored) ||
	    stored.header.dmaster != db->session.pnn || stored.value.count != 1 ||
	    tdb_store(db->tdb, name, header, TDB_REPLACE) != 0) {
		errx(1, "record %llu is not as it was created, or cannot be deleted",
		     (unsigned long long)key.number);
	}
	hint(key, &stored.header);
	tdb_chainunlock(db->tdb, name);
}

static void work(uint64_t first, uint64_t end, const char *what)
{
	bool creates = strcmp(what, "delete") != 0, deletes = strcmp(what, "create") != 0;

	take(first, end);
	/* This may write to the socket, so it has to come before any hint is queued. */
	for (struct key key = { .number = first }; creates && key.number < end; key.number++) {
		database_add(db, key, 1);
	}
	for (struct key key = { .number = first }; deletes && key.number < end; key.number++) {
		delete_record(key);
	}
	flush();
}

int main(int argc, char **argv)
{
	uint64_t first, end;

	if (argc != 5) {
		errx(2, "usage: churn SOCKET FIRST-KEY COUNT create|delete|both");
	}
	db = database_open(argv[1], false);
	if ((output = fdopen(db->session.fd, "w")) == NULL) {
		err(1, "cannot buffer the socket");
	}
	first = strtoull(argv[2], NULL, 10);
	end = first + strtoull(argv[3], NULL, 10);
	for (; first < end; first += BATCH) {
		work(first, MIN(end, first + BATCH), argv[4]);
	}
	/* The answer shows that the hints have arrived. */
	return session_control(&db->session, CTDB_CURRENT_NODE, CTDB_CONTROL_PING, 0) < 0;
}
