/*
 * One node's part in one volatile database, as a state machine: it reaches the file, the other
 * nodes and the clock only through what it is given. The daemon and the simulator both run it.
 *
 * The files say who owns a record: the node whose own copy names it as dmaster. All else is
 * derived, and is dropped when the view changes.
 *
 *   wants.c      this node's calls, and the records that it takes and gives away
 *   loans.c      read-only copies, and their recall
 *   home.c       the queue for each key whose home this node is
 *   directory.c  the home's memory of who owns what
 *   sweep.c      tells the homes of a new view which copies this node has
 *   copies.c     spreads copies of pushed records, and of all that a leaving node owns
 *   vacuum.c     removes deleted records, with burial.c on the other nodes
 *   walk.c       traverses the records of all nodes, with listing.c on each
 *   errands.c    does work under a chain lock, now or once that is free
 *   scan.c       goes through many chains, a few at a time
 */
#pragma once

#include "common/lock_waits.h"
#include "common/metrics.h"
#include "server/database/records/shelf.h"
#include "server/database/roster.h"

struct records;

/* No function that the machine calls, here or below, may call it or free what it has made. */
struct records_io {
	uint64_t (*now_ns)(void *arg);

	/* Asks for records_tick(), in place of any earlier such request. */
	void (*wake)(void *arg, uint64_t at_ns);

	/*
	 * To another node, which gets it once it has begun the same epoch. Between two nodes,
	 * messages arrive in order, and after one that is lost no other of that epoch does.
	 */
	void (*send)(void *arg, uint32_t pnn, const struct iovec *iov, int count);

	/* Whether much is waiting to be sent, so that work in the background should pause. */
	bool (*is_congested)(void *arg);

	/* The file or the memory has failed. This node needs to be left out, or a new view. */
	void (*trouble)(void *arg, const char *reason);
};

/* All that it points to must outlive the machine. */
struct records_settings {
	uint32_t pnn;
	struct shelf *shelf; /* Empty. */
	const struct records_io *io;
	void *arg;
	struct ctdb_statistics *counters;
	struct ctdb_db_statistics *db_counters;
	struct histogram *lock_times;
};

/* What the calls below make under an `owner` has to be freed before the machine. */
struct records *records_new(TALLOC_CTX *mem_ctx, const struct records_settings *settings);

/*
 * Begins an epoch in which this node is active. Unless it is a survivor, its shelf has been emptied
 * since records_leave().
 */
void records_begin(struct records *r, const struct roster *roster);

/* Ends this node's part in the epoch, for its shelf to be emptied. Calls go on waiting. */
void records_leave(struct records *r);

/* Whether the clients have been let in and hold a lease. Calls wait for that. */
void records_set_serving(struct records *r, bool serving);

/* From now on this node lends and borrows read-only copies, while all active nodes know how. */
void records_allow_loans(struct records *r);

/* Gives EPROTO for a message that makes no sense. */
int records_receive(struct records *r, uint32_t from, struct bytes message);
void records_tick(struct records *r);

enum call_kind {
	CALL_LOCK,  /* The client is about to use the record in the file. */
	CALL_FETCH, /* It only wants the answer. */
	CALL_STORE, /* `value` is stored for it. */
};

struct record_call {
	enum call_kind kind;
	bool shared; /* A read-only copy will do. Not for CALL_STORE. */
	struct bytes key;
	struct bytes value;
	pid_t pid;
	unsigned repeats; /* How many calls in a row the client has made for this key before. */

	/* Called once the record is usable here, which may be at once. `record` lasts for that. */
	void (*answer)(void *arg, const struct ctdb_record *record);
	void *arg;
};

/* Freeing `owner` cancels the call. Its own `answer` may do so. Fails only for lack of memory. */
int records_call(struct records *r, TALLOC_CTX *owner, const struct record_call *settings);

/*
 * Puts an unusable copy on all active nodes, and on those that join later (I34). `done` is called
 * when it has arrived, or this node has left. The push goes on if `owner` is freed before.
 */
int records_push(struct records *r, TALLOC_CTX *owner, const struct ctdb_record *record,
		 void (*done)(void *arg), void *arg);

/*
 * Overwrites this node's copy, if there is one, but never changes the owner. Gives ESTALE unless
 * the rsn is higher or the value the same, and EAGAIN if the chain is locked or the record lent.
 */
int records_update(struct records *r, const struct ctdb_record *record);

/* For a node whose clients are fenced for good: sends what it owns to `heirs`, which are active. */
void records_hand_over(struct records *r, struct nodeset heirs);
bool records_have_been_handed_over(const struct records *r);

/* A client may have deleted the record. */
void records_hint(struct records *r, struct bytes key);

/*
 * Removes the deleted records that this node owns: all, or those hinted at. `done`, if any, is
 * called at the end of a run that begins later, unless `owner` is freed first.
 */
int records_vacuum(struct records *r, TALLOC_CTX *owner, bool full, void (*done)(void *arg),
		   void *arg);

struct chain_wait {
	uint32_t chain;
	uint64_t since_ns;
	struct bytes key;
	enum lock_waiter waiter;
	uint32_t waiter_id;
};

/* Once for everybody who waits for a chain of this node's shelf, the oldest chain first. */
typedef void (*chain_wait_fn)(void *arg, const struct chain_wait *wait);
void records_each_wait(const struct records *r, chain_wait_fn fn, void *arg);

struct walk;

struct walk_settings {
	uint64_t patience_ns; /* For a chain that stays locked. Then that node's copies are missed.
			       */

	/* Once for each key, with its newest copy; tombstones included. */
	void (*record)(void *arg, const struct ctdb_record *record);

	/* A batch has ended. If that was not the last, walk_on() asks for the next. */
	void (*pause)(void *arg, bool last, unsigned missed_chains);
	void *arg;
};

/* The first batch, too, waits for walk_on(). A walk goes on across views, until it is freed. */
struct walk *walk_new(TALLOC_CTX *owner, struct records *r, const struct walk_settings *settings);
void walk_on(struct walk *walk);
