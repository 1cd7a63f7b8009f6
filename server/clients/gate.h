/* A gate stands before a queue. It is closed while that is full, and senders wait at it in turn. */
#pragma once

#include "common/list.h"
#include "common/util.h"

/* Packets that must not wait may pass a closed gate, until this many bytes have done so. */
#define GATE_OVERDRAFT (8 * MIB)

struct gate {
	bool closed;
	size_t overdrawn;
	struct list waiters;
};

/* Its owner takes it off the gate with list_remove() before it goes away. */
struct gate_waiter {
	struct list link;
	void (*wake)(void *arg); /* May wait again, but only at another gate. */
	void *arg;
};

static inline void gate_init(struct gate *gate)
{
	*gate = (struct gate){ 0 };
	list_init(&gate->waiters);
}

static inline void gate_wait(struct gate *gate, struct gate_waiter *waiter)
{
	list_append(&gate->waiters, &waiter->link);
}

static inline void gate_wake_all(struct gate *gate)
{
	while (!list_is_empty(&gate->waiters)) {
		struct gate_waiter *waiter =
			list_entry(gate->waiters.next, struct gate_waiter, link);

		list_remove(&waiter->link);
		waiter->wake(waiter->arg);
	}
}

/* Also to be called before a gate goes away. */
static inline void gate_open(struct gate *gate)
{
	gate->closed = false;
	gate->overdrawn = 0;
	gate_wake_all(gate);
}

/* The gate if it is closed, else NULL. */
static inline struct gate *gate_if_closed(struct gate *gate)
{
	return gate->closed ? gate : NULL;
}
