#include "common/nodes.h"

#include "common/protocol.h"
#include "common/text.h"

#define NAMES_VERSION 1

struct node_list *node_list_new(TALLOC_CTX *mem_ctx)
{
	struct node_list *list = talloc_zero(mem_ctx, struct node_list);

	if (list == NULL || (list->map = node_map_new(list, MAX_NODES)) == NULL) {
		talloc_free(list);
		return NULL;
	}
	list->map->count = 0;
	return list;
}

struct node_list *node_list_copy(TALLOC_CTX *mem_ctx, const struct node_list *list)
{
	struct bytes bytes = node_list_encode(NULL, list);
	struct node_list *copy = NULL;

	if (bytes.data != NULL) {
		node_list_decode(mem_ctx, bytes, &copy);
	}
	if (copy != NULL) {
		memcpy(copy->further, list->further, sizeof(copy->further));
	}
	talloc_free((void *)bytes.data);
	return copy;
}

struct host_text node_list_entry(const struct node_list *list, uint32_t pnn)
{
	if (pnn >= list->map->count) {
		return (struct host_text){ "missing" };
	}
	if (!nodes_has(list->map, pnn)) {
		return (struct host_text){ "deleted" };
	}
	return host_format(list->names[pnn], &list->map->nodes[pnn].address);
}

bool node_lists_agree(const struct node_list *a, const struct node_list *b, uint32_t pnn)
{
	const union address *first = &a->map->nodes[pnn].address;
	const union address *second = &b->map->nodes[pnn].address;

	/* A comment at the end of one file changes no node's number. */
	if (!nodes_has(a->map, pnn) || !nodes_has(b->map, pnn)) {
		return nodes_has(a->map, pnn) == nodes_has(b->map, pnn);
	}
	return strcmp(node_list_entry(a, pnn).text, node_list_entry(b, pnn).text) == 0 ||
	       (!address_is_any(first) && address_equal(first, second));
}

uint32_t node_lists_difference(const struct node_list *a, const struct node_list *b)
{
	for (uint32_t pnn = 0; pnn < MAX_NODES; pnn++) {
		if (!node_lists_agree(a, b, pnn)) {
			return pnn;
		}
	}
	return CTDB_UNKNOWN_PNN;
}

struct bytes node_list_encode(TALLOC_CTX *mem_ctx, const struct node_list *list)
{
	struct bytes map = node_map_bytes(list->map);
	struct writer out = payload_writer(
		mem_ctx, map.size + sizeof(uint32_t) +
				 list->map->count * (2 * sizeof(uint32_t) + MAX_HOST_NAME));
	bool has_names = false;

	if (out.data == NULL) {
		return writer_bytes(&out);
	}
	write_bytes(&out, map.data, map.size);
	for (uint32_t pnn = 0; pnn < list->map->count; pnn++) {
		const char *name = list->names[pnn];

		if (name == NULL) {
			continue;
		}
		if (!has_names) {
			write_u32(&out, NAMES_VERSION);
			has_names = true;
		}
		write_u32(&out, pnn);
		write_u32(&out, strlen(name));
		write_bytes(&out, name, strlen(name));
	}
	return writer_bytes(&out);
}

static int read_names(struct reader *in, struct node_list *list)
{
	while (in->rest.size > 0) {
		uint32_t pnn = read_u32(in);
		struct bytes text = read_bytes(in, read_u32(in));
		char *name;

		if (in->overrun || !nodes_has(list->map, pnn) || list->names[pnn] != NULL ||
		    text.size == 0 || text.size > MAX_HOST_NAME) {
			return EBADMSG;
		}
		name = talloc_strndup(list, (const char *)text.data, text.size);
		if (name == NULL) {
			return ENOMEM;
		}
		text_make_printable(name);
		list->names[pnn] = name;
	}
	return 0;
}

static int read_list(struct reader *in, struct node_list *list)
{
	uint32_t count = read_u32(in);

	if (count > MAX_NODES) {
		return EBADMSG;
	}
	list->map->count = count;
	read_into(in, list->map->nodes, count * sizeof(struct ctdb_node));
	if (in->overrun) {
		return EBADMSG;
	}
	return read_u32(in) == NAMES_VERSION ? read_names(in, list) : 0;
}

int node_list_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct node_list **list)
{
	struct node_list *decoded = node_list_new(mem_ctx);
	struct reader in = reader_of(bytes);
	int ret = decoded != NULL ? read_list(&in, decoded) : ENOMEM;

	if (ret != 0) {
		talloc_free(decoded);
		return ret;
	}
	*list = decoded;
	return 0;
}
