/* What can be changed in a running daemon: the log level and the tunables. */
#include "client/cli/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "client/cli/json.h"
#include "client/cli/output.h"
#include "common/log.h"
#include "common/nearest.h"

static int run_getdebug(struct cli *cli, UNUSED char **args)
{
	int level;
	int ret = ctdb_get_log_level(cli->client, cli->node, &level, &cli->error);

	if (ret == 0 && cli->options.json) {
		return print_object(cli, "{s:s}", "level", log_level_name(level));
	}
	if (ret == 0) {
		puts(log_level_name(level));
	}
	return ret;
}

static int run_setdebug(struct cli *cli, char **args)
{
	int level;
	int ret = parse_log_level(args[0], &level, &cli->error);

	return ret != 0 ? ret : ctdb_set_log_level(cli->client, cli->node, level, &cli->error);
}

/* `names` ends with NULL. */
static int print_tunables(struct cli *cli, char **names)
{
	json_auto_t *values = json_object();

	for (; *names != NULL; names++) {
		uint32_t value;
		int ret = ctdb_get_tunable(cli->client, cli->node, *names, &value, &cli->error);

		if (ret != 0) {
			return ret;
		}
		if (cli->options.json) {
			values = with_member(values, *names, json_of_number(value));
		} else {
			printf("%-26s = %u\n", *names, value);
		}
	}
	return cli->options.json ? print_object(cli, "{s:O}", "tunables", values) : 0;
}

/* If the node does not list `name`, that is the command's answer, and is printed here. */
static int look_up(struct cli *cli, const char *name, bool *listed)
{
	struct nearest nearest = { .typed = name };
	char **names;
	int ret = ctdb_list_tunables(cli, cli->client, cli->node, &names, &cli->error);

	if (ret != 0) {
		return ret;
	}
	while (*names != NULL && strcasecmp(*names, name) != 0) {
		nearest_offer(&nearest, *names++);
	}
	*listed = *names != NULL;
	if (!*listed) {
		print_refusal(cli, EXIT_FAILURE, "No such tunable %s", name);
	}
	if (!*listed && nearest.word != NULL) {
		fflush(stdout);
		error_format(&cli->error, "did you mean %s?", nearest.word);
		print_error(&cli->error);
	}
	return 0;
}

static int run_getvar(struct cli *cli, char **args)
{
	bool listed;
	int ret = look_up(cli, args[0], &listed);

	return ret == 0 && listed ? print_tunables(cli, args) : ret;
}

static int run_setvar(struct cli *cli, char **args)
{
	uint32_t value;
	char *remark;
	bool listed;
	int ret = look_up(cli, args[0], &listed);

	if (ret != 0 || !listed) {
		return ret;
	}
	if (parse_u32("a value for a tunable", args[1], UINT32_MAX, &value, &cli->error) != 0) {
		cli->exit_status = EINVAL;
		return EINVAL;
	}
	ret = ctdb_set_tunable_with_remark(cli, cli->client, cli->node, args[0], value, &remark,
					   &cli->error);
	if (ret == 0 && remark[0] != '\0') {
		fprintf(stderr, "ctdb: %s\n", remark);
	}
	return ret;
}

static int run_listvars(struct cli *cli, UNUSED char **args)
{
	char **names;
	int ret = ctdb_list_tunables(cli, cli->client, cli->node, &names, &cli->error);

	return ret != 0 ? ret : print_tunables(cli, names);
}

static const struct command commands[] = {
	{ "getdebug", "", "print the daemon's log level", .run = run_getdebug, .has_json = true,
	  .example = "ctdb -n 1 getdebug" },
	{ "setdebug", "LEVEL", "log at ERROR, WARNING, NOTICE, INFO or DEBUG", .run = run_setdebug,
	  .min_args = 1, .max_args = 1, .reach = ALL_NODES,
	  .example = "ctdb -n all setdebug INFO" },
	{ "listvars", "", "print every tunable", .run = run_listvars, .has_json = true,
	  .example = "ctdb -n 1 listvars" },
	{ "getvar", "NAME", "print one tunable", .run = run_getvar, .has_json = true, .min_args = 1,
	  .max_args = 1, .example = "ctdb getvar MonitorInterval" },
	{ "setvar", "NAME VALUE", "change a tunable until the daemon ends", .run = run_setvar,
	  .min_args = 2, .max_args = 2, .reach = ALL_NODES,
	  .example = "ctdb -n all setvar MonitorInterval 5" },
};

const struct command_group settings_group = { "Settings", commands, ARRAY_SIZE(commands) };
