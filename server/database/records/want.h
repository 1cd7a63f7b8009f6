/* Shared by wants.c, which says what a want is, and loans.c. */
#pragma once

#include "server/database/records/private.h"

struct want {
	struct map_entry entry;
	struct list link;
	struct records *r;
	struct bytes key;
	struct digest digest;

	struct list calls;
	bool attending;	 /* A NOTE_ATTEND is on its way. */
	uint32_t ticket; /* Of the request that is out, or 0. */
	bool borrowing;	 /* That request is a NOTE_BORROW. */

	struct list timing; /* Among the resting or, if another node waits, the contended. */
	uint64_t look_ns;   /* Before this, a record that is held is not given away... */
	uint64_t hold_ns;   /* ...and before this only if its value has changed. */
	uint32_t value_hash;

	/* The other nodes that wait: for the record, for copies, or for ours to be revoked. */
	uint32_t successor, successor_ticket;
	struct nodeset borrowers;
	uint32_t recaller;

	bool recalling;		/* Until the record is no longer marked as lent. */
	struct nodeset debtors; /* Have yet to answer the recall. */
};

/* wants.c */
struct want *find_want(const struct records *r, struct digest digest);

/* Finds or makes it. Returns NULL, having halted the machine, without memory. */
struct want *obtain_want(struct records *r, struct bytes key);

void want_ask(struct want *want, enum note_kind kind);
void want_attend_soon(struct want *want);

/* Under the chain lock, with `record` as the shelf has it. The want may be gone afterwards. */
void want_attend_now(struct want *want, struct ctdb_record *record, bool owned);

/* loans.c. All but the first need the chain lock, and keep `record` as the shelf has it. */
bool may_borrow(const struct records *r);

/* Answers the borrowers and the recaller. */
int loans_answer(struct want *want, struct ctdb_record *record, bool owned);

/* Ends a recall that all have answered. */
int loans_conclude(struct want *want, struct ctdb_record *record);
