/*
 * The daemon's side of the keeper: a child process that holds the cluster lock and reads and
 * writes the note, so that the daemon never waits for shared storage. The keeper lets go by
 * itself when the daemon dies, or gives it no order for `patience_ms`.
 */
#pragma once

#include "common/error.h"
#include "common/timer.h"
#include "common/util.h"

#define KEEPER_MAX_NOTE 1024

struct keeper;

enum keeper_result {
	KEEPER_HELD,   /* The lock was ours at some moment after the order was given. */
	KEEPER_BUSY,   /* Someone else has it. Only for keeper_take(). */
	KEEPER_FAILED, /* It is not ours, or no longer, and the keeper has let go. */
};

/* `note` is what keeper_take() has found, if anything. `reason` goes with KEEPER_FAILED. */
typedef void (*keeper_answer_fn)(void *arg, enum keeper_result result, struct bytes note,
				 const char *reason);

struct keeper_settings {
	struct timers *timers;
	const char *lock;      /* A path, or "!command arguments". */
	const char *note_path; /* NULL for none. */
	uint64_t patience_ms;
	keeper_answer_fn answer;
	void *arg;
};

/* Copies the strings. Freeing the keeper lets go of the lock. */
int keeper_new(TALLOC_CTX *mem_ctx, const struct keeper_settings *settings, struct keeper **keeper,
	       struct error *error);

/*
 * One order at a time. Each of these three gets exactly one answer, from the event loop, even if
 * the keeper dies or its storage hangs.
 */
void keeper_take(struct keeper *keeper);
void keeper_check(struct keeper *keeper);

/* Checks the lock, replaces the note durably and atomically, and checks again. */
void keeper_write_note(struct keeper *keeper, struct bytes note);

/*
 * Gets no answer; the next order may follow at once. If an order is still unanswered, its answer
 * comes all the same, is not KEEPER_HELD, and has to be awaited before the next.
 */
void keeper_release(struct keeper *keeper);
