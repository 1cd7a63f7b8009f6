/* Copies that are sent outside a move. No client can use one, and none replaces a newer one. */
#include "server/database/records/private.h"

struct push {
	struct list link;
	uint32_t ticket;
	struct nodeset awaited;
	struct ctdb_record record;
	struct pusher *pusher;
};

/* Under the owner, which may go first. */
struct pusher {
	struct push *push;
	void (*done)(void *arg);
	void *arg;
};

struct hand_over {
	struct records *r;
	uint32_t heirs[MAX_NODES];
	uint32_t heir_count;
};

static void send_copy(struct records *r, uint32_t pnn, const struct ctdb_record *record,
		      uint32_t ticket)
{
	struct note note = { .kind = NOTE_COPY, .ticket = ticket, .record = *record };

	note.record.header = without_loans(record->header);
	r->term->copies_out++;
	r->term->copies_out_by_slot[record_hash(record->key) % COPY_SLOTS]++;
	send_note(r, pnn, &note);
}

bool copies_are_out(const struct records *r, struct bytes key)
{
	return r->term->copies_out_by_slot[record_hash(key) % COPY_SLOTS] > 0;
}

int on_copy(struct records *r, const struct note *note)
{
	struct ctdb_record copy = note->record, old;
	uint32_t pushed = copy.header.flags & CTDB_RECORD_PUSHED;
	enum holding holding;
	int ret = look_up(r, copy.key, &old, &holding);

	if (ret != 0) {
		return ret;
	}
	if (holding == HOLDS_NOTHING ||
	    (holding == HOLDS_COPY && old.header.rsn <= copy.header.rsn)) {
		copy.header.flags |= old.header.flags & CTDB_RECORD_PUSHED;
		if (owns(r, &copy)) {
			copy.header.dmaster = note->from != r->self ? note->from : CTDB_UNKNOWN_PNN;
		}
		ret = r->shelf->ops->write(r->shelf, &copy);
		if (ret == 0) {
			home_hear_of_copy(r, &copy);
		}
	} else if (pushed && (!(old.header.flags & pushed) || old.header.rsn <= copy.header.rsn)) {
		/* The owner stays ahead, whatever rsn a client has pushed (I12). */
		old.header.rsn = MAX(old.header.rsn, copy.header.rsn + 1);
		old.header.flags |= pushed;
		ret = r->shelf->ops->write(r->shelf, &old);
	}
	if (ret != 0) {
		return ret;
	}
	if (copy.value.size == 0) {
		vacuum_hint(r, copy.key);
	}
	send_note(r, note->from,
		  &(struct note){ .kind = NOTE_COPIED,
				  .ticket = note->ticket,
				  .ref = record_hash(copy.key) });
	return 0;
}

static void finish(struct push *push)
{
	struct pusher pusher = push->pusher != NULL ? *push->pusher : (struct pusher){ 0 };

	talloc_free(push->pusher);
	talloc_free(push);
	if (pusher.done != NULL) {
		pusher.done(pusher.arg);
	}
}

int on_copied(struct records *r, const struct note *note)
{
	uint32_t *slot = &r->term->copies_out_by_slot[note->ref % COPY_SLOTS];

	if (*slot == 0) {
		return EPROTO;
	}
	(*slot)--;
	r->term->copies_out--;
	sweep_review(r);
	list_for_each(link, &r->pushes) {
		struct push *push = list_entry(link, struct push, link);

		if (push->ticket == note->ticket) {
			nodeset_put(&push->awaited, note->from, false);
			if (nodeset_is_empty(push->awaited)) {
				finish(push);
			}
			break;
		}
	}
	return 0;
}

static void spread(struct records *r, struct push *push)
{
	push->awaited = r->term->roster.active;
	nodeset_for_each(pnn, push->awaited) {
		send_copy(r, pnn, &push->record, push->ticket);
	}
}

static int push_destructor(struct push *push)
{
	list_remove(&push->link);
	return 0;
}

static int pusher_destructor(struct pusher *pusher)
{
	pusher->push->pusher = NULL;
	return 0;
}

