/* Showing the public addresses and their interfaces. */
#include "client/cli/cli.h"

#include <stdlib.h>

#include "client/calls_addresses.h"
#include "client/cli/json.h"
#include "client/cli/output.h"
#include "common/public_addresses.h"
#include "common/text.h"

/* Of several entries for one address, one that has a holder comes first. */
static int compare_ips(const void *first, const void *second)
{
	const struct ctdb_public_ip *a = first, *b = second;
	int order = address_compare(&a->address, &b->address);

	return order != 0 ? order : (a->pnn > b->pnn) - (a->pnn < b->pnn);
}

/* Appends to the talloc array `*ips`. Unless `trusting`, a holder counts only if it is `pnn`. */
static int gather_from(struct cli *cli, uint32_t pnn, bool trusting, struct ctdb_public_ip **ips)
{
	size_t count = talloc_array_length(*ips);
	struct ctdb_public_ip_list *list;
	int ret = ctdb_get_public_ips(cli, cli->client, pnn, false, &list, &cli->error);

	if (ret != 0 || list->count == 0) {
		return ret;
	}
	*ips = talloc_realloc(cli, *ips, struct ctdb_public_ip, count + list->count);
	if (*ips == NULL) {
		return error_no_memory(&cli->error);
	}
	for (uint32_t i = 0; i < list->count; i++) {
		struct ctdb_public_ip ip = list->ips[i];

		ip.pnn = trusting || ip.pnn == pnn ? ip.pnn : CTDB_UNKNOWN_PNN;
		(*ips)[count + i] = ip;
	}
	talloc_free(list);
	return 0;
}

static int gather_from_all(struct cli *cli, struct ctdb_public_ip **ips)
{
	struct ctdb_node_map *map;
	int ret = ctdb_get_node_map(cli, cli->client, CTDB_CURRENT_NODE, &map, &cli->error);

	for (uint32_t pnn = 0; ret == 0 && pnn < map->count; pnn++) {
		if (!(map->nodes[pnn].flags & CTDB_NODE_INACTIVE) &&
		    (ret = gather_from(cli, pnn, false, ips)) != 0) {
			return error_prefix(&cli->error, ret, "node %u", pnn);
		}
	}
	return ret;
}

enum iface_choice {
	ACTIVE,
	AVAILABLE,
	CONFIGURED
};

static const struct {
	const char *label;
	const char *title;
} iface_columns[] = {
	[ACTIVE] = { "active", "ActiveInterfaces" },
	[AVAILABLE] = { "available", "AvailableInterfaces" },
	[CONFIGURED] = { "configured", "ConfiguredInterfaces" },
};

static struct error iface_names(const struct ctdb_ip_info *info, enum iface_choice choice)
{
	struct error names = { "" };

	for (uint32_t i = 0; info != NULL && i < info->count; i++) {
		if (choice == CONFIGURED ||
		    (choice == ACTIVE ? i == info->active : info->ifaces[i].link_up)) {
			size_t at = strlen(names.text);

			snprintf(names.text + at, sizeof(names.text) - at, "%s%s",
				 at > 0 ? "," : "", info->ifaces[i].name);
		}
	}
	text_make_printable(names.text);
	return names;
}

static void print_ip_titles(const struct cli *cli, bool all)
{
	if (cli->options.machine_readable) {
		row_begin(cli);
		row_cell(cli, "Public IP");
		row_cell(cli, "Node");
		for (size_t i = 0; cli->options.verbose && i < ARRAY_SIZE(iface_columns); i++) {
			row_cell(cli, "%s", iface_columns[i].title);
		}
		row_end();
	} else if (all) {
		puts("Public IPs on ALL nodes");
	} else {
		printf("Public IPs on node %u\n", cli->node);
	}
}

static void print_ip_row(const struct cli *cli, const struct ctdb_public_ip *ip,
			 const struct ctdb_ip_info *info)
{
	row_begin(cli);
	row_cell(cli, "%s", address_host(&ip->address).text);
	row_cell(cli, "%d", (int)ip->pnn);
	for (size_t i = 0; cli->options.verbose && i < ARRAY_SIZE(iface_columns); i++) {
		row_text(cli, iface_names(info, i).text);
	}
	row_end();
}

