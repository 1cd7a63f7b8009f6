/*
 * The owner of a tombstone removes it, in batches and in up to four steps:
 *
 *   survey  Does any other node have a copy? As a rule none has, and the last step follows.
 *   bury    Each puts a tombstone in its place. Erasing at once would not do: if the owner were
 *           lost half-way, the newest copy might be gone and an older one left (I20).
 *   erase   Each erases that tombstone.
 *           The owner erases its own, if it is still there and empty (I19), and tells the home.
 *
 * Nothing is held meanwhile. A key with an obstacle anywhere is left for the next run.
 */
#include "server/database/records/vacuum.h"

#define BATCH_KEYS 1024
#define BATCH_BYTES (256 * KIB)

/* This many hints start a run, so that a burst of deletions does not swell the file. */
#define HINTS_PER_RUN 8192

struct waiter {
	struct list link;
	bool run_has_begun;
	void (*done)(void *arg);
	void *arg;
};

struct vacuum {
	struct records *r;
	uint64_t began_ns;
	uint32_t next_chain;
	struct blob *found; /* The empty records of one chain. */

	/* The batch. Its tombstones rank just below the owner's own. */
	struct blob *tombstones;
	uint32_t count;
	uint8_t *findings;
	enum note_kind step;
	uint32_t ticket;
	struct nodeset awaited;
};

static bool is_hinted(const struct records *r, uint32_t chain)
{
	return r->hinted[chain / 8] >> chain % 8 & 1;
}

static void set_hint(struct records *r, uint32_t chain, bool on)
{
	r->hinted[chain / 8] = (r->hinted[chain / 8] & ~(1 << chain % 8)) | on << chain % 8;
}

void vacuum_hint(struct records *r, struct bytes key)
{
	set_hint(r, shelf_chain(r->shelf, key), true);
	if (++r->hint_count == HINTS_PER_RUN) {
		r->vacuum_due = true;
		wake_by(r, now_ns(r));
	}
}

static void append(struct records *r, struct blob *blob, const struct ctdb_record *record)
{
	if (record_append(blob, record) != 0) {
		lacks_memory(r, NULL);
	}
}

static void on_record(void *arg, const struct ctdb_record *record)
{
	struct vacuum *vacuum = arg;

	if (record->value.size > 0) {
		return;
	}
	if (vacuum->found != NULL || !lacks_memory(vacuum->r, vacuum->found = blob_new(vacuum))) {
		append(vacuum->r, vacuum->found, record);
	}
}

/* Returns false if it has to be looked at again. */
static bool consider(struct vacuum *vacuum, struct ctdb_record record)
{
	struct records *r = vacuum->r;

	if (!owns(r, &record)) {
		send_note(r, home_of(r, digest_of(record.key)),
			  &(struct note){ .kind = NOTE_CLAIM, .record = record });
		return nodeset_is_empty(r->term->unswept);
	}
	if (is_wanted(r, record.key) || stands_in_the_way(r, record.key)) {
		return false;
	}
	if (is_lent(&record)) {
		recall(r, &record);
		return false;
	}
	if (rank_new_copy(r, &record) != 0) {
		return false;
	}
	record.header = (struct ctdb_record_header){ record.header.rsn, .dmaster = r->self };
	append(r, vacuum->tombstones, &record);
	vacuum->count++;
	return true;
}

static void gather_chain(struct vacuum *vacuum, uint32_t chain)
{
	struct records *r = vacuum->r;
	struct ctdb_record record;
	struct reader in;
	bool complete;

	if (!chain_try_lock(r, chain)) {
		return;
	}
	complete = r->shelf->ops->each(r->shelf, chain, on_record, vacuum) == 0;
	in = reader_of(blob_bytes(vacuum->found));
	while (record_read(&in, &record)) {
		complete &= consider(vacuum, record);
	}
	chain_unlock(r, chain);
	TALLOC_FREE(vacuum->found);
	set_hint(r, chain, !complete);
}

