/* Running a command on one node, or with `-n all` on each. */
#include "client/cli/cli.h"

#include <stdlib.h>

#include "client/cli/output.h"
#include "client/cli/progress.h"

struct visit {
	uint32_t pnn;
	bool failed;
	struct sequel sequel;
};

/* The local node comes last, as the others are reached through it. */
static int plan_visits(struct cli *cli, struct visit **visits, unsigned *count)
{
	uint32_t local = ctdb_pnn(cli->client);
	struct ctdb_node_map *map;
	int ret = ctdb_get_node_map(cli, cli->client, local, &map, &cli->error);

	if (ret != 0) {
		return ret;
	}
	*visits = talloc_zero_array(cli, struct visit, map->count + 1);
	if (*visits == NULL) {
		return error_no_memory(&cli->error);
	}
	for (uint32_t pnn = 0; pnn < map->count; pnn++) {
		if (pnn != local && !(map->nodes[pnn].flags & CTDB_NODE_DELETED)) {
			(*visits)[(*count)++].pnn = pnn;
		}
	}
	(*visits)[(*count)++].pnn = local;
	return 0;
}

static void note_failure(struct cli *cli, struct visit *visit, int code)
{
	visit->failed = true;
	error_prefix(&cli->error, code, "node %u", visit->pnn);
	print_error(&cli->error);
}

/* Fails only for a bad argument, which no node would take. */
static int begin_visit(struct cli *cli, const struct command *command, struct visit *visit)
{
	int ret;

	cli->node = visit->pnn;
	cli->sequel = (struct sequel){ 0 };
	if (cli_check_reachable(cli, visit->pnn) != 0) {
		visit->failed = true;
		print_error(&cli->error);
		return 0;
	}
	ret = command->run(cli, cli->options.words + 1);
	if (ret == EINVAL) {
		return ret;
	}
	visit->sequel = cli->sequel;
	visit->failed = cli->exit_status != 0;
	cli->exit_status = 0;
	if (ret != 0) {
		note_failure(cli, visit, ret);
	}
	return 0;
}

static void end_visit(struct cli *cli, struct visit *visit)
{
	int ret;

	if (visit->failed || visit->sequel.run == NULL) {
		return;
	}
	cli->node = visit->pnn;
	ret = visit->sequel.run(cli, visit->sequel.arg);
	if (ret != 0) {
		note_failure(cli, visit, ret);
	}
}

static int sum_up(struct cli *cli, const char *name, const struct visit *visits, unsigned count)
{
	char *list = talloc_strdup(cli, "");
	unsigned failures = 0;

	for (unsigned i = 0; list != NULL && i < count; i++) {
		if (visits[i].failed) {
			list = talloc_asprintf_append(list, "%s%u", failures++ > 0 ? ", " : "",
						      visits[i].pnn);
		}
	}
	if (list == NULL) {
		return error_no_memory(&cli->error);
	}
	return failures == 0 ? 0
			     : error_set(&cli->error, EIO, "%s has failed on %u of %u nodes: %s",
					 name, failures, count, list);
}

/* Outside a cluster there is no leader to answer, and no address to move. */
static int move_addresses(struct cli *cli)
{
	uint32_t flags = 0;
	int ret;

	if (!cli->wants_takeover_run) {
		return 0;
	}
	cli->node = ctdb_pnn(cli->client);
	ret = cli_get_flags(cli, &flags);
	if (ret == 0 && !(flags & CTDB_NODE_DISCONNECTED)) {
		ret = cli_reallocate_ips(cli);
	}
	return ret == 0 ? 0
			: error_prefix(&cli->error, ret,
				       "the order stands, but addresses may not have moved");
}

static int run_on_all(struct cli *cli, const struct command *command)
{
	struct visit *visits;
	unsigned count = 0;
	int ret = plan_visits(cli, &visits, &count);

	for (unsigned i = 0; ret == 0 && i < count; i++) {
		ret = begin_visit(cli, command, &visits[i]);
	}
	if (ret != 0) {
		return ret;
	}
	for (unsigned i = 0; i < count; i++) {
		end_visit(cli, &visits[i]);
	}
	if (move_addresses(cli) != 0) {
		print_error(&cli->error);
		cli->exit_status = EXIT_FAILURE;
	}
	return sum_up(cli, command->name, visits, count);
}

static int run_on_one(struct cli *cli, const struct command *command)
{
	int ret = command->run(cli, cli->options.words + 1);

	if (ret == 0 && cli->sequel.run != NULL) {
		ret = cli->sequel.run(cli, cli->sequel.arg);
	}
	return ret != 0 ? ret : move_addresses(cli);
}

int cli_run(struct cli *cli, const struct command *command)
{
	int ret = cli->options.all_nodes ? run_on_all(cli, command) : run_on_one(cli, command);

	progress_end();
	return ret;
}
