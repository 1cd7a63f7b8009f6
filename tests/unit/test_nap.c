#include "tests/support/unit.h"

#include "server/clients/nap.h"

#define US UINT64_C(1000)

static struct ctdb_statistics counters;
static uint64_t now_ns;

static bool turn(struct nap *nap, unsigned count, uint32_t operation, size_t size, uint64_t gap_ns)
{
	const struct packet packet = { .operation = operation, .data.size = size };

	for (unsigned i = 0; i < count; i++) {
		nap_note(nap, &packet);
		now_ns += gap_ns;
	}
	return nap_is_due(nap, now_ns);
}

static bool flood(struct nap *nap, unsigned count)
{
	return turn(nap, count, CTDB_REQ_MESSAGE, 64, 2 * US);
}

static void only_a_flood_of_small_messages_brings_a_nap(void **state)
{
	struct nap *nap = nap_new(*state, tevent_context_init(*state), &counters);

	assert_false(flood(nap, 20));
	assert_true(flood(nap, 20));
	assert_false(flood(nap, 0));
	assert_false(flood(nap, 500));
	assert_false(turn(nap, 50, CTDB_REQ_MESSAGE, 64, 100 * US));
	assert_false(turn(nap, 50, CTDB_REQ_MESSAGE, 4096, 2 * US));
	assert_false(turn(nap, 50, CTDB_REQ_CALL, 64, 2 * US));
}

static void a_client_that_awaits_an_answer_is_not_kept_waiting(void **state)
{
	struct nap *nap = nap_new(*state, tevent_context_init(*state), &counters);

	assert_true(flood(nap, 50));
	assert_false(turn(nap, 1, CTDB_REQ_CONTROL, 0, US));
	for (int i = 0; i < 100; i++) {
		assert_false(flood(nap, 1));
		counters.client_packets_sent++;
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(only_a_flood_of_small_messages_brings_a_nap),
		unit_case(a_client_that_awaits_an_answer_is_not_kept_waiting),
	};

	return unit_main(argc, argv, tests);
}
