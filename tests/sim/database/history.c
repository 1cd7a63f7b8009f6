/*
 * The reference model of the volatile database. A key's history is the row of its values, each with
 * the nodes that have seen it. A read gives the last, or an earlier one if all that follow have
 * lost every such node (I21, I22). That value then joins the row anew, so the writes that it
 * has passed over can come back only after further losses.
 */
#include "tests/sim/database/database.h"

#include <inttypes.h>

struct version {
	uint32_t value;
	struct nodeset keepers; /* It lives while one of these does... */
	struct nodeset heirs;	/* ...or all of these, which have shared out a keeper's records. */
	bool permanent;		/* A deletion that has been vacuumed. */
	bool pushed;
};

struct row {
	struct version *versions;
	size_t count;
	uint64_t
		empty_until; /* The last tick before a change at which it could be read as empty. */
};

struct history {
	struct row rows[MAX_KEYS];
	uint64_t *readable_until;	     /* The same for the other values, by their numbers. */
	uint64_t left_out_in[SIM_MAX_NODES]; /* The last epoch without it as a survivor. */
};

struct value value_of(uint32_t number)
{
	struct value value = { { number, number, number, number }, 0 };

	value.size = number == EMPTY ? 0 : (1 + number % MAX_VALUE_WORDS) * sizeof(number);
	return value;
}

uint32_t number_of(struct world *w, struct bytes bytes)
{
	struct reader in = reader_of(bytes);
	const struct value value = value_of(read_u32(&in));

	if (!bytes_equal(value_bytes(&value), bytes) || value.words[0] > w->databases->last_value) {
		fail(w, "a value has been garbled");
		return EMPTY;
	}
	return value.words[0];
}

struct bytes key_bytes(const struct world *w, uint32_t key)
{
	return bytes_of(&w->databases->keys[key], sizeof(uint32_t));
}

uint32_t key_of(struct world *w, struct bytes bytes)
{
	for (uint32_t key = 0; key < MAX_KEYS; key++) {
		if (bytes_equal(key_bytes(w, key), bytes)) {
			return key;
		}
	}
	fail(w, "a key has been garbled");
	return 0;
}

static struct version *append(struct history *history, struct row *row, uint32_t value)
{
	if (row->count == talloc_array_length(row->versions)) {
		row->versions =
			talloc_realloc(history, row->versions, struct version, 2 * row->count + 8);
	}
	row->versions[row->count] = (struct version){ .value = value };
	return &row->versions[row->count++];
}

struct history *history_new(struct world *w)
{
	struct history *history = talloc_zero(w, struct history);

	for (uint32_t key = 0; key < MAX_KEYS; key++) {
		append(history, &history->rows[key], EMPTY)->permanent = true;
	}
	return history;
}

static bool is_alive(const struct version *version)
{
	return version->permanent || !nodeset_is_empty(version->keepers) ||
	       !nodeset_is_empty(version->heirs);
}

static size_t oldest_readable(const struct row *row)
{
	size_t place = row->count - 1;

	while (!is_alive(&row->versions[place])) {
		place--;
	}
	return place;
}

/* Returns NULL if the value cannot be read now. */
static struct version *find_readable(const struct row *row, uint32_t value)
{
	for (size_t place = row->count, oldest = oldest_readable(row); place-- > oldest;) {
		if (row->versions[place].value == value) {
			return &row->versions[place];
		}
	}
	return NULL;
}

static uint64_t *readable_until(struct history *history, struct row *row, uint32_t value)
{
	size_t known = talloc_array_length(history->readable_until);

	if (value >= known) {
		history->readable_until =
			talloc_realloc(history, history->readable_until, uint64_t, 2 * value + 64);
		memset(history->readable_until + known, 0,
		       (2 * value + 64 - known) * sizeof(uint64_t));
	}
	return value == EMPTY ? &row->empty_until : &history->readable_until[value];
}

/* For a change that may leave fewer values readable. */
static struct row *row_to_change(struct world *w, uint32_t key)
{
	struct history *history = w->databases->history;
	struct row *row = &history->rows[key];

	for (size_t place = oldest_readable(row); place < row->count; place++) {
		*readable_until(history, row, row->versions[place].value) = next_tick(w);
	}
	return row;
}

