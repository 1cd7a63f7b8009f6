/* Epochs, and the way from a message to its handler. */
#include "server/database/records/private.h"

#define NEVER UINT64_MAX

enum form {
	WITH_PAYLOAD,
	WITH_RECORD,
	UNDER_LOCK, /* With a record, whose chain the handler needs. */
};

static const struct {
	note_fn *handle;
	enum form form;
} kinds[NOTE_KINDS] = {
	[NOTE_REQUEST] = { on_request, WITH_RECORD },
	[NOTE_FORWARD] = { on_forward, UNDER_LOCK },
	[NOTE_BEQUEATH] = { on_forward, UNDER_LOCK },
	[NOTE_GRANT] = { on_grant, UNDER_LOCK },
	[NOTE_ASTRAY] = { on_astray, WITH_RECORD },
	[NOTE_INQUIRE] = { on_inquire, UNDER_LOCK },
	[NOTE_TESTIFY] = { on_testify, WITH_RECORD },
	[NOTE_REPORT] = { on_report, WITH_PAYLOAD },
	[NOTE_SWEPT] = { on_swept, WITH_PAYLOAD },
	[NOTE_COPY] = { on_copy, UNDER_LOCK },
	[NOTE_COPIED] = { on_copied, WITH_PAYLOAD },
	[NOTE_SURVEY] = { on_purge, WITH_PAYLOAD },
	[NOTE_BURY] = { on_purge, WITH_PAYLOAD },
	[NOTE_ERASE] = { on_purge, WITH_PAYLOAD },
	[NOTE_FINDINGS] = { on_findings, WITH_PAYLOAD },
	[NOTE_FORGET] = { on_forget, WITH_PAYLOAD },
	[NOTE_CLAIM] = { on_claim, WITH_RECORD },
	[NOTE_CROWN] = { on_crown, UNDER_LOCK },
	[NOTE_LIST] = { on_list, WITH_PAYLOAD },
	[NOTE_LISTING] = { on_listing, WITH_PAYLOAD },
	[NOTE_BORROW] = { on_borrow, WITH_RECORD },
	[NOTE_LEND] = { on_lend, UNDER_LOCK },
	[NOTE_LOAN] = { on_loan, UNDER_LOCK },
	[NOTE_REFUSAL] = { on_refusal, WITH_RECORD },
	[NOTE_RECALL] = { on_recall, UNDER_LOCK },
	[NOTE_REVOKED] = { on_revoked, WITH_RECORD },
	[NOTE_ATTEND] = { on_attend, UNDER_LOCK },
};

struct letter {
	struct list link;
	size_t size;
	uint8_t data[];
};

struct records *records_new(TALLOC_CTX *mem_ctx, const struct records_settings *settings)
{
	struct records *r = talloc(mem_ctx, struct records);

	if (r == NULL) {
		return NULL;
	}
	*r = (struct records){
		.settings = *settings,
		.shelf = settings->shelf,
		.self = settings->pnn,
		.blank = true,
		.wake_ns = NEVER,
		.queues = map_new(r),
		.wants_by_key = map_new(r),
		.salt = settings->io->now_ns(settings->arg),
		.hinted = talloc_zero_array(r, uint8_t, settings->shelf->chain_count / 8 + 1),
	};
	list_init(&r->awaited);
	list_init(&r->stalled);
	list_init(&r->scans);
	list_init(&r->wants);
	list_init(&r->resting);
	list_init(&r->contended);
	list_init(&r->pushes);
	list_init(&r->vacuum_waiters);
	list_init(&r->walks);
	r->shelf->ready = errands_on_ready;
	r->shelf->arg = r;
	if (r->queues == NULL || r->wants_by_key == NULL || r->hinted == NULL) {
		TALLOC_FREE(r);
	}
	return r;
}

bool lacks_memory(struct records *r, const void *pointer)
{
	if (pointer == NULL && !r->halted) {
		r->halted = true;
		r->settings.io->trouble(r->settings.arg, "out of memory");
	}
	return pointer == NULL;
}

uint32_t next_ticket(struct records *r)
{
	r->last_ticket = r->last_ticket % UINT32_MAX + 1;
	return r->last_ticket;
}

void wake_by(struct records *r, uint64_t at_ns)
{
	if (at_ns < r->wake_ns) {
		r->wake_ns = at_ns;
		r->settings.io->wake(r->settings.arg, at_ns);
	}
}

int look_up(struct records *r, struct bytes key, struct ctdb_record *record, enum holding *holding)
{
	int ret = r->shelf->ops->read(r->shelf, key, record);

	if (ret != 0) {
		*record = (struct ctdb_record){ .key = key };
		*holding = HOLDS_NOTHING;
		return ret == ENOENT ? 0 : ret;
	}
	record->key = key;
	*holding = owns(r, record) ? HOLDS_RECORD : HOLDS_COPY;
	return 0;
}

int rank_new_copy(struct records *r, struct ctdb_record *record)
{
	int ret;

	record->header.rsn += 2;
	ret = r->shelf->ops->write(r->shelf, record);
	record->header.rsn--;
	return ret;
}

static void send_to_self(struct records *r, const struct iovec *iov, int count)
{
	size_t size = iov_size(iov, count);
	struct letter *letter = talloc_size(r->term, sizeof(*letter) + size);
	struct writer out;

	if (lacks_memory(r, letter)) {
		return;
	}
	letter->size = size;
	out = writer_of(letter->data, size);
	for (int i = 0; i < count; i++) {
		write_bytes(&out, iov[i].iov_base, iov[i].iov_len);
	}
	list_append(&r->term->inbox, &letter->link);
}

