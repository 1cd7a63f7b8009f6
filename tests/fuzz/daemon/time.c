#include "common/clock.h"
#include "common/list.h"
#include "common/random.h"
#include "common/timer.h"
#include "tests/fuzz/daemon/standins.h"

#define START_NS UINT64_C(1000000000000)

/* What a timer's callback is taken to cost, so that time passes for one that keeps coming. */
#define CALLBACK_NS 20000

struct timers {
	struct tevent_context *ev;
};

struct timer {
	struct list link;
	uint64_t due_ns;
	timer_fn fn;
	void *arg;
};

static uint64_t now_ns, id_count;
static struct list running;

static struct timer *timer_of(struct list *link)
{
	return list_entry(link, struct timer, link);
}

void time_reset(void)
{
	now_ns = START_NS;
	id_count = 0;
	list_init(&running);
}

uint64_t time_after(uint64_t duration_ms)
{
	return now_ns + duration_ms * 1000000;
}

bool time_step(uint64_t until_ns)
{
	struct timer *timer = list_is_empty(&running) ? NULL : timer_of(running.next);

	if (timer == NULL || timer->due_ns > until_ns) {
		now_ns = MAX(now_ns, until_ns);
		return false;
	}
	now_ns = MAX(now_ns, timer->due_ns) + CALLBACK_NS;
	timer_stop(timer);
	timer->fn(timer->arg);
	return true;
}

uint64_t clock_now_ns(void)
{
	return now_ns;
}

uint64_t random_id(void)
{
	return hash_u64(++id_count);
}

struct timers *timers_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev)
{
	return talloc_memdup(mem_ctx, &(struct timers){ ev }, sizeof(struct timers));
}

struct tevent_context *timers_events(const struct timers *timers)
{
	return timers->ev;
}

static int timer_destructor(struct timer *timer)
{
	timer_stop(timer);
	return 0;
}

struct timer *timer_new(TALLOC_CTX *mem_ctx, UNUSED struct timers *timers, timer_fn fn, void *arg)
{
	struct timer *timer = talloc(mem_ctx, struct timer);

	*timer = (struct timer){ .fn = fn, .arg = arg };
	talloc_set_destructor(timer, timer_destructor);
	return timer;
}

void timer_start(struct timer *timer, uint64_t delay_ms)
{
	timer_start_at(timer, time_after(delay_ms));
}

void timer_start_at(struct timer *timer, uint64_t due_ns)
{
	struct list *later;

	timer_stop(timer);
	timer->due_ns = MAX(due_ns, now_ns);
	for (later = running.next; later != &running && timer_of(later)->due_ns <= timer->due_ns;) {
		later = later->next;
	}
	list_append(later, &timer->link);
}

void timer_stop(struct timer *timer)
{
	list_remove(&timer->link);
}

bool timer_is_running(const struct timer *timer)
{
	return list_is_linked(&timer->link);
}
