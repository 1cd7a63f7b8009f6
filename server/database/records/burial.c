/* What a node does when another vacuums; vacuum.c has the steps. It never waits for a lock. */
#include "server/database/records/vacuum.h"

/*
 * A node without a copy gets a tombstone too, which keeps out any copy that is still on its way
 * from a node that has not buried its own yet.
 */
static enum finding purge_locked(struct records *r, enum note_kind step,
				 const struct ctdb_record *tombstone)
{
	struct shelf *shelf = r->shelf;
	struct ctdb_record copy;
	enum holding holding;
	int ret = look_up(r, tombstone->key, &copy, &holding);

	if (ret != 0 || holding == HOLDS_RECORD || copy.header.rsn > tombstone->header.rsn) {
		return FOUND_OBSTACLE;
	}
	if (step == NOTE_SURVEY) {
		return holding == HOLDS_COPY ? FOUND_COPY : FOUND_NOTHING;
	}
	if (step == NOTE_BURY) {
		ret = shelf->ops->write(shelf, tombstone);
	} else if (holding == HOLDS_COPY) {
		ret = copy.value.size == 0 ? shelf->ops->erase(shelf, copy.key) : EAGAIN;
	}
	note_failure(r, ret);
	return ret == 0 ? FOUND_COPY : FOUND_OBSTACLE;
}

static enum finding purge(struct records *r, enum note_kind step,
			  const struct ctdb_record *tombstone)
{
	uint32_t chain = shelf_chain(r->shelf, tombstone->key);
	enum finding finding;

	if (owns(r, tombstone) || stands_in_the_way(r, tombstone->key) ||
	    !chain_try_lock(r, chain)) {
		return FOUND_OBSTACLE;
	}
	finding = purge_locked(r, step, tombstone);
	chain_unlock(r, chain);
	return finding;
}

int on_purge(struct records *r, const struct note *note)
{
	struct reader in = reader_of(note->payload);
	struct bytes so_far = read_bytes(&in, note->ref);
	struct ctdb_record tombstone;
	uint8_t *findings;

	if (so_far.size == 0) {
		return EPROTO;
	}
	findings = talloc_memdup(r->term, so_far.data, so_far.size);
	if (lacks_memory(r, findings)) {
		return 0;
	}
	for (size_t i = 0; i < so_far.size; i++) {
		if (!record_read(&in, &tombstone)) {
			findings[i] = FOUND_OBSTACLE;
		} else if (note->kind == NOTE_SURVEY || findings[i] == FOUND_COPY) {
			findings[i] = purge(r, note->kind, &tombstone);
		}
	}
	send_note(r, note->from,
		  &(struct note){ .kind = NOTE_FINDINGS,
				  .ticket = note->ticket,
				  .payload = bytes_of(findings, so_far.size) });
	talloc_free(findings);
	return 0;
}

int on_crown(struct records *r, const struct note *note)
{
	struct ctdb_record record;
	enum holding holding;
	int ret = look_up(r, note->record.key, &record, &holding);

	if (ret != 0 || holding == HOLDS_RECORD) {
		return ret;
	}
	/* Where the copy has gone meanwhile, a tombstone takes the home's entry along in its turn.
	 */
	record.header.rsn = MAX(record.header.rsn, note->record.header.rsn) + 2;
	record.header.dmaster = r->self;
	vacuum_hint(r, record.key);
	return r->shelf->ops->write(r->shelf, &record);
}
