/*
 * This node's ends of its paths: one for each kind of link at each of its addresses. They are
 * numbered in order of preference, the kind counting first. One that cannot listen, for want of a
 * device or of its address, is tried again and again.
 */
#pragma once

#include "common/nodes.h"
#include "server/link/secure/secure.h"

#define MAX_PATHS (LINK_KINDS * MAX_NETWORKS)

struct port {
	const struct transport *transport;
	unsigned network;
	union address local;
	struct endpoint *endpoint; /* NULL while it does not listen. */
	struct error problem;	   /* Why that is. */
};

struct ports;

/* `model` has all but the address and the transport. Its `accept` finds `connection->path` set. */
struct ports *ports_new(TALLOC_CTX *mem_ctx, const struct endpoint *model,
			const struct link_kinds *kinds, const struct secure_settings *security);

/* Listens at the node's first address. A kind without a device is left out, if another remains. */
int ports_open(struct ports *ports, const union address *first, struct error *error);

/* The same for a further one, which cannot fail. A network keeps the address that it has. */
void ports_add(struct ports *ports, unsigned network, const union address *address);

/* NULL for a path that this node does not have. */
const struct port *ports_at(const struct ports *ports, unsigned path);
unsigned ports_count(const struct ports *ports);

/* For a port that listens. */
int ports_dial(TALLOC_CTX *mem_ctx, const struct ports *ports, unsigned path,
	       const union address *peer, struct connection **connection, struct error *error);
