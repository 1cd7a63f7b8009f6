/*
 * The databases of the simulator's world: one volatile and one persistent, with the real record
 * and commit machines on each node.
 *
 *   daemon.c    ties the machines to membership, as the daemon does
 *   sessions.c  carries their messages
 *   shelf.c     a node's volatile file
 *   disk.c      its persistent file, and the clerk
 *   clients.c   when clients run, pause and die
 *   lockers.c   what they do to volatile records, as smbd would
 *   writers.c   their transactions and restores
 *   history.c   what they may find in a volatile record
 *   lineage.c   what they may find in the persistent file
 *   mishaps.c   the set-up, and the faults that strike only databases
 *   finale.c    what has to hold once all has healed
 */
#pragma once

#include "common/list.h"
#include "server/database/clerk/tally.h"
#include "server/database/commits/commits.h"
#include "server/database/records/records.h"
#include "tests/sim/sim.h"

#define MAX_KEYS 8
#define MAX_CHAINS 600
#define MS_IN_NS UINT64_C(1000000)

/* Each value that is ever stored has a number of its own, which its bytes repeat. */
#define EMPTY 0
#define MAX_VALUE_WORDS 4

struct value {
	uint32_t words[MAX_VALUE_WORDS];
	size_t size;
};

struct slot {
	bool present;
	struct ctdb_record_header header;
	uint32_t value;
};

enum exclusion {
	NOT_EXCLUDING,
	FENCING,
	HANDING_OVER,
	EMPTYING,
};

/* One run of a daemon. */
struct daemon {
	struct world *w;
	struct node *node;
	struct shelf *shelf;
	struct records *records;
	struct commits *commits;
	struct clerk *clerk;
	struct ctdb_statistics counters;
	struct ctdb_db_statistics db_counters;
	struct histogram lock_times;
	struct list early; /* Messages of epochs that it has yet to begin. */
	struct list clients;
	TALLOC_CTX *tenants; /* Owns the clients. */

	bool is_old;	       /* Stands for a release without read-only copies. */
	struct roster roster;  /* The last that it has begun. */
	uint64_t filled_since; /* The first epoch since the shelf was last empty, or 0. */

	/* daemon.c */
	struct alarm *tend_alarm, *tick_alarm, *trouble_alarm, *kill_alarm;
	uint64_t seen_epoch, caught_up;
	enum exclusion exclusion;
	struct nodeset heirs;
	uint64_t hand_over_ends_ms, congested_until_ms;
	uint64_t retry_by_ms; /* Not 0 while it is in trouble. */
};

struct databases {
	struct daemon *daemons[SIM_MAX_NODES]; /* Stay for a moment after a crash, as clients do. */
	struct disk *disks[SIM_MAX_NODES];
	struct sessions *sessions;
	struct history *history;
	struct lineage *lineage;

	uint32_t key_count;
	uint32_t keys[MAX_KEYS];
	uint32_t chain_count;
	unsigned busy_percent; /* How often a lock or the free list seems taken for no reason. */
	uint64_t full_until_ms[SIM_MAX_NODES];
	bool lends, has_old_nodes;
	bool loses_files;
	bool resting; /* The clients begin nothing new. */
	struct client *transaction_holder;
	uint32_t last_value;
	uint64_t ticks; /* Orders what happens within a millisecond. */
};

static inline bool slot_is_owned(const struct slot *slot, uint32_t pnn)
{
	return slot->present && slot->header.dmaster == pnn;
}

static inline bool slot_is_lent(const struct slot *slot)
{
	return slot->header.flags & CTDB_RECORD_RO_HAVE_DELEGATIONS;
}

static inline bool slot_is_borrowed(const struct slot *slot)
{
	return slot->header.flags & CTDB_RECORD_RO_HAVE_READONLY;
}

static inline bool cannot_write(const struct daemon *d)
{
	return d->w->now_ms <
	       MAX(d->node->disk_fails_until_ms, d->w->databases->full_until_ms[d->node->pnn]);
}

static inline bool is_healthy(const struct daemon *d)
{
	struct error reason;

	return commits_are_healthy(d->commits, &reason);
}

static inline uint64_t next_tick(struct world *w)
{
	return ++w->databases->ticks;
}

/* history.c: values and keys as bytes. */
struct value value_of(uint32_t number);
uint32_t number_of(struct world *w, struct bytes bytes);
struct bytes key_bytes(const struct world *w, uint32_t key);
uint32_t key_of(struct world *w, struct bytes bytes);

static inline struct bytes value_bytes(const struct value *value)
{
	return bytes_of(value->words, value->size);
}

/* history.c */
struct history *history_new(struct world *w);
void history_read(struct daemon *d, uint32_t key, uint32_t value);
void history_write(struct daemon *d, uint32_t key, uint32_t value);
void history_pushed(struct daemon *d, uint32_t key, uint32_t value);
void history_vacuumed(struct daemon *d, uint32_t key);
void history_handed_over(struct daemon *d, struct nodeset heirs);
void history_epoch_begins(struct daemon *d);
void history_shelf_lost(struct daemon *d);

