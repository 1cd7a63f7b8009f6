/* The keeper's work on shared storage: the lock file and the note. Any of it may block. */
#pragma once

#include "common/error.h"
#include "common/util.h"
#include "server/membership/keeper/keeper.h"

/* Gives EAGAIN if someone else has the lock. Closing `*fd` lets go. */
int lock_file_take(const char *path, int *fd, struct error *error);

/* Asks the storage whether `path` is still the file that is locked through `fd`. */
int lock_file_check(const char *path, int fd, struct error *error);

struct stored_note {
	size_t size;
	uint8_t data[KEEPER_MAX_NOTE + 1];
};

/*
 * For a new holder, as it removes unfinished notes. A missing file is an empty note, but a missing
 * directory may be storage that is not mounted.
 */
int note_file_read(const char *path, struct stored_note *note, struct error *error);

/* `confirm` is asked at the last moment, when the new note is on disk beside the old. */
int note_file_replace(const char *path, struct bytes note,
		      int (*confirm)(void *arg, struct error *error), void *arg,
		      struct error *error);
