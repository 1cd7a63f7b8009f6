/*
 * The records in one copy's TDB file. A stored value that is too short for a header counts as an
 * empty record with a header of zeros, as clients can read nothing from either.
 */
#pragma once

#include <sys/stat.h>
#include <tdb.h>

#include "common/blob.h"
#include "server/database/clerk/tally.h"
#include "server/database/clerk/verdict.h"

#define PERSISTENT_OPEN_FLAGS TDB_DISALLOW_NESTING
#define REPLICATED_OPEN_FLAGS \
	(TDB_DISALLOW_NESTING | TDB_CLEAR_IF_FIRST | TDB_NOSYNC | TDB_INCOMPATIBLE_HASH)

/* libtdb locks this byte to say that a file is in use, and those from the next on to work in it. */
#define IN_USE_OFFSET 4
#define WORK_OFFSET 8

struct content;

/* The file stays the caller's, and has to outlast this. Returns NULL without memory. */
struct content *content_new(TALLOC_CTX *mem_ctx, int fd, bool persistent);

/* Makes a memory file with the bytes of an empty database. */
int content_make_blank(bool persistent, uint32_t chain_count, int *fd, struct error *error);

/*
 * A transaction that is cut short while it enlarges the file leaves the records whole, but also
 * gaps between them, which tdb_check() cannot get past and a later tdb_wipe_all() misreads.
 */
enum layout {
	LAYOUT_SOUND,
	LAYOUT_UNTIDY, /* It passes tdb_check(), with a gap or a broken recovery area at its end. */
	LAYOUT_GAPS,   /* It fails after a gap, so records may have been missed. */
	LAYOUT_BROKEN, /* It fails for another reason. */
};

struct survey {
	enum layout layout;
	struct tally tally;
	uint32_t chain_count;
	uint64_t short_count;
};

/*
 * Checks and reads the whole file; into `records` too, unless NULL. EBADMSG: it is too damaged for
 * that. `error` also says what is wrong with a layout that is not sound.
 */
int content_survey(struct content *content, struct blob *records, struct survey *survey,
		   struct error *error);

/* Lays the records that a survey finds out anew, in one transaction. */
int content_tidy(struct content *content, struct error *error);

/* One transaction, if the verdict allows it. Keeps `tally` up, which is void after a failure. */
int content_commit(struct content *content, struct bytes records, struct tally *tally,
		   enum verdict *verdict, struct error *error);

/*
 * One transaction in two steps, which replaces all records, less `dropped_flags`. If the first
 * fails the old ones are sure to be there still. If not, the second is due.
 */
int content_prepare_replacement(struct content *content, struct bytes records,
				uint32_t dropped_flags, struct tally *tally, struct error *error);
int content_finish(struct content *content, struct error *error);
