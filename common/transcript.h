/* Reads what a program writes into a pipe: logs it line by line, and keeps the end of it. */
#pragma once

#include <talloc.h>
#include <tevent.h>

struct transcript;

/* Takes over `fd`, also on failure. Each line is logged at `level`, behind `name`. */
struct transcript *transcript_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev, int fd,
				  const char *name, int level);

/* Reads what is waiting, and returns the last 16 KiB so far. */
const char *transcript_text(struct transcript *transcript);

/*
 * Instead of freeing. Whatever the program has started may still write, and would die of a closed
 * pipe, so the event loop takes the transcript over until the pipe ends.
 */
void transcript_leave(struct transcript *transcript);
