#include "common/nodes.h"

#include <errno.h>
#include <netdb.h>

#include "common/protocol.h"
#include "common/text.h"

static uint16_t cluster_port(void)
{
	const struct servent *service = getservbyname("ctdb", "tcp");

	return service != NULL ? ntohs(service->s_port) : CTDB_PORT;
}

bool nodes_has(const struct ctdb_node_map *map, uint32_t pnn)
{
	return pnn < map->count && !(map->nodes[pnn].flags & CTDB_NODE_DELETED);
}

uint32_t nodes_find(const struct ctdb_node_map *map, const union address *address)
{
	for (uint32_t pnn = 0; pnn < map->count; pnn++) {
		if (nodes_has(map, pnn) && address_same_host(&map->nodes[pnn].address, address)) {
			return pnn;
		}
	}
	return CTDB_UNKNOWN_PNN;
}

static int add_node(struct ctdb_node_map *map, char *line, uint16_t port, struct error *error)
{
	struct ctdb_node node = { .pnn = map->count };
	uint32_t twin;

	if (map->count == MAX_NODES) {
		return error_set(error, EINVAL, "more than %d nodes", MAX_NODES);
	}
	if (line[0] == '#') {
		node.flags = CTDB_NODE_DELETED;
		address_parse("0.0.0.0", port, &node.address);
	} else if (address_parse(text_cut_comment(line), port, &node.address) != 0) {
		return error_set(error, EINVAL, "\"%s\" is not an IPv4 or IPv6 address", line);
	} else if ((twin = nodes_find(map, &node.address)) != CTDB_UNKNOWN_PNN) {
		return error_set(error, EINVAL, "%s is already the address of node %u", line, twin);
	}
	map->nodes[map->count++] = node;
	return 0;
}

static int parse(char *text, const char *source, struct ctdb_node_map *map, struct error *error)
{
	uint16_t port = cluster_port();
	char *line;

	map->count = 0;
	for (unsigned number = 1; (line = text_next_line(&text)) != NULL; number++) {
		if (line[0] != '\0' && add_node(map, line, port, error) != 0) {
			return error_prefix(error, EINVAL, "%s:%u", source, number);
		}
	}
	return map->count > 0 ? 0 : error_set(error, EINVAL, "%s lists no node", source);
}

int nodes_parse(TALLOC_CTX *mem_ctx, char *text, const char *source, struct ctdb_node_map **map,
		struct error *error)
{
	struct ctdb_node_map *parsed = node_map_new(mem_ctx, MAX_NODES);
	int ret = parsed != NULL ? parse(text, source, parsed, error) : error_no_memory(error);

	if (ret != 0) {
		talloc_free(parsed);
		return ret;
	}
	*map = parsed;
	return 0;
}

int nodes_load(TALLOC_CTX *mem_ctx, const char *source, struct ctdb_node_map **map,
	       struct error *error)
{
	char *text = NULL;
	int ret = source[0] == '!' ? text_read_command(mem_ctx, source + 1, &text, error)
				   : text_read_file(mem_ctx, source, &text, error);

	if (ret == 0) {
		ret = nodes_parse(mem_ctx, text, source, map, error);
	}
	talloc_free(text);
	return ret;
}
