/*
 * This node's databases: the two machines, wired to files, links and membership.
 *
 *   databases.c  the messages and timers that all databases share
 *   checkup.c    the check of the persistent files at the start
 *   epochs.c     what a new view and an exclusion mean for them
 *   mixed.c      views with nodes of the release that has no databases
 *   catalog.c    which databases there are, on which all members agree
 *   attach.c     the clients who wait to attach one; detach.c is the reverse
 *   trouble.c    takes this node out while it cannot keep them
 *   blockage.c   tells who waits for a lock, and who holds it
 *   measures.c   the metrics
 *   volatile.c   one database whose records move, and refill.c its restore
 *   copied.c     one persistent or replicated database
 *   traversal.c  all records of either
 */
#pragma once

#include "common/blob.h"
#include "common/record.h"
#include "server/membership/members.h"

struct databases;
struct database;

/* All that it points to must outlive the databases. */
struct databases_settings {
	struct timers *timers;
	const struct paths *paths;
	const struct config *config;
	const struct tunables *tunables;
	struct ctdb_statistics *counters;
	struct links *links;
	struct members *members;
};

/* Begins to open and check the persistent databases on disk. */
int databases_new(TALLOC_CTX *mem_ctx, const struct databases_settings *settings,
		  struct databases **databases, struct error *error);

/*
 * Calls `fn` once, from the event loop, when those files have been checked and the damaged ones
 * renewed, or when it is clear that this fails or hangs. It needs no view.
 */
void databases_when_checked(struct databases *dbs, void (*fn)(void *arg), void *arg);

/* Whether no commit of a dead process of that node can still surprise the clients here (I30). */
bool databases_are_settled(const struct databases *dbs, uint32_t pnn);

/* `fn` is called when this node has caught up in a view. There is one watcher, or none with NULL.
 */
void databases_watch(struct databases *dbs, void (*fn)(void *arg), void *arg);

/* While this node catches up, adds to `reason` how far it has come. */
void databases_add_progress(const struct databases *dbs, struct error *reason);

/* The output of GET_LOCKS. */
struct bytes databases_lock_waits(TALLOC_CTX *mem_ctx, const struct databases *dbs);

void databases_measure(const struct databases *dbs, struct metrics *m);

/* To be called when a tunable may have changed. */
void databases_retune(struct databases *dbs);

/* A database lasts until the caller returns to the event loop. */
struct database *databases_find(const struct databases *dbs, uint32_t id);

/* Oldest first. NULL gives the first, and follows the last. */
struct database *databases_next(const struct databases *dbs, const struct database *db);

enum database_kind {
	DB_PERSISTENT,
	DB_REPLICATED,
	DB_VOLATILE,
};

struct database_info {
	uint32_t id;
	const char *name;
	enum database_kind kind;
	uint32_t flags; /* Of enum ctdb_db_flag. */
	const char *path;
	int open_flags;
	uint64_t seqnum; /* Of the last commit. */
};

struct database_info database_info(const struct database *db);
bool database_is_healthy(const struct database *db, struct error *reason);

/* The output of GET_DB_STATISTICS. */
struct bytes database_statistics(TALLOC_CTX *mem_ctx, const struct database *db);
void database_reset_statistics(struct database *db);

/*
 * The calls that take a `struct asker` call it exactly once, perhaps before they return, unless its
 * owner is freed first. It may free the owner, but must not change a database.
 */
struct outcome {
	int code;			  /* 0 or an errno. */
	uint32_t db_id;			  /* Of databases_attach(). */
	const char *reason;		  /* For an errno. */
	const struct ctdb_record *record; /* Of database_call(). */
};

struct asker {
	TALLOC_CTX *owner;
	void (*done)(void *arg, const struct outcome *outcome);
	void *arg;
};

/* Done when the database is on all members, and this node's clients may use it. */
void databases_attach(struct databases *dbs, const char *name, enum database_kind kind,
		      struct asker asker);

/*
 * Replaces all content, and keeps the old in a backup file. `records` is a well-formed run of
 * `rec_data`. If the owner is freed meanwhile, a volatile database may be left half done.
 */
void database_restore(struct database *db, const struct blob *records, struct asker asker);

/* For DB_VOLATILE. */

void database_detach(struct database *db, struct asker asker);

/* CTDB_DB_READONLY allows read-only copies of records. CTDB_DB_STICKY is only shown. */
void database_set_flag(struct database *db, uint32_t flag);

/* Also for the other kinds, whose files count every change anyway. */
void database_enable_seqnum(struct database *db);

struct record_use {
	struct bytes key;
	bool will_lock;
	bool shared;
	pid_t pid;
	unsigned repeats;
};

/* Done when the record is usable here. See records.h for `use`, and for the next four. */
void database_call(struct database *db, const struct record_use *use, struct asker asker);
void database_push(struct database *db, const struct ctdb_record *record, struct asker asker);
int database_update(struct database *db, const struct ctdb_record *record);
void database_hint(struct database *db, struct bytes key);
void database_vacuum(struct database *db, bool full, struct asker asker);

/* For the other kinds. */

/*
 * Gives ESTALE for a commit that has lost to another or may do so, and ECANCELED if its fate is
 * unknown, as when this node's clients are excluded first. In both cases no status can tell the
 * client the truth (I30).
 */
void database_commit(struct database *db, const struct blob *records, bool local_only,
		     struct asker asker);

/* Has an unhealthy database go on with the best copy that is left. */
void database_make_do(struct database *db);

/* For all kinds; traversal.c. */

struct traversal;

/* `records` is a run of `rec_data`. This may keep a share of it, but must not use the databases. */
typedef void (*traversal_fn)(void *arg, const struct blob *records, bool last);

/* Each traversal_next() is answered by one call of `fn`. NULL without memory. */
struct traversal *traversal_new(TALLOC_CTX *owner, struct database *db, bool with_empty,
				traversal_fn fn, void *arg);
void traversal_next(struct traversal *traversal);
