/* The public addresses that this node lists, their interfaces, and what has become of each. */
#pragma once

#include "common/list.h"
#include "common/public_addresses.h"

struct pool;

struct iface {
	struct iface_name name;
	bool link_up;
	uint32_t hosted; /* Addresses that are on it. */
	uint32_t users;	 /* Those, and the addresses that list it. */
	struct list link;
};

enum ip_state {
	IP_FREE,
	IP_TAKING,
	IP_HOSTED,
	IP_WITHDRAWN, /* Perhaps not in the kernel; the scripts have yet to hear of it. */
	IP_RELEASING,
};

struct public_ip {
	struct public_address listed;
	bool deleted; /* It goes once it is free. */

	enum ip_state state;
	struct iface *iface; /* With `bits`, as the scripts were told; NULL while it is free. */
	uint32_t bits;

	uint32_t holder; /* By the last plan; NO_NODE for none. */
	bool cleared;	 /* No other node has it, so this one may take it. */
	uint32_t host;	 /* The holder, once that has taken it. */
	uint32_t logged_host;
	bool planned; /* Some plan has named it. */
	bool gone;    /* It is out of the kernel, and others need not wait for the scripts. */
	bool forfeit; /* Another node may have had it, so `releaseip` is due before any `takeip`. */

	unsigned failures; /* Of `takeip`, in a row. */
	uint64_t retry_ms; /* Until then it is not on offer; 0 if it is. */
};

struct pool *pool_new(TALLOC_CTX *mem_ctx);

/* In the order of address_compare(). An entry lasts until the caller returns to the event loop. */
size_t pool_count(const struct pool *pool);
struct public_ip *pool_at(const struct pool *pool, size_t index);

/* Ignores the port. NULL if this node does not list the address. */
struct public_ip *pool_find(const struct pool *pool, const union address *address);

/* Adds the address, or lists it anew. Gives ENOSPC beyond MAX_PUBLIC_ADDRESSES, or ENOMEM. */
int pool_put(struct pool *pool, const struct public_address *listed);

/* Frees the addresses that are deleted and free. Returns whether there were any. */
bool pool_sweep(struct pool *pool);

/* Of struct iface, oldest first. An interface lasts while an address lists it or is on it. */
const struct list *pool_ifaces(const struct pool *pool);
struct iface *pool_find_iface(const struct pool *pool, const char *name);

/* Of the address's interfaces that are up, the one that has the fewest; NULL if all are down. */
struct iface *pool_choose_iface(const struct pool *pool, const struct public_ip *ip);

/* Whether the address is on an interface that it lists, and that is up. */
bool pool_is_well_placed(const struct public_ip *ip);

/* Sets `ip->iface`; NULL takes the address off. */
void pool_place(struct public_ip *ip, struct iface *iface);
