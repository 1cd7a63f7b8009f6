/* The first message in each direction of a connection: a hello, then a welcome or a refusal. */
#pragma once

#include "common/error.h"
#include "common/util.h"
#include "server/link/lane.h"

/* The versions of the protocol between nodes that this release speaks. */
#define LINK_VERSION_MIN 1
#define LINK_VERSION_PATHS 2
#define LINK_VERSION_MAX 2

#define GREETING_MAX_TERMS (20 * KIB)
#define GREETING_MAX_SIZE (GREETING_MAX_TERMS + KIB)

enum greeting_type {
	GREETING_HELLO = 1,
	GREETING_WELCOME,
	GREETING_CROSSED, /* Both have dialled, and the other connection is the one to keep. */
	GREETING_REFUSAL,
	GREETING_JOIN, /* In place of a hello: a further path for the session that it names. */
};

struct greeting {
	uint32_t type;
	uint32_t min_version, max_version;
	uint32_t from_pnn, to_pnn;
	uint64_t incarnation; /* Random for each start of the sender. */
	uint64_t serial;      /* Counts the sender's greetings, which tells a late one. */
	uint64_t session;     /* The sender's session with the receiver, or 0. */
	uint64_t received[LANE_COUNT];
	struct error reason; /* Of a refusal. */
	struct bytes terms;  /* The settings of the layers above, which the receiver may refuse. */
};

struct bytes greeting_encode(const struct greeting *greeting, uint8_t buffer[GREETING_MAX_SIZE]);

/* Points into `bytes`. Ignores further lanes and trailing bytes, which later versions may add. */
int greeting_decode(struct bytes bytes, struct greeting *greeting, struct error *error);
