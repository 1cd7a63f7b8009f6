/* Deadlines on the monotonic clock. tevent's own timers follow the wall clock. */
#pragma once

#include "common/list.h"
#include "ib/ibwrapper.h"

struct ibw_clock;

struct ibw_timer {
	struct list link;
	struct ibw_clock *clock;
	uint64_t due_ns;
	void (*fire)(void *owner); /* May free anything, the clock included. */
	void *owner;
};

/* Returns NULL with errno set. Its timers must be cancelled before it is freed. */
struct ibw_clock *ibw_clock_new(TALLOC_CTX *memory, struct tevent_context *ev);

void ibw_timer_init(struct ibw_timer *timer, struct ibw_clock *clock, void (*fire)(void *owner),
		    void *owner);

/* Fires once. A delay of 0 lets other descriptors have their turn first, unlike an immediate. */
void ibw_timer_set(struct ibw_timer *timer, uint32_t delay_ms);

void ibw_timer_cancel(struct ibw_timer *timer);
bool ibw_timer_is_set(const struct ibw_timer *timer);
