/* Records in a TDB file, behind the daemon's back. */
#include "client/cli/database.h"

#include <fcntl.h>
#include <stdlib.h>
#include <tdb.h>
#include <unistd.h>

static TDB_DATA data_of(const void *data, size_t size)
{
	return (TDB_DATA){ .dptr = (uint8_t *)data, .dsize = size };
}

static int open_file(struct cli *cli, const char *path, int mode, struct tdb_context **tdb)
{
	*tdb = tdb_open(path, 0, TDB_DEFAULT, mode, 0);
	if (*tdb == NULL && errno == EINVAL) {
		*tdb = tdb_open(path, 0, TDB_MUTEX_LOCKING, mode, 0);
	}
	return *tdb != NULL ? 0 : error_system(&cli->error, "cannot open %s as a TDB file", path);
}

static int save(struct cli *cli, const char *path, struct bytes bytes)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	FILE *file = fd >= 0 ? fdopen(fd, "w") : NULL;
	bool written;

	if (file == NULL) {
		return error_system(&cli->error, "cannot create %s", path);
	}
	written = fwrite(bytes.data, bytes.size, 1, file) == 1;
	return fclose(file) == 0 && written ? 0
					    : error_system(&cli->error, "cannot write %s", path);
}

static int show(struct cli *cli, char **args, struct bytes key, struct bytes stored)
{
	struct ctdb_record record;

	if (!record_from_stored(key, stored, &record)) {
		return error_set(&cli->error, EBADMSG, "the record for %s has no header", args[1]);
	}
	if (!cli->options.json) {
		print_header_and_value(&record);
	} else if (print_json(json_of_record(&record), &cli->error) != 0) {
		return ENOMEM;
	}
	return args[2] != NULL ? save(cli, args[2], stored) : 0;
}

static int run_tfetch(struct cli *cli, char **args)
{
	struct tdb_context *tdb;
	struct bytes key;
	TDB_DATA stored;
	int ret = cli_parse_bytes(cli, args[1], &key);

	if (ret != 0 || (ret = open_file(cli, args[0], O_RDONLY, &tdb)) != 0) {
		return ret;
	}
	stored = tdb_fetch(tdb, data_of(key.data, key.size));
	if (stored.dptr == NULL) {
		ret = error_set(&cli->error, ENOENT, "cannot fetch %s from %s: %s", args[1],
				args[0], tdb_errorstr(tdb));
	}
	tdb_close(tdb);
	if (ret == 0) {
		ret = show(cli, args, key, bytes_of(stored.dptr, stored.dsize));
	}
	free(stored.dptr);
	return ret;
}

static int parse_header(char **args, struct ctdb_record_header *header, struct error *error)
{
	int ret = 0;

	if (*args != NULL) {
		ret = parse_u64("an rsn", *args++, UINT64_MAX, &header->rsn, error);
	}
	if (ret == 0 && *args != NULL) {
		ret = parse_u32("a dmaster", *args++, UINT32_MAX, &header->dmaster, error);
	}
	if (ret == 0 && *args != NULL) {
		ret = parse_u32("a set of flags", *args, UINT32_MAX, &header->flags, error);
	}
	return ret;
}

static int store(struct cli *cli, const char *path, const struct ctdb_record *record)
{
	const TDB_DATA parts[] = { data_of(&record->header, sizeof(record->header)),
				   data_of(record->value.data, record->value.size) };
	struct tdb_context *tdb;
	int ret = open_file(cli, path, O_RDWR, &tdb);

	if (ret != 0) {
		return ret;
	}
	if (tdb_storev(tdb, data_of(record->key.data, record->key.size), parts, ARRAY_SIZE(parts),
		       TDB_REPLACE) != 0) {
		ret = error_set(&cli->error, EIO, "cannot write %s: %s", path, tdb_errorstr(tdb));
	}
	tdb_close(tdb);
	return ret;
}

static int run_tstore(struct cli *cli, char **args)
{
	struct ctdb_record record = { 0 };
	int ret = cli_parse_bytes(cli, args[1], &record.key);

	if (ret == 0) {
		ret = cli_parse_bytes(cli, args[2], &record.value);
	}
	if (ret == 0) {
		ret = parse_header(args + 3, &record.header, &cli->error);
	}
	return ret != 0 ? ret : store(cli, args[0], &record);
}

static const struct command commands[] = {
	{ "tfetch", "FILE KEY [OUT]", "print a record of a TDB file", .run = run_tfetch,
	  .has_json = true, .min_args = 2, .max_args = 3, .reach = OFFLINE,
	  .example = "ctdb tfetch copy.tdb colour" },
	{ "tstore", "FILE KEY VALUE [RSN [DMASTER [FLAGS]]]", "write a record to a TDB file",
	  .run = run_tstore, .min_args = 3, .max_args = 6, .reach = OFFLINE,
	  .example = "ctdb tstore copy.tdb colour green" },
};

const struct command_group tdb_files_group = { "TDB files", commands, ARRAY_SIZE(commands) };
