/* Which line of the nodes file is this node's. */
#pragma once

#include "common/lookup.h"

/* Tries one candidate. An error passes on to the next. */
typedef int (*whoami_fn)(void *arg, const struct ctdb_node *node, struct error *error);

/*
 * Offers each node that fits `wanted`, or if that is NULL each that has an address of this machine.
 * Blocks while it looks up names.
 */
int whoami(const struct node_list *nodes, const struct host *wanted, whoami_fn take, void *arg,
	   struct error *error);
