#include "server/failover/addresses/hosting.h"

#include "common/chronicle.h"
#include "common/clock.h"
#include "common/log.h"
#include "server/failover/addresses/takeover.h"
#include "server/failover/events/events.h"
#include "server/failover/health.h"
#include "server/failover/life.h"
#include "server/failover/strikes.h"
#include "server/failover/tickles/tickles.h"
#include "server/membership/guard/kernel.h"

#define TICK_MS 1000

/* An address is off offer for a second after a failure, and twice as long after each further. */
#define MAX_DOUBLINGS 5

enum task {
	TASK_NONE,
	TASK_TAKE,
	TASK_UPDATE,
	TASK_RELEASE,
};

static const char *const event_names[] = {
	[TASK_TAKE] = "takeip",
	[TASK_UPDATE] = "updateip",
	[TASK_RELEASE] = "releaseip",
};

struct hosting {
	struct failover *f;
	bool closed;
	bool resting;		/* Until the next tick, as the kernel keeps an address. */
	uint64_t wary_until_ms; /* If not 0, `takeip` has failed and the node is a last resort. */
	struct timer *tick;
	struct timer *stuck; /* Runs while there is work, from its last progress. */
	struct log_limit complaints;

	/* What is under way. */
	struct event *event;
	enum task task;
	struct public_ip *ip;
	bool may_fail; /* The address is gone already, on which Debian's script fails. */
};

static struct guard *guard_of(const struct hosting *h)
{
	return members_guard(h->f->node.members);
}

static bool checks_kernel(const struct hosting *h)
{
	return !h->f->node.paths->test_mode && !h->f->node.config->failover_disabled;
}

static bool is_wanted(const struct hosting *h, const struct public_ip *ip)
{
	return ip->holder == h->f->pnn && ip->retry_ms == 0 && h->f->footing.tenant && !h->closed;
}

static bool is_held(const struct public_ip *ip)
{
	return ip->state != IP_FREE && !ip->gone;
}

uint32_t hosting_terms(const struct hosting *h, const struct public_ip *ip)
{
	const struct failover *f = h->f;
	bool able = life_state(f->life) == CTDB_RUNSTATE_RUNNING && health_is_good(f->health) &&
		    f->footing.active && !f->footing.disabled &&
		    !f->node.config->failover_disabled && !ip->deleted &&
		    pool_choose_iface(f->pool, ip) != NULL;

	return (ip->state == IP_HOSTED ? ITEM_HOSTED : 0) | (is_held(ip) ? ITEM_HELD : 0) |
	       (is_wanted(h, ip) ? ITEM_MINE : 0) |
	       (able && ip->retry_ms == 0 ? ITEM_AVAILABLE : 0) |
	       (able && ip->retry_ms != 0 ? ITEM_FAILED : 0) |
	       (h->wary_until_ms != 0 && ip->state != IP_HOSTED ? ITEM_LAST_RESORT : 0);
}

static enum task task_for(const struct hosting *h, const struct public_ip *ip)
{
	const struct failover *f = h->f;
	bool may_move = takeover_allows_moves(f->takeover);

	if (ip->state == IP_TAKING || ip->state == IP_RELEASING) {
		return TASK_NONE;
	}
	if (ip->state != IP_FREE &&
	    (!is_wanted(h, ip) || ip->forfeit || ip->bits != ip->listed.bits)) {
		return may_move || h->closed || ip->state == IP_WITHDRAWN ? TASK_RELEASE
									  : TASK_NONE;
	}
	if (!is_wanted(h, ip) || !ip->cleared || !f->footing.serves ||
	    (ip->state == IP_HOSTED && pool_is_well_placed(ip)) ||
	    !(hosting_terms(h, ip) & ITEM_AVAILABLE)) {
		return TASK_NONE;
	}
	return ip->state == IP_HOSTED ? TASK_UPDATE : TASK_TAKE;
}

static bool withdraw(struct hosting *h, const struct public_ip *ip)
{
	struct error error;
	int ret = kernel_withdraw(&ip->listed.address, 1, &error);

	if (ret != 0 && log_limit_allows(&h->complaints)) {
		log_error("Cannot give up %s: %s", address_host(&ip->listed.address).text,
			  error.text);
	}
	return ret == 0;
}