bool history_allows(struct world *w, uint32_t key, uint32_t value, uint64_t since)
{
	struct history *history = w->databases->history;
	struct row *row = &history->rows[key];

	return w->forked || find_readable(row, value) != NULL ||
	       *readable_until(history, row, value) >= since;
}

bool history_is_left_out(const struct daemon *d)
{
	return d->node->machine == NULL || d->filled_since == 0 ||
	       d->filled_since < d->w->databases->history->left_out_in[d->node->pnn];
}

static void witness(const struct daemon *d, struct version *version)
{
	if (!history_is_left_out(d)) {
		nodeset_put(&version->keepers, d->node->pnn, true);
	}
}

static struct version *bring_forward(struct world *w, struct row *row, struct version *version)
{
	return version == &row->versions[row->count - 1]
		       ? version
		       : append(w->databases->history, row, version->value);
}

void history_read(struct daemon *d, uint32_t key, uint32_t value)
{
	struct row *row = row_to_change(d->w, key);
	struct version *version = find_readable(row, value);
	const struct version *oldest = &row->versions[oldest_readable(row)];

	trace(d->w, "node %u reads %u in key %u", d->node->pnn, value, key);
	if (d->w->forked) {
		return;
	}
	if (version == NULL) {
		fail(d->w, "%s: node %u reads %u in key %u, which has had %u since",
		     oldest->value == EMPTY ? "I20"
		     : oldest->pushed	    ? "I34"
					    : "I22",
		     d->node->pnn, value, key, oldest->value);
		return;
	}
	d->w->reads++;
	witness(d, bring_forward(d->w, row, version));
}

void history_write(struct daemon *d, uint32_t key, uint32_t value)
{
	struct row *row = row_to_change(d->w, key);

	trace(d->w, "node %u writes %u to key %u", d->node->pnn, value, key);
	witness(d, append(d->w->databases->history, row, value));
}

static struct nodeset with_shelves(struct world *w, struct nodeset nodes)
{
	nodeset_for_each(pnn, nodes) {
		nodeset_put(&nodes, pnn, !history_is_left_out(w->databases->daemons[pnn]));
	}
	return nodes;
}

/* Those that have begun the epoch with the shelf that they have now. */
static struct nodeset fellows(const struct daemon *d, struct nodeset nodes)
{
	nodeset_for_each(pnn, nodes) {
		nodeset_put(&nodes, pnn,
			    d->w->databases->daemons[pnn]->filled_since <= d->roster.epoch);
	}
	return with_shelves(d->w, nodes);
}

void history_pushed(struct daemon *d, uint32_t key, uint32_t value)
{
	struct row *row = row_to_change(d->w, key);

	trace(d->w, "node %u has pushed %u in key %u", d->node->pnn, value, key);
	for (size_t place = 0; place < row->count && !history_is_left_out(d); place++) {
		struct version *version = &row->versions[place];

		if (version->value == value) {
			version->pushed = true;
			version->keepers =
				nodeset_or(version->keepers, fellows(d, d->roster.active));
			return;
		}
	}
}

/* A deletion ends the promise. */
static struct version *last_pushed(const struct row *row)
{
	for (size_t place = row->count - 1; row->versions[place].value != EMPTY; place--) {
		if (row->versions[place].pushed && is_alive(&row->versions[place])) {
			return &row->versions[place];
		}
	}
	return NULL;
}

void history_check_spread(struct world *w, struct nodeset nodes)
{
	for (uint32_t key = 0; key < MAX_KEYS && !w->forked; key++) {
		struct version *version = last_pushed(row_to_change(w, key));

		nodeset_for_each(pnn, version != NULL ? nodes : NO_NODES) {
			if (!shelf_slot(w->databases->daemons[pnn]->shelf, key)->present) {
				fail(w, "I34: node %u never gets the pushed key %u", pnn, key);
			}
			witness(w->databases->daemons[pnn], version);
		}
	}
}

void history_vacuumed(struct daemon *d, uint32_t key)
{
	struct row *row;
	struct version *version;

	if (history_is_left_out(d) || d->w->forked) {
		return;
	}
	row = row_to_change(d->w, key);
	version = find_readable(row, EMPTY);
	if (version == NULL) {
		fail(d->w, "I19: node %u erases key %u, which is not deleted", d->node->pnn, key);
	} else {
		bring_forward(d->w, row, version)->permanent = true;
	}
}

