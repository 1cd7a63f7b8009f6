/* The chains of one shelf that are awaited: by porters, or for want of those by polling. */
#pragma once

#include "common/timer.h"
#include "server/database/records/shelf.h"
#include "server/database/shelf/file.h"

struct waits;

/* Calls the shelf's `ready`. Returns NULL with errno set. */
struct waits *waits_new(TALLOC_CTX *mem_ctx, struct timers *timers, struct shelf_file *file,
			struct shelf *shelf);

void waits_add(struct waits *waits, uint32_t chain);
bool waits_include(const struct waits *waits, uint32_t chain);
bool waits_are_pending(const struct waits *waits);
