/*
 * Lets a flood of small messages gather. Otherwise each write wakes the daemon, which costs the
 * sender more than the write does, and each message crosses the link by itself.
 */
#pragma once

#include <talloc.h>
#include <tevent.h>

#include "common/packet.h"
#include "common/payload.h"

struct nap;

/* While it lives, `ev` may sleep for a moment before it waits. It takes the trace callback. */
struct nap *nap_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev,
		    const struct ctdb_statistics *counters);

/* For each packet of a client. */
void nap_note(struct nap *nap, const struct packet *packet);

/* The decision, which is made before each wait that follows a message. */
bool nap_is_due(struct nap *nap, uint64_t now_ns);
