/* Databases as wholes. */
#include "client/cli/database.h"

#include <inttypes.h>

#include "client/cli/output.h"
#include "client/cli/progress.h"

static void print_map_row(const struct cli *cli, const struct db_info *info, const char *path,
			  bool unhealthy)
{
	row_begin(cli);
	row_cell(cli, "0x%08X", info->id);
	row_text(cli, info->name);
	row_text(cli, path);
	row_cell(cli, "%d", !!(info->flags & CTDB_DB_PERSISTENT));
	row_cell(cli, "%d", !!(info->flags & CTDB_DB_STICKY));
	row_cell(cli, "%d", unhealthy);
	row_cell(cli, "%d", !!(info->flags & CTDB_DB_READONLY));
	row_cell(cli, "%d", !!(info->flags & CTDB_DB_REPLICATED));
	row_end();
}

static void print_map_line(const struct db_info *info, const char *path, bool unhealthy)
{
	printf("dbid:0x%08x name:%s path:%s%s%s%s%s%s\n", info->id, info->name, path,
	       info->flags & CTDB_DB_PERSISTENT ? " PERSISTENT" : "",
	       info->flags & CTDB_DB_STICKY ? " STICKY" : "",
	       info->flags & CTDB_DB_READONLY ? " READONLY" : "",
	       info->flags & CTDB_DB_REPLICATED ? " REPLICATED" : "",
	       unhealthy ? " UNHEALTHY" : "");
}

static int print_map_entry(struct cli *cli, const struct db_info *info)
{
	bool unhealthy;
	char *path;
	int ret = ctdb_get_db_path(cli, cli->client, cli->node, info->id, &path, &cli->error);

	if (ret != 0 || (ret = cli_report_health(cli, info, &unhealthy)) != 0) {
		return ret;
	}
	if (cli->options.machine_readable) {
		print_map_row(cli, info, path, unhealthy);
	} else {
		print_map_line(info, path, unhealthy);
	}
	return 0;
}

static int get_status(struct cli *cli, const struct db_info *info, char **path, char **reason)
{
	int ret = ctdb_get_db_path(cli, cli->client, cli->node, info->id, path, &cli->error);

	return ret != 0 ? ret
			: ctdb_get_db_health(cli, cli->client, cli->node, info->id, reason,
					     &cli->error);
}

static json_t *json_of_status(const struct db_info *info, const char *path, const char *reason)
{
	return json_pack("{s:o, s:o, s:o, s:b, s:b, s:b, s:b, s:b, s:o}", "id",
			 json_sprintf("0x%08x", info->id), "name", json_of_text(info->name), "path",
			 json_of_text(path), "persistent", info->flags & CTDB_DB_PERSISTENT,
			 "replicated", info->flags & CTDB_DB_REPLICATED, "sticky",
			 info->flags & CTDB_DB_STICKY, "readonly", info->flags & CTDB_DB_READONLY,
			 "healthy", reason == NULL, "reason", json_of_text(reason));
}

static int print_map_as_json(struct cli *cli, const struct db_info *dbs)
{
	json_auto_t *list = json_array();

	for (size_t i = 0; i < talloc_array_length(dbs); i++) {
		char *path, *reason;
		int ret = get_status(cli, &dbs[i], &path, &reason);

		if (ret != 0) {
			return ret;
		}
		list = with_item(list, json_of_status(&dbs[i], path, reason));
	}
	return print_object(cli, "{s:O}", "databases", list);
}

static int run_getdbmap(struct cli *cli, UNUSED char **args)
{
	static const char *const titles[] = { "ID",	    "Name",	  "Path",
					      "Persistent", "Sticky",	  "Unhealthy",
					      "Readonly",   "Replicated", NULL };
	struct db_info *dbs;
	int ret = cli_list_dbs(cli, &dbs);

	if (ret != 0) {
		return ret;
	}
	if (cli->options.json) {
		return print_map_as_json(cli, dbs);
	}
	if (cli->options.machine_readable) {
		row_of_titles(cli, titles);
	} else {
		printf("Number of databases:%zu\n", talloc_array_length(dbs));
	}
	for (size_t i = 0; ret == 0 && i < talloc_array_length(dbs); i++) {
		ret = print_map_entry(cli, &dbs[i]);
	}
	return ret;
}

