/*
 * A *want* is this node's interest in a key: calls that wait, a request that is out, a record that
 * is held for the clients who were just told of it, and the nodes that are next in the queue.
 *
 * A move raises the rsn by one in the copy that the giver keeps (I13), and by two for the new
 * owner (I12). The first step puts the giver's last value above any copy that was made earlier.
 *
 * The daemon does not see clients use a record, only that its value changes. So it holds a record
 * that another node wants until that happens or some time is up. That time grows while a client
 * keeps asking for the same key, which it does if it comes too late (I9). While other nodes wait,
 * each visit serves one client: of several, the scheduler would let the same ones come too late.
 */
#include "server/database/records/want.h"

#define TURN_NS (100 * US_IN_NS)
#define FIRST_HOLD_NS (500 * US_IN_NS)
#define MAX_DOUBLINGS 5
#define TIDY_NS (100 * MS_IN_NS)

struct call {
	struct list link;
	struct want *want; /* NULL once it is being answered. */
	struct record_call settings;
	uint8_t value[];
};

static uint64_t id_of(const struct records *r, struct digest digest)
{
	return hash_u64(digest.words[0] ^ r->salt) ^ digest.words[1];
}

struct want *find_want(const struct records *r, struct digest digest)
{
	return map_object(map_find(r->wants_by_key, id_of(r, digest)), struct want, entry);
}

static bool others_wait(const struct want *want)
{
	return want->successor != NO_NODE || want->recaller != NO_NODE ||
	       !nodeset_is_empty(want->borrowers);
}

bool is_wanted(struct records *r, struct bytes key)
{
	const struct want *want = find_want(r, digest_of(key));

	return want != NULL && (!list_is_empty(&want->calls) || want->ticket != 0 ||
				others_wait(want) || want->recalling || now_ns(r) < want->hold_ns);
}

static int want_destructor(struct want *want)
{
	list_for_each(link, &want->calls) {
		list_entry(link, struct call, link)->want = NULL;
		list_remove(link);
	}
	map_remove(&want->entry);
	list_remove(&want->link);
	list_remove(&want->timing);
	return 0;
}

static struct want *want_new(struct records *r, struct bytes key, struct digest digest)
{
	struct want *want = talloc_size(r, sizeof(*want) + key.size);
	struct writer copy;

	if (want == NULL) {
		return NULL;
	}
	copy = writer_of(want + 1, key.size);
	write_bytes(&copy, key.data, key.size);
	*want = (struct want){
		.r = r,
		.key = writer_bytes(&copy),
		.digest = digest,
		.successor = NO_NODE,
		.recaller = NO_NODE,
	};
	list_init(&want->calls);
	map_insert(r->wants_by_key, &want->entry, id_of(r, digest));
	list_append(&r->wants, &want->link);
	talloc_set_destructor(want, want_destructor);
	return want;
}

struct want *obtain_want(struct records *r, struct bytes key)
{
	struct digest digest = digest_of(key);
	struct want *want = find_want(r, digest);

	if (want == NULL) {
		want = want_new(r, key, digest);
		lacks_memory(r, want);
	}
	return want;
}

void want_attend_soon(struct want *want)
{
	if (!want->attending && is_running(want->r)) {
		want->attending = true;
		send_note(want->r, want->r->self,
			  &(struct note){ .kind = NOTE_ATTEND, .record.key = want->key });
	}
}

static bool has_calls_to_serve(const struct want *want)
{
	return want->r->serving && !list_is_empty(&want->calls);
}

/* Puts the want where it will be found again in time, or frees it. */
static void shelve(struct want *want)
{
	struct records *r = want->r;

	list_remove(&want->timing);
	if (want->ticket != 0 || want->attending || want->recalling) {
		return;
	}
	if (others_wait(want)) {
		list_append(&r->contended, &want->timing);
		wake_by(r, want->look_ns);
	} else if (want->hold_ns != 0) {
		list_append(&r->resting, &want->timing);
		wake_by(r, want->hold_ns + TIDY_NS);
	} else if (list_is_empty(&want->calls)) {
		talloc_free(want);
	}
}