static bool erase_own(struct records *r, const struct ctdb_record *tombstone, struct reports *gone)
{
	uint32_t chain = shelf_chain(r->shelf, tombstone->key);
	struct ctdb_record record;
	enum holding holding;
	bool erased;

	if (is_wanted(r, tombstone->key) || stands_in_the_way(r, tombstone->key) ||
	    !chain_try_lock(r, chain)) {
		return false;
	}
	erased = look_up(r, tombstone->key, &record, &holding) == 0 && holding == HOLDS_RECORD &&
		 record.value.size == 0 && record.header.rsn == tombstone->header.rsn + 1 &&
		 r->shelf->ops->erase(r->shelf, record.key) == 0;
	chain_unlock(r, chain);
	if (erased) {
		reports_add(gone, &record);
	}
	return erased;
}

static void finish_batch(struct vacuum *vacuum)
{
	struct records *r = vacuum->r;
	struct reader in = reader_of(blob_bytes(vacuum->tombstones));
	struct reports *gone = reports_new(vacuum->tombstones, r, NOTE_FORGET);
	struct ctdb_record tombstone;

	if (gone == NULL) {
		return;
	}
	for (uint32_t i = 0; record_read(&in, &tombstone); i++) {
		if (vacuum->findings[i] == FOUND_OBSTACLE || !erase_own(r, &tombstone, gone)) {
			set_hint(r, shelf_chain(r->shelf, tombstone.key), true);
		}
	}
	reports_flush(gone);
	TALLOC_FREE(vacuum->tombstones);
	vacuum->count = 0;
	wake_by(r, now_ns(r));
}

static void take_step(struct vacuum *vacuum, enum note_kind step)
{
	struct records *r = vacuum->r;
	struct blob *payload = blob_copy(vacuum, bytes_of(vacuum->findings, vacuum->count));
	struct note note = { .kind = step, .ticket = next_ticket(r), .ref = vacuum->count };

	if (payload != NULL && blob_append(payload, blob_bytes(vacuum->tombstones)) != 0) {
		TALLOC_FREE(payload);
	}
	if (lacks_memory(r, payload)) {
		return;
	}
	note.payload = blob_bytes(payload);
	vacuum->step = step;
	vacuum->ticket = note.ticket;
	vacuum->awaited = other_nodes(r);
	nodeset_for_each(pnn, vacuum->awaited) {
		send_note(r, pnn, &note);
	}
	talloc_free(payload);
}

int on_findings(struct records *r, const struct note *note)
{
	struct vacuum *vacuum = r->term->vacuum;

	if (vacuum == NULL || vacuum->ticket != note->ticket ||
	    note->payload.size != vacuum->count || !nodeset_has(vacuum->awaited, note->from)) {
		return EPROTO;
	}
	for (uint32_t i = 0; i < vacuum->count; i++) {
		vacuum->findings[i] =
			MAX(vacuum->findings[i], MIN(note->payload.data[i], FOUND_OBSTACLE));
	}
	nodeset_put(&vacuum->awaited, note->from, false);
	if (!nodeset_is_empty(vacuum->awaited)) {
		return 0;
	}
	if (vacuum->step != NOTE_ERASE && memchr(vacuum->findings, FOUND_COPY, vacuum->count)) {
		take_step(vacuum, vacuum->step + 1);
	} else {
		finish_batch(vacuum);
	}
	return 0;
}

static void start_batch(struct vacuum *vacuum)
{
	vacuum->findings = talloc_zero_array(vacuum->tombstones, uint8_t, vacuum->count);
	if (lacks_memory(vacuum->r, vacuum->findings)) {
		return;
	}
	if (nodeset_is_empty(other_nodes(vacuum->r))) {
		finish_batch(vacuum);
	} else {
		take_step(vacuum, NOTE_SURVEY);
	}
}

