/*
 * The client library: one connection to the local ctdbd, driven by tevent.
 *
 * Calls return 0 or a positive errno, and on failure put the cause in `error`. NAME_send() starts
 * a request, or returns NULL without memory; freeing the request cancels it; NAME_recv() gives its
 * result. Plain NAME() does both, running the event loop in between, so no callback may call it.
 *
 * Any callback may free the client, a listener or a request. The event context must outlive all
 * three. `node` is a pnn, CTDB_CURRENT_NODE or, where no reply is due, a CTDB_BROADCAST_ address.
 */
#pragma once

#include <talloc.h>
#include <tevent.h>

#include "common/error.h"
#include "common/protocol.h"
#include "common/util.h"

/* The connection. Freeing it drops what is still queued, and fails requests with ECANCELED. */
struct ctdb_client;

/*
 * A NULL `socket` is the daemon's usual one. `timeout_ms` limits the connecting and every later
 * request, which then fails with ETIMEDOUT; 0 is no limit.
 */
struct tevent_req *ctdb_connect_send(TALLOC_CTX *mem_ctx, struct tevent_context *ev,
				     const char *socket, uint64_t timeout_ms);
int ctdb_connect_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx, struct ctdb_client **client,
		      struct error *error);
int ctdb_connect(TALLOC_CTX *mem_ctx, struct tevent_context *ev, const char *socket,
		 uint64_t timeout_ms, struct ctdb_client **client, struct error *error);

/* The number of the node that the client is connected to. */
uint32_t ctdb_pnn(const struct ctdb_client *client);

/* Applies to the requests that start from now on. */
void ctdb_set_timeout(struct ctdb_client *client, uint64_t timeout_ms);

/* Called once, if the connection is lost. Pending and later requests fail with ENOTCONN. */
typedef void (*ctdb_disconnect_fn)(void *arg, const char *reason);
void ctdb_on_disconnect(struct ctdb_client *client, ctdb_disconnect_fn fn, void *arg);

/*
 * Called now and then by ctdb_replace_db() and ctdb_db_read_file(), and must not use the client.
 * `done` and `total` count bytes; `total` is 0 where it is not known, and both are 0 for a step
 * that has no measure.
 */
typedef void (*ctdb_progress_fn)(void *arg, const char *step, size_t done, size_t total);
void ctdb_on_progress(struct ctdb_client *client, ctdb_progress_fn fn, void *arg);

/*
 * Output. Sending never blocks: packets are copied to a queue without limit, and go out together
 * before the event loop next sleeps. To pace a flood, send while ctdb_queued() is below a limit
 * of your choice, and go on from the callback, which runs whenever the queue has shrunk.
 * Calls that only queue fail with EMSGSIZE above CTDB_MAX_PACKET, or with ENOTCONN.
 */
typedef void (*ctdb_drained_fn)(void *arg);
size_t ctdb_queued(const struct ctdb_client *client);
void ctdb_on_drained(struct ctdb_client *client, ctdb_drained_fn fn, void *arg);

/* Blocks until the local daemon has taken all that was sent. Any reply from it proves the same. */
int ctdb_flush(struct ctdb_client *client, struct error *error);

/* Controls. */

struct ctdb_request {
	uint32_t node;
	uint32_t opcode;
	uint32_t flags;
	uint64_t srvid;
	struct bytes data;
};

/* One talloc object. */
struct ctdb_reply {
	int32_t status; /* Its meaning depends on the control; as a rule -1 is failure. */
	struct bytes data;
	const char *text; /* The daemon's words for a failure; empty if it gave none. */
};

/* Any reply is success, whatever its status. A broadcast or the NOREPLY flag gives EINVAL. */
struct tevent_req *ctdb_control_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client,
				     const struct ctdb_request *request);
int ctdb_control_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx, struct ctdb_reply **reply,
		      struct error *error);
int ctdb_control(TALLOC_CTX *mem_ctx, struct ctdb_client *client,
		 const struct ctdb_request *request, struct ctdb_reply **reply,
		 struct error *error);

/* Queues a control that the daemon does not answer, not even if it fails. */
int ctdb_post_control(struct ctdb_client *client, const struct ctdb_request *request);

/* Messages and tunnels. */

/* The registration of a srvid or a tunnel. Freeing it deregisters; no callback comes after. */
struct ctdb_listener;

/* `data` lasts until the callback returns or frees the client. */
typedef void (*ctdb_message_fn)(void *arg, uint64_t srvid, struct bytes data);

/*
 * Messages may come before the request completes. A client has one listener for each srvid, or
 * else a single one for CTDB_SRVID_ALL; a further one gives EEXIST.
 */
struct tevent_req *ctdb_listen_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint64_t srvid,
				    ctdb_message_fn fn, void *arg);
int ctdb_listen_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx, struct ctdb_listener **listener,
		     struct error *error);
int ctdb_listen(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint64_t srvid, ctdb_message_fn fn,
		void *arg, struct ctdb_listener **listener, struct error *error);

/* Queues a message. If nobody listens, it is dropped without notice. */
int ctdb_post_message(struct ctdb_client *client, uint32_t node, uint64_t srvid, struct bytes data);

struct ctdb_tunnel_packet {
	uint64_t id;
	uint32_t node;	/* The pnn at the other end, so that a packet can be answered as it is. */
	uint32_t reqid; /* This and the flags are for the two ends to use. */
	uint32_t flags;
	struct bytes data;
};

typedef void (*ctdb_tunnel_fn)(void *arg, const struct ctdb_tunnel_packet *packet);

/* An id has one owner on each node; a second gets EEXIST. Both ends must open the tunnel. */
struct tevent_req *ctdb_tunnel_open_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client,
					 uint64_t id, ctdb_tunnel_fn fn, void *arg);
int ctdb_tunnel_open_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx,
			  struct ctdb_listener **listener, struct error *error);
int ctdb_tunnel_open(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint64_t id,
		     ctdb_tunnel_fn fn, void *arg, struct ctdb_listener **listener,
		     struct error *error);

int ctdb_post_tunnel(struct ctdb_client *client, const struct ctdb_tunnel_packet *packet);