static void hold(struct want *want, const struct ctdb_record *record, unsigned repeats)
{
	uint64_t hold_ns;

	want->look_ns = now_ns(want->r) + TURN_NS;
	hold_ns = want->look_ns + (FIRST_HOLD_NS << MIN(repeats, MAX_DOUBLINGS));
	want->hold_ns = MAX(want->hold_ns, hold_ns);
	want->value_hash = record_hash(record->value);
}

static bool only_reads(const struct call *call)
{
	return call->settings.kind == CALL_FETCH || call->settings.shared;
}

static bool may_serve(const struct want *want, const struct call *call,
		      const struct ctdb_record *record)
{
	if (!only_reads(call) && (!owns(want->r, record) || is_lent(record))) {
		return false;
	}
	return call->settings.kind != CALL_LOCK || want->hold_ns == 0 || !others_wait(want);
}

static struct call *first_call(const struct want *want)
{
	return list_entry(want->calls.next, struct call, link);
}

/* `record` is owned or borrowed, and is kept as the shelf has it. */
static int serve(struct want *want, struct ctdb_record *record)
{
	struct shelf *shelf = want->r->shelf;
	int ret = 0;

	while (has_calls_to_serve(want)) {
		struct call *call = first_call(want);
		struct record_call settings = call->settings;
		struct ctdb_record next = { record->key, record->header, settings.value };
		enum holding holding;

		if (!may_serve(want, call, record) ||
		    (settings.kind == CALL_STORE &&
		     ((ret = shelf->ops->write(shelf, &next)) != 0 ||
		      (ret = look_up(want->r, want->key, record, &holding)) != 0))) {
			break;
		}
		if (settings.kind == CALL_LOCK) {
			hold(want, record, settings.repeats);
		}
		call->want = NULL;
		talloc_free(call);
		settings.answer(settings.arg, record);
	}
	if (record->value.size == 0 && owns(want->r, record)) {
		vacuum_hint(want->r, want->key);
	}
	return ret;
}

/* The value is read and the record disowned in one hold of the lock (I6). */
static int give(struct records *r, struct ctdb_record record, uint32_t pnn, uint32_t ticket)
{
	int ret;

	record.header.rsn++;
	record.header.dmaster = pnn;
	record.header.flags |= record.value.size > 0 ? CTDB_RECORD_MIGRATED_WITH_DATA : 0;
	ret = r->shelf->ops->write(r->shelf, &record);
	if (ret == 0) {
		record.header.rsn++;
		r->settings.counters->node.req_dmaster++;
		send_note(r, pnn,
			  &(struct note){ .kind = NOTE_GRANT, .ticket = ticket, .record = record });
	}
	return ret;
}

static bool may_let_go(struct want *want, const struct ctdb_record *record)
{
	uint64_t now = now_ns(want->r);

	if (now < want->look_ns) {
		return false;
	}
	if (now >= want->hold_ns || record_hash(record->value) != want->value_hash) {
		return true;
	}
	want->look_ns = now + MAX(TURN_NS, (want->hold_ns - now) / 16);
	return false;
}

static void send_astray(struct records *r, struct bytes key, uint32_t pnn, uint32_t ticket)
{
	send_note(r, home_of(r, digest_of(key)),
		  &(struct note){
			  .kind = NOTE_ASTRAY, .pnn = pnn, .ticket = ticket, .record.key = key });
}

void want_ask(struct want *want, enum note_kind kind)
{
	want->ticket = next_ticket(want->r);
	want->borrowing = kind == NOTE_BORROW;
	want->look_ns = want->hold_ns = 0;
	send_note(want->r, home_of(want->r, want->digest),
		  &(struct note){ .kind = kind, .ticket = want->ticket, .record.key = want->key });
}

