/* The library against a real daemon: a cluster of one node. */
#include "tests/support/unit.h"

#include <errno.h>
#include <unistd.h>

#include "client/calls.h"
#include "tests/support/lone_daemon.h"

#define SRVID (CTDB_SRVID_TEST_RANGE + 1)
#define TUNNEL UINT64_C(0xFFFFFFFF00000001)

struct world {
	struct lone_daemon *daemon;
	struct tevent_context *ev;
	struct ctdb_client *client;
	struct ctdb_client *other;
	struct error error;

	unsigned received;
	struct ctdb_tunnel_packet last; /* With a copy of the data. */
};

#define run_until(w, condition)                                 \
	while (!(condition)) {                                  \
		assert_int_equal(tevent_loop_once((w)->ev), 0); \
	}

static int setup(void **state)
{
	struct world *w = talloc_zero(NULL, struct world);

	w->ev = tevent_context_init(w);
	w->daemon = lone_daemon_start(w);
	assert_int_equal(ctdb_connect(w, w->ev, NULL, 0, &w->client, &w->error), 0);
	*state = w;
	return ctdb_connect(w, w->ev, NULL, 0, &w->other, &w->error);
}

static int teardown(void **state)
{
	struct world *w = *state;
	int status = lone_daemon_stop(w->daemon);

	talloc_free(w);
	return status;
}

static void keep_packet(void *arg, const struct ctdb_tunnel_packet *packet)
{
	struct world *w = arg;

	talloc_free((void *)w->last.data.data);
	w->last = *packet;
	w->last.data.data = talloc_memdup(w, packet->data.data, packet->data.size);
	w->received++;
}

static void keep_message(void *arg, uint64_t srvid, struct bytes data)
{
	keep_packet(arg, &(struct ctdb_tunnel_packet){ .id = srvid, .data = data });
}

static struct ctdb_listener *listen_to(struct world *w, uint64_t srvid, ctdb_message_fn fn)
{
	struct ctdb_listener *listener;

	assert_int_equal(ctdb_listen(w, w->client, srvid, fn, w, &listener, &w->error), 0);
	return listener;
}

static void assert_last_data(const struct world *w, struct bytes data)
{
	assert_int_equal(w->last.data.size, data.size);
	assert_memory_equal(w->last.data.data, data.data, data.size);
}

static void messages_of_any_size_arrive_whole(void **state)
{
	static const size_t sizes[] = { 0, 1, 4, 65537, CTDB_MAX_PACKET - 44 };
	struct world *w = *state;
	uint8_t *data = talloc_size(w, CTDB_MAX_PACKET);

	for (size_t i = 0; i < CTDB_MAX_PACKET; i++) {
		data[i] = i % 251;
	}
	listen_to(w, SRVID, keep_message);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		assert_int_equal(ctdb_post_message(w->other, 0, SRVID, bytes_of(data, sizes[i])),
				 0);
		run_until(w, w->received > i);
		assert_int_equal(w->last.id, SRVID);
		assert_last_data(w, bytes_of(data, sizes[i]));
	}
}

static void expect_next_number(void *arg, UNUSED uint64_t srvid, struct bytes data)
{
	struct world *w = arg;

	assert_memory_equal(data.data, &w->received, sizeof(w->received));
	w->received++;
}

static void flushed_messages_outlive_their_sender(void **state)
{
	const unsigned count = 20000;
	struct world *w = *state;

	listen_to(w, SRVID, expect_next_number);
	for (unsigned i = 0; i < count; i++) {
		assert_int_equal(ctdb_post_message(w->other, CTDB_BROADCAST_CONNECTED, SRVID,
						   bytes_of(&i, sizeof(i))),
				 0);
	}
	assert_int_equal(ctdb_flush(w->other, &w->error), 0);
	TALLOC_FREE(w->other);
	run_until(w, w->received == count);
}

static bool listens(struct world *w)
{
	bool answer;

	assert_int_equal(ctdb_process_listens(w->client, 0, getpid(), SRVID, &answer, &w->error),
			 0);
	return answer;
}

