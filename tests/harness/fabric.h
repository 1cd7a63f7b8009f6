/* This host's peers, and what carries messages to them. */
#pragma once

#include "common/nodes.h"
#include "server/link/transport.h"
#include "tests/harness/peer.h"

struct fabric {
	union address local;
	struct peer *peers[MAX_NODES];
	size_t count;
	struct endpoint *endpoint; /* NULL through a daemon. */
};

/* Both fill a zeroed talloc object, which owns all that they make. */
int fabric_open_direct(struct fabric *fabric, struct timers *timers, const struct options *options,
		       struct error *error);
int fabric_open_daemon(struct fabric *fabric, struct timers *timers, const struct options *options,
		       struct error *error);