/* The borrowers have asked before the successor, so they get their copies, if only briefly. */
static int let_go(struct want *want, struct ctdb_record *record, bool owned)
{
	int ret = loans_answer(want, record, owned);

	if (ret != 0) {
		return ret;
	}
	want->look_ns = want->hold_ns = 0;
	if (want->successor == NO_NODE) {
		return 0;
	}
	if (!owned) {
		send_astray(want->r, want->key, want->successor, want->successor_ticket);
	} else if (is_lent(record)) {
		recall(want->r, record);
		return 0;
	} else if ((ret = give(want->r, *record, want->successor, want->successor_ticket)) != 0) {
		return ret;
	}
	want->successor = NO_NODE;
	return 0;
}

/* Does all that is due for a want without a request out. `record` is as the shelf has it. */
static int attend(struct want *want, struct ctdb_record *record, bool owned)
{
	bool usable = owned || is_borrowed(record);
	int ret = loans_conclude(want, record);

	if (ret == 0 && usable) {
		ret = serve(want, record);
	}
	if (ret == 0 && others_wait(want) && !want->recalling &&
	    (!usable || may_let_go(want, record))) {
		ret = let_go(want, record, owned);
	}
	if (ret != 0 || !has_calls_to_serve(want) || others_wait(want)) {
		return ret;
	}
	if (is_lent(record)) {
		recall(want->r, record); /* I17 */
	} else if (first_call(want)->settings.shared && may_borrow(want->r)) {
		want_ask(want, NOTE_BORROW);
	} else {
		want_ask(want, NOTE_REQUEST);
	}
	return 0;
}

void want_attend_now(struct want *want, struct ctdb_record *record, bool owned)
{
	if (attend(want, record, owned) != 0) {
		want_attend_soon(want);
	}
	shelve(want);
}

int on_attend(struct records *r, const struct note *note)
{
	struct want *want = find_want(r, digest_of(note->record.key));
	struct ctdb_record record;
	enum holding holding;
	int ret;

	if (want->ticket == 0 && ((ret = look_up(r, want->key, &record, &holding)) != 0 ||
				  (ret = attend(want, &record, holding == HOLDS_RECORD)) != 0)) {
		return ret;
	}
	want->attending = false;
	shelve(want);
	return 0;
}

/* Clients may write once the record is stored, so from there on nothing may have it stored again.
 */
static int take(struct want *want, struct ctdb_record record)
{
	struct records *r = want->r;
	int ret;

	record.header.dmaster = r->self;
	ret = r->shelf->ops->write(r->shelf, &record);
	if (ret != 0) {
		return ret;
	}
	want->ticket = 0;
	want_attend_now(want, &record, true);
	return 0;
}

int on_grant(struct records *r, const struct note *note)
{
	struct want *want = find_want(r, digest_of(note->record.key));
	struct ctdb_record record = note->record, old;
	enum holding holding;
	int ret;

	if (want == NULL || want->ticket == 0 || want->ticket != note->ticket) {
		return 0;
	}
	ret = look_up(r, want->key, &old, &holding);
	if (ret != 0) {
		return ret;
	}
	record.header.rsn = MAX(record.header.rsn, old.header.rsn + 1);
	record.header.flags |= old.header.flags & CTDB_RECORD_PUSHED;
	r->settings.counters->node.reply_dmaster += note->from != r->self;
	return take(want, record);
}

int on_forward(struct records *r, const struct note *note)
{
	struct want *want = find_want(r, digest_of(note->record.key));
	struct ctdb_record record;
	enum holding holding;
	int ret;

	/* The ticket tells a request that follows ours from one that ours follows. */
	if (want != NULL && want->ticket != 0 && want->ticket == note->ref) {
		want->successor = note->pnn;
		want->successor_ticket = note->ticket;
		return 0;
	}
	ret = look_up(r, note->record.key, &record, &holding);
	if (ret != 0) {
		return ret;
	}
	if (holding == HOLDS_NOTHING || (holding == HOLDS_COPY && note->kind != NOTE_BEQUEATH)) {
		send_astray(r, record.key, note->pnn, note->ticket);
		return 0;
	}
	if (note->pnn == r->self) {
		record.header.rsn += 2;
		return want != NULL && want->ticket == note->ticket ? take(want, record) : 0;
	}
	if (is_lent(&record) && (want = obtain_want(r, record.key)) == NULL) {
		return 0;
	}
	if (want == NULL || want->ticket != 0 || holding != HOLDS_RECORD) {
		return give(r, record, note->pnn, note->ticket);
	}
	want->successor = note->pnn;
	want->successor_ticket = note->ticket;
	want_attend_now(want, &record, true);
	return 0;
}

