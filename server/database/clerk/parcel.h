/* What passes between the daemon and the clerk. Both are one program, so it has no version. */
#pragma once

#include "common/record.h"
#include "server/database/clerk/stamp.h"
#include "server/membership/channel.h"

#define CLERK_NAME "ctdbd-clerk"

enum clerk_arg {
	CLERK_ARG_PERSISTENT_DIRECTORY,
	CLERK_ARG_VOLATILE_DIRECTORY,
	CLERK_ARG_STATE_DIRECTORY,
	CLERK_ARG_PNN,
	CLERK_ARG_COUNT,
};

enum clerk_message {
	/* From the daemon. `number` names the replica. The first two are parcels of a request. */
	CLERK_ORDER,
	CLERK_KEEP,
	CLERK_CLOSE,

	/* From the clerk. */
	CLERK_ANSWER,  /* A parcel of an answer, one for each request. */
	CLERK_WORKING, /* It has `number` bytes to get through. */
	CLERK_LOG,     /* A line of level `code`. */
	CLERK_BLOCKED, /* The process `number` has a lock on the file at hand; 0 if none has. */
	CLERK_CHOKED,  /* It is crashing over the file that it reads. */
};

/* What the daemon remembers of a copy, for a clerk that has to take over from a dead one. */
struct memo {
	struct stamp stamp;
	uint32_t chain_count;
	bool opened;
	bool failed; /* The last order has. */
	bool choked; /* Reading the file has killed a clerk. */
};

struct request {
	enum copy_task task;
	struct standing standing;
	struct memo memo;
	bool persistent;
	char name[CTDB_MAX_DB_NAME + 1];
};

struct answer {
	int code; /* 0, or the errno of COPY_FAILED. */
	bool stale;
	struct copy_version version;
	uint32_t chain_count;
	struct stamp stamp;
	struct error reason;
};

/* A head and records. Those that do not fit the message go in a memory file. */
struct parcel {
	struct channel_message message;
	int fd;
	uint8_t data[CHANNEL_MAX_DATA];
};

/* Fills in all but the message's kind and number. After success, parcel_release() is due. */
int parcel_pack(struct parcel *parcel, struct bytes head, struct bytes records,
		struct error *error);
void parcel_release(struct parcel *parcel);

/* Closes the message's descriptor. The head is filled in also on failure. */
int parcel_unpack(TALLOC_CTX *mem_ctx, const struct channel_message *message, void *head,
		  size_t head_size, struct blob **records, struct error *error);
