/*
 * Every move of a record goes through its home, which notes the requester as the next owner at once
 * and sends the request to the one before. That makes a fair queue, with no state but its tail.
 *
 * Where the home does not know the one before, or has been wrong, it asks all nodes. The record
 * stands still meanwhile, since all later requests wait behind this one.
 */
#include "server/database/records/private.h"

struct inquiry {
	struct map_entry entry;
	uint32_t pnn, ticket; /* The request. */
	struct nodeset awaited;
	uint32_t heir; /* Has the newest copy so far. */
	uint64_t rsn;
};

static bool is_swept(const struct records *r)
{
	return nodeset_is_empty(r->term->unswept);
}

static struct note request_for(enum note_kind kind, struct bytes key, uint32_t pnn, uint32_t ticket)
{
	return (struct note){ .kind = kind, .pnn = pnn, .ticket = ticket, .record.key = key };
}

/* Its rsn starts above all that a late message about an earlier record of that key could carry. */
static void create(struct records *r, struct note request)
{
	request.kind = NOTE_GRANT;
	request.record.header.rsn = r->term->rsn_floor + 1;
	send_note(r, request.pnn, &request);
}

static int inquiry_destructor(struct inquiry *inquiry)
{
	map_remove(&inquiry->entry);
	return 0;
}

static void inquire(struct records *r, const struct note *request)
{
	struct inquiry *inquiry = talloc(r->term, struct inquiry);
	const struct note question = {
		.kind = NOTE_INQUIRE,
		.ref = next_ticket(r),
		.record.key = request->record.key,
	};

	if (lacks_memory(r, inquiry)) {
		return;
	}
	*inquiry = (struct inquiry){
		.pnn = request->pnn,
		.ticket = request->ticket,
		.awaited = r->term->roster.active,
		.heir = NO_NODE,
	};
	map_insert(r->term->inquiries, &inquiry->entry, question.ref);
	talloc_set_destructor(inquiry, inquiry_destructor);
	nodeset_for_each(pnn, inquiry->awaited) {
		send_note(r, pnn, &question);
	}
}

int on_request(struct records *r, const struct note *note)
{
	struct entry *entry = directory_enter(r->term->directory, digest_of(note->record.key));
	struct note request = request_for(NOTE_FORWARD, note->record.key, note->from, note->ticket);
	struct entry before;

	r->settings.counters->node.req_call += note->from != r->self;
	if (lacks_memory(r, entry)) {
		return 0;
	}
	before = *entry;
	entry->state = ENTRY_PROMISED;
	entry->pnn = note->from;
	entry->ticket = note->ticket;

	if (before.state == ENTRY_PROMISED || before.state == ENTRY_REPORTED) {
		request.ref = before.ticket;
		send_note(r, before.pnn, &request);
	} else if (!is_swept(r)) {
		inquire(r, &request);
	} else if (before.state == ENTRY_ORPHAN) {
		request.kind = NOTE_BEQUEATH;
		send_note(r, before.pnn, &request);
	} else {
		create(r, request);
	}
	return 0;
}

/* A record that has no known owner to lend it goes to the borrower. */
int on_borrow(struct records *r, const struct note *note)
{
	const struct entry *entry = directory_find(r->term->directory, digest_of(note->record.key));
	struct note request = request_for(NOTE_LEND, note->record.key, note->from, note->ticket);

	if (entry == NULL || entry->state == ENTRY_ORPHAN || entry->pnn == note->from ||
	    !nodeset_has(r->term->roster.lenders, entry->pnn)) {
		return on_request(r, note);
	}
	r->settings.counters->node.req_call += note->from != r->self;
	request.ref = entry->ticket;
	send_note(r, entry->pnn, &request);
	return 0;
}

int on_astray(struct records *r, const struct note *note)
{
	inquire(r, note);
	return 0;
}

/* The owner may be lost, and then the next could not recall a read-only copy (I16). */
int on_inquire(struct records *r, const struct note *note)
{
	struct note answer = { .kind = NOTE_TESTIFY, .ref = note->ref };
	enum holding holding;
	int ret = look_up(r, note->record.key, &answer.record, &holding);

	if (ret == 0 && (ret = revoke_copy(r, &answer.record)) == 0) {
		answer.pnn = holding;
		answer.record.value.size = 0;
		send_note(r, note->from, &answer);
	}
	return ret;
}

