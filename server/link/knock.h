/*
 * The first four bytes each way on a TCP link, which keep Ferry from harming stock CTDB.
 *
 * A stock daemon aborts on any whole packet that is not its own, and a greeting is one. So a
 * dialler first sends what stock takes for the length of a huge packet, and goes on when that comes
 * back. Stock waits for the rest, takes the node for connected, and sends a packet over its own
 * dial, by which it is known. A release of Ferry that does not know the knock hangs up,
 * as stock sometimes does, so it is never greeted either: the link comes from its own dial.
 */
#pragma once

#include "common/address.h"
#include "common/timer.h"

#define STOCK_DAEMON                                                                          \
	"it is a stock CTDB daemon, which cannot share a cluster with Ferry. Stop it on all " \
	"nodes, and then start Ferry on all"

/* What one endpoint has seen of other hosts. It must outlive its knocks. */
struct knocks;

struct knocks *knocks_new(TALLOC_CTX *mem_ctx, struct timers *timers);

/* Such a host is not to be dialled: each dial would cost its cluster a recovery. */
bool knocks_found_stock(const struct knocks *knocks, const union address *host);

enum knock_result {
	KNOCK_DONE,
	KNOCK_REFUSED, /* The listener has hung up. */
	KNOCK_BY_STOCK,
};

/* It has to free the knock. */
typedef void (*knock_fn)(void *arg, enum knock_result result);

/* Knocks on the connected `fd`, or answers a knock if one comes. NULL without memory. */
struct knock *knock_new(TALLOC_CTX *mem_ctx, struct knocks *knocks, int fd,
			const union address *peer, bool dialled, knock_fn fn, void *arg);
