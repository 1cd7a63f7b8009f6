/* How the databases of a seed are set up, and what goes wrong with them alone. */
#include "tests/sim/database/database.h"

static unsigned some_busy_percent(struct world *w)
{
	return roll(w, 2) ? 0 : roll(w, 40);
}

static int databases_destructor(struct databases *all)
{
	for (uint32_t pnn = 0; pnn < SIM_MAX_NODES; pnn++) {
		talloc_free(all->daemons[pnn]);
	}
	return 0;
}

void databases_set_up(struct world *w)
{
	struct databases *all = w->databases = talloc_zero(w, struct databases);

	talloc_set_destructor(all, databases_destructor);
	all->key_count = 1 + roll(w, MAX_KEYS);
	for (uint32_t key = 0; key < MAX_KEYS; key++) {
		all->keys[key] = roll(w, MIB) * MAX_KEYS + key;
	}

	/* A traverse needs hundreds of chains to come in several batches. */
	all->chain_count = 1 + roll(w, roll(w, 8) ? 8 : MAX_CHAINS);
	all->busy_percent = some_busy_percent(w);
	all->loses_files = roll(w, 3) == 0;

	/* In half of the seeds. It takes no roll, so the others replay as they have been noted. */
	all->lends = w->seed % 4 == 1 || w->seed % 4 == 2;
	all->has_old_nodes = all->lends && roll(w, 4) == 0;
	all->history = history_new(w);
	all->lineage = lineage_new(w);
	all->sessions = sessions_new(w);
	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		all->disks[pnn] = disk_new(w);
	}
}

void databases_wipe(struct world *w, struct node *node)
{
	talloc_free(w->databases->disks[node->pnn]);
	w->databases->disks[node->pnn] = disk_new(w);
	lineage_review_losses(w);
}

static void end_session(struct world *w, struct node *node)
{
	struct node *other = &w->nodes[roll(w, w->count)];

	if (other != node && node->machine != NULL && other->machine != NULL) {
		trace(w, "the session of nodes %u and %u ends", node->pnn, other->pnn);
		sessions_end(w, node->pnn, other->pnn);
		daemon_lose_session(w->databases->daemons[node->pnn], other->pnn);
		daemon_lose_session(w->databases->daemons[other->pnn], node->pnn);
	}
}

/* Unlike a wiped disk, this leaves the stamp, and membership knows nothing of it. */
static void lose_file(struct world *w, struct node *node)
{
	bool was_up = node->machine != NULL;

	if (!w->databases->loses_files) {
		return;
	}
	if (was_up) {
		node_crash(w, node, true);
	}
	trace(w, "node %u loses its persistent file", node->pnn);
	disk_lose_file(w, w->databases->disks[node->pnn]);
	lineage_review_losses(w);
	if (was_up) {
		node_start(w, node);
	}
}

static void fill_disk(struct world *w, struct node *node)
{
	trace(w, "the database disk of node %u is full", node->pnn);
	w->databases->full_until_ms[node->pnn] = w->now_ms + roll(w, w->timeout_ms);
}

static void fill_all_disks(struct world *w, UNUSED struct node *node)
{
	for (uint32_t pnn = 0; pnn < w->count; pnn++) {
		fill_disk(w, &w->nodes[pnn]);
	}
}

static void change_load(struct world *w, UNUSED struct node *node)
{
	w->databases->busy_percent = some_busy_percent(w);
}

static void replace_view(struct world *w, struct node *node)
{
	if (node->machine != NULL) {
		daemon_replace_view(w->databases->daemons[node->pnn]);
	}
}

/* The other faults alone would leave the cluster out of service for most of the time. */
static void relieve(struct world *w, UNUSED struct node *node)
{
	faults_relieve(w);
	world_run(w, roll(w, w->timeout_ms / 2));
}

void databases_inject(struct world *w)
{
	static void (*const mishaps[])(struct world *, struct node *) = {
		end_session,  end_session,  lose_file,	  lose_file,	fill_disk, fill_all_disks,
		change_load,  change_load,  relieve,	  relieve,	relieve,   relieve,
		replace_view, replace_view, replace_view, replace_view,
	};
	size_t choice = roll(w, 3 * ARRAY_SIZE(mishaps) / 2);

	clients_stir(w);
	world_run(w, roll(w, 20));
	if (choice < ARRAY_SIZE(mishaps)) {
		mishaps[choice](w, &w->nodes[roll(w, w->count)]);
	}
	world_run(w, roll(w, 20));
}
