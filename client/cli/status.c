/* The nodes of the cluster and their state. */
#include "client/cli/cli.h"

#include "client/cli/json.h"
#include "client/cli/output.h"
#include "client/cli/reasons.h"
#include "common/nodes.h"

/* In the order in which they are printed. */
static const struct {
	uint32_t mask;
	const char *name;
	const char *json_key;
} node_flags[] = {
	{ CTDB_NODE_DISCONNECTED, "DISCONNECTED", "disconnected" },
	{ CTDB_NODE_UNKNOWN, "UNKNOWN", "unknown" },
	{ CTDB_NODE_DISABLED, "DISABLED", "disabled" },
	{ CTDB_NODE_BANNED, "BANNED", "banned" },
	{ CTDB_NODE_UNHEALTHY, "UNHEALTHY", "unhealthy" },
	{ CTDB_NODE_DELETED, "DELETED", "deleted" },
	{ CTDB_NODE_STOPPED, "STOPPED", "stopped" },
	{ CTDB_NODE_INACTIVE, "INACTIVE", "inactive" },
};

static const struct {
	uint32_t mask;
	const char *title;
} flag_columns[] = {
	{ CTDB_NODE_DISCONNECTED, "Disconnected" },
	{ CTDB_NODE_UNKNOWN, "Unknown" },
	{ CTDB_NODE_BANNED, "Banned" },
	{ CTDB_NODE_DISABLED, "Disabled" },
	{ CTDB_NODE_UNHEALTHY, "Unhealthy" },
	{ CTDB_NODE_STOPPED, "Stopped" },
	{ CTDB_NODE_INACTIVE, "Inactive" },
};

/* What `status` shows besides the nodes. */
struct view {
	struct ctdb_vnn_map *vnn_map;
	enum ctdb_recovery_mode mode;
	uint32_t leader;
};

static bool is_deleted(const struct ctdb_node *node)
{
	return node->flags & CTDB_NODE_DELETED;
}

static uint32_t count_deleted(const struct ctdb_node_map *map)
{
	uint32_t count = 0;

	for (uint32_t pnn = 0; pnn < map->count; pnn++) {
		count += is_deleted(&map->nodes[pnn]);
	}
	return count;
}

/* Until its first recovery, a node has not heard the flags of the others. */
static int get_nodes(struct cli *cli, struct ctdb_node_map **map)
{
	enum ctdb_runstate state;
	int ret = ctdb_get_node_map(cli, cli->client, cli->node, map, &cli->error);

	if (ret == 0) {
		ret = ctdb_get_runstate(cli->client, cli->node, &state, &cli->error);
	}
	if (ret != 0 || state > CTDB_RUNSTATE_FIRST_RECOVERY) {
		return ret;
	}
	for (uint32_t pnn = 0; pnn < (*map)->count; pnn++) {
		struct ctdb_node *node = &(*map)->nodes[pnn];

		if (pnn != cli->node && !is_deleted(node) &&
		    !(node->flags & CTDB_NODE_DISCONNECTED)) {
			node->flags = CTDB_NODE_UNKNOWN;
		}
	}
	return 0;
}

static int get_view(struct cli *cli, struct view *view)
{
	int ret = ctdb_get_vnn_map(cli, cli->client, cli->node, &view->vnn_map, &cli->error);

	if (ret == 0) {
		ret = ctdb_get_recovery_mode(cli->client, cli->node, &view->mode, &cli->error);
	}
	return ret != 0 ? ret : cli_get_leader(cli, &view->leader);
}

static bool is_partially_online(const struct reasons *reasons)
{
	return reasons->of[TROUBLE_PARTIAL] != NULL;
}

static const char *mode_name(enum ctdb_recovery_mode mode)
{
	return mode == CTDB_RECOVERY_NORMAL ? "NORMAL" : "RECOVERY";
}

static void print_node_line(struct cli *cli, const struct ctdb_node *node, bool partially_online)
{
	const char *joint = "";

	printf("pnn:%u %-16s ", node->pnn, address_host(&node->address).text);
	for (size_t i = 0; i < ARRAY_SIZE(node_flags); i++) {
		if (node->flags & node_flags[i].mask) {
			printf("%s%s", joint, node_flags[i].name);
			joint = "|";
		}
	}
	if (joint[0] == '\0') {
		fputs(partially_online ? "PARTIALLYONLINE" : "OK", stdout);
	}
	puts(node->pnn == cli->node ? " (THIS NODE)" : "");
}

