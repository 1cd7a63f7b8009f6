/* Once all has healed, everything that was begun must end, and leave nothing behind. */
#include "tests/sim/database/database.h"

/* In timeouts. A client may hold a chain for three, and several may do so in turn. */
#define PATIENCE 30
#define VACUUM_ROUNDS 6

static struct daemon *daemon_of(const struct world *w, uint32_t pnn)
{
	return w->databases->daemons[pnn];
}

static const char *unfinished_task(const struct daemon *d)
{
	list_for_each(link, &d->clients) {
		const struct client *client = list_entry(link, struct client, link);

		if (!client->idle) {
			return client->task;
		}
	}
	if (!commits_have_caught_up(d->commits)) {
		return "to catch up";
	}
	return sessions_are_quiet(d, d->roster.members) && !shelf_is_awaited(d->shelf)
		       ? NULL
		       : "to come to rest";
}

static uint32_t first_busy(const struct world *w, struct nodeset nodes)
{
	nodeset_for_each(pnn, nodes) {
		if (unfinished_task(daemon_of(w, pnn)) != NULL) {
			return pnn;
		}
	}
	return NO_NODE;
}

/* Rest has to last, as the machines pause for a few milliseconds between the steps of a job. */
static void await_rest(struct world *w, struct nodeset nodes)
{
	uint64_t end_ms = w->now_ms + (uint64_t)PATIENCE * w->timeout_ms;

	for (int calm = 0; calm < 5 && !has_failed(w); world_run(w, 7)) {
		uint32_t busy = first_busy(w, nodes);

		calm = busy == NO_NODE && check_serving(w, nodes) ? calm + 1 : 0;
		if (w->now_ms > end_ms && busy != NO_NODE) {
			fail(w, "stuck: node %u waits for ever %s", busy,
			     unfinished_task(daemon_of(w, busy)));
		} else if (w->now_ms > end_ms) {
			fail(w, "service does not last");
		}
	}
}

/* The operator does what the daemon advises. */
static void mend_health(struct world *w, struct nodeset nodes)
{
	struct daemon *d = daemon_of(w, nodeset_first(nodes));

	if (is_healthy(d)) {
		return;
	}
	if (!lineage_has_had_losses(w)) {
		fail(w, "P5: the database is unhealthy, though no file has been lost");
	}
	lineage_forgive(w);
	if (roll(w, 2)) {
		commits_make_do(d->commits);
		world_run(w, w->timeout_ms);
	} else {
		writer_begin_restoring(client_new(d));
	}
	await_rest(w, nodes);
}

static void check_copies(struct world *w, struct nodeset nodes)
{
	struct disk *const *disks = w->databases->disks;

	nodeset_for_each(pnn, nodes) {
		if (!is_healthy(daemon_of(w, pnn))) {
			fail(w, "stuck: the database stays unhealthy on node %u", pnn);
		}
		if (!content_equal(disk_content(disks[pnn]),
				   disk_content(disks[nodeset_first(nodes)]))) {
			fail(w, "I32: nodes %u and %u end with different copies",
			     nodeset_first(nodes), pnn);
		}
		lineage_check_copy(daemon_of(w, pnn));
	}
}

static bool find_tombstone(const struct world *w, struct nodeset nodes, uint32_t *node,
			   uint32_t *key)
{
	for (*key = 0; *key < MAX_KEYS; ++*key) {
		const struct slot *newest = NULL;

		nodeset_for_each(pnn, nodes) {
			const struct slot *slot = shelf_slot(daemon_of(w, pnn)->shelf, *key);

			if (slot->present &&
			    (newest == NULL || slot->header.rsn > newest->header.rsn)) {
				newest = slot;
				*node = pnn;
			}
		}
		if (newest != NULL && newest->value == EMPTY) {
			return true;
		}
	}
	return false;
}

/* An old tombstone below a newer value is an old copy like any other, and may stay. */
static void check_vacuum(struct world *w, struct nodeset nodes)
{
	uint32_t node, key;

	for (int round = 0; !has_failed(w) && find_tombstone(w, nodes, &node, &key); round++) {
		if (round == VACUUM_ROUNDS) {
			fail(w, "I18: node %u keeps a tombstone of key %u for ever", node, key);
		}
		nodeset_for_each(pnn, nodes) {
			records_vacuum(daemon_of(w, pnn)->records, NULL, true, NULL, NULL);
		}
		await_rest(w, nodes);
	}
}

void databases_settle(struct world *w, struct nodeset nodes)
{
	w->databases->resting = true;
	w->databases->busy_percent = 0;
	trace(w, "the clients rest");
	await_rest(w, nodes);
	if (!has_failed(w)) {
		mend_health(w, nodes);
		check_copies(w, nodes);
		check_vacuum(w, nodes);
		history_check_spread(w, nodes);
	}
	w->databases->resting = roll(w, 2);
}

void databases_read_back(struct world *w, struct nodeset nodes)
{
	struct daemon *d = daemon_of(w, nodeset_first(nodes));

	/* Before the reads, which would find an owner for each record. */
	databases_settle(w, nodes);
	w->databases->resting = true;
	for (uint32_t key = 0; key < w->databases->key_count && !has_failed(w); key++) {
		struct client *client = client_new(d);

		client->key = key;
		client_then(client, 0, locker_begin_reading);
	}
	databases_settle(w, nodes);
}
