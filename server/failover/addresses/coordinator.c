#include "server/failover/addresses/coordinator.h"

#include <errno.h>

#include "common/clock.h"
#include "common/log.h"
#include "server/failover/addresses/seats.h"

#define NO_MEMORY_REST_MS 100

struct participant {
	struct notice *offer; /* Its latest. */
	struct asks granted;
};

/* All that ends with an epoch. */
struct term {
	struct assembly assembly;
	struct participant nodes[MAX_NODES];
	struct nodeset heard;
	struct seats seats;

	bool stale; /* The addresses are to be allocated anew. */
	struct cause next_cause;
	uint64_t suspended_until_ms;
	bool suspended_for_move;

	uint64_t run;
	struct cause cause;
	enum phase phase;
	struct nodeset late; /* This run does not wait for them again. */
	uint64_t progress_ms;
	bool orphaned; /* The operator has left an address without a holder. */

	bool plan_changed;
	uint64_t rest_until_ms;
};

struct coordinator {
	struct coordinator_settings settings;
	struct timer *wake;
	struct term *term;
	struct log_limit complaints;
};

static uint32_t tunable(const struct coordinator *c, enum tunable which)
{
	return c->settings.tunables->values[which];
}

static struct nodeset flagged(const struct term *t, uint32_t flag)
{
	struct nodeset nodes = t->assembly.nodes;

	nodeset_for_each(pnn, nodes) {
		nodeset_put(&nodes, pnn, t->nodes[pnn].offer->flags & flag);
	}
	return nodes;
}

/* The nodes that have not completed `phase` of this run; for PHASE_NONE, not answered at all. */
static struct nodeset behind(const struct term *t, enum phase phase)
{
	struct nodeset nodes = t->assembly.nodes;

	nodeset_for_each(pnn, nodes) {
		const struct notice *offer = t->nodes[pnn].offer;

		nodeset_put(&nodes, pnn, offer->run != t->run || offer->phase < phase);
	}
	return nodes;
}

static int reallocate(struct coordinator *c)
{
	struct term *t = c->term;
	const struct allocation_rules rules = {
		.algorithm = MIN(tunable(c, TUNABLE_IP_ALLOC_ALGORITHM), ALGORITHM_LCP2),
		.node_count = t->assembly.node_count,
		.no_failback = tunable(c, TUNABLE_NO_IP_FAILBACK) != 0,
		.no_takeover = tunable(c, TUNABLE_NO_IP_TAKEOVER) != 0,
		.rebalance = flagged(t, NOTICE_REBALANCE),
	};
	struct home_node *homes = NULL;
	struct error error;
	int ret;

	if (rules.algorithm == ALGORITHM_DETERMINISTIC &&
	    home_nodes_load(t, c->settings.etc, &homes, &error) != 0 &&
	    log_limit_allows(&c->complaints)) {
		log_error("Going on without home nodes: %s", error.text);
	}
	if (t->run == 0) {
		seats_inherit(&t->seats);
	}
	ret = seats_allocate(&t->seats, &rules, homes);
	talloc_free(homes);
	if (ret != 0) {
		return ret;
	}
	nodeset_for_each(pnn, t->assembly.nodes) {
		t->nodes[pnn].granted.runs = t->nodes[pnn].offer->asks.runs;
	}
	t->stale = t->orphaned = false;
	/* A run that replaces another finishes its work, and so has the same cause. */
	if (t->run == 0 || t->phase == PHASE_DONE) {
		t->cause = t->run == 0 ? t->assembly.cause : t->next_cause;
	}
	return 0;
}

/* A wish for a node that cannot host the address is passed over. */
static void grant_wishes(struct term *t, const struct notice *offer)
{
	for (uint32_t i = 0; i < offer->count; i++) {
		const struct item *item = &offer->items[i];
		struct seat *seat =
			item->flags & ITEM_WISH ? seats_find(&t->seats, &item->address) : NULL;

		if (seat != NULL &&
		    (item->pnn == NO_NODE || nodeset_has(seat->available, item->pnn))) {
			seat->holder = item->pnn;
			t->orphaned |= item->pnn == NO_NODE;
		}
	}
}

