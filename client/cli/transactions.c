/* Records of persistent and replicated databases. */
#include "client/cli/database.h"

#include <stdlib.h>

#define BLANKS " \t\r\n"

static int run_pfetch(struct cli *cli, char **args)
{
	struct ctdb_db *db;
	struct blob *value;
	struct bytes key;
	int ret = cli_parse_bytes(cli, args[1], &key);

	if (ret == 0) {
		ret = cli_open_db(cli, args[0], NOT_VOLATILE, &db);
	}
	if (ret == 0) {
		ret = ctdb_fetch(cli, db, key, false, &value, &cli->error);
	}
	if (ret == 0 && cli->options.json) {
		return print_object(cli, "{s:o}", "value", json_of_hex(blob_bytes(value)));
	}
	if (ret == 0) {
		print_as_text(blob_bytes(value));
		putchar('\n');
	}
	return ret;
}

static int commit(struct cli *cli, const char *db_text, const struct blob *writes)
{
	struct reader in = reader_of(blob_bytes(writes));
	struct ctdb_transaction *transaction;
	struct ctdb_record record;
	struct ctdb_db *db;
	int ret = cli_open_db(cli, db_text, NOT_VOLATILE, &db);

	if (ret == 0) {
		ret = ctdb_transaction_start(cli, db, &transaction, &cli->error);
	}
	while (ret == 0 && record_read(&in, &record)) {
		ret = ctdb_transaction_store(transaction, record.key, record.value, &cli->error);
	}
	return ret != 0 ? ret : ctdb_transaction_commit(transaction, &cli->error);
}

/* Also pdelete, which has no value. */
static int run_pstore(struct cli *cli, char **args)
{
	struct blob *writes = blob_new(cli);
	struct ctdb_record record = { 0 };
	int ret = cli_parse_bytes(cli, args[1], &record.key);

	if (ret != 0 || (ret = cli_parse_bytes(cli, args[2], &record.value)) != 0) {
		return ret;
	}
	if (writes == NULL || record_append(writes, &record) != 0) {
		return error_no_memory(&cli->error);
	}
	return commit(cli, args[0], writes);
}

static int take_quoted(struct cli *cli, char **rest, const char *what, struct bytes *bytes)
{
	char *start = *rest + strspn(*rest, BLANKS);
	char *end = start[0] == '"' ? strchr(start + 1, '"') : NULL;

	if (end == NULL) {
		return error_set(&cli->error, EINVAL, "there is no %s in double quotes", what);
	}
	*end = '\0';
	*rest = end + 1;
	return parse_bytes(cli, start + 1, bytes, &cli->error);
}

static bool is_blank_or_comment(const char *text)
{
	text += strspn(text, BLANKS);
	return text[0] == '\0' || text[0] == '#';
}

static int parse_line(struct cli *cli, char *line, size_t size, struct blob *writes)
{
	struct ctdb_record record = { 0 };
	int ret;

	if (strlen(line) != size) {
		return error_set(&cli->error, EINVAL, "it holds a NUL byte");
	}
	if (is_blank_or_comment(line)) {
		return 0;
	}
	ret = take_quoted(cli, &line, "key", &record.key);
	if (ret != 0 || (ret = take_quoted(cli, &line, "value", &record.value)) != 0) {
		return ret;
	}
	if (record.key.size == 0) {
		return error_set(&cli->error, EINVAL, "the key is empty");
	}
	if (!is_blank_or_comment(line)) {
		return error_set(&cli->error, EINVAL, "there is more after the value");
	}
	return record_append(writes, &record) == 0 ? 0 : error_no_memory(&cli->error);
}

static int read_writes(struct cli *cli, FILE *file, const char *name, struct blob *writes)
{
	size_t capacity = 0, number = 0;
	char *line = NULL;
	ssize_t size;
	int ret = 0;

	while (ret == 0 && (size = getline(&line, &capacity, file)) >= 0) {
		ret = parse_line(cli, line, size, writes);
		number++;
	}
	if (ret != 0) {
		error_prefix(&cli->error, ret, "nothing was committed: %s, line %zu", name, number);
	} else if (!feof(file)) {
		ret = error_system(&cli->error, "cannot read %s", name);
	}
	free(line);
	return ret;
}

/* All input is read first, so that a slow source does not keep the lock from others. */
static int run_ptrans(struct cli *cli, char **args)
{
	struct blob *writes = blob_new(cli);
	struct db_info info;
	FILE *file;
	int ret = writes != NULL ? cli_find_db(cli, args[0], NOT_VOLATILE, &info)
				 : error_no_memory(&cli->error);

	if (ret != 0) {
		return ret;
	}
	file = args[1] != NULL ? fopen(args[1], "re") : stdin;
	if (file == NULL) {
		return error_system(&cli->error, "cannot open %s", args[1]);
	}
	ret = read_writes(cli, file, args[1] != NULL ? args[1] : "standard input", writes);
	if (args[1] != NULL) {
		fclose(file);
	}
	return ret != 0 ? ret : commit(cli, args[0], writes);
}

static const struct command commands[] = {
	{ "pfetch", "DB KEY", "print a persistent record", .run = run_pfetch, .has_json = true,
	  .min_args = 2, .max_args = 2, .reach = LOCAL_NODE,
	  .example = "ctdb pfetch notes.tdb colour" },
	{ "pstore", "DB KEY VALUE", "write a persistent record", .run = run_pstore, .min_args = 3,
	  .max_args = 3, .reach = LOCAL_NODE, .example = "ctdb pstore notes.tdb colour 0x00ff00" },
	{ "pdelete", "DB KEY", "delete a persistent record", .run = run_pstore, .min_args = 2,
	  .max_args = 2, .reach = LOCAL_NODE, .example = "ctdb pdelete notes.tdb colour" },
	{ "ptrans", "DB [FILE]", "commit lines of \"KEY\" \"VALUE\", all or none",
	  .run = run_ptrans, .min_args = 1, .max_args = 2, .reach = LOCAL_NODE,
	  .example = "ctdb ptrans notes.tdb changes.txt" },
};

const struct command_group transactions_group = { "Transactions", commands, ARRAY_SIZE(commands) };
