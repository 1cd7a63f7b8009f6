/*
 * A *loan* is a read-only delegation: a copy that clients may read, while the owner's may not be
 * written. Here too the files say all. The owner's header is marked before a copy goes out (I15),
 * and names the nodes that may have one. The mark stays until they have all answered a recall, and
 * a marked record is neither changed, nor given away, nor vacuumed (I16).
 *
 * A borrower stands in the home's queue like a requester, but nobody comes to stand behind it. So
 * readers who ask after a writer get their copies from that writer, and cannot hold it up.
 *
 * A record that has lost its owner has no mark. It gets another owner only when every node has
 * either testified about it or ended its sweep, and both revoke the node's copy first. So neither
 * the home nor the heir has to know of loans, and either may be of a release without them.
 *
 * The first loan raises the owner's rsn by two, and all copies rank one below that (I12).
 */
#include "server/database/records/want.h"

/* In the reserved word of the owner's header. Nodes that share a bit are recalled together. */
static uint32_t debtor_bit(uint32_t pnn)
{
	return UINT32_C(1) << pnn % 32;
}

void records_allow_loans(struct records *r)
{
	r->allows_loans = true;
}

bool may_borrow(const struct records *r)
{
	return r->allows_loans && nodeset_within(r->term->roster.active, r->term->roster.lenders);
}

static void send_key(struct records *r, uint32_t pnn, enum note_kind kind, struct bytes key)
{
	send_note(r, pnn, &(struct note){ .kind = kind, .record.key = key });
}

static int rewrite(struct records *r, struct ctdb_record *record, struct ctdb_record_header header)
{
	const struct ctdb_record next = { record->key, header, record->value };
	int ret = r->shelf->ops->write(r->shelf, &next);

	if (ret == 0) {
		record->header = header;
	}
	return ret;
}

int revoke_copy(struct records *r, struct ctdb_record *record)
{
	return is_borrowed(record) ? rewrite(r, record, without_loans(record->header)) : 0;
}

static int lend(struct records *r, struct ctdb_record *record, struct nodeset borrowers)
{
	struct ctdb_record_header marked = record->header;
	struct note loan = { .kind = NOTE_LOAN };
	int ret;

	if (!is_lent(record)) {
		marked.rsn += 2;
		marked.reserved = 0;
		marked.flags |= CTDB_RECORD_RO_HAVE_DELEGATIONS;
		marked.flags |= record->value.size > 0 ? CTDB_RECORD_MIGRATED_WITH_DATA : 0;
	}
	nodeset_for_each(pnn, borrowers) {
		marked.reserved |= debtor_bit(pnn);
	}
	ret = rewrite(r, record, marked);
	if (ret != 0) {
		return ret;
	}
	loan.record = (struct ctdb_record){ record->key, without_loans(marked), record->value };
	loan.record.header.rsn--;
	nodeset_for_each(pnn, borrowers) {
		r->settings.counters->total_ro_delegations++;
		r->settings.db_counters->ro_delegations++;
		send_note(r, pnn, &loan);
	}
	return 0;
}

int loans_answer(struct want *want, struct ctdb_record *record, bool owned)
{
	struct records *r = want->r;
	int ret;

	if (want->recaller != NO_NODE) {
		if ((ret = revoke_copy(r, record)) != 0) {
			return ret;
		}
		send_key(r, want->recaller, NOTE_REVOKED, want->key);
		want->recaller = NO_NODE;
	}
	if (!owned) {
		nodeset_for_each(pnn, want->borrowers) {
			send_key(r, pnn, NOTE_REFUSAL, want->key);
		}
	} else if (!nodeset_is_empty(want->borrowers) &&
		   (ret = lend(r, record, want->borrowers)) != 0) {
		return ret;
	}
	want->borrowers = NO_NODES;
	return 0;
}

