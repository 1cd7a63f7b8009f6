/*
 * One copy in the clerk's process: its file, and what this node has left in it.
 *
 *   ledger.c  carries out the orders
 *   review.c  finds out what has become of the file
 *   mend.c    opens the file, and makes it anew if it is gone or damaged
 */
#pragma once

#include <sys/stat.h>

#include "server/database/clerk/content.h"
#include "server/database/clerk/parcel.h"

struct ledger {
	const char *name;
	const char *path;
	const char *stamp_path;
	bool persistent;
	uint32_t chain_count;

	int fd; /* -1 and NULL until the file is open. */
	struct content *content;
	struct stat left; /* The file as it was after the last order. */
	uint64_t short_count;

	bool known; /* Else there is nothing to compare the file with. */
	struct standing standing;
	struct tally tally;
	struct intent intent;
	bool moved_on; /* The stamp file on disk knows of a commit under this standing. */
};

/* `args` are those of enum clerk_arg. Touches no file yet. Returns NULL without memory. */
struct ledger *ledger_new(TALLOC_CTX *mem_ctx, const char *const *args,
			  const struct request *request);

/* `dump` is an empty blob, for COPY_DUMP to fill. */
void ledger_carry_out(struct ledger *ledger, const struct request *request, struct bytes records,
		      struct blob *dump, struct answer *answer);

/* Takes these for the ledger's own, if they can be written to the stamp file. */
int ledger_stamp(struct ledger *ledger, struct standing standing, const struct tally *tally,
		 bool durable, struct error *error);

/* Reads the file again if someone else has touched it. Fails if it needs mending. */
int review_if_touched(struct ledger *ledger, struct error *error);

/* These two read it in any case. EBADMSG means damage. */
int review_examine(struct ledger *ledger, struct error *error);
int review_and_read(struct ledger *ledger, struct blob *records, struct error *error);

/* Gives ENOENT if the path no longer leads to the open file. */
int review_find_file(const struct ledger *ledger, struct stat *now, struct error *error);

/* Takes the stamp away, durably. `tally` is what the file holds, or is about to. */
int review_demote(struct ledger *ledger, enum copy_condition condition, const struct tally *tally,
		  struct error *error);

/* Opens the file, and mends what is wrong with it. No client may be at work in it. */
int mend_and_review(struct ledger *ledger, const struct memo *memo, struct error *error);
void mend_close(struct ledger *ledger);
