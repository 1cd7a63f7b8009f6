/* The membership file. A thread writes it, so that a slow disk never holds up the heartbeats. */
#pragma once

#include <tevent.h>

#include "common/error.h"
#include "server/membership/machine/view.h"

struct store;

typedef void (*store_saved_fn)(void *arg, bool success);

/*
 * Reads `directory`/membership.PNN into `record`. A missing file gives a zeroed one, and so does
 * a damaged file, which is set aside: the node then has no vote until it is admitted again.
 */
int store_open(TALLOC_CTX *mem_ctx, struct tevent_context *ev, const char *directory, uint32_t pnn,
	       store_saved_fn fn, void *arg, struct store **store, struct record *record,
	       struct error *error);

/* One at a time. Failures are logged. */
void store_save(struct store *store, const struct record *record);
