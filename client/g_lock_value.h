/* The values in g_lock.tdb, of which smbd and CTDB's own tools have a layout each. */
#pragma once

#include "common/payload.h"

/* How Samba names a process. */
struct server_id {
	uint64_t pid;
	uint32_t task;
	uint32_t pnn;
	uint64_t unique;
};

/* As `unique`: whoever wants to know if the process lives is to go by its pid alone. */
#define SERVER_ID_UNVERIFIED UINT64_MAX

/* An smbd that waits for a change of the record. */
struct g_lock_watcher {
	struct server_id id;
	uint64_t instance;
};

/* One talloc object. */
struct g_lock_value {
	struct server_id *holders; /* Exclusive and shared ones. */
	size_t holder_count;
	struct g_lock_watcher *watchers;
	size_t watcher_count;
	struct bytes rest; /* What smbd keeps after the exclusive holder; points into the input. */
};

/* Reads either layout. Gives EBADMSG if it is neither, or ENOMEM. */
int g_lock_value_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct g_lock_value **result);

/* `value` with another exclusive holder, or with none. `data` is NULL without memory. */
struct bytes g_lock_value_encode(TALLOC_CTX *mem_ctx, const struct g_lock_value *value,
				 const struct server_id *holder);
