#include "server/failover/addresses/takeover.h"

#include "common/chronicle.h"
#include "common/clock.h"
#include "server/failover/addresses/coordinator.h"
#include "server/failover/addresses/hosting.h"
#include "server/failover/addresses/waiters.h"
#include "server/failover/chore.h"
#include "server/failover/life.h"

/* Other nodes wait for `startipreallocate` here, but no longer than this for the event before. */
#define EXCUSE_MS 500

#define NO_MEMORY_REST_MS 100

/* So many moves of a run are told one by one. */
#define MAX_LINES 8

struct takeover {
	struct failover *f;
	struct coordinator *coordinator;
	struct waiters *waiters;
	uint32_t coordinator_pnn;
	struct nodeset active; /* In the last view. */

	struct asks asks;
	struct cause cause;
	uint64_t rebalance_ticket; /* 0 once it is granted. */
	struct notice *offer;	   /* The last that was sent in this epoch. */
	struct timer *rest;

	struct notice *plan; /* Only the head. Its run is 0 until one comes in this epoch. */
	struct chore *prepare, *finish;
	bool prepared; /* `prepare` has been ordered since `finish` was. */
	struct timer *excuse;

	/* For the chronicle. */
	uint64_t begun_ms;
	size_t moves;
};

void takeover_ask(struct takeover *t, const char *news)
{
	t->asks.runs++;
	t->cause = cause_of("node %u %s", t->f->pnn, news);
	failover_review(t->f);
}

void takeover_ask_for_more(struct takeover *t)
{
	takeover_ask(t, "lists a new address");
	t->rebalance_ticket = t->asks.runs;
}

void takeover_await(struct takeover *t, const char *news, struct asker asker)
{
	takeover_ask(t, news);
	waiters_add(t->waiters, &(struct wait){ .ticket.runs = t->asks.runs, .asker = asker });
}

void takeover_move(struct takeover *t, const union address *address, uint32_t pnn,
		   struct asker asker)
{
	const struct public_ip *ip = pool_find(t->f->pool, address);
	struct wait wait = { .is_move = true, .address = *address, .pnn = pnn, .asker = asker };

	if (ip != NULL && (ip->holder == t->f->pnn) != (pnn == t->f->pnn)) {
		wait.ticket.moves = ++t->asks.moves;
	}
	waiters_add(t->waiters, &wait);
	failover_review(t->f);
}

void takeover_suspend(struct takeover *t, uint32_t seconds, bool until_move)
{
	coordinator_suspend(t->coordinator, seconds, until_move);
}

bool takeover_is_under_way(const struct takeover *t)
{
	return t->plan->phase != PHASE_DONE;
}

bool takeover_allows_moves(const struct takeover *t)
{
	return t->plan->phase >= PHASE_MOVE;
}

bool takeover_has_told_scripts(const struct takeover *t)
{
	return chore_state(t->finish) >= CHORE_DONE;
}

void takeover_remind_scripts(struct takeover *t)
{
	chore_order(t->finish);
}

static struct cause host_text(uint32_t pnn)
{
	return pnn == NO_NODE ? cause_of("no node") : cause_of("node %u", pnn);
}

static void note_move(struct takeover *t, struct public_ip *ip)
{
	if (t->moves++ < MAX_LINES) {
		chronicle_add(CHANGE_ADDRESS, clock_now_ms() - t->begun_ms,
			      "%s has moved from %s to %s: %s",
			      address_host(&ip->listed.address).text,
			      host_text(ip->logged_host).text, host_text(ip->host).text,
			      t->plan->cause.text);
	}
	ip->logged_host = ip->host;
}

static void forget_clearances(const struct pool *pool)
{
	for (size_t i = 0; i < pool_count(pool); i++) {
		pool_at(pool, i)->cleared = false;
	}
}

static void take_items(struct takeover *t, const struct notice *plan)
{
	forget_clearances(t->f->pool);
	for (uint32_t i = 0; i < plan->count; i++) {
		const struct item *item = &plan->items[i];
		struct public_ip *ip = pool_find(t->f->pool, &item->address);

		if (ip == NULL) {
			continue;
		}
		ip->holder = item->pnn;
		ip->cleared = item->flags & ITEM_CLEARED;
		ip->host = item->flags & ITEM_HOSTED ? item->pnn : NO_NODE;
		if (!ip->planned) {
			ip->planned = true;
			ip->logged_host = ip->host;
		}
		if (ip->host != ip->logged_host &&
		    (ip->host != NO_NODE || plan->phase == PHASE_DONE)) {
			note_move(t, ip);
		}
	}
}

