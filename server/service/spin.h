/*
 * Keeps the event loop awake for a moment during an exchange of single packets. Waking a sleeping
 * core takes longer than all else in a round trip. An idle daemon never spins, nor a busy one,
 * nor one with a single core.
 */
#pragma once

#include <talloc.h>
#include <tevent.h>

#include "common/payload.h"

struct spin;

/* Returns NULL with errno set. */
struct spin *spin_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev);

/* To be called after each turn of the loop, with the daemon's counters. */
void spin_note(struct spin *spin, const struct ctdb_statistics *counters);
