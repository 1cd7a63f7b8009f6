/* A client's uses of the volatile database. It trusts the header in the file, and nothing else. */
#include "tests/sim/database/database.h"

/* Of the times in a row that a client may find its record taken away again (I9). */
#define MAX_REPEATS 200

static struct slot *slot_of(const struct client *client)
{
	return shelf_slot(client->d->shelf, client->key);
}

static bool is_readable(const struct client *client)
{
	return slot_is_owned(slot_of(client), client->d->node->pnn) ||
	       slot_is_borrowed(slot_of(client));
}

static bool is_usable(const struct client *client)
{
	return client->shares ? is_readable(client)
			      : slot_is_owned(slot_of(client), client->d->node->pnn) &&
					!slot_is_lent(slot_of(client));
}

static void read_slot(const struct client *client)
{
	client->d->w->shared_reads += slot_is_borrowed(slot_of(client));
	history_read(client->d, client->key, slot_of(client)->value);
}

static bool lock_or_retry(struct client *client, client_step_fn *step)
{
	client->holds_chain = shelf_lock_for_client(client->d->shelf, client->key);
	if (!client->holds_chain) {
		client_then(client, 1 + roll(client->d->w, client->patience_ms + 1), step);
		client->patience_ms = MIN(2 * client->patience_ms + 1, 200);
	} else {
		client->patience_ms = 0;
	}
	return client->holds_chain;
}

static void unlock(struct client *client)
{
	client->holds_chain = false;
	shelf_unlock_for_client(client->d->shelf, client->key);
}

static void unlock_and_finish(struct client *client)
{
	unlock(client);
	client_finish(client);
}

static void store(struct client *client, uint32_t value)
{
	client->value = slot_of(client)->value = value;
	history_write(client->d, client->key, value);
}

static uint32_t fresh_value(struct client *client)
{
	return ++client->d->w->databases->last_value;
}

static void call(struct client *client, enum call_kind kind, uint32_t number,
		 void (*answer)(void *arg, const struct ctdb_record *record))
{
	const struct value value = value_of(number);

	trace(client->d->w, "node %u calls for key %u, %s", client->d->node->pnn, client->key,
	      client->task);
	records_call(client->d->records, client->request,
		     &(struct record_call){
			     .kind = kind,
			     .shared = client->shares,
			     .key = key_bytes(client->d->w, client->key),
			     .value = value_bytes(&value),
			     .repeats = client->repeats++,
			     .answer = answer,
			     .arg = client,
		     });
}

static void send_hint(struct client *client)
{
	records_hint(client->d->records, key_bytes(client->d->w, client->key));
	client_then(client, 0, unlock_and_finish);
}

static void on_pushed(void *arg)
{
	struct client *client = arg;

	history_pushed(client->d, client->key, client->value);
	client_then(client, 0, client_finish);
}

static void send_push(struct client *client)
{
	const struct value value = value_of(client->value);
	const struct ctdb_record record = { key_bytes(client->d->w, client->key),
					    client->pushed_header, value_bytes(&value) };

	records_push(client->d->records, client->request, &record, on_pushed, client);
	unlock(client);
}

static void store_durably(struct client *client)
{
	client->task = "to push";
	client->pushed_header = slot_of(client)->header;
	slot_of(client)->header.rsn++;
	store(client, fresh_value(client));
	client_ask(client, send_push);
}

static void work(struct client *client)
{
	uint64_t choice = client->only_reads || client->shares ? 0 : roll(client->d->w, 20);

	if (choice < 3) {
		unlock_and_finish(client);
	} else if (choice < 13) {
		store(client, fresh_value(client));
		unlock_and_finish(client);
	} else if (choice < 16) {
		store(client, EMPTY);
		client_ask(client, send_hint);
	} else if (choice < 18) {
		store(client, EMPTY);
		unlock_and_finish(client);
	} else {
		store_durably(client);
	}
}

static uint64_t hold_ms(const struct client *client)
{
	struct world *w = client->d->w;

	return !client->only_reads && roll(w, 60) == 0 ? roll(w, 3 * w->timeout_ms)
						       : roll(w, 3) / 2;
}

static client_step_fn lock_record;

static void on_migrated(void *arg, UNUSED const struct ctdb_record *record)
{
	struct client *client = arg;

	if (!is_usable(client)) {
		fail(client->d->w, "I9: node %u answers a call for key %u, which is not usable",
		     client->d->node->pnn, client->key);
	}
	client_then(client, roll(client->d->w, 8) ? 0 : roll(client->d->w, 4), lock_record);
}

static void ask_for_record(struct client *client)
{
	call(client, CALL_LOCK, EMPTY, on_migrated);
}

