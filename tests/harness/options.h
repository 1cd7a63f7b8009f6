/* The command line. */
#pragma once

#include <talloc.h>

#include "common/address.h"
#include "common/error.h"

#define MAX_PINGS 1000000

enum via {
	VIA_TCP,
	VIA_IB,
	VIA_DAEMON,
};

struct options {
	enum via via;
	union address *hosts; /* A talloc array, without ports. It includes this host. */
	union address local;  /* AF_UNSPEC unless given. */
	uint16_t port;

	uint32_t min_size, max_size;
	uint64_t pings, pings_ms; /* Each phase ends at the first of its two limits. */
	uint64_t flood, flood_ms;
	uint64_t wait_ms, timeout_ms;

	bool json, quiet;
	bool answered; /* --help or --version was all that was wanted. */
};

int options_parse(TALLOC_CTX *mem_ctx, int argc, const char **argv, struct options *options,
		  struct error *error);

bool options_has_host(const struct options *options, const union address *address);
const char *via_name(enum via via);
