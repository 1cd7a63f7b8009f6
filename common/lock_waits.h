/* Who waits for a lock on a database file, and who holds it: what `ctdb locks` shows. */
#pragma once

#include "common/record.h"

#define LOCK_WHOLE_FILE UINT32_MAX
#define LOCK_KEY_SHOWN 128
#define LOCK_WAITS_SHOWN 1000

enum lock_waiter {
	WAITER_CLIENT, /* The id is its pid. */
	WAITER_NODE,   /* The id is its pnn. */
	WAITER_SCAN,
	WAITER_COMMIT,
	WAITER_EMPTYING,
	WAITER_KINDS,
};

#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

struct lock_holder {
	int32_t pid; /* 0 if unknown. */
	char command[16];
};

/* This is its form on the wire. */
struct lock_wait {
	uint64_t waited_ms;
	uint32_t chain;
	uint32_t waiter, waiter_id;
	struct lock_holder holder;
	uint32_t key_size; /* 0 if no key is wanted. It may be more than is shown. */
	uint8_t key[LOCK_KEY_SHOWN];
	char db_name[CTDB_MAX_DB_NAME + 4];
};

/* The output of GET_LOCKS. */
struct lock_waits {
	uint32_t version;
	uint32_t count, omitted;
	uint32_t unused;
	struct lock_wait waits[];
};

#pragma GCC diagnostic pop

/* The process that has this thread. */
struct lock_holder lock_holder_of(pid_t thread);

struct lock_text {
	char text[900];
};

/* As "pid 7 (smbd)"; and the whole wait, as a sentence without its full stop. */
struct lock_text lock_holder_text(const struct lock_holder *holder);
struct lock_text lock_wait_text(const struct lock_wait *wait);

/* An empty list with room for LOCK_WAITS_SHOWN, or NULL without memory. */
struct lock_waits *lock_waits_new(TALLOC_CTX *mem_ctx);
struct bytes lock_waits_bytes(const struct lock_waits *list);

/* As in payload.h. All names come out printable, and all waiters of a known kind. */
int lock_waits_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct lock_waits **list);
