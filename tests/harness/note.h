/* What two harnesses tell each other between the test messages, on the same channel. */
#pragma once

#include "tests/harness/fault.h"
#include "tests/harness/pattern.h"

#define NOTE_VERSION 1
#define NOTE_MAX_SIZE (64 + sizeof(struct error))

enum note_kind {
	NOTE_HELLO,
	NOTE_STATUS, /* Acknowledgement, heartbeat and barrier in one. */
	NOTE_GOODBYE,
};

/* How far a host has come with one peer. */
enum stage {
	STAGE_MEETING,
	STAGE_PINGING,
	STAGE_READY, /* It has timed all its peers, and a flood would no longer disturb it. */
	STAGE_FLOODING,
	STAGE_DONE, /* All that it had to send is acknowledged. */
};

struct note {
	uint32_t version; /* If it is not ours, the rest is zero. */
	enum note_kind kind;
	struct pattern pattern; /* Hello. */
	enum stage stage;	/* Status and goodbye, like the counts. */
	uint64_t sent, received;
	struct fault fault; /* Goodbye. */
};

struct bytes note_encode(const struct note *note, uint8_t buffer[NOTE_MAX_SIZE]);

/* False for all but an intact note. What is no note is meant to be a test message. */
bool note_decode(struct bytes bytes, struct note *note);
