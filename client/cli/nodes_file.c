/* The nodes file, as it is on this node's disk. */
#include "client/cli/cli.h"

#include "client/cli/json.h"
#include "client/cli/output.h"
#include "common/config.h"

static int load_nodes(struct cli *cli, struct node_list **list)
{
	struct config *config;
	struct paths *paths;
	int ret = paths_find(cli, &paths, &cli->error);

	if (ret == 0) {
		ret = config_load(cli, paths, &config, &cli->error);
	}
	return ret != 0 ? ret : nodes_load(cli, config->nodes_list, list, &cli->error);
}

static json_t *json_of_spares(const union address further[MAX_NETWORKS - 1])
{
	json_t *spares = json_array();

	for (size_t i = 0; i < MAX_NETWORKS - 1 && further[i].any.sa_family != AF_UNSPEC; i++) {
		spares = with_item(spares, json_string(host_format(NULL, &further[i]).text));
	}
	return spares;
}

static json_t *json_of_list(const struct node_list *list)
{
	json_t *nodes = json_array();

	for (uint32_t pnn = 0; pnn < list->map->count; pnn++) {
		if (nodes_has(list->map, pnn)) {
			nodes = with_item(nodes,
					  json_pack("{s:o, s:s, s:o}", "pnn", json_of_pnn(pnn),
						    "address", node_list_entry(list, pnn).text,
						    "further_addresses",
						    json_of_spares(list->further[pnn])));
		}
	}
	return nodes;
}

static int run_listnodes(struct cli *cli, UNUSED char **args)
{
	struct node_list *list;
	int ret = load_nodes(cli, &list);

	if (ret == 0 && cli->options.json) {
		return print_object(cli, "{s:o}", "nodes", json_of_list(list));
	}
	for (uint32_t pnn = 0; ret == 0 && pnn < list->map->count; pnn++) {
		struct host_text address = node_list_entry(list, pnn);

		if (!nodes_has(list->map, pnn)) {
			continue;
		}
		if (cli->options.machine_readable) {
			row_begin(cli);
			row_cell(cli, "%u", pnn);
			row_cell(cli, "%s", address.text);
			row_end();
		} else {
			puts(address.text);
		}
	}
	return ret;
}

static const struct command commands[] = {
	{ "listnodes", "", "print the addresses in the nodes file", .run = run_listnodes,
	  .has_json = true, .reach = OFFLINE, .example = "ctdb -X listnodes" },
};

const struct command_group nodes_file_group = { "The nodes file", commands, ARRAY_SIZE(commands) };
