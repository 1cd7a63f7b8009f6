/*
 * Running timers stand in one list, earliest first. The timerfd is set only when it would
 * otherwise fire too late, so starting and stopping a long timeout for each request is free;
 * the price is a rare wake-up with nothing to do.
 */
#include "common/timer.h"

#include <errno.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/list.h"
#include "common/util.h"

#define NEVER UINT64_MAX
#define NS_PER_MS 1000000
#define NS_PER_S 1000000000

struct timers {
	struct tevent_context *ev;
	int fd;
	uint64_t armed_ns;
	struct list running;
	bool *freed; /* Set while a callback runs. */
};

struct timer {
	struct list link;
	struct timers *timers;
	uint64_t due_ns;
	timer_fn fn;
	void *arg;
};

static struct timer *timer_of(struct list *link)
{
	return list_entry(link, struct timer, link);
}

static void arm(struct timers *timers)
{
	struct itimerspec when = { 0 };
	uint64_t due_ns;

	if (list_is_empty(&timers->running)) {
		return;
	}
	due_ns = timer_of(timers->running.next)->due_ns;
	if (due_ns < timers->armed_ns) {
		when.it_value.tv_sec = (time_t)(due_ns / NS_PER_S);
		when.it_value.tv_nsec = (long)(due_ns % NS_PER_S);
		timerfd_settime(timers->fd, TFD_TIMER_ABSTIME, &when, NULL);
		timers->armed_ns = due_ns;
	}
}

static void on_expiry(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		      UNUSED uint16_t flags, void *arg)
{
	struct timers *timers = arg;
	uint64_t now_ns = clock_now_ns();
	uint64_t expirations;
	bool freed = false;

	if (read(timers->fd, &expirations, sizeof(expirations)) < 0) {
		return;
	}
	timers->freed = &freed;
	while (!list_is_empty(&timers->running)) {
		struct timer *timer = timer_of(timers->running.next);

		if (timer->due_ns >= now_ns) {
			break;
		}
		timer_stop(timer);
		timer->fn(timer->arg);
		if (freed) {
			return; /* NOLINT(clang-analyzer-core.StackAddressEscape): it is gone. */
		}
	}
	timers->freed = NULL;
	timers->armed_ns = NEVER;
	arm(timers);
}

static int timers_destructor(struct timers *timers)
{
	list_for_each(link, &timers->running) {
		list_remove(link);
	}
	if (timers->freed != NULL) {
		*timers->freed = true;
	}
	return 0;
}

struct timers *timers_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev)
{
	int fd = timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC);
	struct tevent_fd *fde = NULL;
	struct timers *timers;

	if (fd < 0) {
		return NULL;
	}
	timers = talloc(mem_ctx, struct timers);
	if (timers != NULL) {
		*timers = (struct timers){ .ev = ev, .fd = fd, .armed_ns = NEVER };
		fde = tevent_add_fd(ev, timers, fd, TEVENT_FD_READ, on_expiry, timers);
	}
	if (fde == NULL) {
		talloc_free(timers);
		close(fd);
		errno = ENOMEM;
		return NULL;
	}
	tevent_fd_set_auto_close(fde);
	list_init(&timers->running);
	talloc_set_destructor(timers, timers_destructor);
	return timers;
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

struct timer *timer_new(TALLOC_CTX *mem_ctx, struct timers *timers, timer_fn fn, void *arg)
{
	struct timer *timer = talloc(mem_ctx, struct timer);

	if (timer != NULL) {
		*timer = (struct timer){ .timers = timers, .fn = fn, .arg = arg };
		talloc_set_destructor(timer, timer_destructor);
	}
	return timer;
}

/* The first link that is due after `due_ns`, searched from the end that is nearer in time. */
static struct list *first_after(struct list *head, uint64_t due_ns)
{
	struct list *link = head;

	if (list_is_empty(head)) {
		return head;
	}
	if (due_ns < timer_of(head->next)->due_ns / 2 + timer_of(head->prev)->due_ns / 2) {
		do {
			link = link->next;
		} while (timer_of(link)->due_ns <= due_ns);
	} else {
		while (link->prev != head && timer_of(link->prev)->due_ns > due_ns) {
			link = link->prev;
		}
	}
	return link;
}

void timer_start(struct timer *timer, uint64_t delay_ms)
{
	timer_start_at(timer, clock_now_ns() + delay_ms * NS_PER_MS);
}

void timer_start_at(struct timer *timer, uint64_t due_ns)
{
	timer_stop(timer);
	timer->due_ns = MAX(due_ns, 1); /* To a timerfd, 0 means never. */
	/* Appending to an element inserts before it. */
	list_append(first_after(&timer->timers->running, timer->due_ns), &timer->link);
	arm(timer->timers);
}

void timer_stop(struct timer *timer)
{
	list_remove(&timer->link);
}

bool timer_is_running(const struct timer *timer)
{
	return list_is_linked(&timer->link);
}
