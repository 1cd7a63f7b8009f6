/* Changing which public addresses there are, and where. */
#include "client/cli/cli.h"

#include <stdlib.h>

#include "client/calls_addresses.h"
#include "client/cli/output.h"
#include "client/cli/progress.h"
#include "common/public_addresses.h"

/* Should this program die during a pause, the cluster takes up its work again by itself. */
#define LEAST_PAUSE_S 20

static int lists(struct cli *cli, uint32_t pnn, const union address *address, bool only_available,
		 bool *yes)
{
	struct ctdb_public_ip_list *list;
	int ret = ctdb_get_public_ips(cli, cli->client, pnn, only_available, &list, &cli->error);

	*yes = false;
	for (uint32_t i = 0; ret == 0 && i < list->count; i++) {
		*yes |= address_same_host(&list->ips[i].address, address);
	}
	return ret;
}

static int run_addip(struct cli *cli, char **args)
{
	struct public_address parsed;
	struct ctdb_address_info info;
	bool listed;
	int ret = public_address_parse(args[0], args[1], &parsed, &cli->error);

	if (ret != 0 || (ret = lists(cli, cli->node, &parsed.address, false, &listed)) != 0) {
		return ret;
	}
	if (listed) {
		fprintf(stderr, "Node %u lists %s already\n", cli->node,
			address_host(&parsed.address).text);
		return 0;
	}
	info = (struct ctdb_address_info){ parsed.address, parsed.bits, args[1] };
	ret = ctdb_add_public_ip(cli->client, cli->node, &info, &cli->error);
	return ret != 0 ? ret : ctdb_rebalance_node(cli->client, cli->node, &cli->error);
}

static int run_delip(struct cli *cli, char **args)
{
	union address address;
	bool listed;
	int ret = parse_address(args[0], 0, &address, &cli->error);

	if (ret != 0 || (ret = lists(cli, cli->node, &address, false, &listed)) != 0) {
		return ret;
	}
	if (!listed) {
		fprintf(stderr, "Node %u does not list %s\n", cli->node, args[0]);
		return 0;
	}
	return ctdb_delete_public_ip(cli->client, cli->node, &address, &cli->error);
}

static int run_ipreallocate(struct cli *cli, UNUSED char **args)
{
	return cli_reallocate_ips(cli);
}

/* Something to do on `cli->node`. */
typedef int (*step_fn)(struct cli *cli, void *arg);

/* Takes the step on each node that has none of the flags `unless`, up to the first failure. */
static int on_each(struct cli *cli, const struct ctdb_node_map *map, uint32_t unless, step_fn step,
		   void *arg)
{
	int ret = 0;

	for (uint32_t i = 0; ret == 0 && i < map->count; i++) {
		cli->node = map->nodes[i].pnn;
		if (!(map->nodes[i].flags & unless) && (ret = step(cli, arg)) != 0) {
			error_prefix(&cli->error, ret, "node %u", cli->node);
		}
	}
	return ret;
}

static int has_paused(struct cli *cli, UNUSED void *arg, bool *yes)
{
	uint32_t seconds = MAX(2 * cli->options.request_limit_s, LEAST_PAUSE_S);
	int ret = ctdb_pause_takeovers(cli->client, cli->node, seconds, &cli->error);

	*yes = ret == 0;
	return ret == EAGAIN ? 0 : ret;
}

static int pause_runs(struct cli *cli, UNUSED void *arg)
{
	progress_show("Waiting for the takeover run of node %u", cli->node);
	return cli_poll(cli, has_paused, NULL);
}

/* A node that is passed over for its failure would stay paused, so this only warns. */
static int resume_runs(struct cli *cli, UNUSED void *arg)
{
	struct error error;
	int ret = ctdb_pause_takeovers(cli->client, cli->node, 0, &error);

	if (ret != 0 && ret != EAGAIN) {
		error_prefix(&error, ret, "node %u", cli->node);
		print_error(&error);
	}
	return 0;
}

static int release(struct cli *cli, void *arg)
{
	const struct ctdb_public_ip *ip = arg;

	return cli->node == ip->pnn ? 0 : ctdb_release_ip(cli->client, cli->node, ip, &cli->error);
}

static int announce(struct cli *cli, UNUSED void *arg)
{
	return ctdb_run_ipreallocated(cli->client, cli->node, &cli->error);
}

/* Comes before any release, so that a move which cannot succeed costs no client its address. */
static int check_target(struct cli *cli, const struct ctdb_node_map *map,
			const struct ctdb_public_ip *ip)
{
	const char *obstacle = "it is not OK; `ctdb status` says why";
	bool listed = false, available = false;
	int ret = 0;

	if (map->nodes[ip->pnn].flags == 0) {
		ret = lists(cli, ip->pnn, &ip->address, false, &listed);
		if (ret == 0 && listed) {
			ret = lists(cli, ip->pnn, &ip->address, true, &available);
		}
		obstacle = listed ? "its interface is down, or it has just failed to take it"
				  : "it does not list that address";
	}
	if (ret == 0 && !available) {
		return error_set(&cli->error, EADDRNOTAVAIL, "node %u cannot host %s: %s", ip->pnn,
				 address_host(&ip->address).text, obstacle);
	}
	return ret;
}

