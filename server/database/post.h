/*
 * Messages about databases between the members of a view. They may have any size. Each belongs to
 * an epoch, and is handed over only in that one: early ones wait, late ones are dropped. Between
 * two nodes each lane keeps its order, and after a loss it carries nothing more in that epoch.
 */
#pragma once

#include "common/blob.h"
#include "server/link/links.h"

struct post;

enum topic {
	TOPIC_RECORDS, /* For the database's record machine. */
	TOPIC_COMMITS, /* For its commit machine. */
	TOPIC_SEQNUM,  /* Its file has changed on the sending node. */

	TOPIC_DEFINE,	   /* It exists: u32 its kind, u32 whether clients may know it, its name. */
	TOPIC_ALL_DEFINED, /* The sender has named all that it knew when the epoch began. */
	TOPIC_DETACH,
	TOPIC_DETACHED,

	TOPIC_COUNT,
};

struct post_address {
	uint32_t pnn; /* The other node. */
	enum lane lane;
	uint32_t topic;
	uint32_t db_id;
};

struct post_handlers {
	/* An error ends the session with that node. */
	int (*message)(void *arg, const struct post_address *from, struct bytes message);

	/* Something of this epoch has been lost, so it needs to end. */
	void (*lost)(void *arg);
};

struct post *post_new(TALLOC_CTX *mem_ctx, struct links *links,
		      const struct post_handlers *handlers, void *arg);

/*
 * Ends the last epoch, and begins this one unless it is 0. Nodes that differ in `check` do not hear
 * each other. Nothing is handed over before post_deliver().
 */
void post_begin(struct post *post, uint64_t epoch, uint32_t check);
void post_deliver(struct post *post);

/* The message is `iov`, of at most 6 pieces, and then `tail`, which may be NULL. */
void post_send(struct post *post, const struct post_address *to, const struct iovec *iov, int count,
	       const struct blob *tail);

bool post_is_congested(const struct post *post, enum lane lane);
