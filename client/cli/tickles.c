/* The TCP connections to public addresses, and the packets that turn clients to a new holder. */
#include "client/cli/cli.h"

#include <stdlib.h>
#include <unistd.h>

#include "client/calls_tickles.h"
#include "client/cli/json.h"
#include "client/cli/output.h"
#include "common/blob.h"
#include "common/raw_sockets.h"
#include "common/text.h"

#define PAIR "[CLIENT:PORT SERVER:PORT]"

struct pairs {
	const struct ctdb_connection *connections;
	size_t count;
};

static int parse_port(struct cli *cli, const char *text, uint16_t *port)
{
	uint32_t number = 0;
	int ret = parse_u32("a port", text, UINT16_MAX, &number, &cli->error);

	*port = number;
	return ret;
}

/* Debian's scripts take the brackets off IPv6 addresses, so the port follows the last colon. */
static int parse_end(struct cli *cli, char *text, union address *address)
{
	char *colon = strrchr(text, ':');
	uint16_t port;
	int ret;

	if (colon == NULL) {
		return error_set(&cli->error, EINVAL, "\"%s\" is not ADDRESS:PORT", text);
	}
	*colon = '\0';
	if (text[0] == '[' && colon[-1] == ']') {
		text++;
		colon[-1] = '\0';
	}
	ret = parse_port(cli, colon + 1, &port);
	return ret != 0 ? ret : parse_address(text, port, address, &cli->error);
}

static int add_pair(struct cli *cli, char **words, struct blob *found)
{
	struct ctdb_connection connection;
	int ret;

	if (words[1] == NULL || words[2] != NULL) {
		return error_set(&cli->error, EINVAL, "a connection is CLIENT:PORT SERVER:PORT");
	}
	ret = parse_end(cli, words[0], &connection.client);
	if (ret != 0 || (ret = parse_end(cli, words[1], &connection.server)) != 0) {
		return ret;
	}
	return blob_append(found, bytes_of(&connection, sizeof(connection))) == 0
		       ? 0
		       : error_no_memory(&cli->error);
}

static int add_line(struct cli *cli, char *line, struct blob *found)
{
	char **words = text_split_words(cli, text_cut_comment(line));
	int ret;

	if (words == NULL) {
		return error_no_memory(&cli->error);
	}
	ret = words[0] != NULL ? add_pair(cli, words, found) : 0;
	talloc_free(words);
	return ret;
}

static int add_input(struct cli *cli, struct blob *found)
{
	size_t capacity = 0, number = 0;
	char *line = NULL;
	int ret = 0;

	while (ret == 0 && getline(&line, &capacity, stdin) >= 0) {
		ret = add_line(cli, line, found);
		number++;
	}
	if (ret != 0) {
		cli->exit_status = ret;
		error_prefix(&cli->error, ret, "nothing was done: standard input, line %zu",
			     number);
	} else if (!feof(stdin)) {
		ret = error_system(&cli->error, "cannot read standard input");
	}
	free(line);
	return ret;
}

/* The one in `args`, or else all on standard input. */
static int get_pairs(struct cli *cli, char **args, struct pairs *pairs)
{
	struct blob *found = blob_new(cli);
	int ret;

	if (found == NULL) {
		return error_no_memory(&cli->error);
	}
	ret = args[0] != NULL ? add_pair(cli, args, found) : add_input(cli, found);
	pairs->connections = (const void *)blob_bytes(found).data;
	pairs->count = blob_bytes(found).size / sizeof(pairs->connections[0]);
	return ret;
}

static int run_addtickle(struct cli *cli, char **args)
{
	struct pairs pairs;
	int ret = get_pairs(cli, args, &pairs);

	return ret != 0 ? ret
			: ctdb_add_tickles(cli->client, cli->node, pairs.connections, pairs.count,
					   &cli->error);
}

static int run_deltickle(struct cli *cli, char **args)
{
	struct pairs pairs;
	int ret = get_pairs(cli, args, &pairs);

	return ret != 0 ? ret
			: ctdb_remove_tickles(cli->client, cli->node, pairs.connections,
					      pairs.count, &cli->error);
}

static int run_tickle(struct cli *cli, char **args)
{
	struct raw_sockets *sockets = raw_sockets_new(cli);
	struct pairs pairs;
	size_t failed = 0;
	int ret = sockets != NULL ? get_pairs(cli, args, &pairs) : error_no_memory(&cli->error);

	if (ret != 0) {
		return ret;
	}
	for (size_t i = 0; i < pairs.count; i++) {
		failed += raw_send_tickle(sockets, &pairs.connections[i], &cli->error) != 0;
	}
	return failed == 0 ? 0
			   : error_prefix(&cli->error, EIO, "%zu of %zu tickles were not sent",
					  failed, pairs.count);
}

