/* Gives no more than records/shelf.h promises, and fails the seed if the machine asks for more. */
#include "tests/sim/database/database.h"

#include <inttypes.h>

#define NO_CHAIN UINT32_MAX

struct wait {
	struct sim_shelf *self;
	uint32_t chain;
	struct alarm *alarm;
	bool blocked; /* By a client. */
};

struct sim_shelf {
	struct shelf shelf;
	struct daemon *d;
	struct slot slots[MAX_KEYS];
	uint32_t chain_of[MAX_KEYS];
	struct value last_read;

	uint32_t own_chain;
	bool held_by_client[MAX_CHAINS];
	unsigned client_holds;
	struct wait *waits[MAX_CHAINS];
	unsigned wait_count;
};

static struct sim_shelf *self_of(const struct shelf *shelf)
{
	return (struct sim_shelf *)shelf;
}

static bool seems_busy(const struct sim_shelf *self)
{
	struct world *w = self->d->w;

	return w->databases->busy_percent > 0 && roll(w, 100) < w->databases->busy_percent;
}

static void require(const struct sim_shelf *self, bool condition, const char *offence)
{
	if (!condition) {
		fail(self->d->w, "I6: node %u %s", self->d->node->pnn, offence);
	}
}

/* Most chains of a large shelf have no key, and so no client. */
static bool is_in_use(const struct sim_shelf *self, uint32_t chain)
{
	for (uint32_t key = 0; key < MAX_KEYS; key++) {
		if (self->chain_of[key] == chain) {
			return true;
		}
	}
	return false;
}

static bool try_lock(struct shelf *shelf, uint32_t chain)
{
	struct sim_shelf *self = self_of(shelf);

	require(self, self->own_chain == NO_CHAIN, "takes two chains");
	if (self->held_by_client[chain] || self->waits[chain] != NULL ||
	    (is_in_use(self, chain) && seems_busy(self))) {
		return false;
	}
	self->own_chain = chain;
	return true;
}

static void unlock(struct shelf *shelf, uint32_t chain)
{
	require(self_of(shelf), self_of(shelf)->own_chain == chain,
		"unlocks what it does not hold");
	self_of(shelf)->own_chain = NO_CHAIN;
}

static void on_turn(void *arg)
{
	struct wait *wait = arg;
	struct sim_shelf *self = wait->self;
	uint32_t chain = wait->chain;

	wait->blocked = self->held_by_client[chain];
	if (wait->blocked) {
		return;
	}
	TALLOC_FREE(self->waits[chain]);
	self->wait_count--;
	self->own_chain = chain;
	self->shelf.ready(self->shelf.arg, chain);
	self->own_chain = NO_CHAIN;
}

static void await(struct shelf *shelf, uint32_t chain)
{
	struct sim_shelf *self = self_of(shelf);
	struct world *w = self->d->w;
	struct wait *wait;

	require(self, self->waits[chain] == NULL, "awaits a chain twice");
	wait = self->waits[chain] = talloc(self, struct wait);
	*wait = (struct wait){ .self = self, .chain = chain };
	wait->alarm = alarm_new(wait, w, self->d->node, on_turn, wait);
	alarm_set(wait->alarm, seems_busy(self) ? roll(w, 20) : roll(w, 2));
	self->wait_count++;
}

static uint32_t locked_key(const struct sim_shelf *self, struct bytes bytes)
{
	uint32_t key = key_of(self->d->w, bytes);

	require(self, self->own_chain == self->chain_of[key], "uses a record without its chain");
	return key;
}

static int read_record(struct shelf *shelf, struct bytes bytes, struct ctdb_record *record)
{
	struct sim_shelf *self = self_of(shelf);
	uint32_t key = locked_key(self, bytes);
	const struct slot *slot = &self->slots[key];

	if (!slot->present) {
		return ENOENT;
	}
	self->last_read = value_of(slot->value);
	*record = (struct ctdb_record){ key_bytes(self->d->w, key), slot->header,
					value_bytes(&self->last_read) };
	return 0;
}

static int find_space(struct sim_shelf *self, bool grows)
{
	if (seems_busy(self)) {
		return EAGAIN;
	}
	if (grows && cannot_write(self->d)) {
		return error_set(&self->shelf.error, ENOSPC, "the volatile disk is full");
	}
	return 0;
}

