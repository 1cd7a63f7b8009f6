/* One-shot timers on the monotonic clock. tevent's own follow the wall clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <talloc.h>
#include <tevent.h>

/* A set of timers that share one timerfd. It may be freed before them, or by one of them. */
struct timers;
struct timer;

typedef void (*timer_fn)(void *arg);

/* Returns NULL with errno set. */
struct timers *timers_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev);
struct tevent_context *timers_events(const struct timers *timers);

/* The timer starts out stopped. Freeing it, also from `fn`, stops it. */
struct timer *timer_new(TALLOC_CTX *mem_ctx, struct timers *timers, timer_fn fn, void *arg);

/* Starts the timer afresh. Cannot fail, and as a rule makes no system call. */
void timer_start(struct timer *timer, uint64_t delay_ms);
void timer_start_at(struct timer *timer, uint64_t due_ns); /* By clock_now_ns(). */
void timer_stop(struct timer *timer);
bool timer_is_running(const struct timer *timer);
