#include "server/failover/addresses/waiters.h"

#define MAX_WAITERS 4096

struct waiters {
	const struct failover *f;
	struct list all;
	unsigned count;
};

struct waiter {
	struct list link;
	struct waiters *waiters;
	struct wait wait;
};

static struct waiter *waiter_of(struct list *link)
{
	return list_entry(link, struct waiter, link);
}

static int waiter_destructor(struct waiter *waiter)
{
	list_remove(&waiter->link);
	waiter->waiters->count--;
	return 0;
}

void waiters_add(struct waiters *waiters, const struct wait *wait)
{
	bool full = waiters->count == MAX_WAITERS;
	struct waiter *waiter = full ? NULL : talloc(wait->asker.owner, struct waiter);
	struct error error = { "out of memory" };

	if (full) {
		error_format(&error, "at most %d requests may wait for a takeover run",
			     MAX_WAITERS);
	}
	if (waiter == NULL) {
		wait->asker.done(wait->asker.arg,
				 &(struct outcome){ ENOMEM, .reason = error.text });
		return;
	}
	*waiter = (struct waiter){ .waiters = waiters, .wait = *wait };
	list_append(&waiters->all, &waiter->link);
	waiters->count++;
	talloc_set_destructor(waiter, waiter_destructor);
}

static bool is_granted(const struct wait *wait, const struct notice *plan)
{
	return plan->asks.runs >= wait->ticket.runs && plan->asks.moves >= wait->ticket.moves;
}

void waiters_wish(const struct waiters *waiters, const struct notice *plan, struct notice *offer)
{
	list_for_each(link, &waiters->all) {
		const struct wait *wait = &waiter_of(link)->wait;
		struct item *item = wait->is_move && !is_granted(wait, plan)
					    ? notice_find(offer, &wait->address)
					    : NULL;

		if (item != NULL) {
			item->flags |= ITEM_WISH;
			item->pnn = wait->pnn;
		}
	}
}

/* These two give EAGAIN while there is no answer. */

static int judge_run(const struct wait *wait, const struct notice *plan, struct error *error)
{
	if (!is_granted(wait, plan) || plan->phase != PHASE_DONE) {
		return EAGAIN;
	}
	return plan->flags & NOTICE_FAILED ? error_set(error, EIO, "the takeover run has failed")
					   : 0;
}

static int judge_move(const struct failover *f, const struct wait *wait, const struct notice *plan,
		      struct error *error)
{
	const struct public_ip *ip = pool_find(f->pool, &wait->address);
	bool taking = wait->pnn == f->pnn, as_wished;

	if (ip == NULL) {
		return taking ? error_set(error, ENOENT, "node %u does not list %s", f->pnn,
					  address_host(&wait->address).text)
			      : 0;
	}
	as_wished = (ip->holder == f->pnn) == taking;
	if (as_wished && ip->state == (taking ? IP_HOSTED : IP_FREE)) {
		return 0;
	}
	if (taking && ip->retry_ms != 0) {
		return error_set(error, EIO, "takeip has failed for %s",
				 address_host(&wait->address).text);
	}
	if ((taking && !f->footing.tenant) || (is_granted(wait, plan) && !as_wished)) {
		return error_set(error, EPERM,
				 "node %u cannot host %s: it has to be OK, and to list the address "
				 "on a link that is up",
				 wait->pnn, address_host(&wait->address).text);
	}
	return EAGAIN;
}

void waiters_review(struct waiters *waiters, const struct notice *plan)
{
	list_for_each(link, &waiters->all) {
		const struct wait wait = waiter_of(link)->wait;
		struct error error;
		int code = wait.is_move ? judge_move(waiters->f, &wait, plan, &error)
					: judge_run(&wait, plan, &error);

		if (code != EAGAIN) {
			talloc_free(waiter_of(link));
			wait.asker.done(wait.asker.arg,
					&(struct outcome){ code, .reason = error.text });
		}
	}
}

static int waiters_destructor(struct waiters *waiters)
{
	list_for_each(link, &waiters->all) {
		talloc_free(waiter_of(link));
	}
	return 0;
}

struct waiters *waiters_new(TALLOC_CTX *mem_ctx, const struct failover *f)
{
	struct waiters *waiters = talloc_zero(mem_ctx, struct waiters);

	if (waiters != NULL) {
		waiters->f = f;
		list_init(&waiters->all);
		talloc_set_destructor(waiters, waiters_destructor);
	}
	return waiters;
}
