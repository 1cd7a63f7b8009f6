/* The state of the record machine, shared by the files that records.h lists. */
#pragma once

#include "common/blob.h"
#include "common/list.h"
#include "common/map.h"
#include "common/protocol.h"
#include "server/database/records/directory.h"
#include "server/database/records/note.h"
#include "server/database/records/records.h"

#define US_IN_NS UINT64_C(1000)
#define MS_IN_NS (1000 * US_IN_NS)

#define COPY_SLOTS 1024

/* All that belongs to one epoch. Whatever is under way hangs from it, and ends with it. */
struct term {
	struct roster roster;
	uint32_t homes[MAX_NODES];
	uint32_t home_count;
	struct list inbox; /* What this node has sent to itself. */

	/* home.c */
	struct directory *directory;
	struct map *inquiries;
	struct nodeset unswept;
	uint64_t rsn_floor; /* No copy of a record that was removed in this epoch is above it. */

	/* copies.c */
	uint32_t copies_out; /* Sent and not yet acknowledged; also by the hash of their keys. */
	uint32_t copies_out_by_slot[COPY_SLOTS];
	bool leaving, handing_over;

	/* sweep.c */
	bool sweep_is_ending;

	/* vacuum.c */
	struct vacuum *vacuum;
};

struct records {
	struct records_settings settings;
	struct shelf *shelf;
	uint32_t self;
	struct term *term; /* NULL between epochs. */
	bool halted;	   /* Something has been lost for lack of memory; only a new epoch helps. */
	bool blank;	   /* The shelf has been empty since before this epoch. */
	bool serving;
	uint32_t last_ticket;
	uint64_t wake_ns;

	/* errands.c */
	struct map *queues;
	struct list awaited, stalled;

	/* scan.c */
	struct list scans;
	uint64_t next_slice_ns;

	/* wants.c */
	struct map *wants_by_key;
	struct list wants, resting, contended;
	uint64_t salt;

	/* loans.c */
	bool allows_loans;

	/* copies.c */
	struct list pushes;
	struct nodeset owed; /* May lack pushed records, until all nodes have swept. */

	/* vacuum.c */
	uint8_t *hinted; /* A bit for each chain. */
	uint32_t hint_count;
	struct list vacuum_waiters;
	bool vacuum_due;

	/* walk.c */
	struct list walks;
};

/* A handler of a note. One that runs under the chain lock is run again after an error. */
typedef int note_fn(struct records *r, const struct note *note);

static inline uint64_t now_ns(const struct records *r)
{
	return r->settings.io->now_ns(r->settings.arg);
}

static inline bool is_running(const struct records *r)
{
	return r->term != NULL && !r->halted;
}

static inline bool owns(const struct records *r, const struct ctdb_record *record)
{
	return record->header.dmaster == r->self;
}

static inline bool is_lent(const struct ctdb_record *record)
{
	return record->header.flags & CTDB_RECORD_RO_HAVE_DELEGATIONS;
}

static inline bool is_borrowed(const struct ctdb_record *record)
{
	return record->header.flags & CTDB_RECORD_RO_HAVE_READONLY;
}

static inline struct ctdb_record_header without_loans(struct ctdb_record_header header)
{
	header.flags &= ~CTDB_RECORD_RO_FLAGS;
	header.reserved = 0;
	return header;
}

static inline uint32_t home_of(const struct records *r, struct digest key)
{
	return r->term->homes[key.words[1] % r->term->home_count];
}

static inline struct nodeset other_nodes(const struct records *r)
{
	return nodeset_without(r->term->roster.active, r->self);
}

/* records.c */
uint32_t next_ticket(struct records *r);
void send_note(struct records *r, uint32_t pnn, const struct note *note);
void wake_by(struct records *r, uint64_t at_ns);

/* Returns true, having halted the machine, if `pointer` is NULL. */
bool lacks_memory(struct records *r, const void *pointer);

/* Reads this node's copy. Without one, `record` has only the key. */
int look_up(struct records *r, struct bytes key, struct ctdb_record *record, enum holding *holding);

/*
 * Raises the rsn of an owned record by two, and leaves `record` with the one between. A copy with
 * that ranks above all earlier ones, and below the owner, whose value may still change (I12).
 */
int rank_new_copy(struct records *r, struct ctdb_record *record);

/* The last thing that each call from outside does: deals with what this node has sent itself. */
void run_inbox(struct records *r);