static void print_node_row(struct cli *cli, const struct ctdb_node *node, bool partially_online)
{
	row_begin(cli);
	row_cell(cli, "%u", node->pnn);
	row_cell(cli, "%s", address_host(&node->address).text);
	for (size_t i = 0; i < ARRAY_SIZE(flag_columns); i++) {
		row_cell(cli, "%d", (node->flags & flag_columns[i].mask) != 0);
	}
	row_cell(cli, "%d", partially_online);
	row_cell(cli, "%c", node->pnn == cli->node ? 'Y' : 'N');
	row_end();
}

static void print_column_titles(const struct cli *cli)
{
	row_begin(cli);
	row_cell(cli, "Node");
	row_cell(cli, "IP");
	for (size_t i = 0; i < ARRAY_SIZE(flag_columns); i++) {
		row_cell(cli, "%s", flag_columns[i].title);
	}
	row_cell(cli, "PartiallyOnline");
	row_cell(cli, "ThisNode");
	row_end();
}

static void print_node_count(const struct ctdb_node_map *map)
{
	uint32_t deleted = count_deleted(map);

	printf("Number of nodes:%u", map->count);
	if (deleted > 0) {
		printf(" (including %u deleted nodes)", deleted);
	}
	putchar('\n');
}

static void print_nodes(struct cli *cli, const struct ctdb_node_map *map,
			const struct reasons *reasons)
{
	if (cli->options.machine_readable) {
		print_column_titles(cli);
	}
	for (uint32_t i = 0; i < map->count; i++) {
		const struct ctdb_node *node = &map->nodes[i];

		if (is_deleted(node)) {
			continue;
		}
		if (cli->options.machine_readable) {
			print_node_row(cli, node, is_partially_online(&reasons[i]));
		} else {
			print_node_line(cli, node, is_partially_online(&reasons[i]));
		}
	}
}

static void print_view(const struct view *view)
{
	const struct ctdb_vnn_map *map = view->vnn_map;

	if (map->generation == CTDB_INVALID_GENERATION) {
		puts("Generation:INVALID");
	} else {
		printf("Generation:%u\n", map->generation);
	}
	printf("Size:%u\n", map->count);
	for (uint32_t hash = 0; hash < map->count; hash++) {
		printf("hash:%u lmaster:%u\n", hash, map->lmasters[hash]);
	}
	printf("Recovery mode:%s (%d)\n", mode_name(view->mode), view->mode);
	if (view->leader == CTDB_UNKNOWN_PNN) {
		puts("Leader:UNKNOWN");
	} else {
		printf("Leader:%u\n", view->leader);
	}
}

static json_t *json_of_flags(uint32_t flags)
{
	json_t *object = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(node_flags); i++) {
		object = with_member(object, node_flags[i].json_key,
				     json_boolean(flags & node_flags[i].mask));
	}
	return object;
}

static json_t *json_of_node(struct cli *cli, const struct ctdb_node *node,
			    const struct reasons *reasons)
{
	return json_pack("{s:I, s:s, s:b, s:I, s:b, s:o, s:b, s:s}", "pnn", (json_int_t)node->pnn,
			 "address", address_host(&node->address).text, "partially_online",
			 is_partially_online(reasons), "flags_raw", (json_int_t)node->flags,
			 "flags_ok", node->flags == 0, "flags", json_of_flags(node->flags),
			 "this_node", node->pnn == cli->node, "reason", reasons_join(cli, reasons));
}

static json_t *json_of_nodes(struct cli *cli, const struct ctdb_node_map *map,
			     const struct reasons *reasons)
{
	json_t *nodes = json_object();

	for (uint32_t i = 0; i < map->count; i++) {
		const struct ctdb_node *node = &map->nodes[i];
		char key[sizeof("4294967295")];

		snprintf(key, sizeof(key), "%u", node->pnn);
		if (!is_deleted(node)) {
			nodes = with_member(nodes, key, json_of_node(cli, node, &reasons[i]));
		}
	}
	return json_pack("{s:I, s:I, s:o}", "node_count", (json_int_t)map->count,
			 "deleted_node_count", (json_int_t)count_deleted(map), "nodes", nodes);
}

