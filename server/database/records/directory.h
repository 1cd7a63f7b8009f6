/* What a home knows of its keys: a table by their digests, of 32 bytes an entry. */
#pragma once

#include <talloc.h>

#include "common/digest.h"

enum entry_state {
	ENTRY_FREE,
	ENTRY_ORPHAN,	/* Only copies have been reported. `pnn` has the newest, with `rsn`. */
	ENTRY_REPORTED, /* `pnn` has reported that it owns the record. */
	ENTRY_PROMISED, /* `pnn` is the last in the queue, with `ticket`. */
};

struct entry {
	struct digest key;
	uint64_t rsn;
	uint32_t ticket;
	uint16_t pnn;
	uint16_t state;
};

struct directory;

struct directory *directory_new(TALLOC_CTX *mem_ctx);

/* An entry lasts until the next one is added or removed. */
struct entry *directory_find(const struct directory *directory, struct digest key);

/* Finds the entry, or adds one whose state the caller has to set. NULL without memory. */
struct entry *directory_enter(struct directory *directory, struct digest key);

void directory_remove(struct directory *directory, struct entry *entry);