/* A live owner keeps the record (I21), and else the newest copy wins (I22). */
int on_testify(struct records *r, const struct note *note)
{
	struct inquiry *inquiry =
		map_object(map_find(r->term->inquiries, note->ref), struct inquiry, entry);
	struct note request;

	if (inquiry == NULL) {
		return 0;
	}
	request = request_for(NOTE_FORWARD, note->record.key, inquiry->pnn, inquiry->ticket);
	nodeset_put(&inquiry->awaited, note->from, false);
	if (note->pnn == HOLDS_COPY &&
	    (inquiry->heir == NO_NODE || note->record.header.rsn > inquiry->rsn)) {
		inquiry->heir = note->from;
		inquiry->rsn = note->record.header.rsn;
	}
	if (note->pnn == HOLDS_RECORD) {
		send_note(r, note->from, &request);
	} else if (!nodeset_is_empty(inquiry->awaited)) {
		return 0;
	} else if (inquiry->heir != NO_NODE) {
		request.kind = NOTE_BEQUEATH;
		send_note(r, inquiry->heir, &request);
	} else {
		create(r, request);
	}
	talloc_free(inquiry);
	return 0;
}

/* A report may be out of date, so it never overwrites what the home has decided. */
static void hear_of(struct records *r, uint32_t pnn, const struct report *report)
{
	struct entry *entry = directory_enter(r->term->directory, report->key);
	bool owned = report->holding == HOLDS_RECORD;

	if (lacks_memory(r, entry)) {
		return;
	}
	if (entry->state == ENTRY_FREE ||
	    (entry->state == ENTRY_ORPHAN && (owned || report->rsn > entry->rsn))) {
		entry->state = owned ? ENTRY_REPORTED : ENTRY_ORPHAN;
		entry->pnn = pnn;
		entry->rsn = report->rsn;
	}
}

static bool read_report(struct reader *in, struct report *report)
{
	read_into(in, report, sizeof(*report));
	return !in->overrun;
}

int on_report(struct records *r, const struct note *note)
{
	struct reader in = reader_of(note->payload);
	struct report report;

	while (read_report(&in, &report)) {
		hear_of(r, note->from, &report);
	}
	return 0;
}

void home_hear_of_copy(struct records *r, const struct ctdb_record *copy)
{
	const struct report report = { digest_of(copy->key), copy->header.rsn, HOLDS_COPY };

	if (home_of(r, report.key) == r->self) {
		hear_of(r, r->self, &report);
	}
}

int on_swept(struct records *r, const struct note *note)
{
	nodeset_put(&r->term->unswept, note->from, false);
	if (is_swept(r)) {
		r->owed = NO_NODES;
	}
	return 0;
}

/* If another node has asked meanwhile, its request goes astray and then creates the record anew. */
int on_forget(struct records *r, const struct note *note)
{
	struct reader in = reader_of(note->payload);
	struct report report;

	while (read_report(&in, &report)) {
		struct entry *entry = directory_find(r->term->directory, report.key);

		r->term->rsn_floor = MAX(r->term->rsn_floor, report.rsn);
		if (entry != NULL && (entry->state == ENTRY_ORPHAN || entry->pnn == note->from)) {
			directory_remove(r->term->directory, entry);
		}
	}
	return 0;
}

/* Only an owner vacuums, so a deleted record that has lost its owner needs another (I18). */
int on_claim(struct records *r, const struct note *note)
{
	struct digest key = digest_of(note->record.key);
	struct entry *entry = directory_find(r->term->directory, key);
	const struct note crown = {
		.kind = NOTE_CROWN,
		.record = { .key = note->record.key, .header.rsn = r->term->rsn_floor },
	};

	if (!is_swept(r) ||
	    (entry != NULL && (entry->state != ENTRY_ORPHAN || entry->pnn != note->from))) {
		return 0;
	}
	entry = directory_enter(r->term->directory, key);
	if (!lacks_memory(r, entry)) {
		entry->state = ENTRY_PROMISED;
		entry->pnn = note->from;
		send_note(r, note->from, &crown);
	}
	return 0;
}