static json_t *json_of_vnn_map(const struct ctdb_vnn_map *map)
{
	json_t *slots = json_array();

	for (uint32_t hash = 0; hash < map->count; hash++) {
		slots = with_item(slots, json_pack("{s:I, s:I}", "hash", (json_int_t)hash,
						   "lmaster", (json_int_t)map->lmasters[hash]));
	}
	return json_pack("{s:I, s:I, s:o}", "generation", (json_int_t)map->generation, "size",
			 (json_int_t)map->count, "vnn_map", slots);
}

static json_t *json_of_status(struct cli *cli, const struct ctdb_node_map *map,
			      const struct reasons *reasons, const struct view *view)
{
	return json_pack("{s:o, s:o, s:s, s:i, s:o}", "node_status",
			 json_of_nodes(cli, map, reasons), "vnn_status",
			 json_of_vnn_map(view->vnn_map), "recovery_mode", mode_name(view->mode),
			 "recovery_mode_raw", view->mode, "leader", json_of_pnn(view->leader));
}

/* Other daemons do not know the question. */
static void print_key_warning(struct cli *cli)
{
	struct error ignored;
	char *warning;

	if (ctdb_get_key_warning(cli, cli->client, cli->node, &warning, &ignored) == 0 &&
	    warning[0] != '\0') {
		printf("Node %u has unprotected links: %s\n", cli->node, warning);
	}
}

static int run_status(struct cli *cli, UNUSED char **args)
{
	struct ctdb_node_map *map;
	struct reasons *reasons;
	struct view view;
	int ret = get_nodes(cli, &map);

	if (ret != 0 ||
	    (ret = reasons_gather(cli, map, !cli->options.machine_readable, &reasons)) != 0) {
		return ret;
	}
	if (cli->options.json) {
		ret = get_view(cli, &view);
		return ret != 0 ? ret
				: print_json(json_of_status(cli, map, reasons, &view), &cli->error);
	}
	if (cli->options.machine_readable) {
		print_nodes(cli, map, reasons);
		return 0;
	}
	print_node_count(map);
	print_nodes(cli, map, reasons);
	ret = get_view(cli, &view);
	if (ret != 0) {
		return ret;
	}
	print_view(&view);
	print_key_warning(cli);
	for (uint32_t pnn = 0; pnn < map->count; pnn++) {
		reasons_print(pnn, &reasons[pnn]);
	}
	return 0;
}

static int run_nodestatus(struct cli *cli, char **args)
{
	struct ctdb_node_map *map, *selected;
	struct reasons *reasons;
	int ret = get_nodes(cli, &map);

	if (ret != 0 || (ret = cli_select_nodes(cli, map, args[0], &selected)) != 0 ||
	    (ret = reasons_gather(cli, selected, cli->options.json, &reasons)) != 0) {
		return ret;
	}
	for (uint32_t i = 0; i < selected->count; i++) {
		cli->exit_status |=
			is_deleted(&selected->nodes[i]) ? 0 : (int)selected->nodes[i].flags;
	}
	if (cli->options.json) {
		return print_json(json_of_nodes(cli, selected, reasons), &cli->error);
	}
	if (selected == map && !cli->options.machine_readable) {
		print_node_count(map);
	}
	print_nodes(cli, selected, reasons);
	return 0;
}

static int run_pnn(struct cli *cli, UNUSED char **args)
{
	if (cli->options.json) {
		return print_object(cli, "{s:o}", "pnn", json_of_pnn(cli->node));
	}
	printf("%u\n", cli->node);
	return 0;
}

static const struct command commands[] = {
	{ "status", "", "show every node, the generation and the leader", .run = run_status,
	  .has_json = true, .example = "ctdb -n 1 status" },
	{ "nodestatus", "[all|PNN,...]", "show nodes, and exit with their flags",
	  .run = run_nodestatus, .has_json = true, .max_args = 1,
	  .example = "ctdb nodestatus 0,2" },
	{ "pnn", "", "print the number of this node", .run = run_pnn, .has_json = true,
	  .reach = LOCAL_NODE, .example = "ctdb pnn" },
};

const struct command_group status_group = { "The cluster", commands, ARRAY_SIZE(commands) };