static const char *yes_no(uint32_t flag)
{
	return flag != 0 ? "yes" : "no";
}

static int run_getdbstatus(struct cli *cli, char **args)
{
	struct db_info info;
	char *path, *reason;
	int ret = cli_find_db(cli, args[0], ANY_KIND, &info);

	if (ret != 0 || (ret = get_status(cli, &info, &path, &reason)) != 0) {
		return ret;
	}
	if (cli->options.json) {
		return print_json(json_of_status(&info, path, reason), &cli->error);
	}
	printf("dbid: 0x%08x\nname: %s\npath: %s\n", info.id, info.name, path);
	printf("PERSISTENT: %s\n", yes_no(info.flags & CTDB_DB_PERSISTENT));
	printf("REPLICATED: %s\n", yes_no(info.flags & CTDB_DB_REPLICATED));
	printf("STICKY: %s\n", yes_no(info.flags & CTDB_DB_STICKY));
	printf("READONLY: %s\n", yes_no(info.flags & CTDB_DB_READONLY));
	printf("HEALTH: %s\n", reason != NULL ? reason : "OK");
	return 0;
}

static void print_report(const struct ctdb_db_report *report)
{
	const struct ctdb_db_statistics *statistics = &report->statistics;

	printf(" %-26s%10u\n", "db_ro_delegations", statistics->ro_delegations);
	printf(" %-26s%10u\n", "db_ro_revokes", statistics->ro_revokes);
	puts(" locks");
	printf("     %-22s%10u\n", "num_calls", statistics->locks.num_calls);
	printf("     %-22s%10u\n", "num_current", statistics->locks.num_current);
	printf("     %-22s%10u\n", "num_pending", statistics->locks.num_pending);
	printf("     %-22s%10u\n", "num_failed", statistics->locks.num_failed);
	print_buckets("hop_count_buckets", statistics->hop_count_buckets);
	print_buckets("lock_buckets", statistics->locks.buckets);
	print_latency("locks_latency", &statistics->locks.latency);
	print_latency("vacuum_latency", &statistics->vacuum_latency);
	printf(" Num Hot Keys:     %u\n", statistics->hot_key_count);
	for (uint32_t i = 0; i < statistics->hot_key_count; i++) {
		printf("     Count:%u Key:", statistics->hot_keys[i].count);
		for (size_t at = 0; at < report->hot_keys[i].size; at++) {
			printf("%02x", report->hot_keys[i].data[at]);
		}
		putchar('\n');
	}
}

static json_t *json_of_report(const struct ctdb_db_report *report)
{
	const struct ctdb_db_statistics *statistics = &report->statistics;
	const struct ctdb_lock_statistics *locks = &statistics->locks;
	json_t *keys = json_array();

	for (uint32_t i = 0; i < statistics->hot_key_count; i++) {
		keys = with_item(keys,
				 json_pack("{s:o, s:o}", "key", json_of_hex(report->hot_keys[i]),
					   "count", json_of_number(statistics->hot_keys[i].count)));
	}
	return json_pack("{s:{s:o, s:o, s:o, s:o, s:o, s:o}, s:{s:o, s:o}, s:o, s:o, s:o}",
			 "counters", "ro_delegations", json_of_number(statistics->ro_delegations),
			 "ro_revokes", json_of_number(statistics->ro_revokes), "locks.num_calls",
			 json_of_number(locks->num_calls), "locks.num_current",
			 json_of_number(locks->num_current), "locks.num_pending",
			 json_of_number(locks->num_pending), "locks.num_failed",
			 json_of_number(locks->num_failed), "latencies", "lockwait",
			 json_of_latency(&locks->latency), "vacuum",
			 json_of_latency(&statistics->vacuum_latency), "hop_count_buckets",
			 json_of_buckets(statistics->hop_count_buckets), "lock_buckets",
			 json_of_buckets(locks->buckets), "hot_keys", keys);
}