/* All that is pushed has had time to reach these nodes. */
void history_check_spread(struct world *w, struct nodeset nodes);

/* Whether a read could have given `value` at some moment from that tick on. */
bool history_allows(struct world *w, uint32_t key, uint32_t value, uint64_t since);
bool history_is_left_out(const struct daemon *d);
void history_check_owners(struct world *w, uint32_t key);

/* The daemon has written or erased the key. */
void history_check_change(struct daemon *d, uint32_t key, const struct slot *before);

/* shelf.c */
struct shelf *shelf_new(struct daemon *d, uint32_t chain_count);
struct slot *shelf_slot(struct shelf *shelf, uint32_t key);
bool shelf_lock_for_client(struct shelf *shelf, uint32_t key);
void shelf_unlock_for_client(struct shelf *shelf, uint32_t key);
bool shelf_is_awaited(const struct shelf *shelf);

/* Returns false while a lock is held or awaited. */
bool shelf_empty(struct shelf *shelf);

/* disk.c */
#define FILE_KEYS 3
#define SEQNUM_SLOT FILE_KEYS /* Its value is the number itself. */

struct content {
	struct slot slots[FILE_KEYS + 1];
};

struct disk *disk_new(struct world *w);
const struct content *disk_content(const struct disk *disk);
void disk_lose_power(struct world *w, struct disk *disk);
void disk_lose_file(struct world *w, struct disk *disk);
bool disk_is_damaged(const struct disk *disk);
uint64_t disk_epoch(const struct disk *disk); /* The latest that its stamp tells of. */
struct blob *content_encode(TALLOC_CTX *mem_ctx, const struct world *w,
			    const struct content *content);
bool content_equal(const struct content *a, const struct content *b);
struct clerk *clerk_start(struct daemon *d);
void clerk_order(struct clerk *clerk, const struct copy_order *order);

/* lineage.c: a write is known by the `reserved` word in the header of its sequence number. */
#define MAX_WRITES 512

struct lineage *lineage_new(struct world *w);

/* Gives the new write's number, or 0 if there have been enough. */
uint32_t lineage_begin(struct daemon *d, enum write_kind kind, uint32_t seqnum);
void lineage_applied(struct daemon *d, uint32_t write, const struct content *before,
		     const struct content *after);
void lineage_answered(struct daemon *d, uint32_t write, enum write_result result);
void lineage_check_copy(struct daemon *d);

/* After a disk has lost something: what no disk has any more is lost for good. */
void lineage_review_losses(struct world *w);
bool lineage_has_had_losses(const struct world *w);
void lineage_forgive(struct world *w);

/* clients.c */
struct client;
typedef void client_step_fn(struct client *client);

struct client {
	struct list link;
	struct daemon *d;
	struct alarm *own_alarm, *daemon_alarm;
	client_step_fn *next;
	bool idle, paused;
	bool writes_files;
	const char *task;
	TALLOC_CTX *request; /* What it has asked of the daemon. */

	/* lockers.c */
	uint32_t key, value;
	bool holds_chain, only_reads;
	bool shares;	      /* A read-only copy will do. */
	unsigned patience_ms; /* Between its tries for a lock. */
	unsigned repeats;
	struct ctdb_record_header pushed_header;
	struct walk *walk;
	uint64_t walk_began;
	uint32_t seen[MAX_KEYS], seen_keys;
	bool walk_has_gaps;

	/* writers.c */
	enum write_kind kind;
	uint32_t write;
	struct content changes;
};

void clients_let_in(struct daemon *d);
void clients_resume(struct daemon *d);
void clients_stir(struct world *w);
struct client *client_new(struct daemon *d);

/* The client's next step: its own, or one that the daemon takes on its behalf. */
void client_then(struct client *client, uint64_t delay_ms, client_step_fn *step);
void client_ask(struct client *client, client_step_fn *step);
void client_finish(struct client *client);

/* lockers.c and writers.c */
client_step_fn locker_begin, locker_begin_reading, writer_begin, writer_begin_restoring;

/* sessions.c */
enum addressee {
	TO_RECORDS,
	TO_COMMITS,
	ADDRESSEES,
};

struct sessions *sessions_new(struct world *w);
void sessions_end(struct world *w, uint32_t a, uint32_t b);
void sessions_end_all(struct daemon *d);
void sessions_send(struct daemon *d, uint32_t pnn, enum addressee addressee,
		   const struct iovec *iov, int count);

/* To be called when the daemon has begun an epoch. */
void sessions_release_early(struct daemon *d);
bool sessions_are_quiet(const struct daemon *d, struct nodeset senders);

/* daemon.c */
void daemon_reported(struct daemon *d, const struct copy_report *report);
void daemon_replace_view(struct daemon *d);
void daemon_lose_session(struct daemon *d, uint32_t pnn);
void daemon_receive(struct daemon *d, uint32_t from, enum addressee addressee,
		    struct bytes message);
