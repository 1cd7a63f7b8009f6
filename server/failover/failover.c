#include "server/failover/failover.h"

#include "server/failover/addresses/hosting.h"
#include "server/failover/addresses/listing.h"
#include "server/failover/addresses/takeover.h"
#include "server/failover/events/events.h"
#include "server/failover/health.h"
#include "server/failover/life.h"
#include "server/failover/strikes.h"
#include "server/failover/tickles/tickles.h"

/* In the order in which their events are to run. */
static void on_review(void *arg)
{
	struct failover *f = arg;

	life_review(f->life);
	hosting_review(f->hosting);
	takeover_review(f->takeover);
	health_review(f->health);
}

void failover_close(struct failover *f)
{
	TALLOC_FREE(f->events);
}

void failover_review(struct failover *f)
{
	timer_start(f->review, 0);
}

static bool same_footing(const struct footing *a, const struct footing *b)
{
	return a->epoch == b->epoch && a->withdrawals == b->withdrawals && a->active == b->active &&
	       a->tenant == b->tenant && a->serves == b->serves && a->recovering == b->recovering &&
	       a->disabled == b->disabled;
}

static void on_members_changed(void *arg, UNUSED bool new_view)
{
	struct failover *f = arg;
	struct members *members = f->node.members;
	const struct footing before = f->footing;

	f->footing = (struct footing){
		.epoch = members_view(members)->epoch,
		.withdrawals = guard_withdrawals(members_guard(members)),
		.active = nodeset_has(members_active(members), f->pnn),
		.tenant = members_is_tenant(members),
		.serves = members_serves(members),
		.recovering = members_in_recovery(members),
		.disabled = members_wishes(members, STATUS_DISABLED),
	};
	if (same_footing(&before, &f->footing)) {
		return;
	}
	/* These two cannot wait: what an old plan allows must not be done under a new lease. */
	if (f->footing.withdrawals != before.withdrawals || f->footing.tenant < before.tenant) {
		hosting_on_withdrawal(f->hosting);
	}
	if (f->footing.epoch != before.epoch) {
		takeover_on_view(f->takeover);
	}
	if (f->footing.disabled != before.disabled) {
		takeover_ask(f->takeover, f->footing.disabled ? "is disabled" : "is enabled");
	}
	failover_review(f);
}

static int assemble(struct failover *f, struct error *error)
{
	const struct failover_settings *node = &f->node;
	const struct events_settings events = {
		.timers = node->timers,
		.paths = node->paths,
		.config = node->config,
		.tunables = node->tunables,
		.guard = members_guard(node->members),
	};
	const struct tickles_settings tickles = {
		.timers = node->timers,
		.links = node->links,
		.members = node->members,
		.pool = f->pool = pool_new(f),
	};

	if (f->pool == NULL || (f->review = timer_new(f, node->timers, on_review, f)) == NULL ||
	    (f->tickles = tickles_new(f, &tickles)) == NULL ||
	    (f->strikes = strikes_new(f)) == NULL || (f->health = health_new(f)) == NULL ||
	    (f->life = life_new(f)) == NULL || (f->hosting = hosting_new(f)) == NULL ||
	    (f->takeover = takeover_new(f)) == NULL ||
	    members_watch(node->members, f, on_members_changed, f) != 0) {
		return error_no_memory(error);
	}
	members_wish(node->members, STATUS_FAILOVER, true);
	return events_new(f, &events, &f->events, error);
}

int failover_new(TALLOC_CTX *mem_ctx, const struct failover_settings *settings,
		 struct failover **failover, struct error *error)
{
	struct failover *f = talloc_zero(mem_ctx, struct failover);
	int ret;

	if (f == NULL) {
		return error_no_memory(error);
	}
	f->node = *settings;
	f->pnn = links_self(settings->links);
	if ((ret = assemble(f, error)) != 0 || (ret = listing_load(f, error)) != 0) {
		talloc_free(f);
		return ret;
	}
	/* Other nodes take a new daemon as proof that the last has left no address behind. */
	hosting_check_kernel(f->hosting);
	*failover = f;
	return 0;
}
