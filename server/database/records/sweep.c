/*
 * Nothing waits for the sweep. Until it is over, a home has to ask all nodes about a key that it
 * does not know; afterwards such a key is new, and a record without an owner is given a new one
 * unasked. So the sweep also revokes this node's read-only copies (I16).
 */
#include "server/database/records/private.h"

#define REPORTS_PER_NOTE 512

struct reports {
	struct records *r;
	enum note_kind kind;
	struct {
		struct report *items;
		uint32_t count;
	} homes[MAX_NODES];
};

struct sweep {
	struct records *r;
	struct reports *reports;
	struct blob *put_off; /* Of the chain at hand, the records that may be written; or NULL. */
};

struct reports *reports_new(TALLOC_CTX *mem_ctx, struct records *r, enum note_kind kind)
{
	struct reports *reports = talloc_zero(mem_ctx, struct reports);

	if (!lacks_memory(r, reports)) {
		reports->r = r;
		reports->kind = kind;
	}
	return reports;
}

static void send_reports(struct reports *reports, uint32_t home)
{
	const struct note note = {
		.kind = reports->kind,
		.payload = bytes_of(reports->homes[home].items,
				    reports->homes[home].count * sizeof(struct report)),
	};

	if (note.payload.size > 0) {
		send_note(reports->r, home, &note);
		reports->homes[home].count = 0;
	}
}

void reports_add(struct reports *reports, const struct ctdb_record *record)
{
	struct records *r = reports->r;
	const struct report report = { digest_of(record->key), record->header.rsn,
				       owns(r, record) ? HOLDS_RECORD : HOLDS_COPY };
	uint32_t home = home_of(r, report.key);
	struct report **items = &reports->homes[home].items;

	if (*items == NULL &&
	    lacks_memory(r, *items = talloc_array(reports, struct report, REPORTS_PER_NOTE))) {
		return;
	}
	(*items)[reports->homes[home].count++] = report;
	if (reports->homes[home].count == REPORTS_PER_NOTE) {
		send_reports(reports, home);
	}
}

void reports_flush(struct reports *reports)
{
	nodeset_for_each(home, reports->r->term->roster.homes) {
		send_reports(reports, home);
	}
}

static void put_off(struct sweep *sweep, const struct ctdb_record *record)
{
	if ((sweep->put_off == NULL && (sweep->put_off = blob_new(sweep)) == NULL) ||
	    record_append(sweep->put_off, record) != 0) {
		lacks_memory(sweep->r, NULL);
	}
}

static int after_chain(void *arg)
{
	struct sweep *sweep = arg;
	struct reader in = reader_of(blob_bytes(sweep->put_off));
	struct ctdb_record record;
	int ret = 0;

	while (ret == 0 && record_read(&in, &record)) {
		if (copies_are_owed(sweep->r, &record)) {
			ret = copies_share_pushed(sweep->r, record);
		}
		if (ret == 0) {
			ret = revoke_copy(sweep->r, &record);
		}
	}
	TALLOC_FREE(sweep->put_off);
	return ret;
}

static void on_record(void *arg, const struct ctdb_record *record)
{
	struct sweep *sweep = arg;

	reports_add(sweep->reports, record);
	if (record->value.size == 0) {
		vacuum_hint(sweep->r, record->key);
	}
	if (is_borrowed(record) || copies_are_owed(sweep->r, record)) {
		put_off(sweep, record);
	}
}

static void on_flush(void *arg)
{
	reports_flush(((struct sweep *)arg)->reports);
}

/* The end tells the others that what we owe has arrived, so that they can forget it too (I34). */
void sweep_review(struct records *r)
{
	if (!r->term->sweep_is_ending || (r->term->copies_out > 0 && !nodeset_is_empty(r->owed))) {
		return;
	}
	r->term->sweep_is_ending = false;
	nodeset_for_each(pnn, r->term->roster.active) {
		send_note(r, pnn, &(struct note){ .kind = NOTE_SWEPT });
	}
}

static void announce_end(struct records *r)
{
	r->term->sweep_is_ending = true;
	sweep_review(r);
}

static void on_done(void *arg, UNUSED unsigned missed_chains)
{
	announce_end(((struct sweep *)arg)->r);
	talloc_free(arg);
}

void sweep_start(struct records *r)
{
	struct sweep *sweep;

	if (r->blank) {
		announce_end(r);
		return;
	}
	sweep = talloc(r->term, struct sweep);
	if (lacks_memory(r, sweep)) {
		return;
	}
	*sweep = (struct sweep){ .r = r, .reports = reports_new(sweep, r, NOTE_REPORT) };
	scan_start(r, sweep,
		   &(struct scan_settings){
			   .end = r->shelf->chain_count,
			   .record = on_record,
			   .after_chain = after_chain,
			   .flush = on_flush,
			   .done = on_done,
			   .arg = sweep,
		   });
}