/* Says yes if it cannot tell. */
static bool is_in_kernel(const struct public_ip *ip)
{
	union address *present = NULL;
	struct error error;
	bool found = kernel_addresses(NULL, &present, &error) != 0 ||
		     kernel_addresses_include(present, &ip->listed.address);

	talloc_free(present);
	return found;
}

static void tell_clients(const struct hosting *h, uint64_t srvid, const struct public_ip *ip)
{
	struct address_text host = address_host(&ip->listed.address);

	h->f->node.tell(h->f->node.arg, srvid, bytes_of(host.text, strlen(host.text) + 1));
}

static void take_off_offer(struct hosting *h, struct public_ip *ip)
{
	uint64_t now_ms = clock_now_ms();

	ip->retry_ms = now_ms + ((uint64_t)TICK_MS << MIN(ip->failures, MAX_DOUBLINGS));
	ip->failures++;
	h->wary_until_ms = now_ms + failover_tunable_ms(h->f, TUNABLE_RECOVERY_BAN_PERIOD);
	takeover_ask(h->f->takeover, "has failed to take an address");
}

static void strike(struct hosting *h, const char *reason)
{
	struct error event;

	error_format(&event, "%s %s", event_names[h->task],
		     address_host(&h->ip->listed.address).text);
	strikes_add(h->f->strikes, event.text, reason);
}

static void fail_to_take(struct hosting *h, const char *reason)
{
	h->ip->state = IP_WITHDRAWN;
	strike(h, reason);
	take_off_offer(h, h->ip);
}

static void after_take(struct hosting *h, const struct event_outcome *outcome)
{
	struct public_ip *ip = h->ip;

	if (guard_withdrawals(guard_of(h)) != h->f->footing.withdrawals) {
		ip->state = IP_WITHDRAWN;
	} else if (outcome->code != 0 && !(outcome->code == ETIMEDOUT && h->task == TASK_TAKE)) {
		fail_to_take(h, outcome->reason);
	} else if (checks_kernel(h) && !is_in_kernel(ip)) {
		fail_to_take(h, outcome->code != 0 ? outcome->reason
						   : "no script has added the address");
	} else {
		ip->state = IP_HOSTED;
		ip->failures = 0;
		if (checks_kernel(h)) {
			tickles_announce(h->f->tickles, ip);
		}
		tell_clients(h, CTDB_SRVID_TAKE_IP, ip);
	}
}

static void after_release(struct hosting *h, const struct event_outcome *outcome)
{
	struct public_ip *ip = h->ip;

	/* Without a lease the guard may have been faster than its report. */
	h->may_fail |= members_leader(h->f->node.members) == CTDB_UNKNOWN_PNN;
	if (!h->may_fail && outcome->code != 0) {
		strike(h, outcome->reason);
	} else if (!h->may_fail && checks_kernel(h) && is_in_kernel(ip)) {
		strike(h, "no script has removed the address");
	}
	if (!withdraw(h, ip)) {
		ip->state = IP_WITHDRAWN;
		h->resting = true;
		return;
	}
	ip->state = IP_FREE;
	ip->forfeit = false;
	pool_place(ip, NULL);
	guard_claim(guard_of(h), &ip->listed.address, false);
	tell_clients(h, CTDB_SRVID_RELEASE_IP, ip);
}

static void end_task(struct hosting *h)
{
	TALLOC_FREE(h->event);
	h->task = TASK_NONE;
	h->ip = NULL;
	timer_stop(h->stuck);
	failover_review(h->f);
}

static void on_done(void *arg, const struct event_outcome *outcome)
{
	struct hosting *h = arg;

	h->event = NULL;
	if (h->task == TASK_RELEASE) {
		after_release(h, outcome);
	} else {
		after_take(h, outcome);
	}
	end_task(h);
}