static void print_ip_line(const struct cli *cli, const struct ctdb_public_ip *ip,
			  const struct ctdb_ip_info *info)
{
	if (!cli->options.verbose) {
		printf("%s %d\n", address_host(&ip->address).text, (int)ip->pnn);
		return;
	}
	printf("%s node[%d]", address_host(&ip->address).text, (int)ip->pnn);
	for (size_t i = 0; i < ARRAY_SIZE(iface_columns); i++) {
		printf(" %s[", iface_columns[i].label);
		fputs(iface_names(info, i).text, stdout);
		putchar(']');
	}
	putchar('\n');
}

static json_t *json_of_ifaces(const struct ctdb_iface *ifaces, uint32_t count)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < count; i++) {
		list = with_item(list,
				 json_pack("{s:o, s:b, s:o}", "name", json_of_text(ifaces[i].name),
					   "up", ifaces[i].link_up, "address_count",
					   json_of_number(ifaces[i].address_count)));
	}
	return list;
}

static json_t *json_of_ip(const struct ctdb_public_ip *ip, const struct ctdb_ip_info *info)
{
	json_t *object = json_pack("{s:s, s:o}", "address", address_host(&ip->address).text,
				   "holder", json_of_pnn(ip->pnn));

	if (info == NULL) {
		return object;
	}
	object = with_member(
		object, "active_interface",
		json_of_text(info->active < info->count ? info->ifaces[info->active].name : NULL));
	return with_member(object, "interfaces", json_of_ifaces(info->ifaces, info->count));
}

/* With `all`, the interfaces are the holder's. With -j, it goes to `*list`. */
static int print_ip(struct cli *cli, const struct ctdb_public_ip *ip, bool all, json_t **list)
{
	uint32_t asked = all ? ip->pnn : cli->node;
	struct ctdb_ip_info *info = NULL;

	if (cli->options.verbose && asked != CTDB_UNKNOWN_PNN) {
		int ret =
			ctdb_get_ip_info(cli, cli->client, asked, &ip->address, &info, &cli->error);

		if (ret != 0) {
			return ret;
		}
	}
	if (cli->options.json) {
		*list = with_item(*list, json_of_ip(ip, info));
	} else if (cli->options.machine_readable) {
		print_ip_row(cli, ip, info);
	} else {
		print_ip_line(cli, ip, info);
	}
	talloc_free(info);
	return 0;
}

static int print_ips(struct cli *cli, const struct ctdb_public_ip *ips, bool all)
{
	json_auto_t *list = json_array();
	int ret = 0;

	if (!cli->options.json) {
		print_ip_titles(cli, all);
	}
	for (size_t i = 0; ret == 0 && ips != NULL && i < talloc_array_length(ips); i++) {
		if (i == 0 || !address_same_host(&ips[i].address, &ips[i - 1].address)) {
			ret = print_ip(cli, &ips[i], all, &list);
		}
	}
	return ret == 0 && cli->options.json ? print_object(cli, "{s:O}", "addresses", list) : ret;
}

static int run_ip(struct cli *cli, char **args)
{
	struct ctdb_public_ip *ips = NULL;
	bool all = args[0] != NULL;
	int ret;

	if (all && strcmp(args[0], "all") != 0) {
		return error_set(&cli->error, EINVAL, "expected all or nothing, not \"%s\"",
				 args[0]);
	}
	ret = all ? gather_from_all(cli, &ips) : gather_from(cli, cli->node, true, &ips);
	if (ret != 0) {
		return ret;
	}
	if (ips != NULL) {
		qsort(ips, talloc_array_length(ips), sizeof(*ips), compare_ips);
	}
	return print_ips(cli, ips, all);
}

static const char *link_name(const struct ctdb_iface *iface)
{
	return iface->link_up ? "up" : "down";
}

