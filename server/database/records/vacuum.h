/* Shared by the two halves of vacuuming: the owner's in vacuum.c, the others' in burial.c. */
#pragma once

#include "server/database/records/private.h"

/* What a node says of one key. The highest of all nodes counts. */
enum finding {
	FOUND_NOTHING,
	FOUND_COPY,
	FOUND_OBSTACLE,
};

/* Whether an older value could still get from this node to a place where it would do harm. */
static inline bool stands_in_the_way(const struct records *r, struct bytes key)
{
	return r->term->leaving || copies_are_out(r, key) || walks_cover(r, key);
}