static void on_plan(struct takeover *t, const struct notice *plan)
{
	bool new_run = plan->run != t->plan->run;
	enum phase before = new_run ? PHASE_NONE : t->plan->phase;

	if (new_run && !takeover_is_under_way(t)) {
		t->begun_ms = clock_now_ms();
	}
	if (new_run && !t->prepared) {
		t->prepared = true;
		chore_order(t->prepare);
		timer_start(t->excuse, EXCUSE_MS);
	}
	if (before < PHASE_FINISH && plan->phase >= PHASE_FINISH) {
		t->prepared = false;
		chore_order(t->finish);
	}
	if (plan->asks.runs >= t->rebalance_ticket) {
		t->rebalance_ticket = 0;
	}
	*t->plan = *plan;
	take_items(t, plan);
	if (plan->phase == PHASE_DONE && t->moves > MAX_LINES) {
		chronicle_add(CHANGE_ADDRESS, clock_now_ms() - t->begun_ms,
			      "%zu more addresses have moved: %s", t->moves - MAX_LINES,
			      plan->cause.text);
	}
	t->moves = plan->phase == PHASE_DONE ? 0 : t->moves;
	waiters_review(t->waiters, t->plan);
	failover_review(t->f);
}

static int hear(struct takeover *t, uint32_t pnn, const struct notice *notice)
{
	if (notice->kind == NOTICE_OFFER) {
		return coordinator_hear(t->coordinator, pnn, notice);
	}
	if (t->offer != NULL && notice->epoch == t->offer->epoch && pnn == t->coordinator_pnn) {
		on_plan(t, notice);
	}
	return 0;
}

static int on_packet(void *arg, uint32_t pnn, struct bytes bytes, struct error *error)
{
	struct takeover *t = arg;
	struct notice *notice = NULL;
	int ret = notice_decode(t, bytes, &notice);

	if (ret == 0) {
		ret = hear(t, pnn, notice);
	}
	talloc_free(notice);
	if (ret == EBADMSG) {
		return error_set(error, EPROTO, "it sends a malformed notice of public addresses");
	}
	return ret == ENOMEM ? error_no_memory(error) : 0;
}

static int post(struct takeover *t, uint32_t pnn, const struct notice *notice)
{
	struct iovec iov = iov_of(notice, notice->length);

	if (pnn == t->f->pnn) {
		return hear(t, pnn, notice);
	}
	links_send(t->f->node.links, pnn, LANE_TAKEOVER, &iov, 1);
	return 0;
}

static void send_plan(void *arg, uint32_t pnn, const struct notice *plan)
{
	post(arg, pnn, plan);
}

static bool is_phase_complete(const struct takeover *t)
{
	enum chore_state preparing = chore_state(t->prepare);

	switch (t->plan->phase) {
	case PHASE_PREPARE:
		return preparing >= CHORE_DONE ||
		       (preparing == CHORE_WAITING && !timer_is_running(t->excuse));
	case PHASE_MOVE:
		return hosting_is_settled(t->f->hosting);
	case PHASE_FINISH:
		return chore_state(t->finish) >= CHORE_DONE;
	default:
		return true;
	}
}

static uint32_t own_flags(const struct takeover *t)
{
	bool failed = chore_state(t->prepare) == CHORE_FAILED ||
		      (t->plan->phase >= PHASE_FINISH && chore_state(t->finish) == CHORE_FAILED);

	return (failed ? NOTICE_FAILED : 0) | (t->rebalance_ticket != 0 ? NOTICE_REBALANCE : 0) |
	       (life_state(t->f->life) == CTDB_RUNSTATE_SHUTDOWN ? NOTICE_URGENT : 0);
}

static struct notice *make_offer(struct takeover *t)
{
	const struct failover *f = t->f;
	struct notice *offer = notice_new(t, NOTICE_OFFER, pool_count(f->pool));

	if (offer == NULL) {
		return NULL;
	}
	offer->epoch = f->footing.epoch;
	offer->run = t->plan->run;
	offer->asks = t->asks;
	offer->phase = MIN(t->plan->phase - !is_phase_complete(t), PHASE_FINISH);
	offer->flags = own_flags(t);
	offer->cause = t->cause;
	for (size_t i = 0; i < pool_count(f->pool); i++) {
		const struct public_ip *ip = pool_at(f->pool, i);

		notice_add(offer, (struct item){ ip->listed.address, hosting_terms(f->hosting, ip),
						 NO_NODE });
	}
	waiters_wish(t->waiters, t->plan, offer);
	return offer;
}