/* Returns whether any were asked for. */
static bool grant_moves(struct term *t)
{
	bool any = false;

	nodeset_for_each(pnn, t->assembly.nodes) {
		struct participant *node = &t->nodes[pnn];

		if (node->granted.moves != node->offer->asks.moves) {
			node->granted.moves = node->offer->asks.moves;
			grant_wishes(t, node->offer);
			any = true;
		}
	}
	return any;
}

static void enter(struct term *t, enum phase phase, uint64_t now_ms)
{
	t->phase = phase;
	t->progress_ms = now_ms;
	t->plan_changed = true;
	t->rest_until_ms = 0;
}

static int start_run_if_due(struct coordinator *c, uint64_t now_ms)
{
	struct term *t = c->term;
	bool anew = t->run == 0 || (t->stale && (now_ms >= t->suspended_until_ms ||
						 !nodeset_is_empty(flagged(t, NOTICE_URGENT))));

	if (anew && reallocate(c) != 0) {
		return ENOMEM;
	}
	if (!grant_moves(t) && !anew) {
		return 0;
	}
	if (!anew) {
		t->cause = cause_of("the operator has moved it");
		t->suspended_until_ms = t->suspended_for_move ? 0 : t->suspended_until_ms;
	}
	t->run++;
	t->late = NO_NODES;
	enter(t, PHASE_PREPARE, now_ms);
	return 0;
}

static uint64_t deadline_ms(const struct coordinator *c)
{
	return c->term->progress_ms + MAX(tunable(c, TUNABLE_TAKEOVER_TIMEOUT), 1) * UINT64_C(1000);
}

static void advance(struct coordinator *c, uint64_t now_ms)
{
	struct term *t = c->term;

	while (t->phase != PHASE_DONE) {
		struct nodeset awaited = nodeset_minus(behind(t, t->phase), t->late);

		if (!nodeset_is_empty(awaited) && now_ms < deadline_ms(c)) {
			return;
		}
		if (!nodeset_is_empty(awaited)) {
			log_warning("The takeover run goes on without %s: no progress within "
				    "TakeoverTimeout",
				    nodeset_text(awaited).text);
		}
		t->late = nodeset_or(t->late, awaited);
		enter(t, t->phase + 1, now_ms);
	}
	if (t->orphaned && !t->stale) {
		t->stale = true;
		t->next_cause = cause_of("it had no node");
	}
}

static struct item item_of(const struct seat *seat, bool may_clear)
{
	bool held = seat->holder != NO_NODE;
	bool cleared =
		held && may_clear && nodeset_is_empty(nodeset_without(seat->held, seat->holder));

	return (struct item){
		.address = seat->address,
		.flags = (cleared ? ITEM_CLEARED : 0) |
			 (nodeset_has(seat->hosted, seat->holder) ? ITEM_HOSTED : 0),
		.pnn = seat->holder,
	};
}

static int send_plans(struct coordinator *c, uint64_t now_ms)
{
	struct term *t = c->term;
	bool may_clear = t->phase >= PHASE_MOVE && nodeset_is_empty(behind(t, PHASE_NONE));
	bool failed = !nodeset_is_empty(nodeset_or(t->late, flagged(t, NOTICE_FAILED))) ||
		      seats_have_failure(&t->seats);
	size_t sent = 0;

	nodeset_for_each(pnn, t->assembly.nodes) {
		struct notice *plan = notice_new(t, NOTICE_PLAN, t->nodes[pnn].offer->count);

		if (plan == NULL) {
			return ENOMEM;
		}
		plan->epoch = t->assembly.epoch;
		plan->run = t->run;
		plan->asks = t->nodes[pnn].granted;
		plan->phase = t->phase;
		plan->flags = failed ? NOTICE_FAILED : 0;
		plan->cause = t->cause;
		for (size_t i = 0; i < t->seats.count; i++) {
			if (nodeset_has(t->seats.all[i].listed, pnn)) {
				notice_add(plan, item_of(&t->seats.all[i], may_clear));
			}
		}
		c->settings.send(c->settings.arg, pnn, plan);
		sent += plan->count;
		talloc_free(plan);
	}
	t->plan_changed = false;
	t->rest_until_ms = now_ms + notice_rest_ms(sent);
	return 0;
}