static int call_destructor(struct call *call)
{
	list_remove(&call->link);
	if (call->want != NULL && list_is_empty(&call->want->calls) &&
	    !list_is_linked(&call->want->timing)) {
		shelve(call->want);
	}
	return 0;
}

int records_call(struct records *r, TALLOC_CTX *owner, const struct record_call *settings)
{
	struct digest digest = digest_of(settings->key);
	struct want *want = find_want(r, digest);
	struct call *call = talloc_size(owner, sizeof(*call) + settings->value.size);
	struct writer value;

	if (call == NULL || (want == NULL && (want = want_new(r, settings->key, digest)) == NULL)) {
		talloc_free(call);
		return ENOMEM;
	}
	value = writer_of(call->value, settings->value.size);
	write_bytes(&value, settings->value.data, settings->value.size);
	call->want = want;
	call->settings = *settings;
	call->settings.value = writer_bytes(&value);
	list_append(&want->calls, &call->link);
	talloc_set_destructor(call, call_destructor);
	if (want->ticket == 0 && r->serving) {
		want_attend_soon(want);
		run_inbox(r);
	}
	return 0;
}

void records_hint(struct records *r, struct bytes key)
{
	struct want *want = find_want(r, digest_of(key));

	/* The client has had its turn. */
	if (want != NULL) {
		want->hold_ns = MIN(want->hold_ns, now_ns(r));
	}
	vacuum_hint(r, key);
}

bool wants_name_waiters(const struct records *r, struct roll_call *roll)
{
	const struct want *want = find_want(r, digest_of(roll->wait.key));

	if (want == NULL) {
		return false;
	}
	list_for_each(link, &want->calls) {
		roll_call_answer(roll, WAITER_CLIENT,
				 list_entry(link, struct call, link)->settings.pid);
	}
	if (want->successor != NO_NODE) {
		roll_call_answer(roll, WAITER_NODE, want->successor);
	}
	if (want->recaller != NO_NODE) {
		roll_call_answer(roll, WAITER_NODE, want->recaller);
	}
	nodeset_for_each(pnn, want->borrowers) {
		roll_call_answer(roll, WAITER_NODE, pnn);
	}
	return !list_is_empty(&want->calls) || others_wait(want);
}

void wants_reset(struct records *r)
{
	list_for_each(link, &r->wants) {
		struct want *want = list_entry(link, struct want, link);

		want->attending = want->recalling = false;
		want->ticket = 0;
		want->successor = want->recaller = NO_NODE;
		want->borrowers = NO_NODES;
		want->look_ns = want->hold_ns = 0;
		shelve(want);
	}
}

void wants_resume(struct records *r)
{
	list_for_each(link, &r->wants) {
		struct want *want = list_entry(link, struct want, link);

		if (want->ticket == 0) {
			want_attend_soon(want);
		}
	}
}

void wants_tick(struct records *r)
{
	uint64_t now = now_ns(r);

	list_for_each(link, &r->contended) {
		struct want *want = list_entry(link, struct want, timing);

		if (now >= want->look_ns) {
			list_remove(link);
			want_attend_soon(want);
		} else {
			wake_by(r, want->look_ns);
		}
	}
	list_for_each(link, &r->resting) {
		struct want *want = list_entry(link, struct want, timing);

		if (now < want->hold_ns) {
			wake_by(r, want->hold_ns + TIDY_NS);
			break;
		}
		want->hold_ns = 0;
		shelve(want);
	}
}
