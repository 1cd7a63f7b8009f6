/* Whether a commit fits a copy. That depends on content alone, so all nodes decide alike. */
#pragma once

#include "common/record.h"

enum verdict {
	VERDICT_STORE,
	VERDICT_REPEAT, /* All of it is stored already (I31). */
	VERDICT_STALE,	/* It was built on other records (I30). */
};

/* Gives 0, ENOENT or another errno. `stored` has to last until the next call. */
typedef int (*verdict_lookup_fn)(void *arg, struct bytes key, struct ctdb_record *stored);

/* `records` is a well-formed run of `rec_data`, in which the last of each key counts. */
int verdict_on_commit(struct bytes records, verdict_lookup_fn lookup, void *arg,
		      enum verdict *verdict);
