#include "server/database/clerk/ledger.h"

#include "common/protocol.h"
#include "server/database/clerk/aside.h"

static int ledger_destructor(struct ledger *ledger)
{
	mend_close(ledger);
	return 0;
}

struct ledger *ledger_new(TALLOC_CTX *mem_ctx, const char *const *args,
			  const struct request *request)
{
	const char *directory = args[request->persistent ? CLERK_ARG_PERSISTENT_DIRECTORY
							 : CLERK_ARG_VOLATILE_DIRECTORY];
	const char *name = request->name, *pnn = args[CLERK_ARG_PNN];
	struct ledger *ledger = talloc(mem_ctx, struct ledger);

	if (ledger == NULL) {
		return NULL;
	}
	*ledger = (struct ledger){
		.name = talloc_strdup(ledger, name),
		.path = talloc_asprintf(ledger, "%s/%s.%s", directory, name, pnn),
		.stamp_path = talloc_asprintf(ledger, "%s/%s.%s" STAMP_SUFFIX,
					      args[CLERK_ARG_STATE_DIRECTORY], name, pnn),
		.persistent = request->persistent,
		.chain_count = request->memo.chain_count,
		.fd = -1,
	};
	talloc_set_destructor(ledger, ledger_destructor);
	if (ledger->name == NULL || ledger->path == NULL || ledger->stamp_path == NULL) {
		TALLOC_FREE(ledger);
	}
	return ledger;
}

static struct stamp stamp_of(struct standing standing, const struct tally *tally)
{
	return (struct stamp){ standing, tally->seqnum, tally->digest, tally->others,
			       .intent = { 0 } };
}

int ledger_stamp(struct ledger *ledger, struct standing standing, const struct tally *tally,
		 bool durable, struct error *error)
{
	const struct stamp stamp = stamp_of(standing, tally);
	int ret = ledger->persistent ? stamp_save(ledger->stamp_path, &stamp, durable, error) : 0;

	if (ret == 0) {
		ledger->known = true;
		ledger->moved_on = false;
		ledger->intent = stamp.intent;
		ledger->standing = standing;
		ledger->tally = *tally;
	}
	return ret;
}

static int note_written(struct ledger *ledger, int code, struct error *error)
{
	if (code != 0) {
		return error_prefix(error, code, "cannot write %s", ledger->path);
	}
	return fstat(ledger->fd, &ledger->left) == 0
		       ? 0
		       : error_system(error, "cannot examine %s", ledger->path);
}

static int commit(struct ledger *ledger, struct bytes records, bool *stale, struct error *error)
{
	struct standing standing = ledger->standing;
	struct tally tally = ledger->tally;
	enum verdict verdict = VERDICT_STORE;
	bool evident;
	int ret = content_commit(ledger->content, records, &tally, &verdict, error);

	if (ret == 0 && verdict != VERDICT_STORE) {
		*stale = verdict == VERDICT_STALE;
		if (*stale || standing.written) {
			return 0;
		}
		standing.written = true;
		return ledger_stamp(ledger, standing, &tally, true, error);
	}
	if ((ret = note_written(ledger, ret, error)) != 0) {
		return ret;
	}
	/*
	 * A review knows such a commit for one even if the power fails before its stamp is out. The
	 * first is synced anyway, lest a copy that is then lost pass for one that has had none.
	 */
	evident = ledger->moved_on && tally.seqnum > ledger->tally.seqnum &&
		  !digest_equal(tally.others, ledger->tally.others);
	standing.written = true;
	ret = ledger_stamp(ledger, standing, &tally, !evident, error);
	ledger->moved_on = ret == 0;
	return ret;
}

static struct digest digest_of_run(struct bytes records, uint32_t dropped_flags)
{
	struct reader in = reader_of(records);
	struct ctdb_record record;
	struct tally tally = { 0 };

	while (record_read(&in, &record)) {
		record.header.flags &= ~dropped_flags;
		tally_add(&tally, &record);
	}
	return tally.digest;
}

/* Without this, a crash between the transaction and its stamp would leave an altered copy. */
static int announce(struct ledger *ledger, const struct intent *intent, struct error *error)
{
	struct stamp stamp = stamp_of(ledger->standing, &ledger->tally);

	ledger->intent = stamp.intent = *intent;
	return ledger->persistent ? stamp_save(ledger->stamp_path, &stamp, true, error) : 0;
}

