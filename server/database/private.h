/* Shared by the files that databases.h lists. */
#pragma once

#include "common/list.h"
#include "common/log.h"
#include "common/map.h"
#include "common/protocol.h"
#include "server/database/clerk/clerk.h"
#include "server/database/commits/commits.h"
#include "server/database/databases.h"
#include "server/database/hot_keys.h"
#include "server/database/post.h"
#include "server/database/records/records.h"

struct database {
	struct databases *dbs;
	struct list link;
	struct map_entry entry; /* By id. */
	uint32_t id;
	const char *name;
	enum database_kind kind;
	uint32_t flags;
	bool wants_seqnum;
	struct list jobs;
	struct list tenant_jobs; /* Those that an exclusion cancels. */
	struct ctdb_db_statistics counters;

	/* catalog.c */
	struct nodeset defined_by; /* In this epoch. */
	bool confirmed;		   /* All members have had it, so clients may know it. */
	bool usable;		   /* Since this node's clients were let in. */

	/* checkup.c */
	bool unchecked;

	/* volatile.c */
	const char *path;
	struct shelf *shelf;
	struct records *records;
	struct timer *wake;
	struct hot_keys *hot_keys;
	uint32_t announced_seqnum;
	bool used; /* The file may have records. */
	bool resists_emptying;

	/* copied.c */
	struct replica *replica;
	struct commits *commits;
	bool logged_unhealthy;
};

struct databases {
	struct databases_settings settings;
	uint32_t pnn;
	struct post *post;
	struct clerk *clerk;
	struct map *by_id;
	struct list all;
	unsigned count;
	struct log_limit failures, slow;
	struct histogram call_times, commit_times, lock_times;

	struct timer *vacuum_tick, *seqnum_tick;
	uint64_t vacuum_ms, seqnum_ms;
	unsigned vacuum_ticks;

	/* checkup.c */
	struct {
		struct timer *review;
		unsigned rounds;
		bool interrupted;
		void (*fn)(void *arg);
		void *arg;
	} checkup;

	/* epochs.c */
	uint64_t epoch; /* Of the last view. */
	struct roster roster;
	enum {
		EPOCH_NONE,
		EPOCH_EMPTYING, /* The volatile files have to be emptied before it begins. */
		EPOCH_RUNNING,
		EPOCH_CLOSED, /* See mixed.c. */
	} state;
	struct nodeset all_defined_by;
	bool incomplete; /* A database of this epoch could not be created here. */
	bool settled, tenant, serving, evicting;
	uint64_t chore_since_ms;
	struct timer *chores;
	void (*watcher)(void *arg);
	void *watcher_arg;

	/* attach.c and detach.c */
	struct list attaches, detaches, disposals;

	/* blockage.c */
	struct {
		struct timer *patrol;
		uint64_t told_ms;
		const char *script_path; /* NULL if there is none. */
		const char **environment;
		struct program *script;
	} blockage;

	/* trouble.c */
	struct timer *recover;
	struct error trouble, overdue;
	uint64_t trouble_since_ms, pause_ms;
};

/* The file of a database that has been detached, until it is empty. */
struct disposal {
	struct list link;
	struct databases *dbs;
	const char *name;
	struct shelf *shelf;
	struct timer *retry;
	uint64_t since_ms;
	struct nodeset askers; /* Of this epoch. */
};

/* Someone who waits for the outcome of something. It is a talloc child of the asker's owner. */
struct job {
	struct list link;
	struct asker asker;
};

/* A call or a commit, whose duration is counted. */
struct timed_job {
	struct job job;
	struct database *db;
	uint64_t began_ns;
};

/* job.c. `size` is that of a struct which begins with the job. Without memory, the asker is told.
 */
void *job_new(struct list *jobs, struct asker asker, size_t size);
void job_finish(struct job *job, struct outcome outcome);
void job_fail(struct job *job, int code, const char *reason);
void jobs_fail_all(struct list *jobs, int code, const char *reason);

struct timed_job *timed_job_new(struct database *db, struct list *jobs, struct asker asker);

/* Counts its time so far, and logs it if that is beyond LogLatencyMs. */
void timed_job_count(const struct timed_job *job);

/* Fits the callbacks that take only the job. */
void job_succeed(void *job);

static inline struct database *database_of(struct list *link)
{
	return list_entry(link, struct database, link);
}

static inline uint32_t tunable(const struct databases *dbs, enum tunable which)
{
	return dbs->settings.tunables->values[which];
}

static inline uint64_t traverse_patience_ns(const struct databases *dbs)
{
	return tunable(dbs, TUNABLE_TRAVERSE_TIMEOUT) * UINT64_C(1000000000);
}

static inline enum lane lane_of(enum database_kind kind)
{
	return kind == DB_VOLATILE ? LANE_RECORDS : LANE_COMMITS;
}

/* databases.c. To those of `nodes` that are not this one. */
void databases_tell(struct databases *dbs, struct nodeset nodes, struct post_address to,
		    struct bytes message);

/* checkup.c */
int checkup_start(struct databases *dbs);
void checkup_open(struct database *db);
void checkup_on_report(struct database *db);
void checkup_on_overdue(struct databases *dbs);
void checkup_on_clerk_lost(struct databases *dbs);

/* epochs.c */
int epochs_start(struct databases *dbs);
void epochs_include(struct database *db);

/* To be called when a database may have caught up. Not from inside a machine. */
void epochs_review(struct databases *dbs);

/* mixed.c */
void mixed_start(struct databases *dbs);
void mixed_on_caught_up(struct databases *dbs);

/* Returns whether the databases may be opened in the view. */
bool mixed_make_roster(const struct databases *dbs, const struct view *view, struct roster *roster);

/* catalog.c */
int catalog_load(struct databases *dbs, struct error *error);
int catalog_add(struct databases *dbs, const char *name, enum database_kind kind,
		struct error *error);
void catalog_remove(struct database *db, const char *reason);
void catalog_announce(struct database *db);
int catalog_on_define(struct databases *dbs, uint32_t from, struct bytes message);

/* attach.c */
void attaches_review(struct databases *dbs);

/* detach.c */
void detach_here(struct database *db);
void detaches_cancel(struct databases *dbs);
void detach_on_order(struct databases *dbs, const struct post_address *from);
void detach_on_answer(struct databases *dbs, const struct post_address *from);

/* blockage.c */
int blockage_start(struct databases *dbs);

/* trouble.c */
int trouble_start(struct databases *dbs);
void trouble_raise(struct databases *dbs, const char *reason);
void trouble_on_overdue(struct databases *dbs, const char *reason);

/* volatile.c */
int volatile_open(struct database *db, struct error *error);
void volatile_announce_seqnum(struct database *db);
void volatile_on_seqnum(struct database *db);

/* Leaves the epoch. Returns false while a lock keeps the file from being emptied. */
bool volatile_empty(struct database *db);

/* refill.c */
void refill_start(struct database *db, const struct blob *records, struct job *job);

/* copied.c */
int copied_open(struct database *db, struct error *error);
void copied_restore(struct database *db, const struct blob *records, struct job *job);