static int move(struct cli *cli, const struct ctdb_node_map *map, struct ctdb_public_ip *ip)
{
	int ret = on_each(cli, map, CTDB_NODE_DISCONNECTED, pause_runs, NULL);

	if (ret == 0) {
		progress_show("Moving %s to node %u", address_host(&ip->address).text, ip->pnn);
		ret = on_each(cli, map, CTDB_NODE_INACTIVE, release, ip);
	}
	if (ret == 0 && (ret = ctdb_take_ip(cli->client, ip, &cli->error)) != 0) {
		error_prefix(&cli->error, ret, "node %u", ip->pnn);
	}
	on_each(cli, map, CTDB_NODE_DISCONNECTED, resume_runs, NULL);
	return ret;
}

static int run_moveip(struct cli *cli, char **args)
{
	struct ctdb_node_map *map;
	struct ctdb_public_ip ip;
	int ret = parse_address(args[0], 0, &ip.address, &cli->error);

	if (ret != 0 ||
	    (ret = ctdb_get_node_map(cli, cli->client, cli->node, &map, &cli->error)) != 0 ||
	    (ret = cli_parse_node(cli, map, args[1], &ip.pnn)) != 0 ||
	    (ret = check_target(cli, map, &ip)) != 0) {
		return ret;
	}
	ret = move(cli, map, &ip);
	if (ret == EREMOTEIO) {
		/* The address may be nowhere by now. */
		print_error(&cli->error);
		cli->exit_status = EXIT_FAILURE;
		return cli_reallocate_ips(cli);
	}
	return ret != 0 ? ret : on_each(cli, map, CTDB_NODE_DISCONNECTED, announce, NULL);
}

/* Goes on past a node with a bad file, since the others have changed or can. */
static int reload(struct cli *cli, UNUSED void *arg)
{
	int ret = ctdb_reload_public_ips(cli->client, cli->node, &cli->error);

	if (ret != 0) {
		error_prefix(&cli->error, ret, "node %u", cli->node);
		print_error(&cli->error);
		cli->exit_status = EXIT_FAILURE;
	}
	return 0;
}

static int check_any_active(struct cli *cli, const struct ctdb_node_map *chosen)
{
	bool any = false;

	for (uint32_t i = 0; i < chosen->count; i++) {
		const struct ctdb_node *node = &chosen->nodes[i];

		if (!(node->flags & CTDB_NODE_INACTIVE)) {
			any = true;
		} else if (!(node->flags & CTDB_NODE_DELETED)) {
			fprintf(stderr, "Node %u is not active, and is left out\n", node->pnn);
		}
	}
	return any ? 0 : error_set(&cli->error, EHOSTUNREACH, "no node is left to reload");
}

/* Runs are paused, so that none sees an address that has left one file and is not yet in another.
 */
static int run_reloadips(struct cli *cli, char **args)
{
	struct ctdb_node_map *map, *chosen;
	int ret = ctdb_get_node_map(cli, cli->client, cli->node, &map, &cli->error);

	if (ret != 0 || (ret = cli_select_nodes(cli, map, args[0], &chosen)) != 0 ||
	    (ret = check_any_active(cli, chosen)) != 0) {
		return ret;
	}
	ret = on_each(cli, map, CTDB_NODE_DISCONNECTED, pause_runs, NULL);
	if (ret == 0) {
		progress_show("Reloading the public addresses");
		on_each(cli, chosen, CTDB_NODE_INACTIVE, reload, NULL);
	}
	on_each(cli, map, CTDB_NODE_DISCONNECTED, resume_runs, NULL);
	cli->node = ctdb_pnn(cli->client);
	return ret != 0 ? ret : cli_reallocate_ips(cli);
}

static const struct command commands[] = {
	{ "addip", "ADDRESS/BITS IFACE", "let the node host an address, until the daemon ends",
	  .run = run_addip, .min_args = 2, .max_args = 2, .reach = ALL_NODES,
	  .example = "ctdb -n all addip 192.0.2.10/24 eth1" },
	{ "delip", "ADDRESS", "take an address off the node's list, until the daemon ends",
	  .run = run_delip, .min_args = 1, .max_args = 1, .reach = ALL_NODES,
	  .example = "ctdb -n all delip 192.0.2.10" },
	{ "moveip", "ADDRESS PNN", "move an address to a node", .run = run_moveip, .min_args = 2,
	  .max_args = 2, .reach = LOCAL_NODE, .example = "ctdb moveip 192.0.2.10 2" },
	{ "reloadips", "[all|PNN,...]", "have nodes go by their edited public_addresses files",
	  .run = run_reloadips, .max_args = 1, .reach = LOCAL_NODE,
	  .example = "ctdb reloadips all" },
	{ "ipreallocate", "", "start a takeover run, and wait for it", .run = run_ipreallocate,
	  .example = "ctdb ipreallocate" },
	{ "sync", "", "the same as ipreallocate", .run = run_ipreallocate, .example = "ctdb sync" },
};

const struct command_group takeover_group = { "Moving addresses", commands, ARRAY_SIZE(commands) };