static void end_run(struct records *r)
{
	latency_add(&r->settings.db_counters->vacuum_latency,
		    now_ns(r) - r->term->vacuum->began_ns);
	TALLOC_FREE(r->term->vacuum);
	while (!list_is_empty(&r->vacuum_waiters)) {
		struct waiter *first = list_entry(r->vacuum_waiters.next, struct waiter, link);
		struct waiter waiter = *first;

		if (!waiter.run_has_begun) {
			break;
		}
		talloc_free(first);
		waiter.done(waiter.arg);
	}
	if (r->vacuum_due) {
		wake_by(r, now_ns(r));
	}
}

static bool batch_is_full(const struct vacuum *vacuum)
{
	return vacuum->count >= BATCH_KEYS || blob_bytes(vacuum->tombstones).size >= BATCH_BYTES;
}

static void go_on(struct vacuum *vacuum)
{
	struct records *r = vacuum->r;
	uint32_t end = r->shelf->chain_count;
	uint64_t began_ns = now_ns(r);

	if (vacuum->tombstones == NULL && lacks_memory(r, vacuum->tombstones = blob_new(vacuum))) {
		return;
	}
	for (unsigned visited = 0; vacuum->next_chain < end && !batch_is_full(vacuum);
	     vacuum->next_chain++) {
		if (!is_hinted(r, vacuum->next_chain)) {
			continue;
		}
		if (slice_is_over(r, began_ns, visited++)) {
			break;
		}
		gather_chain(vacuum, vacuum->next_chain);
	}
	if (vacuum->count > 0) {
		start_batch(vacuum);
	} else if (vacuum->next_chain < end) {
		wake_by(r, now_ns(r));
	} else {
		end_run(r);
	}
}

static void begin_run(struct records *r)
{
	r->term->vacuum = talloc(r->term, struct vacuum);
	if (lacks_memory(r, r->term->vacuum)) {
		return;
	}
	*r->term->vacuum = (struct vacuum){ .r = r, .began_ns = now_ns(r) };
	r->vacuum_due = false;
	r->hint_count = 0;
	list_for_each(link, &r->vacuum_waiters) {
		list_entry(link, struct waiter, link)->run_has_begun = true;
	}
}

void vacuum_tick(struct records *r)
{
	if (r->term->vacuum == NULL && r->vacuum_due && r->serving) {
		begin_run(r);
	}
	if (r->term->vacuum != NULL && r->term->vacuum->count == 0) {
		go_on(r->term->vacuum);
	}
}

/* The sweep of the next epoch hints at what the run has left. */
void vacuum_reset(struct records *r)
{
	list_for_each(link, &r->vacuum_waiters) {
		list_entry(link, struct waiter, link)->run_has_begun = false;
		r->vacuum_due = true;
	}
	if (r->vacuum_due) {
		wake_by(r, now_ns(r));
	}
}

static int waiter_destructor(struct waiter *waiter)
{
	list_remove(&waiter->link);
	return 0;
}

static bool has_hints(const struct records *r)
{
	const uint8_t *hinted = r->hinted;

	return hinted[0] != 0 || memcmp(hinted, hinted + 1, talloc_array_length(hinted) - 1) != 0;
}

int records_vacuum(struct records *r, TALLOC_CTX *owner, bool full, void (*done)(void *arg),
		   void *arg)
{
	if (done != NULL) {
		struct waiter *waiter = talloc(owner, struct waiter);

		if (waiter == NULL) {
			return ENOMEM;
		}
		*waiter = (struct waiter){ .done = done, .arg = arg };
		list_append(&r->vacuum_waiters, &waiter->link);
		talloc_set_destructor(waiter, waiter_destructor);
	}
	for (uint32_t chain = 0; full && chain < r->shelf->chain_count; chain++) {
		set_hint(r, chain, true);
	}
	if (done != NULL || has_hints(r)) {
		r->vacuum_due = true;
		wake_by(r, now_ns(r));
	}
	return 0;
}
