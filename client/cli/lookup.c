/* Finding the database that a command names. */
#include "client/cli/database.h"

#include "client/cli/output.h"
#include "client/cli/progress.h"
#include "common/nearest.h"
#include "common/text.h"

int cli_list_dbs(struct cli *cli, struct db_info **dbs)
{
	struct ctdb_db_map *map;
	int ret = ctdb_get_db_map(cli, cli->client, cli->node, &map, &cli->error);

	if (ret != 0) {
		return ret;
	}
	*dbs = talloc_array(cli, struct db_info, map->count);
	if (*dbs == NULL) {
		return error_no_memory(&cli->error);
	}
	for (uint32_t i = 0; ret == 0 && i < map->count; i++) {
		struct db_info *info = &(*dbs)[i];

		info->id = map->dbs[i].id;
		info->flags = map->dbs[i].flags;
		ret = ctdb_get_db_name(cli, cli->client, cli->node, info->id, &info->name,
				       &cli->error);
	}
	return ret;
}

static bool matches(const struct db_info *info, const char *text)
{
	uint64_t id;

	return strcmp(info->name, text) == 0 ||
	       (strncmp(text, "0x", 2) == 0 && text_to_number(text, UINT32_MAX, &id) &&
		id == info->id);
}

static int check_kind(struct cli *cli, const struct db_info *info, enum db_kind kind)
{
	if (kind == VOLATILE && !db_flags_are_volatile(info->flags)) {
		return error_set(&cli->error, EINVAL, "%s is not a volatile database", info->name);
	}
	if (kind == NOT_VOLATILE && db_flags_are_volatile(info->flags)) {
		return error_set(&cli->error, EINVAL,
				 "%s is a volatile database, not a persistent or replicated one",
				 info->name);
	}
	return 0;
}

int cli_find_db(struct cli *cli, const char *text, enum db_kind kind, struct db_info *info)
{
	struct nearest nearest = { .typed = text };
	struct db_info *dbs;
	int ret = cli_list_dbs(cli, &dbs);

	if (ret != 0) {
		return ret;
	}
	for (size_t i = 0; i < talloc_array_length(dbs); i++) {
		if (matches(&dbs[i], text)) {
			*info = dbs[i];
			return check_kind(cli, info, kind);
		}
		nearest_offer(&nearest, dbs[i].name);
	}
	if (nearest.word != NULL) {
		return error_set(&cli->error, ENOENT,
				 "there is no database \"%s\"; did you mean %s?", text,
				 nearest.word);
	}
	return error_set(&cli->error, ENOENT,
			 "there is no database \"%s\"; `ctdb getdbmap` lists them", text);
}

int cli_attach_db(struct cli *cli, const char *name, uint32_t flags, struct ctdb_db **db)
{
	int ret;

	progress_wait(cli, "Attaching %s", name);
	ret = ctdb_db_open(cli->client, name, flags, db, &cli->error);
	progress_end();
	return ret;
}

int cli_open_db(struct cli *cli, const char *text, enum db_kind kind, struct ctdb_db **db)
{
	struct db_info info;
	int ret = cli_find_db(cli, text, kind, &info);

	if (ret == 0) {
		ret = cli_attach_db(cli, info.name, info.flags, db);
	}
	if (ret == 0) {
		ctdb_set_timeout(cli->client, 0);
	}
	return ret;
}

int cli_report_health(struct cli *cli, const struct db_info *info, bool *unhealthy)
{
	struct error warning;
	char *reason = NULL;
	int ret = ctdb_get_db_health(cli, cli->client, cli->node, info->id, &reason, &cli->error);

	*unhealthy = reason != NULL;
	if (reason != NULL) {
		error_format(&warning, "%s is unhealthy: %s", info->name, reason);
		print_error(&warning);
	}
	return ret;
}
