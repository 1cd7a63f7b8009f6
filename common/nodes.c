#include "common/nodes.h"

#include "common/findings.h"
#include "common/protocol.h"
#include "common/text.h"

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

/* Makes a node of the last line, which counts as deleted so far. */
static void fill_in(struct node_list *list, const char *line, const struct place *place)
{
	uint32_t pnn = list->map->count - 1;
	struct ctdb_node *node = &list->map->nodes[pnn];
	struct host host;

	if (host_parse(line, &host) != 0) {
		place_error(place, "\"%s\" is not an address or a host name, with or without :PORT",
			    line);
		return;
	}
	for (uint32_t twin = 0; twin < pnn; twin++) {
		if (nodes_has(list->map, twin) &&
		    strcmp(node_list_entry(list, twin).text,
			   host_format(host.name, &host.address).text) == 0) {
			place_error(place, "%s is already the address of node %u", line, twin);
			return;
		}
	}
	if (host.name[0] != '\0' && (list->names[pnn] = talloc_strdup(list, host.name)) == NULL) {
		place_error(place, "out of memory");
		return;
	}
	node->flags = 0;
	node->address = address_port(&host.address) != 0
				? host.address
				: address_with_port(&host.address, host_usual_port());
}

/* Words may follow an address. Any one word is a name, but only in a file that has others. */
static bool is_removed_host(char *line, bool has_names)
{
	char *rest = text_cut_comment(line + strspn(line, "# \t"));
	struct host host;

	return host_parse(strsep(&rest, " \t"), &host) == 0 &&
	       (host.name[0] == '\0' || (has_names && rest == NULL));
}

struct remark {
	char *text;
	unsigned line;
};

static void check_remarks(const struct node_list *list, const struct remark *remarks,
			  struct place place)
{
	bool has_names = false;

	for (uint32_t pnn = 0; pnn < list->map->count; pnn++) {
		has_names |= list->names[pnn] != NULL;
	}
	for (uint32_t pnn = 0; pnn < list->map->count; pnn++) {
		place.line = remarks[pnn].line;
		if (remarks[pnn].text != NULL && !is_removed_host(remarks[pnn].text, has_names)) {
			place_warning(&place,
				      "this looks like a comment, but it counts as the deleted "
				      "node %u, and moves the number of every node below it",
				      pnn);
		}
	}
}

static void parse(char *text, struct node_list *list, struct place place)
{
	struct remark remarks[MAX_NODES] = { 0 };
	struct ctdb_node_map *map = list->map;
	char *line;

	for (place.line = 1; (line = text_next_line(&text)) != NULL; place.line++) {
		uint32_t pnn = map->count;

		if (line[0] == '\0') {
			continue;
		}
		if (pnn == MAX_NODES) {
			place_error(&place, "more than %d nodes", MAX_NODES);
			break;
		}
		map->nodes[map->count++].flags = CTDB_NODE_DELETED;
		address_parse("0.0.0.0", host_usual_port(), &map->nodes[pnn].address);
		if (line[0] == '#') {
			remarks[pnn] = (struct remark){ line, place.line };
		} else {
			fill_in(list, line[0] != ';' ? text_cut_comment(line) : line, &place);
		}
	}
	check_remarks(list, remarks, place);
}

struct node_list *nodes_parse(TALLOC_CTX *mem_ctx, char *text, const char *source,
			      struct findings *findings)
{
	const struct place place = { .findings = findings, .path = source };
	struct node_list *list = node_list_new(mem_ctx);

	if (list == NULL) {
		place_error(&place, "out of memory");
		return NULL;
	}
	parse(text, list, place);
	if (list->map->count == 0) {
		findings_error(findings, "%s lists no node", source);
		TALLOC_FREE(list);
	}
	return list;
}

struct node_list *nodes_read(TALLOC_CTX *mem_ctx, const char *source, struct findings *findings)
{
	struct node_list *list = NULL;
	struct error error;
	char *text = NULL;
	int ret = source[0] == '!' ? text_read_command(mem_ctx, source + 1, &text, &error)
				   : text_read_file(mem_ctx, source, &text, &error);

	if (ret == 0) {
		list = nodes_parse(mem_ctx, text, source, findings);
	} else {
		findings_error(findings, "%s", error.text);
	}
	talloc_free(text);
	return list;
}

int nodes_load(TALLOC_CTX *mem_ctx, const char *source, struct node_list **list,
	       struct error *error)
{
	struct findings findings = { 0 };

	*list = nodes_read(mem_ctx, source, &findings);
	if (findings_settle(&findings, error) != 0) {
		TALLOC_FREE(*list);
		return EINVAL;
	}
	return 0;
}
