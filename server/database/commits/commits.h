/*
 * One node's part in one persistent or replicated database, as a state machine with no socket,
 * clock or file in sight. The daemon and the simulator both run it.
 *
 *   sync.c      at the start of an epoch, makes all copies equal
 *   election.c  which copy that is
 *   ordering.c  then the leader sends one write at a time to all members, and waits for all
 *   writes.c    the writes of this node's clients
 *   reads.c     their traverses
 */
#pragma once

#include "common/error.h"
#include "server/database/commits/copy.h"
#include "server/database/roster.h"

struct commits;

/* No function that the machine calls, here or below, may call it or free it. */
struct commits_io {
	/* To another node, with the same promises as for records. The message is both in a row. */
	void (*send)(void *arg, uint32_t pnn, struct bytes head, const struct blob *records);

	/* One at a time; then commits_reported(). The order's records last only for this call. */
	void (*order)(void *arg, const struct copy_order *order);

	/* The copies have come to differ, which a new view mends. */
	void (*replace_view)(void *arg);

	/* This node's copy cannot be kept. The node needs to be left out, and then a new view. */
	void (*trouble)(void *arg, const char *reason);
};

/* The writes have to be freed before the machine. */
struct commits *commits_new(TALLOC_CTX *mem_ctx, uint32_t pnn, const struct commits_io *io,
			    void *arg);

/* Has the copy opened and checked now, and not only when an epoch begins. */
void commits_open(struct commits *c);

/* Begins an epoch in which this node is a member; or, with NULL, only ends the last. */
void commits_begin(struct commits *c, const struct roster *roster);

/* Gives EPROTO for a message that makes no sense. */
int commits_receive(struct commits *c, uint32_t from, struct bytes message);
void commits_reported(struct commits *c, const struct copy_report *report);

/* Whether this node's copy is as good as any in this epoch, on disk (I33). */
bool commits_have_caught_up(const struct commits *c);

/* As of the last time that it has caught up. If not, says why: no member has a sound copy. */
bool commits_are_healthy(const struct commits *c, struct error *reason);

/* The operator's order: the next view makes do with the best copy that it has. */
void commits_make_do(struct commits *c);

/* Zeroed until the copy has been opened. */
const struct copy_version *commits_version(const struct commits *c);

enum write_kind {
	WRITE_COMMIT,
	WRITE_RESTORE, /* Replaces all content, and makes the database healthy. */
	WRITE_LOCAL,   /* A commit to this node's copy alone, as CTDB's tests ask for. */
};

enum write_result {
	WRITE_DONE,	 /* It is in the copy of every node whose clients can run (I29). */
	WRITE_STALE,	 /* It has lost to another, or it is done but has been built on since. */
	WRITE_UNHEALTHY, /* This and the next: it is in no copy. */
	WRITE_FAILED,
	WRITE_UNKNOWN, /* One of those two, but it may have been applied in an earlier view. */
};

typedef void (*write_done_fn)(void *arg, enum write_result result);

/*
 * `records` is a well-formed run of `rec_data`. The write goes on across views until `done` is
 * called, which may be at once and may free `owner`. If that is freed before, the write may or may
 * not take effect. Fails only for lack of memory.
 */
int commits_write(struct commits *c, TALLOC_CTX *owner, enum write_kind kind,
		  const struct blob *records, write_done_fn done, void *arg);

/* Like a write, but gives all records of this node's copy, once that has caught up. */
int commits_read(struct commits *c, TALLOC_CTX *owner,
		 void (*done)(void *arg, const struct blob *records), void *arg);