void history_handed_over(struct daemon *d, struct nodeset heirs)
{
	uint32_t pnn = d->node->pnn;

	trace(d->w, "node %u has handed over to %s", pnn, nodeset_text(heirs).text);
	if (history_is_left_out(d) || !nodeset_equal(fellows(d, heirs), heirs)) {
		return;
	}
	for (uint32_t key = 0; key < MAX_KEYS; key++) {
		struct row *row = &d->w->databases->history->rows[key];

		for (size_t place = 0; place < row->count; place++) {
			struct version *version = &row->versions[place];

			if (nodeset_has(version->keepers, pnn) ||
			    nodeset_has(version->heirs, pnn)) {
				version->heirs =
					nodeset_without(nodeset_or(version->heirs, heirs), pnn);
			}
		}
	}
}

static void lose(struct history *history, uint32_t pnn)
{
	for (uint32_t key = 0; key < MAX_KEYS; key++) {
		struct row *row = &history->rows[key];

		for (size_t place = 0; place < row->count; place++) {
			struct version *version = &row->versions[place];

			nodeset_put(&version->keepers, pnn, false);
			if (nodeset_has(version->heirs, pnn)) {
				version->heirs = NO_NODES;
			}
		}
	}
}

void history_shelf_lost(struct daemon *d)
{
	lose(d->w->databases->history, d->node->pnn);
	d->filled_since = 0;
}

void history_epoch_begins(struct daemon *d)
{
	struct history *history = d->w->databases->history;

	for (uint32_t pnn = 0; pnn < d->w->count; pnn++) {
		const struct daemon *other = d->w->databases->daemons[pnn];

		if (nodeset_has(d->roster.survivors, pnn) ||
		    d->roster.epoch <= history->left_out_in[pnn]) {
			continue;
		}
		history->left_out_in[pnn] = d->roster.epoch;
		if (other != NULL && history_is_left_out(other)) {
			lose(history, pnn);
		}
	}
}

static const struct slot *slot_on(const struct world *w, uint32_t pnn, uint32_t key)
{
	static const struct slot out_of_reach;

	return node_runs_clients(w, &w->nodes[pnn])
		       ? shelf_slot(w->databases->daemons[pnn]->shelf, key)
		       : &out_of_reach;
}

static void forbid_copies(struct world *w, uint32_t key, uint32_t owner, const char *invariant)
{
	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		if (slot_is_borrowed(slot_on(w, pnn, key))) {
			fail(w, "%s: node %u can read key %u, which node %u does not keep for it",
			     invariant, pnn, key, owner);
		}
	}
}

static void check_owners(struct world *w, uint32_t key, const char *invariant_of_copies)
{
	uint32_t owner = NO_NODE;

	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		if (slot_is_owned(slot_on(w, pnn, key), pnn)) {
			if (owner != NO_NODE) {
				fail(w, "I5: nodes %u and %u can both write key %u", owner, pnn,
				     key);
			}
			owner = pnn;
		}
	}
	if (w->databases->lends && owner != NO_NODE && !slot_is_lent(slot_on(w, owner, key))) {
		forbid_copies(w, key, owner, invariant_of_copies);
	}
}

void history_check_owners(struct world *w, uint32_t key)
{
	check_owners(w, key, "I16");
}

void history_check_change(struct daemon *d, uint32_t key, const struct slot *before)
{
	const struct slot *slot = shelf_slot(d->shelf, key);
	uint32_t pnn = d->node->pnn;
	bool owned = slot_is_owned(slot, pnn);

	if (owned ? slot_is_borrowed(slot) : slot_is_lent(slot)) {
		fail(d->w, "I15: node %u has the wrong read-only flag in key %u", pnn, key);
	}
	if (slot_is_owned(before, pnn) && (!owned || slot->value != before->value) &&
	    node_runs_clients(d->w, d->node)) {
		forbid_copies(d->w, key, pnn, "I16");
	}
	check_owners(d->w, key, slot_is_borrowed(slot) ? "I15" : "I16");
}
