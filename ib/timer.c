/*
 * A context's timers share one timerfd. There are a few per connection and they fire rarely, so
 * they are kept unsorted. Cancelling leaves the descriptor armed, at the cost of an idle wake-up.
 */
#include "ib/timer.h"

#include <errno.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define NEVER UINT64_MAX

struct ibw_clock {
	int fd;
	struct tevent_fd *watch;
	struct list timers;
	uint64_t armed_ns;
};

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

/* This also clears an expiry, so the descriptor is never read. */
static void arm(struct ibw_clock *clock, uint64_t due_ns)
{
	struct itimerspec setting = { 0 };

	if (due_ns != NEVER) {
		setting.it_value.tv_sec = (time_t)(due_ns / NS_PER_S);
		setting.it_value.tv_nsec = (long)(due_ns % NS_PER_S);
	}
	timerfd_settime(clock->fd, TFD_TIMER_ABSTIME, &setting, NULL);
	clock->armed_ns = due_ns;
}

static struct ibw_timer *earliest(struct ibw_clock *clock)
{
	struct ibw_timer *first = NULL;

	list_for_each(link, &clock->timers) {
		struct ibw_timer *timer = list_entry(link, struct ibw_timer, link);

		if (first == NULL || timer->due_ns < first->due_ns) {
			first = timer;
		}
	}
	return first;
}

/* Fires one timer, as the last thing it does, because that may free the clock. */
static void on_expiry(struct tevent_context *ev, struct tevent_fd *watch, uint16_t flags,
		      void *data)
{
	struct ibw_clock *clock = data;
	struct ibw_timer *due = earliest(clock);
	struct ibw_timer *next;

	(void)ev, (void)watch, (void)flags;
	if (due == NULL || due->due_ns > now_ns()) {
		arm(clock, due != NULL ? due->due_ns : NEVER);
		return;
	}
	ibw_timer_cancel(due);
	next = earliest(clock);
	arm(clock, next != NULL ? next->due_ns : NEVER);
	due->fire(due->owner);
}

static int clock_destructor(struct ibw_clock *clock)
{
	talloc_free(clock->watch);
	close(clock->fd);
	return 0;
}

struct ibw_clock *ibw_clock_new(TALLOC_CTX *memory, struct tevent_context *ev)
{
	int fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	struct ibw_clock *clock;

	if (fd < 0) {
		return NULL;
	}
	clock = talloc(memory, struct ibw_clock);
	if (clock != NULL) {
		*clock = (struct ibw_clock){ .fd = fd, .armed_ns = NEVER };
		list_init(&clock->timers);
		clock->watch = tevent_add_fd(ev, clock, fd, TEVENT_FD_READ, on_expiry, clock);
	}
	if (clock == NULL || clock->watch == NULL) {
		talloc_free(clock);
		close(fd);
		errno = ENOMEM;
		return NULL;
	}
	talloc_set_destructor(clock, clock_destructor);
	return clock;
}

void ibw_timer_init(struct ibw_timer *timer, struct ibw_clock *clock, void (*fire)(void *owner),
		    void *owner)
{
	*timer = (struct ibw_timer){ .clock = clock, .fire = fire, .owner = owner };
}

void ibw_timer_set(struct ibw_timer *timer, uint32_t delay_ms)
{
	list_remove(&timer->link);
	list_append(&timer->clock->timers, &timer->link);
	timer->due_ns = now_ns() + delay_ms * NS_PER_MS;
	if (timer->due_ns < timer->clock->armed_ns) {
		arm(timer->clock, timer->due_ns);
	}
}

void ibw_timer_cancel(struct ibw_timer *timer)
{
	list_remove(&timer->link);
}

bool ibw_timer_is_set(const struct ibw_timer *timer)
{
	return list_is_linked(&timer->link);
}
