/* Decides which test messages go to one peer and when, and measures them. It does no I/O. */
#pragma once

#include "tests/harness/options.h"
#include "tests/harness/pattern.h"

struct volume {
	uint64_t messages, bytes;
};

enum sender_phase {
	SENDER_IDLE,
	SENDER_PINGS, /* One message at a time, each timed until it is acknowledged. */
	SENDER_FLOOD, /* As many as the window allows. */
};

/* Others only read it. */
struct sender {
	const struct options *options;
	struct pattern pattern;
	uint8_t *buffer;
	struct bytes next; /* In the buffer; `data` is NULL until it is made. */

	enum sender_phase phase;
	uint64_t started_ns;
	uint64_t remaining; /* Messages that the phase may still send. */
	struct volume sent, acknowledged;

	uint64_t ping_sent_ns;
	uint64_t *round_trips_ns;
	size_t round_trips;

	struct volume flood; /* Acknowledged, within flood_ns. */
	uint64_t flood_ns;
};

/* Returns NULL without memory. */
struct sender *sender_new(TALLOC_CTX *mem_ctx, const struct options *options, uint64_t seed);

/* The sender must be idle. It is so again once the phase is over and all is acknowledged. */
void sender_start(struct sender *sender, enum sender_phase phase, uint64_t now_ns);

/* The message to send now, if any. It stays the same until sender_sent(). */
bool sender_peek(struct sender *sender, struct bytes *message);
void sender_sent(struct sender *sender);

/* The peer has `count` messages in all. False if that cannot be. */
bool sender_acknowledge(struct sender *sender, uint64_t count, uint64_t now_ns);
