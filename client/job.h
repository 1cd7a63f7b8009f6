/*
 * Requests that take several steps. A step returns an errno to fail the request, or 0. With 0 the
 * request is done, unless the step has named the next one through one of the job_ calls below.
 */
#pragma once

#include "client/internal.h"

struct job;
typedef int (*job_step_fn)(struct job *job, struct error *error);

/* The first member of the request's state. */
struct job {
	struct list link;
	struct tevent_req *req;
	struct ctdb_client *client;
	struct ctdb_db *db;  /* If that is closed, the job fails. */
	const char *purpose; /* Goes before the cause of a failure. */
	bool has_succeeded;  /* Only tidying is left, and a failure of that does not count. */

	struct tevent_req *awaited; /* The step after job_await() takes its result. */
	struct ctdb_reply *reply;   /* For the step after job_exchange(). */

	job_step_fn next;
	bool awaits_reply, takes_any_status;
	struct timer *timer;
	uint64_t pause_ms, deadline_ms;
	const char *cause;
};

/* Gives the zeroed state, or NULL. */
#define job_new(mem_ctx, client, db, type) \
	((type *)job_create(mem_ctx, client, db, sizeof(type), #type))
struct job *job_create(TALLOC_CTX *mem_ctx, struct ctdb_client *client, struct ctdb_db *db,
		       size_t size, const char *type);

/* Runs the first step, and gives what NAME_send() returns. A NULL `purpose` is lack of memory. */
struct tevent_req *job_start(struct job *job, job_step_fn first, const char *purpose);

/* Runs a step from a callback of the job's own, instead of the one that was to come. */
void job_resume(struct job *job, job_step_fn step);

/* `req` is a child of the job, or NULL for lack of memory. */
int job_await(struct job *job, struct tevent_req *req, job_step_fn next, struct error *error);

/* Sends a control or a call. A status other than 0 fails the job, unless `any_status`. */
int job_exchange(struct job *job, struct packet packet, bool any_status, job_step_fn next,
		 struct error *error);
struct packet control_packet(uint32_t node, uint32_t opcode, struct bytes data);
int reply_refusal(const struct ctdb_reply *reply, struct error *error);

/* Waits a little, and longer each time. Gives ETIMEDOUT, saying `why`, once the time is over. */
int job_pause(struct job *job, job_step_fn next, const char *why, struct error *error);

/* Waits for job_resume(). `expired` runs if the client's timeout passes first. */
void job_idle(struct job *job, job_step_fn expired);

int job_result(struct tevent_req *req, struct error *error);

/* Runs the event loop until `req`, which may be NULL, has ended; gives its result. */
int job_wait(struct tevent_req *req, struct tevent_context *ev, struct error *error);