static int run_dbstatistics(struct cli *cli, char **args)
{
	struct ctdb_db_report *report;
	struct db_info info;
	int ret = cli_find_db(cli, args[0], ANY_KIND, &info);

	if (ret == 0) {
		ret = ctdb_get_db_statistics(cli, cli->client, cli->node, info.id, &report,
					     &cli->error);
	}
	if (ret == 0 && cli->options.json) {
		return print_json(json_of_report(report), &cli->error);
	}
	if (ret == 0) {
		printf("DB Statistics %s\n", info.name);
		print_report(report);
	}
	return ret;
}

static int run_getdbseqnum(struct cli *cli, char **args)
{
	struct db_info info;
	uint64_t seqnum;
	bool unhealthy;
	int ret = cli_find_db(cli, args[0], ANY_KIND, &info);

	if (ret == 0) {
		ret = cli_report_health(cli, &info, &unhealthy);
	}
	if (ret == 0) {
		ret = ctdb_get_db_seqnum(cli->client, cli->node, info.id, &seqnum, &cli->error);
	}
	if (ret == 0 && cli->options.json) {
		return print_object(cli, "{s:o}", "seqnum", json_of_number(seqnum));
	}
	if (ret == 0) {
		printf("0x%" PRIx64 "\n", seqnum);
	}
	return ret;
}

static int run_attach(struct cli *cli, char **args)
{
	static const struct {
		const char *name;
		uint32_t flag;
	} kinds[] = {
		{ "persistent", CTDB_DB_PERSISTENT },
		{ "replicated", CTDB_DB_REPLICATED },
		{ "readonly", CTDB_DB_READONLY },
		{ "sticky", CTDB_DB_STICKY },
	};
	struct ctdb_db *db;
	uint32_t flags = 0;

	for (size_t i = 0; args[1] != NULL && i < ARRAY_SIZE(kinds); i++) {
		flags |= strcmp(args[1], kinds[i].name) == 0 ? kinds[i].flag : 0;
	}
	if (args[1] != NULL && flags == 0) {
		return error_set(&cli->error, EINVAL,
				 "\"%s\" is not persistent, replicated, readonly or sticky",
				 args[1]);
	}
	return cli_attach_db(cli, args[0], flags, &db);
}

static int check_attaching_is_off(struct cli *cli)
{
	struct ctdb_node_map *map;
	int ret = ctdb_get_node_map(cli, cli->client, cli->node, &map, &cli->error);

	for (uint32_t pnn = 0; ret == 0 && pnn < map->count; pnn++) {
		uint32_t allowed = 0;

		if (!(map->nodes[pnn].flags & (CTDB_NODE_DISCONNECTED | CTDB_NODE_DELETED))) {
			ret = ctdb_get_tunable(cli->client, pnn, "AllowClientDBAttach", &allowed,
					       &cli->error);
		}
		if (allowed != 0) {
			ret = error_set(
				&cli->error, EBUSY,
				"clients can still attach on node %u; set AllowClientDBAttach "
				"to 0 on all nodes",
				pnn);
		}
	}
	return ret;
}

static int detach(struct cli *cli, const char *text)
{
	struct db_info info;
	int ret = cli_find_db(cli, text, VOLATILE, &info);

	if (ret == ENOENT) {
		print_error(&cli->error); /* As good as detached. */
		return 0;
	}
	if (ret == 0 && (ret = ctdb_detach(cli->client, info.id, &cli->error)) != 0) {
		return error_prefix(&cli->error, ret, "%s", info.name);
	}
	return ret;
}

