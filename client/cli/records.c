/* Listing records, and single ones of volatile databases. */
#include "client/cli/database.h"

static void on_record(void *listing, const struct ctdb_record *record)
{
	if (record->value.size > 0) {
		listing_add(listing, record);
	}
}

static int run_catdb(struct cli *cli, char **args)
{
	struct listing listing;
	struct ctdb_db *db;
	int ret = cli_open_db(cli, args[0], ANY_KIND, &db);

	if (ret != 0) {
		return ret;
	}
	listing = listing_begin(cli, json_object());
	ret = ctdb_traverse(db, false, on_record, &listing, &cli->error);
	return ret != 0 ? ret : listing_end(&listing, "records");
}

static int run_cattdb(struct cli *cli, char **args)
{
	struct blob *records;
	struct ctdb_db *db;
	int ret = cli_open_db(cli, args[0], ANY_KIND, &db);

	if (ret == 0) {
		ret = ctdb_db_read_file(cli, db, &records, &cli->error);
	}
	return ret != 0 ? ret : print_records(cli, json_object(), blob_bytes(records));
}

/* `args` are the database and the key. */
static int open_for_key(struct cli *cli, char **args, struct ctdb_db **db, struct bytes *key)
{
	int ret = cli_parse_bytes(cli, args[1], key);

	if (ret == 0 && key->size == 0) {
		cli->exit_status = EINVAL;
		return error_set(&cli->error, EINVAL, "the key is empty");
	}
	return ret != 0 ? ret : cli_open_db(cli, args[0], VOLATILE, db);
}

/* Brings the record here, as a mere fetch need not. */
static int fetch_owned(struct cli *cli, struct ctdb_db *db, struct bytes key, struct blob **value)
{
	struct ctdb_locked *locked;
	int ret = ctdb_fetch_locked(cli, db, key, &locked, &cli->error);

	if (ret != 0) {
		return ret;
	}
	*value = blob_copy(cli, ctdb_locked_value(locked));
	talloc_free(locked);
	return *value != NULL ? 0 : error_no_memory(&cli->error);
}

static int run_readkey(struct cli *cli, char **args)
{
	struct ctdb_db *db;
	struct blob *value;
	struct bytes key;
	int ret;

	if (args[2] != NULL && strcmp(args[2], "readonly") != 0) {
		return error_set(&cli->error, EINVAL, "\"%s\" is not the word readonly", args[2]);
	}
	ret = open_for_key(cli, args, &db, &key);
	if (ret == 0) {
		ret = args[2] != NULL ? ctdb_fetch(cli, db, key, true, &value, &cli->error)
				      : fetch_owned(cli, db, key, &value);
	}
	if (ret == 0 && cli->options.json) {
		return print_object(cli, "{s:o}", "value", json_of_hex(blob_bytes(value)));
	}
	if (ret == 0) {
		printf("Data: size:%zu ptr:[", blob_bytes(value).size);
		print_as_text(blob_bytes(value));
		puts("]");
	}
	return ret;
}

typedef int (*store_fn)(struct ctdb_locked *locked, struct bytes value, struct error *error);

static int write_record(struct cli *cli, char **args, store_fn store)
{
	struct ctdb_locked *locked;
	struct bytes key, value;
	struct ctdb_db *db;
	int ret = cli_parse_bytes(cli, args[2], &value);

	if (ret == 0) {
		ret = open_for_key(cli, args, &db, &key);
	}
	if (ret != 0 || (ret = ctdb_fetch_locked(cli, db, key, &locked, &cli->error)) != 0) {
		return ret;
	}
	ret = store(locked, value, &cli->error);
	talloc_free(locked);
	return ret != 0 ? ret : ctdb_flush(cli->client, &cli->error);
}

/* Also deletekey, which has no value. */
static int run_writekey(struct cli *cli, char **args)
{
	return write_record(cli, args, ctdb_store);
}

static int run_pushrecord(struct cli *cli, char **args)
{
	return write_record(cli, args, ctdb_store_and_push);
}

static const struct command commands[] = {
	{ "catdb", "DB", "list the records of the whole cluster", .run = run_catdb,
	  .has_json = true, .min_args = 1, .max_args = 1, .reach = LOCAL_NODE,
	  .example = "ctdb catdb locking.tdb" },
	{ "cattdb", "DB", "list the records in this node's file", .run = run_cattdb,
	  .has_json = true, .min_args = 1, .max_args = 1, .reach = LOCAL_NODE,
	  .example = "ctdb cattdb locking.tdb" },
	{ "readkey", "DB KEY [readonly]", "print a volatile record", .run = run_readkey,
	  .has_json = true, .min_args = 2, .max_args = 3, .reach = LOCAL_NODE,
	  .example = "ctdb readkey test.tdb colour" },
	{ "writekey", "DB KEY VALUE", "write a volatile record", .run = run_writekey, .min_args = 3,
	  .max_args = 3, .reach = LOCAL_NODE, .example = "ctdb writekey test.tdb colour green" },
	{ "deletekey", "DB KEY", "delete a volatile record", .run = run_writekey, .min_args = 2,
	  .max_args = 2, .reach = LOCAL_NODE, .example = "ctdb deletekey test.tdb colour" },
	{ "pushrecord", "DB KEY VALUE", "write a volatile record, and copy it to all nodes",
	  .run = run_pushrecord, .min_args = 3, .max_args = 3, .reach = LOCAL_NODE,
	  .example = "ctdb pushrecord test.tdb colour green" },
};

const struct command_group records_group = { "Records", commands, ARRAY_SIZE(commands) };