static void freeing_a_listener_deregisters_it(void **state)
{
	struct world *w = *state;
	struct ctdb_listener *listener = listen_to(w, SRVID, keep_message);

	assert_true(listens(w));
	talloc_free(listener);
	assert_false(listens(w));
}

static void a_tunnel_has_one_owner_and_carries_its_fields(void **state)
{
	struct world *w = *state;
	struct ctdb_tunnel_packet packet = {
		.id = TUNNEL, .reqid = 77, .flags = 0x12, .data = bytes_of("hello", 5)
	};
	struct ctdb_listener *tunnel, *rival;

	assert_int_equal(ctdb_tunnel_open(w, w->client, TUNNEL, keep_packet, w, &tunnel, &w->error),
			 0);
	assert_int_equal(ctdb_tunnel_open(w, w->other, TUNNEL, keep_packet, w, &rival, &w->error),
			 EEXIST);
	assert_int_equal(ctdb_post_tunnel(w->client, &packet), 0);
	run_until(w, w->received > 0);
	assert_int_equal(w->last.id, TUNNEL);
	assert_int_equal(w->last.reqid, 77);
	assert_int_equal(w->last.flags, 0x12);
	assert_last_data(w, packet.data);

	talloc_free(tunnel);
	assert_int_equal(ctdb_flush(w->client, &w->error), 0);
	assert_int_equal(ctdb_tunnel_open(w, w->other, TUNNEL, keep_packet, w, &rival, &w->error),
			 0);
}

static void only_standing_notifications_are_sent(void **state)
{
	struct world *w = *state;
	struct bytes last_words = bytes_of("gone", 4);

	listen_to(w, SRVID, keep_message);
	listen_to(w, SRVID + 1, keep_message);
	assert_int_equal(ctdb_register_notify(w->other, SRVID, last_words, &w->error), 0);
	assert_int_equal(ctdb_register_notify(w->other, SRVID, last_words, &w->error), EREMOTEIO);
	assert_int_equal(ctdb_register_notify(w->other, SRVID + 1, last_words, &w->error), 0);
	assert_int_equal(ctdb_deregister_notify(w->other, SRVID + 1, &w->error), 0);
	TALLOC_FREE(w->other);
	run_until(w, w->received > 0);
	assert_int_equal(ctdb_flush(w->client, &w->error), 0);
	assert_int_equal(w->received, 1);
	assert_int_equal(w->last.id, SRVID);
	assert_last_data(w, last_words);
}

static void a_posted_control_takes_effect_in_order(void **state)
{
	struct world *w = *state;
	struct ctdb_request request = { .node = CTDB_BROADCAST_ALL,
					.opcode = CTDB_CONTROL_SET_TUNABLE,
					.data = tunable_encode(w, "VacuumInterval", 1234) };
	uint32_t value;

	assert_int_equal(ctdb_post_control(w->client, &request), 0);
	assert_int_equal(ctdb_get_tunable(w->client, 0, "VacuumInterval", &value, &w->error), 0);
	assert_int_equal(value, 1234);
}

static void a_missing_node_is_named(void **state)
{
	struct world *w = *state;
	pid_t pid;

	assert_int_equal(ctdb_get_pid(w->client, 0, &pid, &w->error), 0);
	assert_int_equal(pid, w->daemon->pid);
	assert_int_equal(ctdb_get_pid(w->client, 42, &pid, &w->error), EREMOTEIO);
	assert_non_null(strstr(w->error.text, "42"));
}

#define world_case(f) cmocka_unit_test_setup_teardown(f, setup, teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		world_case(messages_of_any_size_arrive_whole),
		world_case(flushed_messages_outlive_their_sender),
		world_case(freeing_a_listener_deregisters_it),
		world_case(a_tunnel_has_one_owner_and_carries_its_fields),
		world_case(only_standing_notifications_are_sent),
		world_case(a_posted_control_takes_effect_in_order),
		world_case(a_missing_node_is_named),
	};

	return unit_main(argc, argv, tests);
}
