/*
 * A walk asks all nodes for their copies in a range of chains, and takes the newest of each key. So
 * it needs no owner: a record that is moving, or has lost its owner, is seen once all the same
 * (I23). The tombstones of the range are not vacuumed meanwhile, or one node might show an old
 * value that the tombstone on another no longer hides.
 */
#include "server/database/records/private.h"

#include <stdlib.h>

#define FIRST_RANGE 256
#define BATCH_BYTES MIB

struct walk {
	struct list link;
	struct records *r;
	struct walk_settings settings;
	uint32_t first, end, range;

	bool asking;
	uint32_t ticket;
	struct nodeset awaited;
	struct blob *copies;
	unsigned missed_chains;
};

static int walk_destructor(struct walk *walk)
{
	list_remove(&walk->link);
	return 0;
}

struct walk *walk_new(TALLOC_CTX *owner, struct records *r, const struct walk_settings *settings)
{
	struct walk *walk = talloc(owner, struct walk);

	if (walk != NULL) {
		*walk = (struct walk){ .r = r, .settings = *settings, .range = FIRST_RANGE };
		list_append(&r->walks, &walk->link);
		talloc_set_destructor(walk, walk_destructor);
	}
	return walk;
}

static void ask(struct walk *walk)
{
	struct records *r = walk->r;
	const struct list_order order = {
		.patience_ns = walk->settings.patience_ns,
		.chain_count = r->shelf->chain_count,
		.first = walk->first,
		.end = walk->end,
	};

	talloc_free(walk->copies);
	walk->copies = blob_new(walk);
	if (lacks_memory(r, walk->copies)) {
		return;
	}
	walk->missed_chains = 0;
	walk->ticket = next_ticket(r);
	walk->awaited = r->term->roster.active;
	nodeset_for_each(pnn, walk->awaited) {
		send_note(r, pnn,
			  &(struct note){ .kind = NOTE_LIST,
					  .ticket = walk->ticket,
					  .payload = bytes_of(&order, sizeof(order)) });
	}
}

void walk_on(struct walk *walk)
{
	assert(!walk->asking && walk->end < walk->r->shelf->chain_count);
	walk->first = walk->end;
	walk->end += MIN(walk->range, walk->r->shelf->chain_count - walk->end);
	walk->asking = true;
	if (is_running(walk->r)) {
		ask(walk);
		run_inbox(walk->r);
	}
}

void walks_resume(struct records *r)
{
	list_for_each(link, &r->walks) {
		struct walk *walk = list_entry(link, struct walk, link);

		if (walk->asking) {
			ask(walk);
		}
	}
}

bool walks_cover(const struct records *r, struct bytes key)
{
	list_for_each(link, &r->walks) {
		const struct walk *walk = list_entry(link, struct walk, link);
		uint32_t chain = shelf_chain(r->shelf, key);

		if (walk->asking && walk->first <= chain && chain < walk->end) {
			return true;
		}
	}
	return false;
}

/* By key, and then the best first. While it is being merged, a copy's padding says it is owned. */
static int compare(const void *first, const void *second)
{
	const struct ctdb_record *a = first, *b = second;
	int order = (a->key.size > b->key.size) - (a->key.size < b->key.size);

	if (order == 0 && a->key.size > 0) {
		order = memcmp(a->key.data, b->key.data, a->key.size);
	}
	if (order == 0) {
		order = (a->header.rsn < b->header.rsn) - (a->header.rsn > b->header.rsn);
	}
	return order != 0 ? order : (int)b->header.padding - (int)a->header.padding;
}

static void merge(struct walk *walk)
{
	struct bytes all = blob_bytes(walk->copies);
	struct ctdb_record *copies = (void *)all.data;
	size_t count = all.size / sizeof(*copies);

	if (count > 0) {
		qsort(copies, count, sizeof(*copies), compare);
	}
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || !bytes_equal(copies[i].key, copies[i - 1].key)) {
			copies[i].header.padding = 0;
			walk->settings.record(walk->settings.arg, &copies[i]);
		}
	}
}

static void finish_batch(struct walk *walk)
{
	struct bytes all = blob_bytes(walk->copies);
	const struct ctdb_record *copies = (const void *)all.data;
	size_t size = 0;

	for (size_t i = 0; i < all.size / sizeof(*copies); i++) {
		size += record_size(&copies[i]);
	}
	merge(walk);
	TALLOC_FREE(walk->copies);
	if (size < BATCH_BYTES / 4) {
		walk->range = MIN(4 * (uint64_t)walk->range, walk->r->shelf->chain_count);
	} else if (size > BATCH_BYTES) {
		walk->range = MAX(walk->range / 2, 1);
	}
	walk->asking = false;
	walk->settings.pause(walk->settings.arg, walk->end == walk->r->shelf->chain_count,
			     walk->missed_chains);
}

static int take_listing(struct walk *walk, const struct note *note)
{
	struct blob *listing = blob_copy(walk->copies, note->payload);
	struct reader in = reader_of(blob_bytes(listing));
	struct ctdb_record copy;

	while (!lacks_memory(walk->r, listing) && record_read(&in, &copy)) {
		copy.header.padding = copy.header.dmaster == note->from;
		if (blob_append(walk->copies, bytes_of(&copy, sizeof(copy))) != 0) {
			listing = NULL;
		}
	}
	if (in.overrun || listing == NULL) {
		return in.overrun ? EPROTO : 0;
	}
	walk->missed_chains += note->ref;
	nodeset_put(&walk->awaited, note->from, false);
	if (nodeset_is_empty(walk->awaited)) {
		finish_batch(walk);
	}
	return 0;
}

int on_listing(struct records *r, const struct note *note)
{
	list_for_each(link, &r->walks) {
		struct walk *walk = list_entry(link, struct walk, link);

		if (walk->asking && walk->ticket == note->ticket) {
			return take_listing(walk, note);
		}
	}
	return 0;
}
