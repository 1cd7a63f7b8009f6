#include "server/database/clerk/verdict.h"

#include <stdlib.h>

#include "server/database/clerk/tally.h"

/* By key, and then by place in the buffer. */
static int compare_records(const void *left, const void *right)
{
	const struct bytes a = ((const struct ctdb_record *)left)->key;
	const struct bytes b = ((const struct ctdb_record *)right)->key;
	int order;

	if (a.size != b.size) {
		return a.size < b.size ? -1 : 1;
	}
	order = memcmp(a.data, b.data, a.size);
	return order != 0 ? order : (a.data > b.data) - (a.data < b.data);
}

static struct ctdb_record *sort_records(struct bytes records, size_t *count)
{
	struct ctdb_record record, *sorted;
	struct reader in = reader_of(records);

	for (*count = 0; record_read(&in, &record);) {
		++*count;
	}
	sorted = calloc(*count + 1, sizeof(*sorted));
	if (sorted == NULL) {
		return NULL;
	}
	in = reader_of(records);
	for (size_t i = 0; i < *count; i++) {
		record_read(&in, &sorted[i]);
	}
	qsort(sorted, *count, sizeof(*sorted), compare_records);
	return sorted;
}

static bool is_same(const struct ctdb_record *sent, const struct ctdb_record *stored)
{
	return stored != NULL && bytes_equal(sent->value, stored->value) &&
	       bytes_equal(record_header_bytes(sent), record_header_bytes(stored));
}

/* CTDB's library also sends what it has only read, with the rsn unchanged. */
static bool is_stale(const struct ctdb_record *sent, const struct ctdb_record *stored)
{
	if (record_is_seqnum(sent) &&
	    record_seqnum(sent) <= (stored != NULL ? record_seqnum(stored) : 0)) {
		return true;
	}
	return stored != NULL && stored->header.rsn >= sent->header.rsn &&
	       !bytes_equal(sent->value, stored->value);
}

int verdict_on_commit(struct bytes records, verdict_lookup_fn lookup, void *arg,
		      enum verdict *verdict)
{
	size_t count;
	struct ctdb_record stored, *sent = sort_records(records, &count);
	bool same = true, stale = false;

	if (sent == NULL) {
		return ENOMEM;
	}
	for (size_t i = 0; i < count; i++) {
		int ret;

		if (i + 1 < count && bytes_equal(sent[i].key, sent[i + 1].key)) {
			continue;
		}
		ret = lookup(arg, sent[i].key, &stored);
		if (ret != 0 && ret != ENOENT) {
			free(sent);
			return ret;
		}
		same &= is_same(&sent[i], ret == 0 ? &stored : NULL);
		stale |= is_stale(&sent[i], ret == 0 ? &stored : NULL);
	}
	free(sent);
	*verdict = same ? VERDICT_REPEAT : stale ? VERDICT_STALE : VERDICT_STORE;
	return 0;
}