static void print_rows(const struct cli *cli, const struct ctdb_tickle_list *list)
{
	/* The spelling is that of Samba 4.17. */
	row_of_titles(cli, (const char *[]){ "Source IP", "Port", "Destiation IP", "Port", NULL });
	for (uint32_t i = 0; i < list->count; i++) {
		const struct ctdb_connection *connection = &list->connections[i];

		row_begin(cli);
		row_cell(cli, "%s", address_host(&connection->client).text);
		row_cell(cli, "%hu", address_port(&connection->client));
		row_cell(cli, "%s", address_host(&connection->server).text);
		row_cell(cli, "%hu", address_port(&connection->server));
		row_end();
	}
}

static void print_list(const struct ctdb_tickle_list *list)
{
	printf("Connections for IP: %s\n", address_host(&list->address).text);
	printf("Num connections: %u\n", list->count);
	for (uint32_t i = 0; i < list->count; i++) {
		printf("SRC: %s   DST: %s\n", address_host_port(&list->connections[i].client).text,
		       address_host_port(&list->connections[i].server).text);
	}
}

static json_t *json_of_connections(const struct ctdb_tickle_list *list)
{
	json_t *connections = json_array();

	for (uint32_t i = 0; i < list->count; i++) {
		const union address *client = &list->connections[i].client,
				    *server = &list->connections[i].server;

		connections = with_item(
			connections,
			json_pack("{s:s, s:i, s:s, s:i}", "client", address_host(client).text,
				  "client_port", address_port(client), "server",
				  address_host(server).text, "server_port", address_port(server)));
	}
	return connections;
}

static int run_gettickles(struct cli *cli, char **args)
{
	struct ctdb_tickle_list *list;
	union address server;
	uint16_t port = 0;
	int ret;

	if (args[1] != NULL && parse_port(cli, args[1], &port) != 0) {
		cli->exit_status = EINVAL;
		return EINVAL;
	}
	ret = parse_address(args[0], port, &server, &cli->error);
	if (ret == 0) {
		ret = ctdb_get_tickles(cli, cli->client, cli->node, &server, &list, &cli->error);
	}
	if (ret == 0 && cli->options.json) {
		return print_object(cli, "{s:o}", "connections", json_of_connections(list));
	}
	if (ret == 0 && cli->options.machine_readable) {
		print_rows(cli, list);
	} else if (ret == 0) {
		print_list(list);
	}
	return ret;
}

static int run_gratarp(struct cli *cli, char **args)
{
	union address address;
	int ret = parse_address(args[0], 0, &address, &cli->error);

	return ret != 0 ? ret
			: ctdb_announce_address(cli->client, cli->node, &address, args[1],
						&cli->error);
}

static int run_checktcpport(struct cli *cli, char **args)
{
	union address any = { .v4.sin_family = AF_INET };
	uint16_t port;
	int fd, ret = parse_port(cli, args[0], &port);

	if (ret != 0) {
		return ret;
	}
	any = address_with_port(&any, port);
	fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0) {
		return error_system(&cli->error, "cannot open a socket");
	}
	if (bind(fd, &any.any, address_size(&any)) != 0) {
		ret = cli->exit_status =
			error_system(&cli->error, "cannot bind to TCP port %hu", port);
	}
	close(fd);
	return ret;
}

static const struct command commands[] = {
	{ "gettickles", "ADDRESS [PORT]", "list the known connections to a public address",
	  .run = run_gettickles, .has_json = true, .min_args = 1, .max_args = 2,
	  .example = "ctdb gettickles 192.0.2.100 445" },
	{ "addtickle", PAIR, "note a connection, or those on standard input", .run = run_addtickle,
	  .max_args = 2, .example = "ctdb addtickle 192.0.2.7:871 192.0.2.100:2049" },
	{ "deltickle", PAIR, "forget a connection, or those on standard input",
	  .run = run_deltickle, .max_args = 2,
	  .example = "ctdb deltickle 192.0.2.7:871 192.0.2.100:2049" },
	{ "tickle", PAIR, "make a client check its connection", .run = run_tickle, .max_args = 2,
	  .reach = OFFLINE, .example = "ctdb tickle 192.0.2.7:871 192.0.2.100:2049" },
	{ "gratarp", "ADDRESS INTERFACE", "tell the neighbours that an address is here",
	  .run = run_gratarp, .min_args = 2, .max_args = 2,
	  .example = "ctdb gratarp 192.0.2.100 eth1" },
	{ "checktcpport", "PORT", "exit with 98 if the port is in use", .run = run_checktcpport,
	  .min_args = 1, .max_args = 1, .reach = OFFLINE, .example = "ctdb checktcpport 445" },
};

const struct command_group tickles_group = { "Connections", commands, ARRAY_SIZE(commands) };
