#include "tests/support/unit.h"

#include "common/clock.h"
#include "common/timer.h"
#include "common/util.h"

#define COUNT 200

struct probe {
	struct timer *timer;
	uint64_t earliest_ns, latest_ns; /* Its deadline lies between these. */
	unsigned *fired;
	uint64_t *previous_ns;
};

static void on_probe(void *arg)
{
	struct probe *probe = arg;

	assert_true(clock_now_ns() >= probe->earliest_ns);
	assert_true(probe->latest_ns >= *probe->previous_ns);
	assert_false(timer_is_running(probe->timer));
	*probe->previous_ns = probe->earliest_ns;
	++*probe->fired;
	TALLOC_FREE(probe->timer);
}

static void fire_in_order_and_never_early(void **state)
{
	struct tevent_context *ev = tevent_context_init(*state);
	struct timers *timers = timers_new(*state, ev);
	struct probe *probes = talloc_array(*state, struct probe, COUNT);
	uint64_t previous_ns = 0;
	unsigned fired = 0;

	for (unsigned i = 0; i < COUNT; i++) {
		struct probe *probe = &probes[i];
		uint64_t delay_ms = hash_u64(i) % 50;

		*probe = (struct probe){ .fired = &fired, .previous_ns = &previous_ns };
		probe->timer = timer_new(*state, timers, on_probe, probe);
		timer_start(probe->timer, i % 2 ? 0 : 3600000);
		probe->earliest_ns = clock_now_ns() + delay_ms * 1000000;
		timer_start(probe->timer, delay_ms);
		probe->latest_ns = clock_now_ns() + delay_ms * 1000000;
		if (i % 4 == 3) {
			timer_stop(probe->timer);
		}
	}
	while (fired < COUNT * 3 / 4) {
		tevent_loop_once(ev);
	}
	for (unsigned i = 0; i < COUNT; i++) {
		assert_int_equal(probes[i].timer != NULL, i % 4 == 3);
	}
}

static void free_timers(void *arg)
{
	TALLOC_FREE(*(struct timers **)arg);
}

static void a_timer_may_free_the_set(void **state)
{
	struct tevent_context *ev = tevent_context_init(*state);
	struct timers *timers = timers_new(*state, ev);
	struct timer *first = timer_new(*state, timers, free_timers, &timers);
	struct timer *second = timer_new(*state, timers, NULL, NULL);

	timer_start(first, 0);
	timer_start(second, 0);
	while (timers != NULL) {
		tevent_loop_once(ev);
	}
	assert_false(timer_is_running(second));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(fire_in_order_and_never_early),
		unit_case(a_timer_may_free_the_set),
	};

	return unit_main(argc, argv, tests);
}
