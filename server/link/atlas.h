/*
 * Where the nodes are. The name of a node without a connection is looked up every second. Dialling
 * goes by the last answer meanwhile, so a name server that is down holds nothing up.
 */
#pragma once

#include "common/lookup.h"
#include "common/timer.h"

struct atlas;

struct atlas_handlers {
	bool (*is_connected)(void *arg, uint32_t pnn);

	/* The node's addresses have changed. */
	void (*moved)(void *arg, uint32_t pnn);
};

/* `self` has this node's address. Names are looked up in its family. */
struct atlas *atlas_new(TALLOC_CTX *mem_ctx, struct timers *timers, const struct ctdb_node *self,
			const struct atlas_handlers *handlers, void *arg);

/* Copies the list. A node that keeps its name keeps its addresses. Returns 0 or ENOMEM. */
int atlas_set(struct atlas *atlas, const struct node_list *nodes);

/* With each node's first address, if it has one. This lasts as long as the atlas. */
const struct node_list *atlas_nodes(const struct atlas *atlas);

/* None for a deleted node, one that is not on that network, and until a name has been found. */
struct addresses atlas_addresses(const struct atlas *atlas, uint32_t pnn, unsigned network);

/* Whether that is an address of the node, on any network. */
bool atlas_has_host(const struct atlas *atlas, uint32_t pnn, const union address *host);

/* Why the last lookup has failed, or empty. */
const char *atlas_problem(const struct atlas *atlas, uint32_t pnn);

/* There is a connection with the node at `host`, which becomes the first of its addresses. */
void atlas_confirm(struct atlas *atlas, uint32_t pnn, const union address *host);
