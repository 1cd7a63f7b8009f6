/* What is known of a copy's content, in a form that can be kept up record by record. */
#pragma once

#include "common/digest.h"
#include "common/record.h"

/* A zeroed one is that of no records. */
struct tally {
	uint64_t seqnum;
	uint64_t record_count;
	struct digest digest;
	struct digest others; /* Without the record that holds the sequence number. */
};

void tally_add(struct tally *tally, const struct ctdb_record *record);
void tally_remove(struct tally *tally, const struct ctdb_record *record);

bool record_is_seqnum(const struct ctdb_record *record);

/* The number in such a record. */
uint64_t record_seqnum(const struct ctdb_record *record);

/* The header without its padding, which clients treat as they like. */
static inline struct bytes record_header_bytes(const struct ctdb_record *record)
{
	return bytes_of(&record->header, offsetof(struct ctdb_record_header, padding));
}
