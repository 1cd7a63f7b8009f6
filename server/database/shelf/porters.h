/*
 * Porters are threads that wait for a chain on behalf of the event loop, and hold it while the loop
 * works. All files of the process share them. They touch neither talloc nor libtdb.
 */
#pragma once

#include <talloc.h>
#include <tevent.h>

#include "server/database/shelf/file.h"

#define PORTERS_MAX 200

/* The orders for one file. Freeing this calls them off, but may not be done from a callback. */
struct porters;

struct porters_callbacks {
	void (*held)(void *arg, uint32_t chain);
	void (*released)(void *arg, uint32_t chain); /* Follows at once. */
	void *arg;
};

/* Returns NULL with errno set. */
struct porters *porters_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev, struct shelf_file *file,
			    const struct porters_callbacks *callbacks);

/* Returns false if no thread is to be had. Until `released`, the caller leaves the chain alone. */
bool porters_send(struct porters *porters, uint32_t chain);