int records_push(struct records *r, TALLOC_CTX *owner, const struct ctdb_record *record,
		 void (*done)(void *arg), void *arg)
{
	struct push *push = talloc_size(r, sizeof(*push) + record_size(record));
	struct pusher *pusher = talloc(owner, struct pusher);
	struct writer out;
	struct reader in;

	if (push == NULL || pusher == NULL) {
		talloc_free(push);
		talloc_free(pusher);
		return ENOMEM;
	}
	*push = (struct push){ .ticket = next_ticket(r), .pusher = pusher };
	*pusher = (struct pusher){ .push = push, .done = done, .arg = arg };
	out = writer_of(push + 1, record_size(record));
	record_write(&out, 0, record);
	in = reader_of(writer_bytes(&out));
	record_read(&in, &push->record);
	push->record.header.flags |= CTDB_RECORD_PUSHED | CTDB_RECORD_MIGRATED_WITH_DATA;

	list_append(&r->pushes, &push->link);
	talloc_set_destructor(push, push_destructor);
	talloc_set_destructor(pusher, pusher_destructor);
	if (is_running(r)) {
		spread(r, push);
		run_inbox(r);
	}
	return 0;
}

void copies_begin(struct records *r)
{
	const struct roster *roster = &r->term->roster;

	/* A node that joins does not know who still lacks what, and may be the last to have it. */
	r->owed = nodeset_has(roster->survivors, r->self)
			  ? nodeset_or(r->owed, nodeset_minus(roster->active, roster->survivors))
			  : roster->active;
	r->owed = nodeset_and(r->owed, other_nodes(r));
	list_for_each(link, &r->pushes) {
		spread(r, list_entry(link, struct push, link));
	}
}

void copies_leave(struct records *r)
{
	while (!list_is_empty(&r->pushes)) {
		finish(list_entry(r->pushes.next, struct push, link));
	}
}

bool copies_are_owed(const struct records *r, const struct ctdb_record *record)
{
	return (record->header.flags & CTDB_RECORD_PUSHED) && !nodeset_is_empty(r->owed);
}

int copies_share_pushed(struct records *r, struct ctdb_record record)
{
	int ret = owns(r, &record) ? rank_new_copy(r, &record) : 0;

	if (ret != 0) {
		return ret;
	}
	nodeset_for_each(pnn, r->owed) {
		send_copy(r, pnn, &record, 0);
	}
	return 0;
}

/*
 * No client can change an owned record any more, so it may outrank all copies that were made
 * before. The other copies go too: any of them may be the newest of a record that has lost its
 * owner.
 */
static void on_record(void *arg, const struct ctdb_record *record)
{
	const struct hand_over *hand_over = arg;
	struct ctdb_record copy = *record;

	copy.header.rsn += owns(hand_over->r, record);
	send_copy(hand_over->r, hand_over->heirs[record_hash(copy.key) % hand_over->heir_count],
		  &copy, 0);
}

static void on_all_sent(void *arg, UNUSED unsigned missed_chains)
{
	((struct hand_over *)arg)->r->term->handing_over = false;
	talloc_free(arg);
}

void records_hand_over(struct records *r, struct nodeset heirs)
{
	struct hand_over *hand_over;

	if (!is_running(r) || r->term->leaving ||
	    nodeset_is_empty(heirs = nodeset_and(heirs, other_nodes(r))) ||
	    lacks_memory(r, hand_over = talloc_zero(r->term, struct hand_over))) {
		return;
	}
	hand_over->r = r;
	nodeset_for_each(pnn, heirs) {
		hand_over->heirs[hand_over->heir_count++] = pnn;
	}
	r->term->leaving = r->term->handing_over = true;
	scan_start(r, hand_over,
		   &(struct scan_settings){
			   .end = r->shelf->chain_count,
			   .record = on_record,
			   .done = on_all_sent,
			   .arg = hand_over,
		   });
}

bool records_have_been_handed_over(const struct records *r)
{
	return !is_running(r) || !r->term->leaving ||
	       (!r->term->handing_over && r->term->copies_out == 0);
}

static int update(struct records *r, struct ctdb_record record)
{
	struct ctdb_record old;
	enum holding holding;
	int ret = look_up(r, record.key, &old, &holding);

	if (ret != 0 || holding == HOLDS_NOTHING) {
		return ret;
	}
	if (old.header.rsn >= record.header.rsn) {
		return bytes_equal(old.value, record.value) ? 0 : ESTALE;
	}
	if (is_lent(&old)) {
		return EAGAIN;
	}
	record.header.dmaster = old.header.dmaster;
	record.header.flags &= ~CTDB_RECORD_RO_FLAGS;
	return r->shelf->ops->write(r->shelf, &record);
}

int records_update(struct records *r, const struct ctdb_record *record)
{
	uint32_t chain = shelf_chain(r->shelf, record->key);
	int ret;

	if (!chain_try_lock(r, chain)) {
		return EAGAIN;
	}
	ret = update(r, *record);
	chain_unlock(r, chain);
	return ret;
}
