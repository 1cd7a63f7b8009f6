/* A node's copy of a persistent or replicated database: what is known of it, and done to it. */
#pragma once

#include "common/blob.h"
#include "common/digest.h"

#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

enum copy_condition {
	COPY_INTACT,
	COPY_ALTERED, /* A sound file, but not with what this node has left in it. */
	COPY_MISSING, /* The file was gone, and an empty one has taken its place. */
	COPY_DAMAGED, /* The file has been set aside, and an empty one has taken its place. */
};

/* A copy's place in the history of the cluster. This is its form on the wire and on disk. */
struct standing {
	uint64_t cluster; /* Whose epochs these are; 0 for a copy that no view has seen. */
	uint64_t stamp;	  /* The last epoch in which it was current; 0 unless it is intact. */
	uint64_t wanted;  /* A copy with a lower stamp than this may lack commits. */
	struct digest wanted_digest; /* Unless it has this content. */
	uint32_t condition;
	uint32_t written; /* Ferry has committed to it, so it is more than what CTDB has left. */
};

struct copy_version {
	struct standing standing;
	uint64_t seqnum;
	uint64_t record_count;
	struct digest digest; /* Of all keys, headers and values, in no order. Zero if empty. */
};

#pragma GCC diagnostic pop

enum copy_task {
	/* Looks whether someone else has changed the file. Takes no lock if nobody has. */
	COPY_REVIEW,

	/* Makes `standing` the copy's, durably. */
	COPY_STAMP,

	/* Gives all records. If they are not what the version says, that becomes COPY_ALTERED. */
	COPY_DUMP,

	/* Stores `records` in one transaction, unless they are stale. Sets `written`. */
	COPY_COMMIT,

	/* These two keep the old content aside, put `records` in its place, and then stamp. */
	COPY_CATCH_UP,
	COPY_RESTORE,
};

struct copy_order {
	enum copy_task task;
	struct standing standing;
	const struct blob *records; /* A well-formed run of `rec_data`. */
};

enum copy_outcome {
	COPY_DONE,   /* Also for a commit that is in the copy already (I31). */
	COPY_STALE,  /* A commit that was built on other records than these; nothing has changed. */
	COPY_FAILED, /* The disk is full or the file damaged. The content is the old or the new. */
};

struct copy_report {
	enum copy_outcome outcome;
	struct copy_version version; /* Afterwards, unless it has failed. */
	const struct blob *records;  /* Of COPY_DUMP. */
	const char *reason;	     /* Unless it is done. */
};