int on_lend(struct records *r, const struct note *note)
{
	struct want *want = find_want(r, digest_of(note->record.key));
	bool has_asked = want != NULL && want->ticket != 0;
	struct ctdb_record record;
	enum holding holding;
	int ret;

	/* As in a move, the ticket tells whether the borrower follows our own request. */
	if (!may_borrow(r) || (has_asked && want->ticket != note->ref)) {
		send_key(r, note->pnn, NOTE_REFUSAL, note->record.key);
		return 0;
	}
	if (has_asked) {
		nodeset_put(&want->borrowers, note->pnn, true);
		return 0;
	}
	ret = look_up(r, note->record.key, &record, &holding);
	if (ret == 0 && (want = obtain_want(r, note->record.key)) != NULL) {
		nodeset_put(&want->borrowers, note->pnn, true);
		want_attend_now(want, &record, holding == HOLDS_RECORD);
	}
	return ret;
}

static struct want *find_borrowing(const struct records *r, struct bytes key)
{
	struct want *want = find_want(r, digest_of(key));

	return want != NULL && want->ticket != 0 && want->borrowing ? want : NULL;
}

int on_loan(struct records *r, const struct note *note)
{
	struct want *want = find_borrowing(r, note->record.key);
	struct ctdb_record copy = note->record, old;
	enum holding holding;
	int ret;

	if (want == NULL) {
		return 0;
	}
	ret = look_up(r, want->key, &old, &holding);
	if (ret != 0) {
		return ret;
	}
	copy.header.dmaster = note->from;
	copy.header.flags |= CTDB_RECORD_RO_HAVE_READONLY | (old.header.flags & CTDB_RECORD_PUSHED);
	ret = r->shelf->ops->write(r->shelf, &copy);
	if (ret == 0) {
		want->ticket = 0;
		want_attend_now(want, &copy, false);
	}
	return ret;
}

int on_refusal(struct records *r, const struct note *note)
{
	struct want *want = find_borrowing(r, note->record.key);

	if (want != NULL) {
		want_ask(want, NOTE_REQUEST);
	}
	return 0;
}

/*
 * A node that is no longer active is fenced, and one that has gone back to a release without loans
 * has an empty file. If that leaves nobody to answer, this node does.
 */
void recall(struct records *r, const struct ctdb_record *record)
{
	struct want *want = obtain_want(r, record->key);

	if (want == NULL || want->recalling) {
		return;
	}
	want->recalling = true;
	want->debtors = nodeset_and(other_nodes(r), r->term->roster.lenders);
	nodeset_for_each(pnn, want->debtors) {
		if (record->header.reserved & debtor_bit(pnn)) {
			send_key(r, pnn, NOTE_RECALL, want->key);
		} else {
			nodeset_put(&want->debtors, pnn, false);
		}
	}
	if (nodeset_is_empty(want->debtors)) {
		send_key(r, r->self, NOTE_REVOKED, want->key);
	}
}

/* A client that has just been told of the copy gets its turn first (I9). */
int on_recall(struct records *r, const struct note *note)
{
	struct want *want = find_want(r, digest_of(note->record.key));
	struct ctdb_record record;
	enum holding holding;
	int ret = look_up(r, note->record.key, &record, &holding);

	if (ret == 0 && is_borrowed(&record) && want != NULL && want->hold_ns != 0) {
		want->recaller = note->from;
		want_attend_now(want, &record, false);
	} else if (ret == 0 && (ret = revoke_copy(r, &record)) == 0) {
		send_key(r, note->from, NOTE_REVOKED, note->record.key);
	}
	return ret;
}

int on_revoked(struct records *r, const struct note *note)
{
	struct want *want = find_want(r, digest_of(note->record.key));

	if (want != NULL && want->recalling) {
		nodeset_put(&want->debtors, note->from, false);
		if (nodeset_is_empty(want->debtors)) {
			want_attend_soon(want);
		}
	}
	return 0;
}

int loans_conclude(struct want *want, struct ctdb_record *record)
{
	struct records *r = want->r;
	int ret;

	if (!want->recalling || !nodeset_is_empty(want->debtors)) {
		return 0;
	}
	ret = is_lent(record) ? rewrite(r, record, without_loans(record->header)) : 0;
	if (ret == 0) {
		want->recalling = false;
		r->settings.counters->total_ro_revokes++;
		r->settings.db_counters->ro_revokes++;
	}
	return ret;
}