static void send_offer(struct takeover *t)
{
	struct notice *offer = make_offer(t);

	if (offer != NULL && t->offer != NULL &&
	    bytes_equal(bytes_of(offer, offer->length), bytes_of(t->offer, t->offer->length))) {
		talloc_free(offer);
	} else if (offer == NULL || post(t, t->coordinator_pnn, offer) != 0) {
		talloc_free(offer);
		timer_start(t->rest, NO_MEMORY_REST_MS);
	} else {
		talloc_free(t->offer);
		t->offer = offer;
		timer_start(t->rest, notice_rest_ms(offer->count));
	}
}

void takeover_review(struct takeover *t)
{
	const struct failover *f = t->f;
	bool ready = f->footing.epoch != 0 && (!f->footing.active || life_has_recovered(f->life));

	waiters_review(t->waiters, t->plan);
	if (ready && !timer_is_running(t->rest)) {
		send_offer(t);
	}
}

static struct cause cause_of_view(struct nodeset before, struct nodeset now)
{
	struct nodeset left = nodeset_minus(before, now), came = nodeset_minus(now, before);
	struct nodeset named = nodeset_is_empty(left) ? came : left;

	if (nodeset_is_empty(named)) {
		return cause_of("there is a new view");
	}
	return cause_of("%s %s %s", nodeset_text(named).text,
			nodeset_count(named) == 1 ? "has" : "have",
			nodeset_is_empty(left) ? "joined" : "left");
}

void takeover_on_view(struct takeover *t)
{
	const struct failover *f = t->f;
	const struct view *view = members_view(f->node.members);
	struct nodeset able = members_flagged(f->node.members, STATUS_FAILOVER);
	uint32_t leader = epoch_leader(view->epoch);

	/* The leader may be of a release that has no public addresses. */
	t->coordinator_pnn = nodeset_has(able, leader) ? leader : nodeset_first(able);
	coordinator_begin(t->coordinator,
			  &(struct assembly){
				  .epoch = view->epoch,
				  .nodes = t->coordinator_pnn == f->pnn ? able : NO_NODES,
				  .node_count = links_nodes(f->node.links)->count,
				  .cause = cause_of_view(t->active, view->active),
			  });
	t->active = view->active;
	t->begun_ms = clock_now_ms();
	TALLOC_FREE(t->offer);
	*t->plan = (struct notice){ 0 };
	forget_clearances(f->pool);
	for (size_t i = 0; i < pool_count(f->pool); i++) {
		struct public_ip *ip = pool_at(f->pool, i);

		ip->host = nodeset_has(view->active, ip->host) ? ip->host : NO_NODE;
	}
}

static void on_timer(void *arg)
{
	failover_review(((struct takeover *)arg)->f);
}

struct takeover *takeover_new(struct failover *f)
{
	static const struct links_handlers handlers = { .packet = { [LANE_TAKEOVER] = on_packet } };
	static const struct chore_kind prepare = { "startipreallocate", .opens = true,
						   .srvid = CTDB_SRVID_START_IPREALLOCATE };
	static const struct chore_kind finish = { "ipreallocated",
						  .srvid = CTDB_SRVID_IPREALLOCATED };
	struct takeover *t = talloc(f, struct takeover);
	const struct coordinator_settings coordinator = {
		.timers = f->node.timers,
		.tunables = f->node.tunables,
		.etc = f->node.paths->etc,
		.send = send_plan,
		.arg = t,
	};

	if (t == NULL) {
		return NULL;
	}
	*t = (struct takeover){
		.f = f,
		.coordinator = coordinator_new(t, &coordinator),
		.waiters = waiters_new(t, f),
		.rest = timer_new(t, f->node.timers, on_timer, t),
		.plan = notice_new(t, NOTICE_PLAN, 0),
		.prepare = chore_new(t, f, &prepare),
		.finish = chore_new(t, f, &finish),
		.excuse = timer_new(t, f->node.timers, on_timer, t),
	};
	if (t->coordinator == NULL || t->waiters == NULL || t->rest == NULL || t->plan == NULL ||
	    t->prepare == NULL || t->finish == NULL || t->excuse == NULL ||
	    links_watch(f->node.links, t, &handlers, t) != 0) {
		TALLOC_FREE(t);
	}
	return t;
}
