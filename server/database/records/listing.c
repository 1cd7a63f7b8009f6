/* A node's answer to a walk: all its copies in a range of chains. */
#include "server/database/records/private.h"

struct listing {
	struct records *r;
	uint32_t asker, ticket;
	struct list_order order;
	struct blob *records;
};

static void on_record(void *arg, const struct ctdb_record *record)
{
	struct listing *listing = arg;
	uint32_t chain = record_hash(record->key) % listing->order.chain_count;

	if (listing->order.first <= chain && chain < listing->order.end &&
	    record_append(listing->records, record) != 0) {
		lacks_memory(listing->r, NULL);
	}
}

static void on_done(void *arg, unsigned missed_chains)
{
	struct listing *listing = arg;

	send_note(listing->r, listing->asker,
		  &(struct note){ .kind = NOTE_LISTING,
				  .ticket = listing->ticket,
				  .ref = missed_chains,
				  .payload = blob_bytes(listing->records) });
	talloc_free(listing);
}

int on_list(struct records *r, const struct note *note)
{
	struct scan_settings scan = { .record = on_record, .done = on_done };
	struct list_order order;
	struct listing *listing;

	if (fixed_decode(note->payload, &order, sizeof(order)) != 0 || order.first >= order.end ||
	    order.end > order.chain_count) {
		return EPROTO;
	}
	listing = talloc(r->term, struct listing);
	if (lacks_memory(r, listing)) {
		return 0;
	}
	*listing = (struct listing){ r, note->from, note->ticket, order, blob_new(listing) };
	if (lacks_memory(r, listing->records)) {
		return 0;
	}
	/* With another DatabaseHashSize than the asker's, the records may be anywhere. */
	scan.first = order.chain_count == r->shelf->chain_count ? order.first : 0;
	scan.end = order.chain_count == r->shelf->chain_count ? order.end : r->shelf->chain_count;
	scan.patience_ns = order.patience_ns;
	scan.arg = listing;
	scan_start(r, listing, &scan);
	return 0;
}
