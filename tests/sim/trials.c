/* Each trial strikes a healthy cluster once. The rest must go on in time, with all their clients.
 */
#include "tests/sim/sim.h"

#define CRASH_LIMIT_MS 100
#define SLOW_DISK_MS 5000

struct trial {
	const char *name;
	struct nodeset rest;
	uint64_t limit_ms;
	bool loses_clients;
};

static uint64_t timeouts(const struct world *w, unsigned tenths)
{
	return (uint64_t)w->timeout_ms * tenths / 10 + CRASH_LIMIT_MS;
}

/* Then a new holder of the lock cannot tell when the old one's leases end. */
static bool needs_full_wait(const struct world *w, const struct node *victim)
{
	return w->arbiter == ARBITER_LOCK_WITHOUT_NOTE &&
	       epoch_leader(w->latest.epoch) == victim->pnn;
}

static void crash(struct world *w, struct node *victim, struct trial *trial)
{
	trial->name = "a crash";
	trial->limit_ms = needs_full_wait(w, victim) ? timeouts(w, 13) : 2 * CRASH_LIMIT_MS;
	node_crash(w, victim, true);
}

static void hang(struct world *w, struct node *victim, struct trial *trial)
{
	bool is_pair = w->arbiter != ARBITER_MAJORITY && nodeset_count(w->listed) == 2;

	trial->name = "a hang";
	trial->limit_ms = timeouts(w, needs_full_wait(w, victim) || is_pair ? 25 : 14);
	victim->hung_until_ms = UINT64_MAX;
}

static void slow_disk(struct world *w, struct node *victim, struct trial *trial)
{
	trial->name = "a slow disk";
	trial->limit_ms = SLOW_DISK_MS + timeouts(w, 25);
	victim->disk_lag_ms = SLOW_DISK_MS;
	machine_replace_view(victim->machine);
	node_step(w, victim);
}

/* The one node that has lost two links is left out, not the two at their other ends. */
static void cut_two_links(struct world *w, struct node *victim, struct trial *trial)
{
	uint32_t first = nodeset_first(trial->rest), second = nodeset_next(trial->rest, first + 1);

	if (nodeset_count(w->listed) < 4) {
		hang(w, victim, trial);
		return;
	}
	trial->name = "two broken links";
	trial->limit_ms = timeouts(w, 60);
	w->links[victim->pnn][first].cut = w->links[second][victim->pnn].cut = true;
}

static void set_links_of(struct world *w, uint32_t pnn, struct nodeset others, bool cut)
{
	nodeset_for_each(other, others) {
		w->links[pnn][other].cut = w->links[other][pnn].cut = cut;
	}
}

/* All links fail for a long time, and those of one node come back a little after the others. */
static void outage(struct world *w, struct node *last, struct trial *trial)
{
	if (w->arbiter != ARBITER_MAJORITY || nodeset_count(w->listed) < 3) {
		crash(w, last, trial);
		return;
	}
	nodeset_for_each(pnn, w->listed) {
		set_links_of(w, pnn, w->listed, true);
	}
	world_run(w, timeouts(w, 50));
	nodeset_for_each(pnn, trial->rest) {
		set_links_of(w, pnn, trial->rest, false);
	}
	world_run(w, w->timeout_ms / 2);
	set_links_of(w, last->pnn, w->listed, false);
	*trial = (struct trial){ .name = "an outage",
				 .rest = w->listed,
				 .limit_ms = timeouts(w, 5) };
}

/* All the others shut down, one after the other. */
static void dwindle(struct world *w, struct node *last, struct trial *trial)
{
	nodeset_for_each(pnn, trial->rest) {
		node_shut_down(w, &w->nodes[pnn]);
		while (w->nodes[pnn].machine != NULL && !has_failed(w)) {
			world_run(w, 1);
		}
	}
	*trial = (struct trial){
		.name = "the shutdown of all others",
		.rest = nodeset_with(NO_NODES, last->pnn),
		.limit_ms = w->arbiter == ARBITER_MAJORITY ? 2 * CRASH_LIMIT_MS : timeouts(w, 25),
	};
}

/* All the others lose power, and the operator has this node go on alone. */
static void force(struct world *w, struct node *survivor, struct trial *trial)
{
	nodeset_for_each(pnn, trial->rest) {
		node_crash(w, &w->nodes[pnn], false);
	}
	world_run(w, timeouts(w, 12));
	machine_force(survivor->machine, local_ms(w, survivor));
	*trial = (struct trial){
		.name = "force-quorum",
		.rest = nodeset_with(NO_NODES, survivor->pnn),
		.limit_ms = 1500 + timeouts(w, 40),
		.loses_clients = true,
	};
}

void trial_run(struct world *w)
{
	static void (*const strikes[])(struct world *, struct node *, struct trial *) = {
		crash, hang, slow_disk, cut_two_links, outage, dwindle, force,
	};
	uint32_t pnn = roll(w, 2) ? epoch_leader(w->latest.epoch) : roll(w, w->count);
	struct trial trial = { .rest = nodeset_without(w->listed, pnn) };
	uint64_t began_ms = w->now_ms;
	size_t choice = roll(w, ARRAY_SIZE(strikes));

	if (!nodeset_has(w->listed, pnn) || nodeset_is_empty(trial.rest)) {
		return;
	}
	if (w->arbiter == ARBITER_MAJORITY &&
	    !electorate_elects(&w->latest.electorate, trial.rest)) {
		choice = ARRAY_SIZE(strikes) - 1 - roll(w, 2);
	}
	strikes[choice](w, &w->nodes[pnn], &trial);
	trace(w, "the trial is %s on node %u", trial.name, pnn);
	world_run(w, trial.limit_ms);
	if (!check_serving(w, trial.rest)) {
		fail(w, "P4: %d ms after %s on node %u, %s do not serve", (int)trial.limit_ms,
		     trial.name, pnn, nodeset_text(trial.rest).text);
	}
	nodeset_for_each(other, trial.rest) {
		if (!trial.loses_clients && w->nodes[other].let_in_ms >= began_ms) {
			fail(w, "P5: %s on node %u has cost node %u its clients", trial.name, pnn,
			     other);
		}
	}
	if (w->with_databases && !has_failed(w)) {
		databases_read_back(w, trial.rest);
	}
}