static void begin_task(struct hosting *h, enum task task, struct public_ip *ip)
{
	struct iface *iface = task == TASK_RELEASE ? ip->iface : pool_choose_iface(h->f->pool, ip);
	struct address_text host = address_host(&ip->listed.address);
	struct cause bits = cause_of("%u", task == TASK_RELEASE ? ip->bits : ip->listed.bits);
	struct event_order order = {
		.name = event_names[task],
		.keep_going = task == TASK_RELEASE && ip->state == IP_WITHDRAWN,
		.adds_address = task != TASK_RELEASE,
		.done = on_done,
		.arg = h,
	};
	const char **arg = order.args;

	if (task == TASK_UPDATE) {
		*arg++ = ip->iface->name.text;
	}
	*arg++ = iface->name.text;
	*arg++ = host.text;
	*arg = bits.text;
	if (task == TASK_TAKE) {
		withdraw(h, ip); /* Debian's script fails on an address that is there. */
		guard_claim(guard_of(h), &ip->listed.address, true);
	}
	h->event = events_run(h->f->events, h, &order);
	if (h->event == NULL) {
		return;
	}
	log_info("Running %s for %s on %s", order.name, host.text, iface->name.text);
	h->task = task;
	h->ip = ip;
	h->may_fail = order.keep_going;
	ip->state = task == TASK_RELEASE ? IP_RELEASING : IP_TAKING;
	if (task != TASK_RELEASE) {
		pool_place(ip, iface);
		ip->bits = ip->listed.bits;
		ip->gone = false;
	}
}

/* Releases go first, since other nodes wait for them. */
static void begin_next(struct hosting *h)
{
	struct public_ip *chosen = NULL;
	enum task most_urgent = TASK_NONE;

	for (size_t i = 0; i < pool_count(h->f->pool) && most_urgent != TASK_RELEASE; i++) {
		struct public_ip *ip = pool_at(h->f->pool, i);
		enum task task = task_for(h, ip);

		if (task > most_urgent) {
			most_urgent = task;
			chosen = ip;
		}
	}
	if (chosen != NULL) {
		begin_task(h, most_urgent, chosen);
	}
}

void hosting_review(struct hosting *h)
{
	struct failover *f = h->f;

	if (pool_sweep(f->pool)) {
		tickles_review(f->tickles);
	}
	if (h->event == NULL && !h->resting && !life_is_over(f->life)) {
		begin_next(h);
	}
	if (h->event != NULL && !timer_is_running(h->stuck)) {
		timer_start(h->stuck, failover_tunable_ms(f, TUNABLE_TAKEOVER_TIMEOUT));
	}
	if (pool_count(f->pool) > 0 && !timer_is_running(h->tick)) {
		timer_start(h->tick, TICK_MS);
	}
}

/*
 * A `takeip` that has brought the address up may take its time. Returns the address of one that is
 * killed, since its script may yet add that.
 */
static const struct public_ip *give_up_taking(struct hosting *h)
{
	const struct public_ip *ip = h->ip;
	bool begun = event_has_begun(h->event);

	if (begun && is_wanted(h, ip) && (!checks_kernel(h) || is_in_kernel(ip))) {
		return NULL;
	}
	fail_to_take(h, begun ? "it has not ended within TakeoverTimeout"
			      : "an earlier event has not ended within TakeoverTimeout");
	end_task(h);
	return begun ? ip : NULL;
}

/* The scripts hang. Other nodes are not to wait for them, or to count on them. */
static void on_stuck(void *arg)
{
	struct hosting *h = arg;
	const struct public_ip *killed = h->task != TASK_RELEASE ? give_up_taking(h) : NULL;

	for (size_t i = 0; i < pool_count(h->f->pool); i++) {
		struct public_ip *ip = pool_at(h->f->pool, i);
		enum task task = task_for(h, ip);

		if (task == TASK_TAKE || task == TASK_UPDATE) {
			take_off_offer(h, ip);
		} else if ((task == TASK_RELEASE || ip->state == IP_RELEASING) && ip != killed &&
			   !ip->gone && withdraw(h, ip)) {
			log_warning("Gave up %s without the scripts, which hang",
				    address_host(&ip->listed.address).text);
			ip->gone = true;
			ip->state = ip->state == IP_RELEASING ? IP_RELEASING : IP_WITHDRAWN;
			tell_clients(h, CTDB_SRVID_RELEASE_IP, ip);
		}
	}
	failover_review(h->f);
}

