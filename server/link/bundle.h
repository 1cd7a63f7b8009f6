/*
 * The paths to one other node. Frames come in on all, and go out on one: the most preferred that
 * answers probes, or that has done so for a while if it has failed before. Each node chooses for
 * itself. The connector brings a session's first connection, and the lower pnn dials the others.
 */
#pragma once

#include "common/payload_links.h"
#include "server/link/identity.h"

struct bundle;

/* Called from the event loop only, or from bundle_drop() and bundle_send(). */
struct bundle_handlers {
	/* It may clear the bundle. */
	void (*frame)(void *arg, struct bytes frame);

	/* Sending may go on. With `afresh`, what has been sent may have been lost. */
	void (*ready)(void *arg, bool afresh);

	/* A connection that this node has dialled is ready for bundle_add(). */
	void (*joined)(void *arg, struct connection *connection);

	/* The last connection is gone. */
	void (*lost)(void *arg);

	/* Another connection would bring the same fault again. */
	void (*broken)(void *arg, const char *reason);

	/* How many bytes the other node has acknowledged so far. */
	uint64_t (*acknowledged)(void *arg);
};

struct bundle *bundle_new(TALLOC_CTX *mem_ctx, const struct identity *self, uint32_t pnn,
			  const struct bundle_handlers *handlers, void *arg);

/*
 * Closes all connections, without a word. From now on further paths join the session `session`. It
 * is 0 if there is none, or the other node's release knows only one connection.
 */
void bundle_reset(struct bundle *bundle, uint64_t session);

/* Takes over the connection, in place of any that its path has. */
void bundle_add(struct bundle *bundle, struct connection *connection);

/* Closes all connections, and logs the reason. */
void bundle_drop(struct bundle *bundle, const char *reason);

/* The one that frames go out on, or NULL. */
const struct connection *bundle_active(const struct bundle *bundle);

/* Returns false if the frame was not taken. `ready` or `lost` follows then. */
bool bundle_send(struct bundle *bundle, const struct iovec *iov, int count);

/* A dial of the connector has failed on that path. */
void bundle_note_problem(struct bundle *bundle, unsigned path, const char *reason);

/* Returns false if there is no such path to the node. */
bool bundle_report(const struct bundle *bundle, unsigned index, struct path_report *report);
