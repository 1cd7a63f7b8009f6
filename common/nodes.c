#include "common/nodes.h"

#include <stdio.h>

#include "common/findings.h"
#include "common/protocol.h"
#include "common/text.h"

#define SEPARATORS " \t,"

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

static union address with_usual_port(const union address *address)
{
	return address_port(address) != 0 ? *address
					  : address_with_port(address, host_usual_port());
}

/* The first node that has the address, on any network; or CTDB_UNKNOWN_PNN. */
static uint32_t owner_of(const struct node_list *list, const union address *address)
{
	for (uint32_t pnn = 0; pnn < list->map->count; pnn++) {
		bool has = nodes_has(list->map, pnn) &&
			   address_equal(&list->map->nodes[pnn].address, address);

		for (unsigned i = 0; i < MAX_NETWORKS - 1; i++) {
			has |= address_equal(&list->further[pnn][i], address);
		}
		if (has) {
			return pnn;
		}
	}
	return CTDB_UNKNOWN_PNN;
}

static void add_further(struct node_list *list, const char *line, char *rest,
			const struct place *place)
{
	union address *further = list->further[list->map->count - 1];
	unsigned count = 0;
	struct host host;

	for (const char *word; (word = strtok_r(NULL, SEPARATORS, &rest)) != NULL;) {
		if (host_parse(word, &host) != 0 || host.name[0] != '\0') {
			place_error(
				place,
				"\"%s\" is not a node: only addresses may follow the first word",
				line);
			return;
		}
		host.address = with_usual_port(&host.address);
		if (owner_of(list, &host.address) != CTDB_UNKNOWN_PNN) {
			place_error(place, "%s is already an address of node %u", word,
				    owner_of(list, &host.address));
			return;
		}
		if (count == MAX_NETWORKS - 1) {
			place_error(place, "a node can have at most %d addresses", MAX_NETWORKS);
			return;
		}
		further[count++] = host.address;
	}
}

/* Makes a node of the last line, which counts as deleted so far. */
static void fill_in(struct node_list *list, const char *line, const struct place *place)
{
	char words[MAX_NETWORKS * sizeof(struct host_text)], *rest = words;
	bool fits = snprintf(words, sizeof(words), "%s", line) < (int)sizeof(words);
	const char *first = strsep(&rest, SEPARATORS);
	uint32_t pnn = list->map->count - 1;
	struct ctdb_node *node = &list->map->nodes[pnn];
	struct host host;

	if (!fits || host_parse(first, &host) != 0) {
		place_error(place, "\"%s\" is not an address or a host name, with or without :PORT",
			    line);
		return;
	}
	host.address = with_usual_port(&host.address);
	for (uint32_t twin = 0; twin < pnn; twin++) {
		if (host.name[0] == '\0'
			    ? owner_of(list, &host.address) == twin
			    : list->names[twin] != NULL &&
				      strcmp(node_list_entry(list, twin).text,
					     host_format(host.name, &host.address).text) == 0) {
			place_error(place, "%s is already the address of node %u", first, twin);
			return;
		}
	}
	if (host.name[0] != '\0' && (list->names[pnn] = talloc_strdup(list, host.name)) == NULL) {
		place_error(place, "out of memory");
		return;
	}
	node->flags = 0;
	node->address = host.address;
	if (rest != NULL) {
		add_further(list, line, rest, place);
	}
}

/* Words may follow an address. Any one word is a name, but only in a file that has others. */
static bool is_removed_host(char *line, bool has_names)
{
	char *rest = text_cut_comment(line + strspn(line, "# \t"));
	struct host host;

	return host_parse(strsep(&rest, SEPARATORS), &host) == 0 &&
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
