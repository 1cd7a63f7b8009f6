/*
 * The daemon's side, among its own files:
 *
 *   clerk.c    the process, and the queue of jobs for it
 *   replica.c  turns orders into jobs
 *   listing.c  finds the databases on disk
 */
#pragma once

#include "common/list.h"
#include "server/database/clerk/clerk.h"
#include "server/database/clerk/parcel.h"

struct clerk {
	struct clerk_settings settings;
	struct child *child; /* Both NULL while there is no process. */
	struct channel *channel;
	uint64_t last_id;

	struct list jobs;
	struct timer *next_job;

	/* About the request that the process has, whose job may have been cancelled since. */
	bool busy, overdue;
	size_t request_size;
	uint64_t sent_ms;
	pid_t blocker;
	char name[CTDB_MAX_DB_NAME + 1];
	struct timer *deadline;
};

/* Lies inside a talloc object, whose destructor has to take it off the queue. */
struct job {
	struct list link;
	enum clerk_message kind;
	uint64_t id;
	struct request request;
	struct blob *records;

	/* Called from the event loop, and may free the job. */
	void (*done)(struct job *job, const struct answer *answer, const struct blob *dump);

	bool sent;
	int code; /* If set, the job fails for `reason` when its turn comes. */
	struct error reason;
};

void clerk_submit(struct clerk *clerk, struct job *job);
void clerk_close_file(struct clerk *clerk, uint64_t id);
