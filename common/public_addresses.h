/* The files public_addresses and home_nodes. */
#pragma once

#include <talloc.h>

#include "common/address.h"
#include "common/error.h"

struct findings;

#define MAX_PUBLIC_ADDRESSES 16384
#define MAX_ADDRESS_IFACES 16
#define MAX_IFACE_NAME 15

struct iface_name {
	char text[MAX_IFACE_NAME + 1];
};

struct public_address {
	union address address; /* With port 0. */
	uint32_t bits;
	uint32_t iface_count; /* At least one, and no name comes twice. */
	struct iface_name ifaces[MAX_ADDRESS_IFACES];
};

/* Checks the parts, and puts them together. `ifaces` are names joined by commas. */
int public_address_make(const union address *address, uint32_t bits, const char *ifaces,
			struct public_address *made, struct error *error);

/* The same from `ADDRESS/BITS`. */
int public_address_parse(const char *prefix, const char *ifaces, struct public_address *made,
			 struct error *error);

/*
 * Both read their file in `etc` into a talloc array, which is empty if there is no file. A bad
 * line, or an address that comes twice, is an error that names the file and the line.
 */
int public_addresses_load(TALLOC_CTX *mem_ctx, const char *etc, struct public_address **list,
			  struct error *error);

struct home_node {
	union address address;
	uint32_t pnn; /* Below MAX_NODES. */
};

int home_nodes_load(TALLOC_CTX *mem_ctx, const char *etc, struct home_node **list,
		    struct error *error);

/* The same, but they note every problem and give the good lines. NULL is an error, too. */
struct public_address *public_addresses_read(TALLOC_CTX *mem_ctx, const char *etc,
					     struct findings *findings);
struct home_node *home_nodes_read(TALLOC_CTX *mem_ctx, const char *etc, struct findings *findings);
