#include "server/failover/chore.h"

#include "server/failover/events/events.h"
#include "server/failover/life.h"
#include "server/failover/strikes.h"

#define FIRST_RETRY_MS 1000
#define LAST_RETRY_MS 30000

struct chore {
	struct failover *f;
	const struct chore_kind *kind;
	struct event *latest;
	bool overtaken; /* An earlier one still runs. */
	enum chore_state result;
	struct timer *retry;
	uint64_t retry_ms;
};

static void on_done(void *arg, const struct event_outcome *outcome)
{
	struct chore *chore = arg;
	struct failover *f = chore->f;
	bool failed =
		outcome->code != 0 && !(outcome->code == ETIMEDOUT && chore->kind->may_time_out);

	if (failed) {
		strikes_add(f->strikes, chore->kind->name, outcome->reason);
	} else if (chore->kind->srvid != 0) {
		f->node.tell(f->node.arg, chore->kind->srvid, bytes_of(NULL, 0));
	}
	if (chore->overtaken) {
		chore->overtaken = false;
		return;
	}
	chore->latest = NULL;
	chore->result = failed ? CHORE_FAILED : CHORE_DONE;
	chore->retry_ms = failed ? MIN(MAX(2 * chore->retry_ms, FIRST_RETRY_MS), LAST_RETRY_MS) : 0;
	if (failed && !chore->kind->opens) {
		timer_start(chore->retry, chore->retry_ms);
	}
	failover_review(f);
}

void chore_order(struct chore *chore)
{
	const struct event_order order = { .name = chore->kind->name,
					   .done = on_done,
					   .arg = chore };
	enum chore_state state = chore_state(chore);

	timer_stop(chore->retry);
	if (life_is_over(chore->f->life)) {
		chore->result = CHORE_DONE;
		return;
	}
	if (state == CHORE_WAITING && chore->kind->opens) {
		return;
	}
	if (state == CHORE_WAITING) {
		talloc_free(chore->latest);
	}
	chore->overtaken |= state == CHORE_RUNNING;
	chore->latest = events_run(chore->f->events, chore, &order);
	chore->result = CHORE_FAILED; /* Without memory. */
}

static void on_retry(void *arg)
{
	chore_order(arg);
}

enum chore_state chore_state(const struct chore *chore)
{
	if (chore->latest == NULL) {
		return chore->result;
	}
	return event_has_begun(chore->latest) ? CHORE_RUNNING : CHORE_WAITING;
}

struct chore *chore_new(TALLOC_CTX *mem_ctx, struct failover *f, const struct chore_kind *kind)
{
	struct chore *chore = talloc(mem_ctx, struct chore);

	if (chore == NULL) {
		return NULL;
	}
	*chore = (struct chore){
		.f = f,
		.kind = kind,
		.retry = timer_new(chore, f->node.timers, on_retry, chore),
	};
	if (chore->retry == NULL) {
		TALLOC_FREE(chore);
	}
	return chore;
}
