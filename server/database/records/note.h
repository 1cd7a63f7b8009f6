/*
 * The messages of the record machine. Each is: u32 kind, u32 pnn, u32 ticket, u32 ref, and then
 * one `rec_data` or what its kind says. A ticket is a number of the node that asks, never 0.
 */
#pragma once

#include "common/digest.h"
#include "common/record.h"

enum note_kind {
	/* A move: from the requester to the home, to the owner, to the requester. */
	NOTE_REQUEST,  /* ticket */
	NOTE_FORWARD,  /* pnn and ticket: the request; ref: the receiver's ticket that it follows */
	NOTE_BEQUEATH, /* The same, to the node with the newest copy of a record without an owner.
			*/
	NOTE_GRANT,    /* ticket; the record */
	NOTE_ASTRAY,   /* To the home: the request in pnn and ticket has found no record here. */

	/* The home asks all nodes about a key. */
	NOTE_INQUIRE, /* ref: the inquiry */
	NOTE_TESTIFY, /* ref; pnn: an enum holding; the header */

	NOTE_REPORT, /* To the home: an array of struct report. */
	NOTE_SWEPT,  /* All copies have been reported. */

	NOTE_COPY,   /* The record, to be stored as an unusable copy; ticket: a push, or 0 */
	NOTE_COPIED, /* ticket; ref: the hash of the key */

	/* ticket: the round; ref: a count. That many enum findings of a byte, and tombstones. */
	NOTE_SURVEY,
	NOTE_BURY,
	NOTE_ERASE,
	NOTE_FINDINGS, /* The answer to each of those, without the tombstones. */
	NOTE_FORGET,   /* To the home: an array of struct report, of records that are gone. */
	NOTE_CLAIM,    /* To the home: a tombstone here that may have no owner. */
	NOTE_CROWN, /* The answer if it has none: the receiver owns it, above the header's rsn. */

	NOTE_LIST,    /* ticket; a struct list_order */
	NOTE_LISTING, /* ticket; ref: how many chains were missed; a run of `rec_data` */

	/* A loan goes the way of a move. These are only for the roster's `lenders`. */
	NOTE_BORROW,  /* ticket. The home may take it for a NOTE_REQUEST. */
	NOTE_LEND,    /* pnn: the borrower; ref: the receiver's ticket that it follows */
	NOTE_LOAN,    /* The copy. */
	NOTE_REFUSAL, /* In its place: the borrower has to ask for the record itself. */
	NOTE_RECALL,  /* From the owner. */
	NOTE_REVOKED, /* The answer: no client can read the copy any more. */

	NOTE_ATTEND, /* A node sends this only to itself. */

	NOTE_KINDS,
};

struct note {
	uint32_t kind, pnn, ticket, ref;
	struct ctdb_record record;
	struct bytes payload; /* For the kinds without a record. */
	uint32_t from;	      /* Filled in on receipt. */
};

enum holding {
	HOLDS_NOTHING,
	HOLDS_COPY,
	HOLDS_RECORD,
};

#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

struct report {
	struct digest key;
	uint64_t rsn;
	uint64_t holding;
};

/* Asks for the records whose hash, modulo `chain_count`, is at least `first` and below `end`. */
struct list_order {
	uint64_t patience_ns;
	uint32_t chain_count, first, end;
	uint32_t unused;
};

#pragma GCC diagnostic pop
