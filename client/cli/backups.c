/* Backing up, restoring and wiping. */
#include "client/cli/database.h"

#include <dirent.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/output.h"
#include "client/cli/progress.h"
#include "common/backup.h"

#define TDB_MAGIC "TDB file\n"
#define UNDO_SUFFIX ".replaced"

struct collection {
	char *name;
	struct blob *records;
	int code;
};

static void show_step(void *name, const char *step, size_t done, size_t total)
{
	if (total > 0) {
		progress_show("%s: %s, %zu%% of %.1f MiB", (char *)name, step, 100 * done / total,
			      (double)total / MIB);
	} else if (done > 0) {
		progress_show("%s: %s, %zu MiB so far", (char *)name, step, done / MIB);
	} else {
		progress_show("%s: %s", (char *)name, step);
	}
}

static void collect(void *arg, const struct ctdb_record *record)
{
	struct collection *collection = arg;
	size_t before = blob_bytes(collection->records).size, after;

	if (collection->code == 0) {
		collection->code = record_append(collection->records, record);
	}
	after = blob_bytes(collection->records).size;
	if (before / MIB != after / MIB) {
		show_step(collection->name, "read the records", after, 0);
	}
}

/*
 * A node's file has only a part of a volatile database. Its deleted records are left out, because
 * CTDB's daemon fails to restore them.
 */
static int read_db(struct cli *cli, struct ctdb_db *db, char *name, struct blob **records)
{
	struct collection collection = { .name = name };
	int ret;

	show_step(name, "read the records", 0, 0);
	ctdb_on_progress(cli->client, show_step, name);
	if (!ctdb_db_is_volatile(db)) {
		return ctdb_db_read_file(db, db, records, &cli->error);
	}
	*records = collection.records = blob_new(db);
	if (*records == NULL) {
		return error_no_memory(&cli->error);
	}
	ret = ctdb_traverse(db, false, collect, &collection, &cli->error);
	return ret == 0 && collection.code != 0 ? error_no_memory(&cli->error) : ret;
}

static bool is_tdb_file(const char *path)
{
	char start[sizeof(TDB_MAGIC)] = "";
	struct stat status;
	FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
	bool found = file != NULL && fgets(start, sizeof(start), file) != NULL &&
		     strcmp(start, TDB_MAGIC) == 0;

	if (file != NULL) {
		fclose(file);
	}
	return found;
}

static bool is_standard_output(const char *path)
{
	struct stat target, output;

	return stat(path, &target) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
	       target.st_dev == output.st_dev && target.st_ino == output.st_ino;
}

static int back_up(struct cli *cli, const struct db_info *info, const char *path)
{
	FILE *report = is_standard_output(path) ? stderr : stdout;
	struct blob *records;
	struct ctdb_db *db;
	int ret;

	if (is_tdb_file(path)) {
		return error_set(&cli->error, EEXIST, "%s is a database, and no place for a backup",
				 path);
	}
	ret = cli_open_db(cli, info->name, ANY_KIND, &db);
	if (ret != 0) {
		return ret;
	}
	ret = read_db(cli, db, info->name, &records);
	if (ret == 0) {
		progress_show("%s: write %.1f MiB to %s", info->name,
			      (double)blob_bytes(records).size / MIB, path);
		ret = backup_write(path, info->name, info->flags, blob_bytes(records), &cli->error);
		cli->exit_status = ret;
	}
	progress_end();
	if (ret == 0) {
		fprintf(report, "Database backed up to %s\n", path);
	}
	talloc_free(db);
	return ret;
}

static int run_backupdb(struct cli *cli, char **args)
{
	struct db_info info;
	int ret = cli_find_db(cli, args[0], ANY_KIND, &info);

	return ret != 0 ? ret : back_up(cli, &info, args[1]);
}

static int back_up_into(struct cli *cli, const struct db_info *info, const char *directory)
{
	char *path = talloc_asprintf(cli, "%s/%s.backup", directory, info->name);
	int ret = path != NULL ? database_check_name(info->name, &cli->error)
			       : error_no_memory(&cli->error);

	return ret != 0 ? ret : back_up(cli, info, path);
}

static int run_backupall(struct cli *cli, char **args)
{
	struct db_info *dbs;
	unsigned failures = 0;
	int ret = cli_list_dbs(cli, &dbs);

	if (ret != 0) {
		return ret;
	}
	if (mkdir(args[0], 0700) != 0 && errno != EEXIST) {
		return error_system(&cli->error, "cannot create %s", args[0]);
	}
	for (size_t i = 0; i < talloc_array_length(dbs); i++) {
		if ((dbs[i].flags & CTDB_DB_PERSISTENT) &&
		    back_up_into(cli, &dbs[i], args[0]) != 0) {
			print_error(&cli->error);
			failures++;
		}
	}
	cli->exit_status = 0;
	return failures == 0 ? 0
			     : error_set(&cli->error, EIO, "%u of the backups failed", failures);
}

static int load(struct cli *cli, const char *path, struct backup **backup)
{
	int ret;

	progress_show("Reading and checking %s", path);
	ret = backup_read(cli, path, backup, &cli->error);
	progress_end();
	cli->exit_status = ret == EBADMSG ? EINVAL : ret;
	return ret;
}

static void print_origin(const char *verb, const char *name, const struct backup *backup)
{
	char date[64] = "(no valid date)";
	struct tm local;

	if (localtime_r(&backup->time, &local) != NULL) {
		strftime(date, sizeof(date), "%Y/%m/%d %T", &local);
	}
	printf("%s database %s from backup @ %s\n", verb, name, date);
}