static int run_ipinfo(struct cli *cli, char **args)
{
	struct ctdb_ip_info *info;
	union address address;
	int ret = parse_address(args[0], 0, &address, &cli->error);

	if (ret == 0) {
		ret = ctdb_get_ip_info(cli, cli->client, cli->node, &address, &info, &cli->error);
	}
	if (ret == EREMOTEIO && !cli->options.json) {
		printf("Node %u does not know about IP %s\n", cli->node, args[0]);
	}
	if (ret != 0) {
		return ret;
	}
	if (cli->options.json) {
		return print_json(json_of_ip(&info->ip, info), &cli->error);
	}
	printf("Public IP[%s] info on node %u\n", address_host(&address).text, cli->node);
	printf("IP:%s\nCurrentNode:%u\nNumInterfaces:%u\n", address_host(&address).text,
	       info->ip.pnn, info->count);
	for (uint32_t i = 0; i < info->count; i++) {
		const struct ctdb_iface *iface = &info->ifaces[i];

		printf("Interface[%u]: Name:%s Link:%s References:%u%s\n", i + 1, iface->name,
		       link_name(iface), iface->address_count,
		       i == info->active ? " (active)" : "");
	}
	return 0;
}

static void print_iface_rows(const struct cli *cli, const struct ctdb_iface_list *list)
{
	row_of_titles(cli, (const char *[]){ "Name", "LinkStatus", "References", NULL });
	for (uint32_t i = 0; i < list->count; i++) {
		row_begin(cli);
		row_text(cli, list->ifaces[i].name);
		row_cell(cli, "%u", list->ifaces[i].link_up);
		row_cell(cli, "%u", list->ifaces[i].address_count);
		row_end();
	}
}

static int run_ifaces(struct cli *cli, UNUSED char **args)
{
	struct ctdb_iface_list *list;
	int ret = ctdb_get_ifaces(cli, cli->client, cli->node, &list, &cli->error);

	if (ret != 0) {
		return ret;
	}
	if (cli->options.json) {
		return print_object(cli, "{s:o}", "interfaces",
				    json_of_ifaces(list->ifaces, list->count));
	}
	if (list->count == 0) {
		printf("No interfaces configured on node %u\n", cli->node);
	} else if (cli->options.machine_readable) {
		print_iface_rows(cli, list);
	} else {
		printf("Interfaces on node %u\n", cli->node);
		for (uint32_t i = 0; i < list->count; i++) {
			const struct ctdb_iface *iface = &list->ifaces[i];

			printf("name:%s link:%s references:%u\n", iface->name, link_name(iface),
			       iface->address_count);
		}
	}
	return 0;
}

static int run_setifacelink(struct cli *cli, char **args)
{
	bool up = strcmp(args[1], "up") == 0;
	struct ctdb_iface_list *list;
	int ret;

	if (!up && strcmp(args[1], "down") != 0) {
		return error_set(&cli->error, EINVAL, "expected up or down, not \"%s\"", args[1]);
	}
	if (strlen(args[0]) > MAX_IFACE_NAME + 1) {
		return error_set(&cli->error, EINVAL, "\"%s\" is too long to name an interface",
				 args[0]);
	}
	ret = ctdb_get_ifaces(cli, cli->client, cli->node, &list, &cli->error);
	if (ret != 0) {
		return ret;
	}
	for (uint32_t i = 0; i < list->count; i++) {
		if (strcmp(list->ifaces[i].name, args[0]) == 0) {
			return ctdb_set_iface_link(cli->client, cli->node, args[0], up,
						   &cli->error);
		}
	}
	return print_refusal(cli, EXIT_FAILURE, "Interface %s not configured on node %u", args[0],
			     cli->node);
}

static const struct command commands[] = {
	{ "ip", "[all]", "list the node's public addresses, or all, with their holders",
	  .run = run_ip, .has_json = true, .max_args = 1, .example = "ctdb -v ip all" },
	{ "ipinfo", "ADDRESS", "show the holder and the interfaces of an address",
	  .run = run_ipinfo, .has_json = true, .min_args = 1, .max_args = 1,
	  .example = "ctdb ipinfo 192.0.2.10" },
	{ "ifaces", "", "list the public interfaces", .run = run_ifaces, .has_json = true,
	  .example = "ctdb -X ifaces" },
	{ "setifacelink", "IFACE up|down", "tell the node whether an interface has a link",
	  .run = run_setifacelink, .min_args = 2, .max_args = 2, .reach = ALL_NODES,
	  .example = "ctdb setifacelink eth1 down" },
};

const struct command_group addresses_group = { "Public addresses", commands, ARRAY_SIZE(commands) };
