/* The leader, the arbiter and the list of nodes. */
#include "client/cli/cli.h"

#include <errno.h>

#include "client/cli/json.h"
#include "client/cli/progress.h"
#include "common/nodes.h"

static int run_leader(struct cli *cli, UNUSED char **args)
{
	uint32_t leader;
	int ret = cli_get_leader(cli, &leader);

	if (ret == 0 && cli->options.json) {
		return print_object(cli, "{s:o}", "leader", json_of_pnn(leader));
	}
	if (ret == 0 && leader == CTDB_UNKNOWN_PNN) {
		puts("UNKNOWN");
	} else if (ret == 0) {
		printf("%u\n", leader);
	}
	return ret;
}

static int run_getreclock(struct cli *cli, UNUSED char **args)
{
	char *lock;
	int ret = ctdb_get_cluster_lock(cli, cli->client, cli->node, &lock, &cli->error);

	if (ret == 0 && cli->options.json) {
		return print_object(cli, "{s:o}", "cluster_lock", json_of_remark(lock));
	}
	if (ret == 0 && lock[0] != '\0') {
		puts(lock);
	}
	return ret;
}

/* CTDB_INVALID_GENERATION during a recovery. */
static int get_generation(struct cli *cli, uint32_t *generation)
{
	enum ctdb_recovery_mode mode;
	struct ctdb_vnn_map *map;
	int ret = ctdb_get_recovery_mode(cli->client, cli->node, &mode, &cli->error);

	if (ret == 0 &&
	    (ret = ctdb_get_vnn_map(cli, cli->client, cli->node, &map, &cli->error)) == 0) {
		*generation =
			mode == CTDB_RECOVERY_NORMAL ? map->generation : CTDB_INVALID_GENERATION;
		talloc_free(map);
	}
	return ret;
}

/* Replaces `*arg` by the generation, once that is valid and another. */
static int has_new_generation(struct cli *cli, void *arg, bool *yes)
{
	uint32_t *known = arg, generation = CTDB_INVALID_GENERATION;
	int ret = get_generation(cli, &generation);

	*yes = generation != CTDB_INVALID_GENERATION && generation != *known;
	*known = *yes ? generation : *known;
	return ret;
}

/* A node that is out of service has no generation to show, so another is asked instead. */
static int choose_witness(struct cli *cli)
{
	struct ctdb_node_map *map;
	int ret = ctdb_get_node_map(cli, cli->client, CTDB_CURRENT_NODE, &map, &cli->error);

	for (uint32_t i = 0; ret == 0 && i < map->count; i++) {
		uint32_t pnn = (cli->node + i) % map->count;

		if (!(map->nodes[pnn].flags & CTDB_NODE_INACTIVE)) {
			cli->node = pnn;
			return 0;
		}
	}
	return ret != 0 ? ret
			: error_set(&cli->error, EAGAIN,
				    "no node within reach serves; `ctdb status` says why");
}

static int run_recover(struct cli *cli, UNUSED char **args)
{
	uint32_t generation = CTDB_INVALID_GENERATION;
	int ret = choose_witness(cli);

	progress_wait(cli, "Waiting for node %u to recover", cli->node);
	if (ret != 0 || (ret = cli_poll(cli, has_new_generation, &generation)) != 0 ||
	    (ret = ctdb_start_recovery(cli->client, cli->node, &cli->error)) != 0) {
		return ret;
	}
	return cli_poll(cli, has_new_generation, &generation);
}

/* Meanwhile tells what the node is waiting for, whenever that changes. */
static int is_member(struct cli *cli, void *arg, bool *yes)
{
	struct error *told = arg;
	uint32_t flags = 0;
	char *reason = NULL;
	int ret = cli_get_flags(cli, &flags);

	*yes = !(flags & CTDB_NODE_DISCONNECTED);
	if (ret != 0 || *yes ||
	    (ret = ctdb_get_reason(cli, cli->client, cli->node, cli->node, &reason, &cli->error)) !=
		    0) {
		return ret;
	}
	if (reason[0] != '\0' && strcmp(reason, told->text) != 0) {
		fprintf(stderr, "Not serving yet: %s\n", reason);
		error_format(told, "%s", reason);
	}
	talloc_free(reason);
	return 0;
}

