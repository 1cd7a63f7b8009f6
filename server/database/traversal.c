#include "server/database/private.h"

struct traversal {
	struct database *db; /* NULL once it cannot go on. */
	struct job *job;
	bool with_empty;
	traversal_fn fn;
	void *arg;

	struct walk *walk;
	struct blob *batch;
	bool asking;
};

static void answer(struct traversal *traversal, const struct blob *records, bool last)
{
	traversal->asking = false;
	traversal->fn(traversal->arg, records, last);
}

/* The stream has no way to report an error. */
static void on_cut_short(void *arg, const struct outcome *outcome)
{
	struct traversal *traversal = arg;

	log_warning("A traverse of %s ends early: %s", traversal->db->name, outcome->reason);
	traversal->db = NULL;
	if (traversal->asking) {
		answer(traversal, NULL, true);
	}
}

static void on_record(void *arg, const struct ctdb_record *record)
{
	struct traversal *traversal = arg;

	if (traversal->batch != NULL && (record->value.size > 0 || traversal->with_empty) &&
	    record_append(traversal->batch, record) != 0) {
		TALLOC_FREE(traversal->batch);
	}
}

static void on_pause(void *arg, bool last, unsigned missed_chains)
{
	struct traversal *traversal = arg;

	if (missed_chains > 0) {
		traversal->db->dbs->settings.counters->timeouts.traverse++;
		log_warning("A traverse of %s goes on without %u chains that have been locked for "
			    "TraverseTimeout",
			    traversal->db->name, missed_chains);
	}
	if (traversal->batch == NULL) {
		log_error("A traverse of %s ends early: out of memory", traversal->db->name);
	}
	answer(traversal, traversal->batch, last || traversal->batch == NULL);
	TALLOC_FREE(traversal->batch);
}

static void on_read(void *arg, const struct blob *records)
{
	answer(arg, records, true);
}

struct traversal *traversal_new(TALLOC_CTX *owner, struct database *db, bool with_empty,
				traversal_fn fn, void *arg)
{
	struct traversal *traversal = talloc(owner, struct traversal);
	const struct walk_settings walk = {
		.patience_ns = traverse_patience_ns(db->dbs),
		.record = on_record,
		.pause = on_pause,
		.arg = traversal,
	};

	if (traversal == NULL) {
		return NULL;
	}
	*traversal = (struct traversal){ .db = db, .with_empty = with_empty, .fn = fn, .arg = arg };
	traversal->job =
		job_new(&db->tenant_jobs, (struct asker){ traversal, on_cut_short, traversal },
			sizeof(struct job));
	if (traversal->job == NULL ||
	    (db->kind == DB_VOLATILE &&
	     (traversal->walk = walk_new(traversal->job, db->records, &walk)) == NULL)) {
		TALLOC_FREE(traversal);
	}
	return traversal;
}

void traversal_next(struct traversal *traversal)
{
	traversal->asking = true;
	if (traversal->db == NULL) {
		answer(traversal, NULL, true);
	} else if (traversal->db->kind == DB_VOLATILE) {
		traversal->batch = blob_new(traversal);
		walk_on(traversal->walk);
	} else if (commits_read(traversal->db->commits, traversal->job, on_read, traversal) != 0) {
		job_fail(traversal->job, ENOMEM, "out of memory");
	}
}