static void sleep_until_needed(struct coordinator *c, uint64_t now_ms)
{
	const struct term *t = c->term;
	uint64_t wake_ms = t->phase != PHASE_DONE ? deadline_ms(c) : UINT64_MAX;

	if (t->stale) {
		wake_ms = MIN(wake_ms, t->suspended_until_ms);
	}
	if (t->plan_changed) {
		wake_ms = MIN(wake_ms, t->rest_until_ms);
	}
	if (wake_ms != UINT64_MAX) {
		timer_start(c->wake, MAX(wake_ms, now_ms) - now_ms);
	}
}

static void step(void *arg)
{
	struct coordinator *c = arg;
	const struct term *t = c->term;
	uint64_t now_ms = clock_now_ms();
	int ret;

	if (t == NULL || nodeset_is_empty(t->assembly.nodes) ||
	    !nodeset_within(t->assembly.nodes, t->heard)) {
		return;
	}
	ret = start_run_if_due(c, now_ms);
	if (ret == 0) {
		advance(c, now_ms);
	}
	if (ret == 0 && t->plan_changed && now_ms >= t->rest_until_ms) {
		ret = send_plans(c, now_ms);
	}
	if (ret != 0) {
		timer_start(c->wake, NO_MEMORY_REST_MS);
	} else {
		sleep_until_needed(c, now_ms);
	}
}

/* Returns NULL if that epoch is over, or without memory. */
static struct term *term_of(struct coordinator *c, uint64_t epoch)
{
	if (c->term == NULL || c->term->assembly.epoch < epoch) {
		talloc_free(c->term);
		c->term = talloc_zero(c, struct term);
		if (c->term != NULL) {
			c->term->assembly.epoch = epoch;
		}
	}
	return c->term != NULL && c->term->assembly.epoch == epoch ? c->term : NULL;
}

void coordinator_begin(struct coordinator *c, const struct assembly *assembly)
{
	struct term *t;

	if (c->term != NULL && c->term->assembly.epoch != assembly->epoch) {
		TALLOC_FREE(c->term);
	}
	t = term_of(c, assembly->epoch);
	if (t != NULL) {
		t->assembly = *assembly;
		timer_start(c->wake, 0);
	}
}

int coordinator_hear(struct coordinator *c, uint32_t pnn, const struct notice *offer)
{
	struct term *t = term_of(c, offer->epoch);
	struct notice *copy, *last;
	unsigned news;

	if (t == NULL) {
		return c->term != NULL ? 0 : ENOMEM;
	}
	last = t->nodes[pnn].offer;
	copy = talloc_memdup(t, offer, talloc_get_size(offer));
	if (copy == NULL || seats_merge(t, &t->seats, pnn, offer, &news) != 0) {
		talloc_free(copy);
		return ENOMEM;
	}
	if (last == NULL || last->asks.runs != offer->asks.runs || (news & SEATS_NEW_TERMS)) {
		t->next_cause = t->stale ? t->next_cause : offer->cause;
		t->stale = true;
	}
	if (news & SEATS_PROGRESS) {
		t->progress_ms = clock_now_ms();
	}
	/* The first answer of a late node may be all that the clearing has waited for. */
	t->plan_changed |= (news & SEATS_PROGRESS) || nodeset_has(t->late, pnn) ||
			   (last != NULL && last->count != offer->count);
	talloc_free(last);
	t->nodes[pnn].offer = copy;
	nodeset_put(&t->heard, pnn, true);
	timer_start(c->wake, 0);
	return 0;
}

void coordinator_suspend(struct coordinator *c, uint32_t seconds, bool until_move)
{
	if (c->term != NULL) {
		c->term->suspended_until_ms = clock_now_ms() + seconds * UINT64_C(1000);
		c->term->suspended_for_move = until_move;
		timer_start(c->wake, 0);
	}
}

struct coordinator *coordinator_new(TALLOC_CTX *mem_ctx,
				    const struct coordinator_settings *settings)
{
	struct coordinator *c = talloc_zero(mem_ctx, struct coordinator);

	if (c != NULL) {
		c->settings = *settings;
		c->wake = timer_new(c, settings->timers, step, c);
		if (c->wake == NULL) {
			TALLOC_FREE(c);
		}
	}
	return c;
}
