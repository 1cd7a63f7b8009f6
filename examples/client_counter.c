/*
 * Adds to a counter that all nodes share, one at a time, and prints its last value:
 *
 *   client_counter volatile TIMES      under the record's lock
 *   client_counter persistent TIMES    in transactions
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/database.h"

#define KEY bytes_of("count", 5)
#define TIMEOUT_MS 60000

/* An absent record is empty, and reads as 0. */
static uint64_t count_in(struct bytes value)
{
	struct reader in = reader_of(value);

	return read_u64(&in);
}

static int add_locked(struct ctdb_db *db, uint64_t *count, struct error *error)
{
	struct ctdb_locked *locked;
	int ret = ctdb_fetch_locked(NULL, db, KEY, &locked, error);

	if (ret != 0) {
		return ret;
	}
	*count = count_in(ctdb_locked_value(locked)) + 1;
	ret = ctdb_store(locked, bytes_of(count, sizeof(*count)), error);
	talloc_free(locked);
	return ret;
}

static int add_in_transaction(struct ctdb_db *db, uint64_t *count, struct error *error)
{
	struct ctdb_transaction *transaction;
	struct blob *value;
	int ret = ctdb_transaction_start(NULL, db, &transaction, error);

	if (ret != 0) {
		return ret;
	}
	ret = ctdb_transaction_fetch(transaction, transaction, KEY, &value, error);
	if (ret == 0) {
		*count = count_in(blob_bytes(value)) + 1;
		ret = ctdb_transaction_store(transaction, KEY, bytes_of(count, sizeof(*count)),
					     error);
	}
	if (ret != 0) {
		talloc_free(transaction);
		return ret;
	}
	return ctdb_transaction_commit(transaction, error);
}

static int run(struct ctdb_client *client, bool persistent, long times, struct error *error)
{
	struct ctdb_db *db;
	uint64_t count = 0;
	int ret = persistent ? ctdb_db_open(client, "totals.tdb", CTDB_DB_PERSISTENT, &db, error)
			     : ctdb_db_open(client, "counts.tdb", 0, &db, error);

	for (long i = 0; ret == 0 && i < times; i++) {
		ret = persistent ? add_in_transaction(db, &count, error)
				 : add_locked(db, &count, error);
	}
	if (ret == 0) {
		printf("%" PRIu64 "\n", count);
	}
	return ret;
}

int main(int argc, char **argv)
{
	struct ctdb_client *client = NULL;
	struct tevent_context *ev;
	struct error error;
	int ret;

	if (argc != 3) {
		fputs("usage: client_counter volatile|persistent TIMES\n", stderr);
		return 1;
	}
	ev = tevent_context_init(NULL);
	ret = ev != NULL ? ctdb_connect(NULL, ev, NULL, TIMEOUT_MS, &client, &error)
			 : error_no_memory(&error);
	if (ret == 0) {
		ret = run(client, strcmp(argv[1], "persistent") == 0, strtol(argv[2], NULL, 10),
			  &error);
	}
	if (ret != 0) {
		fprintf(stderr, "%s\n", error.text);
	}
	talloc_free(client);
	talloc_free(ev);
	return ret != 0;
}
