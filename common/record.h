/* Records, as they stand in TDB files and in the payloads of controls and messages. */
#pragma once

#include "common/blob.h"
#include "common/error.h"
#include "common/payload.h"

/* The key, with its NUL, of the number that each transaction on a persistent database raises. */
#define CTDB_SEQNUM_KEY "__db_sequence_number__"

/* With the suffixes of the files that are kept beside a database, this fits NAME_MAX. */
#define CTDB_MAX_DB_NAME 200

enum ctdb_record_flag {
	CTDB_RECORD_PERSISTENT = 0x1,
	CTDB_RECORD_PERSISTENT_IN_PROGRESS = 0x2,
	CTDB_RECORD_MIGRATED_WITH_DATA = 0x10000,
	CTDB_RECORD_VACUUM_MIGRATED = 0x20000,
	CTDB_RECORD_AUTOMATIC = 0x40000,
	CTDB_RECORD_PUSHED = 0x100000, /* Ferry's own: nodes that join are to get a copy. */
	CTDB_RECORD_RO_HAVE_DELEGATIONS = 0x1000000,
	CTDB_RECORD_RO_HAVE_READONLY = 0x2000000,
	CTDB_RECORD_RO_REVOKING_READONLY = 0x4000000,
	CTDB_RECORD_RO_REVOKE_COMPLETE = 0x8000000,
	CTDB_RECORD_RO_FLAGS = 0xF000000,
};

/* Precedes every value in every database. */
struct ctdb_record_header {
	uint64_t rsn;
	uint32_t dmaster;
	uint32_t reserved;
	uint32_t flags;
	uint32_t padding;
};

/* Points into memory that someone else owns. An empty value means deleted. */
struct ctdb_record {
	struct bytes key;
	struct ctdb_record_header header;
	struct bytes value;
};

/* Splits what a TDB file holds under `key`. Returns false if that is too short for a header. */
bool record_from_stored(struct bytes key, struct bytes stored, struct ctdb_record *record);

/* A `rec_data` is: u32 length, u32 reqid, u32 key size, u32 data size, key, header, value. */
#define RECORD_OVERHEAD (4 * sizeof(uint32_t) + sizeof(struct ctdb_record_header))

static inline size_t record_size(const struct ctdb_record *record)
{
	return RECORD_OVERHEAD + record->key.size + record->value.size;
}

void record_write(struct writer *out, uint32_t reqid, const struct ctdb_record *record);

/* Fails only for lack of memory. */
int record_append(struct blob *run, const struct ctdb_record *record);

/* Returns false at the end, and sets `in->overrun` too unless that is a clean one. */
bool record_read(struct reader *in, struct ctdb_record *record);

/* A `rec_buffer` is: u32 db_id, u32 count, the records. Checks each, and gives them as a run. */
int record_buffer_decode(struct bytes bytes, uint32_t *db_id, uint32_t *count,
			 struct bytes *records);

/* The hash that chooses a key's chain in a volatile database. */
uint32_t record_hash(struct bytes key);

uint32_t database_id(const char *name);

/* Refuses what would not be a plain file in the database directory. */
int database_check_name(const char *name, struct error *error);

#define CTDB_HOT_KEYS 10

/* The output of GET_DB_STATISTICS. The hot keys follow it, one after the other. */
struct ctdb_db_statistics {
	struct ctdb_lock_statistics locks;
	struct ctdb_latency vacuum_latency;
	uint32_t ro_delegations, ro_revokes;
	uint32_t hop_count_buckets[CTDB_BUCKETS];
	uint32_t hot_key_count;
	struct {
		uint32_t count;
		uint64_t unused;
		uint64_t key_size;
	} hot_keys[CTDB_HOT_KEYS];
};
