/*
 * The daemon's side of the clerk: a child process that has the persistent and replicated files
 * open, and does all that waits for their locks or for the disk. It carries orders out in turn.
 */
#pragma once

#include "common/config.h"
#include "common/timer.h"
#include "server/database/commits/copy.h"

struct clerk;

/* One database in the clerk's hands. Freeing it closes the file, and cancels its report. */
struct replica;

/* For main(), like child_main(). */
bool clerk_main(int argc, const char *const *argv, int *status);

struct clerk_settings {
	struct timers *timers;
	const struct config *config; /* Must outlive the clerk. */
	uint32_t pnn;
	uint32_t patience_ms; /* For an order without records; those with many get more. */

	/* Called from the event loop when an order is overdue, and with NULL when it has ended. */
	void (*overdue)(void *arg, const char *reason);

	/* The process has died. Its orders fail next, and the next order starts another. */
	void (*lost)(void *arg, const char *reason);
	void *arg;
};

/* The process is started when it is first needed. The replicas have to be freed first. */
struct clerk *clerk_new(TALLOC_CTX *mem_ctx, const struct clerk_settings *settings);

struct clerk_work {
	const char *db_name; /* NULL, and all else 0, while it is idle. */
	uint64_t since_ms;
	pid_t pid;
	pid_t blocker; /* A process that has the file locked, or 0. */
};

struct clerk_work clerk_work(const struct clerk *clerk);

/* The names of the persistent databases that this node has, or has had: a talloc array. */
int clerk_list(struct clerk *clerk, TALLOC_CTX *mem_ctx, char ***names, struct error *error);

/* Called from the event loop, once for each order. It may give the next, or free the replica. */
typedef void (*replica_report_fn)(void *arg, const struct copy_report *report);

struct replica_settings {
	const char *name;
	bool persistent; /* Else replicated: it starts out empty, and nothing is synced. */
	uint32_t chain_count;
	replica_report_fn report;
	void *arg;
};

/* The file is opened, checked and if need be created by the first COPY_REVIEW. */
struct replica *replica_new(TALLOC_CTX *mem_ctx, struct clerk *clerk,
			    const struct replica_settings *settings);

/* One at a time. After COPY_FAILED or `lost`, all orders fail until a COPY_REVIEW has not. */
void replica_order(struct replica *replica, const struct copy_order *order);

const char *replica_path(const struct replica *replica);

/* The TDB flags with which clients are to open the file. */
int replica_open_flags(const struct replica *replica);

/* `code` is 0 or an errno, for which `reason` is the text. */
typedef void (*clerk_kept_fn)(void *arg, int code, const char *reason);

/*
 * Keeps what a restore is about to replace in a volatile database, as COPY_RESTORE does for the
 * others. `fn` is called from the event loop, unless `owner` is freed first or this fails.
 */
int clerk_keep(struct clerk *clerk, TALLOC_CTX *owner, const char *name, const struct blob *records,
	       clerk_kept_fn fn, void *arg);
