/* What the library's files share. */
#pragma once

#include "client/client.h"
#include "common/list.h"
#include "common/packet.h"

struct ctdb_db;

struct ctdb_client {
	struct tevent_context *ev;
	struct timers *timers;
	const char *socket;
	struct stream *stream; /* NULL while there is no connection. */
	struct error loss;     /* Why there is none. */
	uint32_t pnn;
	uint64_t timeout_ms;

	uint32_t last_reqid;
	struct list controls; /* Those that await a reply, oldest first. */
	struct map *controls_by_reqid;

	struct list listeners;
	struct map *srvids;
	struct map *tunnels;
	size_t srvid_count;

	struct list databases;
	struct list jobs; /* Oldest first. */

	ctdb_disconnect_fn disconnected;
	void *disconnected_arg;
	ctdb_drained_fn drained;
	void *drained_arg;
	ctdb_progress_fn progressed;
	void *progressed_arg;
};

/* client.c */

/* The client starts out without a connection. Returns NULL with errno set. */
struct ctdb_client *client_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev);

/* Takes over the connected `fd`, also on failure. */
int client_attach(struct ctdb_client *client, int fd);

int client_write(struct ctdb_client *client, const struct packet *packet);

void client_progress(const struct ctdb_client *client, const char *step, size_t done, size_t total);

/* control.c */

/* Sends a control or a call that has a reply, which ctdb_control_recv() gives. */
struct tevent_req *exchange_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client,
				 struct packet packet);
void controls_on_reply(struct ctdb_client *client, const struct packet *packet);
void controls_fail_all(struct ctdb_client *client, int code, const char *reason);

/* database.c */
void databases_close_all(struct ctdb_client *client);

/* job.c */

/* Those that work on `db`, or all if that is NULL. */
void jobs_fail_all(struct ctdb_client *client, const struct ctdb_db *db, int code,
		   const char *reason);

/* listener.c */
void listeners_on_message(struct ctdb_client *client, const struct packet *packet);
void listeners_on_tunnel(struct ctdb_client *client, const struct packet *packet);
void listeners_detach_all(struct ctdb_client *client);

/* request.c */

/* Ends `req` with `code`, keeping a copy of the cause in `*kept`. */
void request_fail(struct tevent_req *req, const char **kept, int code, const char *cause);

/* 0 if `req` has succeeded; otherwise its errno, and the cause that was `kept`. */
int request_result(struct tevent_req *req, const char *kept, struct error *error);

/* Runs the event loop until `req`, which may be NULL for lack of memory, has ended. */
int request_wait(struct tevent_req *req, struct tevent_context *ev, struct error *error);