static void lock_record(struct client *client)
{
	if (!lock_or_retry(client, lock_record)) {
		return;
	}
	if (is_usable(client)) {
		read_slot(client);
		client_then(client, hold_ms(client), work);
		return;
	}
	if (client->repeats == MAX_REPEATS) {
		fail(client->d->w, "I9: a client of node %u never gets to use key %u",
		     client->d->node->pnn, client->key);
	}
	unlock(client);
	client_ask(client, ask_for_record);
}

/* An answer to a node that is left out reaches no client. */
static void on_fetched(void *arg, const struct ctdb_record *record)
{
	struct client *client = arg;

	if (!history_is_left_out(client->d)) {
		history_read(client->d, client->key, number_of(client->d->w, record->value));
	}
	client_then(client, 0, client_finish);
}

static void ask_for_value(struct client *client)
{
	call(client, CALL_FETCH, EMPTY, on_fetched);
}

static void fetch(struct client *client)
{
	if (!lock_or_retry(client, fetch)) {
		return;
	}
	if (is_readable(client)) {
		read_slot(client);
		unlock_and_finish(client);
	} else {
		client->shares = client->d->w->databases->lends && slot_of(client)->present;
		unlock(client);
		client_ask(client, ask_for_value);
	}
}

static void on_stored(void *arg, UNUSED const struct ctdb_record *record)
{
	struct client *client = arg;

	history_write(client->d, client->key, client->value);
	client_then(client, 0, client_finish);
}

static void ask_to_store(struct client *client)
{
	client->value = roll(client->d->w, 4) ? fresh_value(client) : EMPTY;
	call(client, CALL_STORE, client->value, on_stored);
}

static void on_walked_record(void *arg, const struct ctdb_record *record)
{
	struct client *client = arg;
	struct world *w = client->d->w;
	uint32_t key = key_of(w, record->key);

	if (client->seen_keys & 1U << key) {
		fail(w, "I23: a traverse on node %u gives key %u twice", client->d->node->pnn, key);
	}
	client->seen_keys |= 1U << key;
	client->seen[key] = number_of(w, record->value);
}

static void judge_walk(struct client *client)
{
	struct world *w = client->d->w;

	trace(w, "node %u ends a traverse", client->d->node->pnn);
	for (uint32_t key = 0; key < MAX_KEYS && !client->walk_has_gaps; key++) {
		if (!history_allows(w, key, client->seen[key], client->walk_began)) {
			fail(w,
			     "I23: a traverse on node %u gives %u for key %u, which was never "
			     "current meanwhile",
			     client->d->node->pnn, client->seen[key], key);
		}
	}
	client_finish(client);
}

static void ask_for_batch(struct client *client)
{
	walk_on(client->walk);
}

static void take_batch(struct client *client)
{
	client_ask(client, ask_for_batch);
}

static void on_walk_paused(void *arg, bool last, unsigned missed_chains)
{
	struct client *client = arg;

	client->walk_has_gaps |= missed_chains > 0;
	client_then(client, roll(client->d->w, 10), last ? judge_walk : take_batch);
}

static void ask_for_walk(struct client *client)
{
	struct world *w = client->d->w;
	const struct walk_settings settings = {
		.patience_ns = w->timeout_ms * MS_IN_NS,
		.record = on_walked_record,
		.pause = on_walk_paused,
		.arg = client,
	};

	trace(w, "node %u begins a traverse", client->d->node->pnn);
	memset(client->seen, EMPTY, sizeof(client->seen));
	client->seen_keys = 0;
	client->walk_has_gaps = false;
	client->walk_began = next_tick(w);
	client->walk = walk_new(client->request, client->d->records, &settings);
	walk_on(client->walk);
}

static void on_vacuumed(void *arg)
{
	client_then(arg, 0, client_finish);
}

static void ask_to_vacuum(struct client *client)
{
	records_vacuum(client->d->records, client->request, roll(client->d->w, 3) == 0, on_vacuumed,
		       client);
}

void locker_begin_reading(struct client *client)
{
	client->task = "to read";
	client->only_reads = true;
	lock_record(client);
}

void locker_begin(struct client *client)
{
	struct world *w = client->d->w;
	uint64_t choice = roll(w, 20);

	/* The last keys are seldom used, and so lie through several views untouched. */
	client->key = roll(w, 1 + roll(w, w->databases->key_count));
	client->repeats = 0;
	client->only_reads = client->shares = false;
	if (w->databases->lends && roll(w, 2) == 0) {
		client->task = "to share";
		client->shares = true;
		(choice < 8 ? lock_record : fetch)(client);
	} else if (choice < 12) {
		client->task = "to lock";
		lock_record(client);
	} else if (choice < 15) {
		client->task = "to fetch";
		fetch(client);
	} else if (choice < 16) {
		client->task = "to store";
		client_ask(client, ask_to_store);
	} else if (choice < 17) {
		client->task = "to traverse";
		client_ask(client, ask_for_walk);
	} else {
		client->task = "to vacuum";
		client_ask(client, ask_to_vacuum);
	}
}
