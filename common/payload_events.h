/*
 * The packets of the event socket, which GET_SCRIPT_STATUS carries too. The conventions are those
 * of payload.h. Decoded strings point into the packet, and an absent one is empty.
 */
#pragma once

#include "common/payload.h"

enum event_command {
	EVENT_RUN = 1,
	EVENT_STATUS = 2,
	EVENT_SCRIPT = 3,
};

#define EVENT_FLAG_KEEP_GOING 1

struct event_request {
	uint32_t reqid;
	uint32_t command;
	const char *component;
	const char *name; /* Of the event, or of the script for EVENT_SCRIPT. */

	/* EVENT_RUN */
	const char *args;   /* Separated by blanks. */
	uint32_t timeout_s; /* 0 is no limit. */
	uint32_t flags;

	uint32_t enable; /* EVENT_SCRIPT: 0 or 1. */
};

struct script_status {
	const char *name;
	struct timeval begin, end;
	int32_t result; /* The exit status; -ENOEXEC if disabled, -ETIMEDOUT, or another -errno. */
	const char *output;
};

struct event_status {
	int32_t summary; /* 0, or the result of the last script that failed. */
	uint32_t count;
	struct script_status *scripts;
};

struct event_reply {
	uint32_t reqid;
	uint32_t command;
	int32_t result;		    /* 0 or an errno. */
	struct event_status status; /* For EVENT_STATUS, if the result is 0. */
};

struct bytes event_request_encode(TALLOC_CTX *mem_ctx, const struct event_request *request);

/* Both decoders give EPROTONOSUPPORT for a later version. */
int event_request_decode(struct bytes packet, struct event_request *request);

struct bytes event_reply_encode(TALLOC_CTX *mem_ctx, const struct event_reply *reply);
int event_reply_decode(TALLOC_CTX *mem_ctx, struct bytes packet, struct event_reply *reply);
