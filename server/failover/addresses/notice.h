/*
 * What nodes say about public addresses. Each sends the coordinator its *offer*, and gets back the
 * *plan*. Both hold the sender's whole state, so only the latest counts. The structures are their
 * own form on LANE_TAKEOVER: the head, then its items. A reader ignores other kinds, unknown flags
 * and trailing bytes.
 */
#pragma once

#include <talloc.h>

#include "common/address.h"
#include "common/util.h"

enum notice_kind {
	NOTICE_OFFER,
	NOTICE_PLAN,
};

/* The steps of a takeover run. */
enum phase {
	PHASE_NONE,
	PHASE_PREPARE, /* `startipreallocate` */
	PHASE_MOVE,    /* `releaseip`, `takeip` and `updateip` */
	PHASE_FINISH,  /* `ipreallocated` */
	PHASE_DONE,
};

enum notice_flag {
	NOTICE_FAILED = 1 << 0, /* The run has failed: on this node, or in a plan anywhere. */

	/* In offers, about the run that is asked for. */
	NOTICE_URGENT = 1 << 1,	   /* No suspension holds it up. */
	NOTICE_REBALANCE = 1 << 2, /* It may give this node addresses of others. */
};

enum item_flag {
	ITEM_HOSTED = 1 << 0, /* By the sender of an offer, or by a plan's holder. */

	/* In offers. */
	ITEM_HELD = 1 << 1, /* It may be in the kernel, so nobody else may take it. */
	ITEM_MINE = 1 << 2, /* By the last plan that the node has seen, of whatever epoch. */
	ITEM_AVAILABLE = 1 << 3,
	ITEM_LAST_RESORT = 1 << 4, /* Available only if it is on no other node. */
	ITEM_FAILED = 1 << 5,	   /* Not available, as `takeip` has just failed. */
	ITEM_WISH = 1 << 6,	   /* The operator wants it on `pnn`. */

	/* In plans. */
	ITEM_CLEARED = 1 << 8, /* No other node than the holder has it. */
};

#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

/* Counts of what a node has asked for; in a plan, how much of that the run takes in. */
struct asks {
	uint64_t runs;
	uint64_t moves;
};

struct cause {
	char text[100];
};

struct item {
	union address address;
	uint32_t flags;
	uint32_t pnn; /* In a plan, the holder. NO_NODE for none. */
};

struct notice {
	uint32_t length;
	uint32_t kind;
	uint64_t epoch;
	uint64_t run; /* From 1 in each epoch. In an offer, that of the last plan seen. */
	struct asks asks;
	uint32_t phase; /* That which is under way; in an offer, the last that is complete. */
	uint32_t flags;
	struct cause cause;
	uint32_t count;
	struct item items[]; /* The addresses that the node lists, by address_compare(). */
};

#pragma GCC diagnostic pop

/* With room for `capacity` items, and none yet. */
struct notice *notice_new(TALLOC_CTX *mem_ctx, enum notice_kind kind, size_t capacity);
void notice_add(struct notice *notice, struct item item);
struct item *notice_find(struct notice *notice, const union address *address);

/* Gives ENOTSUP for a kind of a later release, EBADMSG or ENOMEM. */
int notice_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct notice **notice);

/* How long to wait after sending so many items, which keeps them to a few MB a second. */
static inline uint64_t notice_rest_ms(size_t item_count)
{
	return item_count / 200;
}

struct cause cause_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