static int run_dumpdbbackup(struct cli *cli, char **args)
{
	struct backup *backup;
	int ret = load(cli, args[0], &backup);

	if (ret != 0) {
		return ret;
	}
	if (!cli->options.json) {
		print_origin("Dumping", backup->db_name, backup);
	}
	return print_records(cli,
			     json_pack("{s:o, s:I}", "database", json_of_text(backup->db_name),
				       "time", (json_int_t)backup->time),
			     backup->records);
}

/* The newest `db_path`.TIME.replaced, or an empty text. */
static const char *newest_undo_file(struct cli *cli, const char *db_path)
{
	char *copy = talloc_strdup(cli, db_path);
	const char *directory = copy != NULL ? dirname(copy) : NULL, *newest = "";
	DIR *listing = directory != NULL ? opendir(directory) : NULL;
	size_t length = strlen(db_path);
	const struct dirent *entry;

	if (listing == NULL) {
		return newest;
	}
	while ((entry = readdir(listing)) != NULL) {
		const char *path = talloc_asprintf(cli, "%s/%s", directory, entry->d_name);

		if (path != NULL && strncmp(path, db_path, length) == 0 && path[length] == '.' &&
		    strcmp(strrchr(path, '.'), UNDO_SUFFIX) == 0 && strcmp(path, newest) > 0) {
			newest = path;
		}
	}
	closedir(listing);
	return newest;
}

static int is_settled(struct cli *cli, UNUSED void *arg, bool *yes)
{
	enum ctdb_recovery_mode mode = CTDB_RECOVERY_ACTIVE;
	uint32_t flags;
	int ret = cli_get_flags(cli, &flags);

	if (ret == 0 && (flags & CTDB_NODE_INACTIVE)) {
		return error_set(&cli->error, EREMOTEIO, "this node is not active");
	}
	if (ret == 0) {
		ret = ctdb_get_recovery_mode(cli->client, cli->node, &mode, &cli->error);
	}
	*yes = mode == CTDB_RECOVERY_NORMAL;
	return ret;
}

static int replace(struct cli *cli, const char *name, uint32_t db, struct bytes records)
{
	const char *before, *after;
	char *path;
	int ret;

	progress_wait(cli, "Waiting for the end of the recovery");
	ret = cli_poll(cli, is_settled, NULL);
	if (ret == 0) {
		ret = ctdb_get_db_path(cli, cli->client, cli->node, db, &path, &cli->error);
	}
	if (ret != 0) {
		return ret;
	}
	before = newest_undo_file(cli, path);
	ctdb_on_progress(cli->client, show_step, (char *)name);
	ret = ctdb_replace_db(cli->client, db, records, &cli->error);
	progress_end();
	after = newest_undo_file(cli, path);
	if (ret == 0 && strcmp(after, before) > 0) {
		fprintf(stderr, "To undo this: ctdb restoredb %s\n", after);
	}
	return ret;
}

static int attach(struct cli *cli, const char *name, uint32_t flags, uint32_t *id)
{
	struct ctdb_db *db;
	int ret;

	/* Opening sets these flags too, but would refuse an unhealthy persistent database. */
	if (!(flags & (CTDB_DB_READONLY | CTDB_DB_STICKY))) {
		progress_wait(cli, "Attaching %s", name);
		ret = ctdb_attach(cli->client, name, flags, id, &cli->error);
		progress_end();
		return ret;
	}
	ret = cli_attach_db(cli, name, flags, &db);
	if (ret == 0) {
		*id = ctdb_db_id(db);
	}
	return ret;
}

static int run_restoredb(struct cli *cli, char **args)
{
	struct backup *backup;
	const char *name;
	uint32_t db;
	int ret = load(cli, args[0], &backup);

	if (ret != 0) {
		return ret;
	}
	name = args[1] != NULL ? args[1] : backup->db_name;
	ret = attach(cli, name, backup->db_flags, &db);
	if (ret == 0) {
		print_origin("Restoring", name, backup);
		fflush(stdout);
		ret = replace(cli, name, db, backup->records);
	}
	if (ret == 0) {
		printf("Database %s restored\n", name);
	}
	return ret;
}

static int run_wipedb(struct cli *cli, char **args)
{
	struct db_info info;
	int ret = cli_find_db(cli, args[0], ANY_KIND, &info);

	if (ret == 0) {
		ret = replace(cli, info.name, info.id, bytes_of(NULL, 0));
	}
	if (ret == 0) {
		printf("Database %s wiped\n", info.name);
	}
	return ret;
}

static const struct command commands[] = {
	{ "backupdb", "DB FILE", "write a database to a backup file", .run = run_backupdb,
	  .min_args = 2, .max_args = 2, .reach = LOCAL_NODE,
	  .example = "ctdb backupdb secrets.tdb secrets.backup" },
	{ "backupall", "DIRECTORY", "back up every persistent database", .run = run_backupall,
	  .min_args = 1, .max_args = 1, .reach = LOCAL_NODE,
	  .example = "ctdb backupall /var/backups/ctdb" },
	{ "dumpdbbackup", "FILE", "check a backup file and list its records",
	  .run = run_dumpdbbackup, .has_json = true, .min_args = 1, .max_args = 1, .reach = OFFLINE,
	  .example = "ctdb dumpdbbackup secrets.backup" },
	{ "restoredb", "FILE [NAME]", "replace a database's content with a backup",
	  .run = run_restoredb, .min_args = 1, .max_args = 2, .reach = LOCAL_NODE,
	  .example = "ctdb restoredb secrets.backup" },
	{ "wipedb", "DB", "delete all records of a database", .run = run_wipedb, .min_args = 1,
	  .max_args = 1, .reach = LOCAL_NODE, .example = "ctdb wipedb notes.tdb" },
};

const struct command_group backups_group = { "Backups", commands, ARRAY_SIZE(commands) };