/* A backup has no room for values without a header, so a file with such is also kept whole. */
static int keep(struct ledger *ledger, bool restore, struct aside *backup, struct aside *whole,
		struct error *error)
{
	struct blob *old = blob_new(ledger);
	int ret = old != NULL ? review_and_read(ledger, old, error) : error_no_memory(error);
	const enum aside_kind kind = restore			   ? ASIDE_REPLACED
				     : ledger->standing.stamp == 0 ? ASIDE_IMPORTED
								   : ASIDE_SUPERSEDED;

	if (ret == 0) {
		ret = aside_keep_records(backup, kind, ledger->path, ledger->name,
					 ledger->persistent ? CTDB_DB_PERSISTENT
							    : CTDB_DB_REPLICATED,
					 blob_bytes(old), error);
	}
	if (ret == 0 && ledger->short_count > 0) {
		ret = aside_keep_bytes(whole, ledger->path, ledger->fd, error);
	}
	talloc_free(old);
	return ret;
}

static int replace(struct ledger *ledger, const struct request *request, struct bytes records,
		   struct tally *tally, struct error *error)
{
	const bool restore = request->task == COPY_RESTORE;
	const uint32_t dropped_flags = restore ? CTDB_RECORD_RO_FLAGS : 0;
	const struct intent intent = { true, digest_of_run(records, dropped_flags),
				       request->standing };
	struct aside backup = { 0 }, whole = { 0 };
	struct error event;
	int ret = 0;

	*tally = ledger->tally;
	if (digest_equal(intent.digest, ledger->tally.digest)) {
		return 0;
	}
	if (ledger->tally.record_count > 0 && (restore || ledger->persistent)) {
		ret = keep(ledger, restore, &backup, &whole, error);
	}
	if (ret == 0) {
		ret = announce(ledger, &intent, error);
	}
	if (ret == 0 && (ret = content_prepare_replacement(ledger->content, records, dropped_flags,
							   tally, error)) != 0) {
		error_prefix(error, ret, "cannot write %s", ledger->path);
	}
	if (ret != 0) {
		aside_withdraw(&backup);
		aside_withdraw(&whole);
		return ret;
	}
	ret = note_written(ledger, content_finish(ledger->content, error), error);
	ledger->short_count = 0;
	error_format(&event, "Database %s %s", ledger->name,
		     restore ? "is restored or wiped" : "takes another node's content");
	aside_confirm(&backup, event.text);
	aside_confirm(&whole, event.text);
	return ret;
}

static int refuse_altered(const struct ledger *ledger, struct error *error)
{
	return error_set(error, ESTALE, "another program has changed %s", ledger->path);
}

static int carry_out(struct ledger *ledger, const struct request *request, struct bytes records,
		     struct blob *dump, struct answer *answer)
{
	const struct digest reported = ledger->tally.digest;
	struct error *error = &answer->reason;
	struct tally tally;
	bool changed;
	int ret = review_if_touched(ledger, error);

	if (ret != 0) {
		return ret;
	}
	tally = ledger->tally;
	changed = !digest_equal(tally.digest, reported);
	switch (request->task) {
	case COPY_REVIEW:
		return 0;
	case COPY_DUMP:
		return review_and_read(ledger, dump, error);
	case COPY_COMMIT:
		return changed || ledger->standing.condition != COPY_INTACT
			       ? refuse_altered(ledger, error)
			       : commit(ledger, records, &answer->stale, error);
	case COPY_STAMP:
		ret = changed ? refuse_altered(ledger, error) : 0;
		break;
	case COPY_CATCH_UP:
	case COPY_RESTORE:
		ret = replace(ledger, request, records, &tally, error);
		break;
	}
	return ret != 0 ? ret : ledger_stamp(ledger, request->standing, &tally, true, error);
}

void ledger_carry_out(struct ledger *ledger, const struct request *request, struct bytes records,
		      struct blob *dump, struct answer *answer)
{
	if (ledger->content != NULL && !request->memo.failed) {
		answer->code = carry_out(ledger, request, records, dump, answer);
	} else if (request->task == COPY_REVIEW) {
		answer->code = mend_and_review(ledger, &request->memo, &answer->reason);
	} else {
		answer->code = error_set(&answer->reason, EAGAIN, "%s has yet to be checked",
					 ledger->path);
	}
	answer->version = (struct copy_version){ ledger->standing, ledger->tally.seqnum,
						 ledger->tally.record_count, ledger->tally.digest };
	answer->stamp = stamp_of(ledger->standing, &ledger->tally);
	answer->chain_count = ledger->chain_count;
}
