/*
 * Running timers stand in lists, earliest first: one for each power of two of the delay, so that
 * a timer as a rule goes to the end of its list, however many run. The timerfd is set only when it
 * would otherwise fire too late, so starting and stopping a long timeout for each request is free;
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
#define LISTS 20

struct timers {
	struct tevent_context *ev;
	int fd;
	uint64_t armed_ns;
	struct list running[LISTS];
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

/* NULL if none runs. */
static struct timer *earliest(const struct timers *timers)
{
	struct timer *found = NULL;

	for (const struct list *list = timers->running; list < timers->running + LISTS; list++) {
		if (!list_is_empty(list) &&
		    (found == NULL || timer_of(list->next)->due_ns < found->due_ns)) {
			found = timer_of(list->next);
		}
	}
	return found;
}

static void arm(struct timers *timers, uint64_t due_ns)
{
	struct itimerspec when = { 0 };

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
	struct timer *timer;
	bool freed = false;

	if (read(timers->fd, &expirations, sizeof(expirations)) < 0) {
		return;
	}
	timers->freed = &freed;
	while ((timer = earliest(timers)) != NULL && timer->due_ns < now_ns) {
		timer_stop(timer);
		timer->fn(timer->arg);
		if (freed) {
			return; /* NOLINT(clang-analyzer-core.StackAddressEscape): it is gone. */
		}
	}
	timers->freed = NULL;
	timers->armed_ns = NEVER;
	arm(timers, timer != NULL ? timer->due_ns : NEVER);
}

static int timers_destructor(struct timers *timers)
{
	for (int i = 0; i < LISTS; i++) {
		list_for_each(link, &timers->running[i]) {
			list_remove(link);
		}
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
	for (int i = 0; i < LISTS; i++) {
		list_init(&timers->running[i]);
	}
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

static struct list *list_for(struct timers *timers, uint64_t delay_ms)
{
	int index = 0;

	for (; delay_ms > 0 && index < LISTS - 1; delay_ms /= 2) {
		index++;
	}
	return &timers->running[index];
}

static void insert(struct timer *timer, struct list *head, uint64_t due_ns)
{
	struct list *later = head;

	timer_stop(timer);
	timer->due_ns = MAX(due_ns, 1); /* To a timerfd, 0 means never. */
	while (later->prev != head && timer_of(later->prev)->due_ns > timer->due_ns) {
		later = later->prev;
	}
	list_append(later, &timer->link); /* Appending to an element inserts before it. */
	arm(timer->timers, timer->due_ns);
}

void timer_start(struct timer *timer, uint64_t delay_ms)
{
	insert(timer, list_for(timer->timers, delay_ms), clock_now_ns() + delay_ms * NS_PER_MS);
}

void timer_start_at(struct timer *timer, uint64_t due_ns)
{
	uint64_t delay_ns = due_ns - MIN(due_ns, clock_now_ns());

	insert(timer, list_for(timer->timers, delay_ns / NS_PER_MS), due_ns);
}

void timer_stop(struct timer *timer)
{
	list_remove(&timer->link);
}

bool timer_is_running(const struct timer *timer)
{
	return list_is_linked(&timer->link);
}
