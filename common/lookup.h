/* Host names to addresses. Each lookup has a thread, since getaddrinfo() may take any time. */
#pragma once

#include <talloc.h>

#include "common/error.h"
#include "common/nodes.h"

#define MAX_HOST_ADDRESSES 8

struct addresses {
	unsigned count;
	union address list[MAX_HOST_ADDRESSES];
};

/* The place of the host in the list, or -1. */
int addresses_find(const struct addresses *addresses, const union address *host);

struct lookup_answer {
	struct addresses found; /* In the order of address_compare(), loopback addresses last. */
	struct error error;	/* If there are none. */
};

/* `family` may be AF_UNSPEC, and the addresses get `port`. This one blocks. */
void lookup_now(const char *name, int family, uint16_t port, struct lookup_answer *answer);

/* Gives a descriptor, or -1 with errno set. Close it at any time; read it once it is ready. */
int lookup_start(const char *name, int family, uint16_t port);
void lookup_read(int fd, struct lookup_answer *answer);

/*
 * Finds the addresses of all nodes at once, and hands them to `fn` until that returns true. Those
 * written as addresses come first, then the names in their order; a slow one is left for later.
 * This blocks.
 */
typedef bool (*lookup_node_fn)(void *arg, uint32_t pnn, const struct lookup_answer *answer);
void lookup_nodes(const struct node_list *nodes, lookup_node_fn fn, void *arg);
