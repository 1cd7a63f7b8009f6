/* What a node announces in each greeting: its guard's hash, and the settings that must agree. */
#pragma once

#include "common/config.h"
#include "common/nodes.h"
#include "server/membership/guard/guard.h"

struct terms {
	const uint8_t *guard_hash;
	uint32_t failure_timeout_ms;
	const char *lock; /* Empty for none, and likewise the note. */
	const char *note;
	struct node_list *nodes;
};

struct bytes terms_encode(TALLOC_CTX *mem_ctx, const struct terms *terms);

/* Points into `bytes`, and allocates `nodes`. */
int terms_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct terms *terms, struct error *error);

/* Names the first difference between the terms of two nodes. */
int terms_compare(const struct terms *a, uint32_t a_pnn, const struct terms *b, uint32_t b_pnn,
		  struct error *error);
