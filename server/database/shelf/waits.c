#include "server/database/shelf/waits.h"

#include <assert.h>

#include "server/database/shelf/locks.h"
#include "server/database/shelf/porters.h"

#define POLL_INTERVAL_MS 2
#define POLLS_PER_TURN 256

enum wait_state {
	WAIT_NONE,
	WAIT_PORTER,
	WAIT_POLLED,
	WAIT_SERVED, /* `ready` is running... */
	WAIT_AGAIN,  /* ...and has asked for the chain once more. */
};

struct waits {
	struct shelf *shelf;
	struct shelf_file *file;
	struct porters *porters;
	struct timer *poll_timer;
	uint8_t *states; /* By chain, so that waiting needs no memory. */
	uint32_t count, polled_count;
	uint32_t next_to_poll;
};

static void start_waiting(struct waits *waits, uint32_t chain)
{
	if (porters_send(waits->porters, chain)) {
		waits->states[chain] = WAIT_PORTER;
		return;
	}
	waits->states[chain] = WAIT_POLLED;
	waits->polled_count++;
	if (!timer_is_running(waits->poll_timer)) {
		timer_start(waits->poll_timer, POLL_INTERVAL_MS);
	}
}

static void on_held(void *arg, uint32_t chain)
{
	struct waits *waits = arg;

	waits->states[chain] = WAIT_SERVED;
	waits->shelf->ready(waits->shelf->arg, chain);
}

static void on_released(void *arg, uint32_t chain)
{
	struct waits *waits = arg;

	if (waits->states[chain] == WAIT_AGAIN) {
		start_waiting(waits, chain);
	} else {
		waits->states[chain] = WAIT_NONE;
		waits->count--;
	}
}

static uint32_t take_next_polled(struct waits *waits)
{
	const uint8_t *state = memchr(waits->states + waits->next_to_poll, WAIT_POLLED,
				      waits->file->chain_count - waits->next_to_poll);

	if (state == NULL) {
		state = memchr(waits->states, WAIT_POLLED, waits->next_to_poll);
	}
	waits->polled_count--;
	waits->next_to_poll = state - waits->states + 1;
	return state - waits->states;
}

static void on_poll(void *arg)
{
	struct waits *waits = arg;

	for (uint32_t left = MIN(waits->polled_count, POLLS_PER_TURN); left > 0; left--) {
		uint32_t chain = take_next_polled(waits);

		if (locks_try_chain(waits->file, chain)) {
			on_held(waits, chain);
			locks_release_chain(waits->file, chain);
			on_released(waits, chain);
		} else {
			start_waiting(waits, chain);
		}
	}
	if (waits->polled_count > 0) {
		timer_start(waits->poll_timer, POLL_INTERVAL_MS);
	}
}

struct waits *waits_new(TALLOC_CTX *mem_ctx, struct timers *timers, struct shelf_file *file,
			struct shelf *shelf)
{
	struct waits *waits = talloc_zero(mem_ctx, struct waits);
	struct porters_callbacks callbacks = { on_held, on_released, waits };

	if (waits == NULL) {
		return NULL;
	}
	waits->shelf = shelf;
	waits->file = file;
	waits->states = talloc_zero_array(waits, uint8_t, file->chain_count);
	waits->poll_timer = timer_new(waits, timers, on_poll, waits);
	waits->porters = porters_new(waits, timers_events(timers), file, &callbacks);
	if (waits->states == NULL || waits->poll_timer == NULL || waits->porters == NULL) {
		TALLOC_FREE(waits);
	}
	return waits;
}

void waits_add(struct waits *waits, uint32_t chain)
{
	if (waits->states[chain] == WAIT_SERVED) {
		waits->states[chain] = WAIT_AGAIN;
		return;
	}
	assert(waits->states[chain] == WAIT_NONE);
	waits->count++;
	start_waiting(waits, chain);
}

bool waits_include(const struct waits *waits, uint32_t chain)
{
	return waits->states[chain] != WAIT_NONE;
}

bool waits_are_pending(const struct waits *waits)
{
	return waits->count > 0;
}