static int run_detach(struct cli *cli, char **args)
{
	enum ctdb_recovery_mode mode;
	int ret = ctdb_get_recovery_mode(cli->client, cli->node, &mode, &cli->error);

	if (ret == 0 && mode != CTDB_RECOVERY_NORMAL) {
		return error_set(&cli->error, EBUSY, "cannot detach during a recovery");
	}
	if (ret == 0) {
		ret = check_attaching_is_off(cli);
	}
	for (; ret == 0 && *args != NULL; args++) {
		ret = detach(cli, *args);
	}
	return ret;
}

static int set_flag(struct cli *cli, const char *text, enum ctdb_db_flag flag)
{
	struct db_info info;
	int ret = cli_find_db(cli, text, VOLATILE, &info);

	return ret != 0 ? ret
			: ctdb_set_db_flag(cli->client, cli->node, info.id, flag, &cli->error);
}

static int run_setdbreadonly(struct cli *cli, char **args)
{
	return set_flag(cli, args[0], CTDB_DB_READONLY);
}

static int run_setdbsticky(struct cli *cli, char **args)
{
	return set_flag(cli, args[0], CTDB_DB_STICKY);
}

static int is_healthy(struct cli *cli, void *arg, bool *yes)
{
	const struct db_info *info = arg;
	char *reason = NULL;
	int ret = ctdb_get_db_health(cli, cli->client, cli->node, info->id, &reason, &cli->error);

	*yes = reason == NULL;
	talloc_free(reason);
	return ret;
}

static int run_setdbhealthy(struct cli *cli, char **args)
{
	struct db_info info;
	int ret = cli_find_db(cli, args[0], ANY_KIND, &info);

	if (ret == 0) {
		progress_wait(cli, "Waiting for %s to be healthy", info.name);
		ret = ctdb_set_db_healthy(cli->client, cli->node, info.id, &cli->error);
	}
	return ret != 0 ? ret : cli_poll(cli, is_healthy, &info);
}

static const struct command commands[] = {
	{ "getdbmap", "", "list the databases", .run = run_getdbmap, .has_json = true,
	  .example = "ctdb -X getdbmap" },
	{ "getdbstatus", "DB", "show a database's kind and health", .run = run_getdbstatus,
	  .has_json = true, .min_args = 1, .max_args = 1,
	  .example = "ctdb getdbstatus secrets.tdb" },
	{ "dbstatistics", "DB", "show a database's counters and hot keys", .run = run_dbstatistics,
	  .has_json = true, .min_args = 1, .max_args = 1,
	  .example = "ctdb dbstatistics locking.tdb" },
	{ "getdbseqnum", "DB", "print a database's sequence number", .run = run_getdbseqnum,
	  .has_json = true, .min_args = 1, .max_args = 1, .reach = LOCAL_NODE,
	  .example = "ctdb getdbseqnum registry.tdb" },
	{ "attach", "NAME [KIND]",
	  "create a database; KIND is persistent, replicated, readonly or sticky",
	  .run = run_attach, .min_args = 1, .max_args = 2, .reach = LOCAL_NODE,
	  .example = "ctdb attach notes.tdb persistent" },
	{ "detach", "DB...", "drop volatile databases from all nodes", .run = run_detach,
	  .min_args = 1, .max_args = ANY_NUMBER, .reach = LOCAL_NODE,
	  .example = "ctdb detach test.tdb" },
	{ "setdbreadonly", "DB", "allow read-only copies of records", .run = run_setdbreadonly,
	  .min_args = 1, .max_args = 1, .reach = ALL_NODES,
	  .example = "ctdb -n all setdbreadonly locking.tdb" },
	{ "setdbsticky", "DB", "mark a volatile database as sticky", .run = run_setdbsticky,
	  .min_args = 1, .max_args = 1, .reach = ALL_NODES,
	  .example = "ctdb -n all setdbsticky locking.tdb" },
	{ "setdbhealthy", "DB", "make do with the best copy of an unhealthy database",
	  .run = run_setdbhealthy, .min_args = 1, .max_args = 1, .reach = LOCAL_NODE,
	  .example = "ctdb setdbhealthy registry.tdb" },
};

const struct command_group databases_group = { "Databases", commands, ARRAY_SIZE(commands) };
