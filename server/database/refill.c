/*
 * A volatile database is restored as a client would do it, so nothing is frozen: its content is
 * read and kept in a file, then each old record is deleted and each new one stored.
 */
#include "server/database/private.h"

#define CALLS_AT_ONCE 512

struct refill {
	struct job *job;
	struct database *db;
	struct timer *next;
	struct error failure;

	enum {
		READING,
		KEEPING,
		STORING,
	} stage;
	struct walk *walk;
	struct blob *old, *new;
	struct reader to_delete, to_store;
	unsigned calls;
};

static void on_record(void *arg, const struct ctdb_record *record)
{
	struct refill *refill = arg;

	if (record->value.size > 0 && record_append(refill->old, record) != 0) {
		error_no_memory(&refill->failure);
	}
}

static void on_pause(void *arg, bool last, unsigned missed_chains)
{
	struct refill *refill = arg;

	if (missed_chains > 0) {
		error_format(&refill->failure, "a client keeps a record of %s locked",
			     refill->db->name);
	}
	refill->stage = last ? KEEPING : READING;
	timer_start(refill->next, 0);
}

static void on_kept(void *arg, int code, const char *reason)
{
	struct refill *refill = arg;

	if (code != 0) {
		error_format(&refill->failure, "%s", reason);
	}
	refill->stage = STORING;
	refill->to_delete = reader_of(blob_bytes(refill->old));
	refill->to_store = reader_of(blob_bytes(refill->new));
	timer_start(refill->next, 0);
}

static void on_stored(void *arg, UNUSED const struct ctdb_record *record)
{
	struct refill *refill = arg;

	if (--refill->calls <= CALLS_AT_ONCE / 2 && !timer_is_running(refill->next)) {
		timer_start(refill->next, 0);
	}
}

static bool next_store(struct refill *refill, struct ctdb_record *record)
{
	if (record_read(&refill->to_delete, record)) {
		record->value.size = 0;
		return true;
	}
	while (record_read(&refill->to_store, record)) {
		if (record->value.size > 0) {
			return true;
		}
	}
	return false;
}

/* Calls for one key are served in order, so a record that is in both ends up with its new value. */
static int store_some(struct refill *refill)
{
	struct record_call call = { .kind = CALL_STORE, .answer = on_stored, .arg = refill };
	struct ctdb_record record;

	for (unsigned room = CALLS_AT_ONCE - refill->calls; room > 0; room--) {
		if (!next_store(refill, &record)) {
			return refill->calls > 0 ? EAGAIN : 0;
		}
		call.key = record.key;
		call.value = record.value;
		refill->calls++;
		if (records_call(refill->db->records, refill, &call) != 0) {
			return ENOMEM;
		}
	}
	return EAGAIN;
}

static void go_on(void *arg)
{
	struct refill *refill = arg;
	struct error failure = refill->failure;
	int ret = EAGAIN;

	if (failure.text[0] != '\0') {
		job_fail(refill->job, EIO, failure.text);
		return;
	}
	if (refill->stage == READING) {
		walk_on(refill->walk);
	} else if (refill->stage == STORING) {
		ret = store_some(refill);
	} else if (blob_bytes(refill->old).size == 0) {
		on_kept(refill, 0, NULL);
	} else if (clerk_keep(refill->db->dbs->clerk, refill, refill->db->name, refill->old,
			      on_kept, refill) != 0) {
		ret = ENOMEM;
	}
	if (ret != EAGAIN) {
		job_finish(refill->job, (struct outcome){ ret, .reason = strerror(ret) });
	}
}

void refill_start(struct database *db, const struct blob *records, struct job *job)
{
	struct refill *refill = talloc_zero(job, struct refill);
	const struct walk_settings walk = { traverse_patience_ns(db->dbs), on_record, on_pause,
					    refill };

	if (refill == NULL || (refill->old = blob_new(refill)) == NULL ||
	    (refill->new = blob_share(refill, records)) == NULL ||
	    (refill->walk = walk_new(refill, db->records, &walk)) == NULL ||
	    (refill->next = timer_new(refill, db->dbs->settings.timers, go_on, refill)) == NULL) {
		job_fail(job, ENOMEM, "out of memory");
		return;
	}
	refill->job = job;
	refill->db = db;
	timer_start(refill->next, 0);
}