void hosting_on_withdrawal(struct hosting *h)
{
	struct failover *f = h->f;
	size_t count = 0;

	if (h->task == TASK_RELEASE) {
		h->may_fail = true;
	} else {
		end_task(h);
	}
	for (size_t i = 0; i < pool_count(f->pool); i++) {
		struct public_ip *ip = pool_at(f->pool, i);

		if (ip->state == IP_HOSTED || ip->state == IP_TAKING) {
			ip->state = IP_WITHDRAWN;
			count++;
		}
		ip->forfeit |= !f->footing.tenant && ip->state == IP_WITHDRAWN;
		if (!f->footing.tenant && ip->holder == f->pnn) {
			ip->holder = NO_NODE;
		}
	}
	if (count > 0) {
		chronicle_add(CHANGE_ADDRESS, CHANGE_NO_DURATION,
			      "Node %u has withdrawn %zu public address%s: %s", f->pnn, count,
			      count == 1 ? "" : "es",
			      f->footing.tenant ? "its lease has run out" : "it is out of service");
		takeover_ask(f->takeover, "has withdrawn its addresses");
	}
}

void hosting_check_kernel(struct hosting *h)
{
	union address *present;
	struct error error;

	if (!checks_kernel(h) || kernel_addresses(h, &present, &error) != 0) {
		return;
	}
	for (size_t i = 0; i < pool_count(h->f->pool); i++) {
		struct public_ip *ip = pool_at(h->f->pool, i);
		bool there = kernel_addresses_include(present, &ip->listed.address);

		if (ip->state == IP_HOSTED && !there) {
			log_warning("%s is no longer on %s", address_host(&ip->listed.address).text,
				    ip->iface->name.text);
			ip->state = IP_WITHDRAWN;
			takeover_ask(h->f->takeover, "has lost an address");
		} else if (ip->state == IP_FREE && there && withdraw(h, ip)) {
			log_warning("Removed %s, which this node has not taken",
				    address_host(&ip->listed.address).text);
		}
	}
	talloc_free(present);
}

static void forget_failures(struct hosting *h, uint64_t until_ms)
{
	bool any = h->wary_until_ms != 0 && h->wary_until_ms <= until_ms;

	if (any) {
		h->wary_until_ms = 0;
	}
	for (size_t i = 0; i < pool_count(h->f->pool); i++) {
		struct public_ip *ip = pool_at(h->f->pool, i);

		if (ip->retry_ms != 0 && ip->retry_ms <= until_ms) {
			ip->retry_ms = 0;
			any = true;
		}
	}
	if (any) {
		takeover_ask(h->f->takeover, "tries its scripts again");
	}
}

void hosting_forgive(struct hosting *h)
{
	forget_failures(h, UINT64_MAX);
}

static void on_tick(void *arg)
{
	struct hosting *h = arg;

	h->resting = false;
	forget_failures(h, clock_now_ms());
	hosting_check_kernel(h);
	failover_review(h->f);
}

bool hosting_is_settled(const struct hosting *h)
{
	for (size_t i = 0; i < pool_count(h->f->pool); i++) {
		const struct public_ip *ip = pool_at(h->f->pool, i);

		if (is_wanted(h, ip) ? ip->state != IP_HOSTED || task_for(h, ip) != TASK_NONE
				     : is_held(ip)) {
			return false;
		}
	}
	return true;
}

bool hosting_holds_any(const struct hosting *h)
{
	for (size_t i = 0; i < pool_count(h->f->pool); i++) {
		if (is_held(pool_at(h->f->pool, i))) {
			return true;
		}
	}
	return false;
}

void hosting_close(struct hosting *h)
{
	h->closed = true;
}

struct hosting *hosting_new(struct failover *f)
{
	struct hosting *h = talloc(f, struct hosting);

	if (h == NULL) {
		return NULL;
	}
	*h = (struct hosting){
		.f = f,
		.tick = timer_new(h, f->node.timers, on_tick, h),
		.stuck = timer_new(h, f->node.timers, on_stuck, h),
	};
	if (h->tick == NULL || h->stuck == NULL) {
		TALLOC_FREE(h);
	}
	return h;
}
