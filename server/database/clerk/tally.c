#include "server/database/clerk/tally.h"

bool record_is_seqnum(const struct ctdb_record *record)
{
	return bytes_equal(record->key, bytes_of(CTDB_SEQNUM_KEY, sizeof(CTDB_SEQNUM_KEY)));
}

uint64_t record_seqnum(const struct ctdb_record *record)
{
	struct reader in = reader_of(record->value);

	return record->value.size == sizeof(uint64_t) ? read_u64(&in) : 0;
}

/* Stamp files hold sums of these, so this is part of their format. */
static struct digest digest_of_record(const struct ctdb_record *record)
{
	const uint32_t sizes[] = { record->key.size, record->value.size };
	const struct bytes header = record_header_bytes(record);
	const struct iovec parts[] = {
		iov_of(sizes, sizeof(sizes)),
		iov_of(record->key.data, record->key.size),
		iov_of(header.data, header.size),
		iov_of(record->value.data, record->value.size),
	};

	return digest_of_parts(parts, ARRAY_SIZE(parts));
}

static void count(struct tally *tally, const struct ctdb_record *record, int64_t times)
{
	const struct digest digest = digest_of_record(record);
	const bool is_seqnum = record_is_seqnum(record);

	for (size_t i = 0; i < ARRAY_SIZE(digest.words); i++) {
		tally->digest.words[i] += times * digest.words[i];
		tally->others.words[i] += is_seqnum ? 0 : times * digest.words[i];
	}
	tally->record_count += times;
	if (is_seqnum) {
		tally->seqnum = times > 0 ? record_seqnum(record) : 0;
	}
}

void tally_add(struct tally *tally, const struct ctdb_record *record)
{
	count(tally, record, 1);
}

void tally_remove(struct tally *tally, const struct ctdb_record *record)
{
	count(tally, record, -1);
}
