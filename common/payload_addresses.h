/* The payloads about public addresses. The rules are those of payload.h. */
#pragma once

#include "common/payload.h"

struct ctdb_public_ip {
	uint32_t pnn; /* The holder, or CTDB_UNKNOWN_PNN. */
	union address address;
};

struct ctdb_public_ip_list {
	uint32_t count;
	struct ctdb_public_ip ips[];
};

#define CTDB_NO_IFACE UINT32_MAX

struct ctdb_ip_info {
	struct ctdb_public_ip ip;
	uint32_t active; /* An index, or CTDB_NO_IFACE. */
	uint32_t count;
	struct ctdb_iface ifaces[];
};

struct ctdb_address_info {
	union address address;
	uint32_t bits;
	const char *ifaces; /* Joined by commas; empty if none. */
};

/* Takes an IPv4 or IPv6 address, and zeroes its unused bytes. Returns false for anything else. */
bool read_address(struct reader *in, union address *address);

int public_ip_decode(struct bytes bytes, struct ctdb_public_ip *ip);
int public_ip_list_decode(TALLOC_CTX *mem_ctx, struct bytes bytes,
			  struct ctdb_public_ip_list **list);

/* Every name comes out with a NUL. */
int ip_info_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct ctdb_ip_info **info);

/* `info->ifaces` points into `bytes`. */
struct bytes address_info_encode(TALLOC_CTX *mem_ctx, const struct ctdb_address_info *info);
int address_info_decode(struct bytes bytes, struct ctdb_address_info *info);
