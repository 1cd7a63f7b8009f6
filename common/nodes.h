/* The nodes file: one host a line. A line that starts with # is a deleted node. */
#pragma once

#include "common/error.h"
#include "common/host.h"
#include "common/payload.h"

struct findings;

#define MAX_NODES 256

/* A node may have an address on each. Those in the same place on their lines reach each other. */
#define MAX_NETWORKS 4

struct node_list {
	/* Has room for MAX_NODES. Flags are 0 or DELETED. A name is at 0.0.0.0 until looked up. */
	struct ctdb_node_map *map;
	const char *names[MAX_NODES]; /* NULL for an address. */

	/* On networks 1 and up, or AF_UNSPEC. Nodes may differ in these, and do not send them. */
	union address further[MAX_NODES][MAX_NETWORKS - 1];
};

/*
 * `source` is a path, or "!command" whose output is the list. A bad line gives a deleted node.
 * NULL comes with an error in `findings`.
 */
struct node_list *nodes_read(TALLOC_CTX *mem_ctx, const char *source, struct findings *findings);

/* The same, for those who want only the first error. */
int nodes_load(TALLOC_CTX *mem_ctx, const char *source, struct node_list **list,
	       struct error *error);

/* For `text` that has been read from `source`. It is cut up in place. */
struct node_list *nodes_parse(TALLOC_CTX *mem_ctx, char *text, const char *source,
			      struct findings *findings);

/* Whether the node is listed and not deleted. */
bool nodes_has(const struct ctdb_node_map *map, uint32_t pnn);

/* The pnn of the first node that has this host address, or CTDB_UNKNOWN_PNN. */
uint32_t nodes_find(const struct ctdb_node_map *map, const union address *address);

/* node_list.c */

struct node_list *node_list_new(TALLOC_CTX *mem_ctx);
struct node_list *node_list_copy(TALLOC_CTX *mem_ctx, const struct node_list *list);

/* The node as the file has it, or "deleted" or "missing". */
struct host_text node_list_entry(const struct node_list *list, uint32_t pnn);

/* Whether both mean the same by `pnn`: no node, one name, or one address as far as is known. */
bool node_lists_agree(const struct node_list *a, const struct node_list *b, uint32_t pnn);

/* The first pnn that they do not agree on, or CTDB_UNKNOWN_PNN. */
uint32_t node_lists_difference(const struct node_list *a, const struct node_list *b);

/* A node map, and behind it the names if there are any. */
struct bytes node_list_encode(TALLOC_CTX *mem_ctx, const struct node_list *list);
int node_list_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct node_list **list);