/* For records_each_wait(): the chain is filled in, and the rest is up to whoever knows it. */
struct roll_call {
	struct chain_wait wait;
	chain_wait_fn fn;
	void *arg;
};

static inline void roll_call_answer(struct roll_call *roll, enum lock_waiter waiter, uint32_t id)
{
	roll->wait.waiter = waiter;
	roll->wait.waiter_id = id;
	roll->fn(roll->arg, &roll->wait);
}

/* Names those on whose behalf a note waits for its chain. */
void name_waiters(const struct records *r, uint32_t from, struct bytes message,
		  struct roll_call *roll);

/* errands.c */
struct errand {
	uint32_t chain;
	int (*run)(struct records *r, const struct errand *errand);
	void *arg;
	uint32_t from;
	struct bytes data; /* A note, unless the errand is a scan's. */
};

/* Returns whether it is done. Else a copy waits under `owner`, behind those for the same chain. */
bool errand_start(struct records *r, TALLOC_CTX *owner, const struct errand *errand);

/* For those who would rather skip a chain than wait for it. */
bool chain_try_lock(struct records *r, uint32_t chain);
void chain_unlock(struct records *r, uint32_t chain);

/* Reports a failure of the shelf, unless `code` only means "not now". */
void note_failure(struct records *r, int code);

void errands_on_ready(void *arg, uint32_t chain);
void errands_tick(struct records *r);

/* scan.c */

/* For work in the background, which asks before each chain. fcntl locks make that slow. */
#define SLICE_NS (300 * US_IN_NS)

static inline bool slice_is_over(const struct records *r, uint64_t began_ns, unsigned chains)
{
	return chains % 32 == 31 && now_ns(r) - began_ns > SLICE_NS;
}

struct scan_settings {
	uint32_t first, end;
	uint64_t patience_ns; /* For chains that are locked; 0 is for ever. */
	shelf_record_fn record;
	int (*after_chain)(void *arg); /* Optional: still under its lock. An error repeats it. */
	void (*flush)(void *arg);      /* Optional: before anything else can happen. */
	void (*done)(void *arg, unsigned missed_chains); /* May free the owner. */
	void *arg;
};

void scan_start(struct records *r, TALLOC_CTX *owner, const struct scan_settings *settings);
void scans_tick(struct records *r);

/* wants.c */
note_fn on_attend, on_forward, on_grant;
bool is_wanted(struct records *r, struct bytes key);

/* The calls for the key, and the nodes that are next. Returns false if there are none. */
bool wants_name_waiters(const struct records *r, struct roll_call *roll);
void wants_reset(struct records *r);
void wants_resume(struct records *r);
void wants_tick(struct records *r);

/* loans.c. The functions need the chain lock, and `record` as the shelf has it. */
note_fn on_lend, on_loan, on_refusal, on_recall, on_revoked;

/* Makes this node's copy unusable, if it is a borrowed one. */
int revoke_copy(struct records *r, struct ctdb_record *record);

/* Begins to take back the copies of a lent record, unless that is under way. */
void recall(struct records *r, const struct ctdb_record *record);

/* home.c */
note_fn on_request, on_borrow, on_astray, on_inquire, on_testify;
note_fn on_report, on_swept, on_forget, on_claim;
void home_hear_of_copy(struct records *r, const struct ctdb_record *copy);

/* sweep.c */
void sweep_start(struct records *r);
void sweep_review(struct records *r); /* When a copy has arrived. */

/* Gathers reports for their homes. */
struct reports;
struct reports *reports_new(TALLOC_CTX *mem_ctx, struct records *r, enum note_kind kind);
void reports_add(struct reports *reports, const struct ctdb_record *record);
void reports_flush(struct reports *reports);

/* copies.c */
note_fn on_copy, on_copied;
void copies_begin(struct records *r);
void copies_leave(struct records *r);
bool copies_are_owed(const struct records *r, const struct ctdb_record *record);
int copies_share_pushed(struct records *r, struct ctdb_record record);
bool copies_are_out(const struct records *r, struct bytes key);

/* vacuum.c and burial.c */
note_fn on_findings, on_crown, on_purge;
void vacuum_hint(struct records *r, struct bytes key);
void vacuum_reset(struct records *r);
void vacuum_tick(struct records *r);

/* walk.c and listing.c */
note_fn on_list, on_listing;
void walks_resume(struct records *r);
bool walks_cover(const struct records *r, struct bytes key);