static int write_record(struct shelf *shelf, const struct ctdb_record *record)
{
	struct sim_shelf *self = self_of(shelf);
	struct world *w = self->d->w;
	uint32_t key = locked_key(self, record->key);
	struct slot *slot = &self->slots[key];
	bool fits = slot->present && value_of(slot->value).size >= record->value.size;
	const struct slot before = *slot;
	int ret = fits ? 0 : find_space(self, true);

	if (ret == 0) {
		*slot = (struct slot){ true, record->header, number_of(w, record->value) };
		trace(w, "node %u shelves %u in key %u: rsn %" PRIu64 ", dmaster %d, flags %x",
		      self->d->node->pnn, slot->value, key, slot->header.rsn,
		      (int)slot->header.dmaster, slot->header.flags);
		history_check_change(self->d, key, &before);
	}
	return ret;
}

static int erase(struct shelf *shelf, struct bytes bytes)
{
	struct sim_shelf *self = self_of(shelf);
	uint32_t key = locked_key(self, bytes), pnn = self->d->node->pnn;
	struct slot *slot = &self->slots[key];
	const struct slot before = *slot;
	int ret = slot->present ? find_space(self, false) : 0;

	if (ret == 0) {
		trace(self->d->w, "node %u erases key %u", pnn, key);
		if (slot->present && slot->header.dmaster == pnn) {
			history_vacuumed(self->d, key);
		}
		*slot = (struct slot){ 0 };
		history_check_change(self->d, key, &before);
	}
	return ret;
}

static int each(struct shelf *shelf, uint32_t chain, shelf_record_fn fn, void *arg)
{
	struct sim_shelf *self = self_of(shelf);

	require(self, self->own_chain == chain, "reads a chain that it does not hold");
	for (uint32_t key = 0; key < MAX_KEYS; key++) {
		const struct slot *slot = &self->slots[key];

		if (slot->present && self->chain_of[key] == chain) {
			const struct value value = value_of(slot->value);

			fn(arg, &(struct ctdb_record){ key_bytes(self->d->w, key), slot->header,
						       value_bytes(&value) });
		}
	}
	return 0;
}

struct shelf *shelf_new(struct daemon *d, uint32_t chain_count)
{
	static const struct shelf_ops ops = { try_lock,	    unlock, await, read_record,
					      write_record, erase,  each };
	struct sim_shelf *self = talloc_zero(d, struct sim_shelf);

	self->shelf.ops = &ops;
	self->shelf.chain_count = chain_count;
	self->d = d;
	self->own_chain = NO_CHAIN;
	for (uint32_t key = 0; key < MAX_KEYS; key++) {
		self->chain_of[key] = shelf_chain(&self->shelf, key_bytes(d->w, key));
	}
	return &self->shelf;
}

struct slot *shelf_slot(struct shelf *shelf, uint32_t key)
{
	return &self_of(shelf)->slots[key];
}

bool shelf_lock_for_client(struct shelf *shelf, uint32_t key)
{
	struct sim_shelf *self = self_of(shelf);
	bool *held = &self->held_by_client[self->chain_of[key]];

	require(self, self->own_chain == NO_CHAIN, "has kept a chain");
	if (*held) {
		return false;
	}
	*held = true;
	self->client_holds++;
	return true;
}

void shelf_unlock_for_client(struct shelf *shelf, uint32_t key)
{
	struct sim_shelf *self = self_of(shelf);
	struct wait *wait = self->waits[self->chain_of[key]];

	self->held_by_client[self->chain_of[key]] = false;
	self->client_holds--;
	if (wait != NULL && wait->blocked) {
		alarm_set(wait->alarm, 0);
	}
}

bool shelf_is_awaited(const struct shelf *shelf)
{
	return self_of(shelf)->wait_count > 0;
}

bool shelf_empty(struct shelf *shelf)
{
	struct sim_shelf *self = self_of(shelf);

	if (self->client_holds > 0 || self->wait_count > 0) {
		return false;
	}
	trace(self->d->w, "node %u empties its shelf", self->d->node->pnn);
	memset(self->slots, 0, sizeof(self->slots));
	history_shelf_lost(self->d);
	return true;
}
