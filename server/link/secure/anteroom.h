/* Bounds the incoming connections of one endpoint that have yet to authenticate. */
#pragma once

#include "common/address.h"
#include "common/list.h"

#define ANTEROOM_SEATS 128
#define ANTEROOM_SEATS_PER_HOST 32

/* Inside its connection, on the anteroom's list from the oldest to the newest. */
struct visitor {
	struct list link;
	const union address *peer;
	bool has_key; /* Its hello was made with a key of ours, though it may be a replay. */
};

/*
 * Seats a visitor. Returns NULL, or another who must go: of the same host if that has too many, and
 * the oldest that has shown no key, or else the oldest.
 */
struct visitor *anteroom_enter(struct list *anteroom, struct visitor *newcomer);