static int run_force_quorum(struct cli *cli, UNUSED char **args)
{
	struct error told = { "" };
	int ret = ctdb_force_quorum(cli->client, cli->node, &cli->error);

	return ret != 0 ? ret : cli_poll(cli, is_member, &told);
}

static bool is_connected(const struct ctdb_node_map *map, uint32_t pnn)
{
	return !(map->nodes[pnn].flags & CTDB_NODE_DISCONNECTED);
}

static int check_same_files(struct cli *cli, const struct ctdb_node_map *running,
			    const struct node_list *file)
{
	for (uint32_t pnn = 0; pnn < running->count; pnn++) {
		struct node_list *theirs;
		int ret;

		if (!is_connected(running, pnn)) {
			continue;
		}
		ret = ctdb_get_node_list(cli, cli->client, pnn, &theirs, &cli->error);
		if (ret != 0) {
			return error_prefix(&cli->error, ret, "node %u", pnn);
		}
		if (theirs->map->count != file->map->count ||
		    node_lists_difference(file, theirs) != CTDB_UNKNOWN_PNN) {
			return error_set(&cli->error, EINVAL,
					 "the nodes file of node %u differs from this node's; "
					 "nothing is reloaded",
					 pnn);
		}
	}
	return 0;
}

static void print_changes(const struct cli *cli, const struct ctdb_node_map *running,
			  const struct ctdb_node_map *file)
{
	bool changed = false;

	for (uint32_t pnn = 0; pnn < file->count; pnn++) {
		if (nodes_has(file, pnn) != nodes_has(running, pnn)) {
			fprintf(stderr, "Node %u is %s\n", pnn,
				nodes_has(file, pnn) ? "added" : "deleted");
			changed = true;
		} else if (nodes_has(file, pnn) && !is_connected(running, pnn) &&
			   pnn != cli->node) {
			fprintf(stderr,
				"Node %u is disconnected: give it the same file, and restart it\n",
				pnn);
		}
	}
	if (!changed) {
		fputs("No node is added or deleted\n", stderr);
	}
}

/* The local node goes first, so that a change which it refuses reaches no other. */
static int run_reloadnodes(struct cli *cli, UNUSED char **args)
{
	struct ctdb_node_map *running;
	struct node_list *file;
	int ret = ctdb_get_node_map(cli, cli->client, cli->node, &running, &cli->error);

	if (ret != 0 ||
	    (ret = ctdb_get_node_list(cli, cli->client, cli->node, &file, &cli->error)) != 0 ||
	    (ret = check_same_files(cli, running, file)) != 0 ||
	    (ret = ctdb_reload_nodes_file(cli->client, cli->node, &cli->error)) != 0) {
		return ret;
	}
	for (uint32_t pnn = 0; pnn < running->count; pnn++) {
		if (pnn != cli->node && is_connected(running, pnn) &&
		    (ret = ctdb_reload_nodes_file(cli->client, pnn, &cli->error)) != 0) {
			return error_prefix(&cli->error, ret, "node %u", pnn);
		}
	}
	print_changes(cli, running, file->map);
	return 0;
}

static const struct command commands[] = {
	{ "leader", "", "print the number of the leader, or UNKNOWN", .run = run_leader,
	  .has_json = true, .example = "ctdb leader" },
	{ "recover", "", "form a new view, and wait for it", .run = run_recover,
	  .example = "ctdb recover" },
	{ "reloadnodes", "", "have all nodes go by the edited nodes file", .run = run_reloadnodes,
	  .reach = LOCAL_NODE, .example = "ctdb reloadnodes" },
	{ "getreclock", "", "print the cluster lock, if there is one", .run = run_getreclock,
	  .has_json = true, .example = "ctdb getreclock" },
	{ "force-quorum", "", "serve without the absent nodes, which must be down",
	  .run = run_force_quorum, .reach = LOCAL_NODE, .example = "ctdb force-quorum" },
};

const struct command_group membership_group = { "Membership", commands, ARRAY_SIZE(commands) };