void send_note(struct records *r, uint32_t pnn, const struct note *note)
{
	const struct ctdb_record *record = &note->record;
	const uint32_t head[] = { note->kind, note->pnn, note->ticket, note->ref };
	const uint32_t sizes[] = { record_size(record), 0, record->key.size,
				   sizeof(record->header) + record->value.size };
	struct iovec iov[] = {
		iov_of(head, sizeof(head)),
		iov_of(sizes, sizeof(sizes)),
		iov_of(record->key.data, record->key.size),
		iov_of(&record->header, sizeof(record->header)),
		iov_of(record->value.data, record->value.size),
	};
	int count = ARRAY_SIZE(iov);

	if (!is_running(r)) {
		return;
	}
	if (kinds[note->kind].form == WITH_PAYLOAD) {
		iov[1] = iov_of(note->payload.data, note->payload.size);
		count = 2;
	}
	if (pnn == r->self) {
		send_to_self(r, iov, count);
	} else {
		r->settings.io->send(r->settings.arg, pnn, iov, count);
	}
}

static bool decode(uint32_t from, struct bytes message, struct note *note)
{
	struct reader in = reader_of(message);

	*note = (struct note){ .from = from, .kind = read_u32(&in) };
	note->pnn = read_u32(&in);
	note->ticket = read_u32(&in);
	note->ref = read_u32(&in);
	note->payload = in.rest;
	return !in.overrun && note->kind < NOTE_KINDS &&
	       (kinds[note->kind].form == WITH_PAYLOAD || record_read(&in, &note->record));
}

static int handle_under_lock(struct records *r, const struct errand *errand)
{
	struct note note;

	return decode(errand->from, errand->data, &note) ? kinds[note.kind].handle(r, &note) : 0;
}

static bool names_a_requester(enum note_kind kind)
{
	return kind == NOTE_FORWARD || kind == NOTE_BEQUEATH || kind == NOTE_ASTRAY ||
	       kind == NOTE_LEND;
}

void name_waiters(const struct records *r, uint32_t from, struct bytes message,
		  struct roll_call *roll)
{
	struct note note;
	uint32_t pnn;

	if (!decode(from, message, &note)) {
		return;
	}
	roll->wait.key = note.record.key;
	if (note.kind == NOTE_GRANT || note.kind == NOTE_LOAN) {
		pnn = r->self;
	} else {
		pnn = names_a_requester(note.kind) ? note.pnn : from;
	}
	if (pnn != r->self || !wants_name_waiters(r, roll)) {
		roll_call_answer(roll, WAITER_NODE, pnn);
	}
}

static int dispatch(struct records *r, uint32_t from, struct bytes message)
{
	struct note note;

	if (!decode(from, message, &note) || (from != r->self && note.kind >= NOTE_ATTEND) ||
	    (names_a_requester(note.kind) && !nodeset_has(r->term->roster.active, note.pnn))) {
		return EPROTO;
	}
	if (kinds[note.kind].form != UNDER_LOCK) {
		return kinds[note.kind].handle(r, &note);
	}
	errand_start(r, r->term,
		     &(struct errand){
			     .chain = shelf_chain(r->shelf, note.record.key),
			     .run = handle_under_lock,
			     .from = from,
			     .data = message,
		     });
	return 0;
}

void run_inbox(struct records *r)
{
	while (is_running(r) && !list_is_empty(&r->term->inbox)) {
		struct letter *letter = list_entry(r->term->inbox.next, struct letter, link);

		list_remove(&letter->link);
		dispatch(r, r->self, bytes_of(letter->data, letter->size));
		talloc_free(letter);
	}
}

int records_receive(struct records *r, uint32_t from, struct bytes message)
{
	int ret;

	if (!is_running(r) || !nodeset_has(r->term->roster.active, from)) {
		return 0;
	}
	ret = dispatch(r, from, message);
	run_inbox(r);
	return ret;
}

void records_tick(struct records *r)
{
	r->wake_ns = NEVER;
	errands_tick(r);
	if (is_running(r)) {
		wants_tick(r);
		scans_tick(r);
		vacuum_tick(r);
		run_inbox(r);
	}
}

static void end_term(struct records *r)
{
	TALLOC_FREE(r->term);
	r->halted = false;
	wants_reset(r);
	vacuum_reset(r);
}

static struct term *term_new(struct records *r, const struct roster *roster)
{
	struct term *term = talloc_zero(r, struct term);

	if (term == NULL) {
		return NULL;
	}
	term->roster = *roster;
	term->unswept = roster->active;
	nodeset_for_each(pnn, roster->homes) {
		term->homes[term->home_count++] = pnn;
	}
	list_init(&term->inbox);
	term->directory = directory_new(term);
	term->inquiries = map_new(term);
	if (term->directory == NULL || term->inquiries == NULL) {
		TALLOC_FREE(term);
	}
	return term;
}

void records_begin(struct records *r, const struct roster *roster)
{
	assert(nodeset_has(roster->active, r->self) && !nodeset_is_empty(roster->homes));
	end_term(r);
	r->term = term_new(r, roster);
	if (lacks_memory(r, r->term)) {
		return;
	}
	copies_begin(r);
	sweep_start(r);
	r->blank = false;
	wants_resume(r);
	walks_resume(r);
	run_inbox(r);
}

void records_leave(struct records *r)
{
	end_term(r);
	copies_leave(r);
	r->blank = true;
}

void records_set_serving(struct records *r, bool serving)
{
	bool resumes = serving && !r->serving;

	r->serving = serving;
	if (resumes && is_running(r)) {
		wants_resume(r);
		wake_by(r, now_ns(r));
		run_inbox(r);
	}
}
