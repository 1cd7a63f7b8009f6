/* The public addresses that this node lists, their interfaces, and what has become of each. */
#pragma once

#include "common/list.h"
#include "common/public_addresses.h"

struct pool;

struct iface {
	struct iface_name name;
	bool link_up;
	uint32_t hosted; /* Addresses that are on it. */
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

	unsigned failures; /* Of `takeip`, in a row. */
	uint64_t retry_ms; /* Until then it is not on offer; 0 if it is. */
};

struct pool *pool_new(TALLOC_CTX *mem_ctx);

/* In the order of address_compare(). An entry lasts until the caller returns to the event loop. */
size_t pool_count(const struct pool *pool);
struct public_ip *pool_at(const struct pool *pool, size_t index);

/* Ignores the port. NULL if this node does not list the address. */
struct public_ip *pool_find(const struct pool *pool, const union address *address);
