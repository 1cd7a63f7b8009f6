/* The stamp file: a copy's standing, and the content for which that holds. */
#pragma once

#include "common/error.h"
#include "server/database/commits/copy.h"

#define STAMP_SUFFIX ".stamp"

/* A replacement of the content that has been begun, and that a crash may or may not undo. */
struct intent {
	uint64_t pending; /* Else all is zero. */
	struct digest digest;
	struct standing standing;
};

/* The content of the file's envelope. The three in the middle are as in `struct tally`. */
struct stamp {
	struct standing standing;
	uint64_t seqnum;
	struct digest digest;
	struct digest others;
	struct intent intent;
};

/* Gives ENOENT if there is none, and EBADMSG if it is damaged. */
int stamp_load(const char *path, struct stamp *stamp, struct error *error);

int stamp_save(const char *path, const struct stamp *stamp, bool durable, struct error *error);
