#include "server/failover/strikes.h"

#include "common/chronicle.h"
#include "common/log.h"

#define STRIKES_TO_BAN 5

struct strikes {
	struct failover *f;
	unsigned count;
	struct timer *lapse;
	struct error ban_reason;
	struct log_limit complaints;
};

static void forgive(void *arg)
{
	struct strikes *strikes = arg;

	strikes->count = 0;
	members_wish(strikes->f->node.members, STATUS_FALTERING, false);
}

static bool may_ban(const struct failover *f)
{
	const struct members *members = f->node.members;
	struct nodeset unsound = members_flagged(
		members, STATUS_UNHEALTHY | STATUS_FALTERING | STATUS_DISABLED | STATUS_INACTIVE);

	return f->node.tunables->values[TUNABLE_ENABLE_BANS] != 0 &&
	       !members_wishes(members, STATUS_INACTIVE) &&
	       !nodeset_is_empty(nodeset_minus(members_active(members), unsound));
}

void strikes_add(struct strikes *strikes, const char *event, const char *reason)
{
	struct failover *f = strikes->f;
	uint32_t ban_s = failover_tunable_ms(f, TUNABLE_RECOVERY_BAN_PERIOD) / 1000;

	if (log_limit_allows(&strikes->complaints)) {
		chronicle_add(CHANGE_HEALTH, CHANGE_NO_DURATION, "The event %s has failed: %s",
			      event, reason);
	}
	timer_start(strikes->lapse, failover_tunable_ms(f, TUNABLE_RECOVERY_GRACE_PERIOD));
	members_wish(f->node.members, STATUS_FALTERING, true);
	if (++strikes->count < STRIKES_TO_BAN || !may_ban(f)) {
		return;
	}
	error_format(&strikes->ban_reason, "%u events have failed, the last %s: %s", strikes->count,
		     event, reason);
	chronicle_add(CHANGE_HEALTH, CHANGE_NO_DURATION, "Node %u bans itself for %u s: %s", f->pnn,
		      ban_s, strikes->ban_reason.text);
	members_ban(f->node.members, ban_s);
	strikes->count = 0;
}

const char *strikes_ban_reason(const struct strikes *strikes)
{
	return strikes->ban_reason.text;
}

static void on_members_changed(void *arg, UNUSED bool new_view)
{
	struct strikes *strikes = arg;

	if (!members_wishes(strikes->f->node.members, STATUS_BANNED)) {
		strikes->ban_reason.text[0] = '\0';
	}
}

struct strikes *strikes_new(struct failover *f)
{
	struct strikes *strikes = talloc_zero(f, struct strikes);

	if (strikes == NULL) {
		return NULL;
	}
	strikes->f = f;
	strikes->lapse = timer_new(strikes, f->node.timers, forgive, strikes);
	if (strikes->lapse == NULL ||
	    members_watch(f->node.members, strikes, on_members_changed, strikes) != 0) {
		TALLOC_FREE(strikes);
	}
	return strikes;
}
