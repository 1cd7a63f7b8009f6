/* Moving messages, and what that costs. */
#include "tests/rdma/ibw_rig.h"

static void print_costs(const char *what, struct pair pair)
{
	struct ibw_stats sender = rig_stats(pair.client);
	struct ibw_stats receiver = rig_stats(pair.server);
	double count = (double)sender.messages_sent;

	print_message("%s, per message, both ends: %.4f work requests, %.4f doorbells, "
		      "%.4f completions, %.2f copies\n",
		      what, (double)(sender.work_requests + receiver.work_requests) / count,
		      (double)(sender.doorbells + receiver.doorbells) / count,
		      (double)(sender.completions + receiver.completions) / count,
		      (double)(sender.copies + receiver.copies) / count);
}

static void carries_every_size_without_registering(void **state)
{
	static const uint32_t sizes[] = { 0,	 1,	7,     8, 9,	 240,	241,
					  32751, 32752, 32753, 0, 65512, 65513, IBW_MAX_MESSAGE,
					  3 };
	const unsigned count = sizeof(sizes) / sizeof(sizes[0]);
	struct pair pair = rig_pair(*state, "");
	void *buf, *key;

	rig_use_sizes(*state, sizes, count);
	rig_send(pair.client, count);
	rig_wait(*state, pair.server->received == count);
	assert_int_equal(rig_stats(pair.client).registrations, 1);
	assert_int_equal(rig_stats(pair.server).registrations, 1);
	assert_true(rig_stats(pair.client).work_requests < IBW_MAX_MESSAGE / 32768 + 32);
	assert_int_equal(ibw_alloc_send_buf(pair.client->conn, &buf, &key, IBW_MAX_MESSAGE + 1),
			 EMSGSIZE);
}

static void coalesces_a_flood(void **state)
{
	const unsigned count = 100000;
	struct pair pair = rig_pair(*state, "");
	struct ibw_stats sender, receiver;

	rig_send(pair.client, count);
	rig_wait(*state, pair.server->received == count);
	print_costs("64-byte flood", pair);
	sender = rig_stats(pair.client);
	receiver = rig_stats(pair.server);
	assert_int_equal(sender.messages_sent, count);
	assert_int_equal(receiver.messages_received, count);
	assert_in_range(sender.work_requests + receiver.work_requests, 1, count / 100);
	assert_in_range(sender.doorbells, 1, sender.work_requests / 2);
	assert_int_equal(sender.registrations + receiver.registrations, 2);
}

/* Asking for more inline data than rxe has shows the library stepping down. */
static void sends_lone_messages_at_once_and_inline(void **state)
{
	struct rig *rig = *state;
	struct pair pair = rig_pair(rig, "keepalive_ms=0 max_inline=4096");
	struct ibw_stats stats;

	for (int i = 0; i < 200; i++) {
		rig_exchange(pair);
	}
	stats = rig_stats(pair.client);
	assert_int_equal(stats.work_requests, 201);
	assert_int_equal(stats.control_sends, 1);
	assert_int_equal(stats.inline_sends, 201);
	assert_int_equal(stats.copies, 0);
	assert_in_range(stats.completions, 200, 200 + 201 / 4);

	rig_settle(rig);
	rig_send(pair.client, 1);
	assert_int_equal(tevent_loop_once(rig->ev), 0);
	assert_int_equal(rig_stats(pair.client).work_requests, 202);
}

static void two_full_senders_with_unequal_buffers(void **state)
{
	static const uint32_t sizes[] = { 0, 240, 1000, 13, 241, 5000, 64 };
	struct node *small =
		rig_node(*state, "10.77.0.1",
			 "max_send_wr=4 max_recv_wr=4 recv_bufsize=256 max_queued_bytes=4096");
	struct node *large = rig_node(*state, "10.77.0.2", "max_recv_wr=5 max_queued_bytes=0");
	struct pair pair = rig_connect(small, large);

	rig_use_sizes(*state, sizes, sizeof(sizes) / sizeof(sizes[0]));
	rig_send(pair.client, 350);
	rig_send(pair.server, 350);
	rig_wait(*state, pair.client->received == 350 && pair.server->received == 350);
	assert_true(pair.client->writable_calls > 0 && pair.server->writable_calls > 0);
}

static void a_paused_receiver_loses_nothing(void **state)
{
	static const uint32_t size = 1000;
	struct rig *rig = *state;
	struct node *client = rig_node(rig, "10.77.0.1", "max_queued_bytes=1048576 keepalive_ms=0");
	struct pair pair = rig_connect(client, rig_pausable_node(rig, "10.77.0.2", ""));

	rig_use_sizes(rig, &size, 1);
	rig->paused = true;
	rig_send(pair.client, 5000);
	rig_wait(rig, rig_stats(pair.client).work_requests >= 15);
	rig_settle(rig);
	assert_int_equal(rig_stats(pair.client).work_requests, 15);
	assert_true(pair.client->to_send > 0);
	assert_true(talloc_total_size(pair.client->conn) < (2 << 20) + 65536);

	rig->paused = false;
	rig_wait(rig, pair.server->received == 5000);
	assert_true(pair.client->writable_calls > 0);
}

static void reuses_overflow_and_gives_it_back(void **state)
{
	static const uint32_t size = 65536;
	struct pair pair = rig_pair(*state, "max_queued_bytes=400000");
	size_t client_size = talloc_total_size(pair.client->conn);
	size_t server_size = talloc_total_size(pair.server->conn);

	assert_in_range(client_size, 1 << 20, (1 << 20) + 16384);
	rig_use_sizes(*state, &size, 1);
	rig_send(pair.client, 100);
	rig_wait(*state, pair.server->received == 100);
	print_costs("64 KiB stream", pair);
	assert_in_range(rig_stats(pair.client).overflow_allocations, 1, 20);
	assert_int_equal(rig_stats(pair.client).copies + rig_stats(pair.server).copies, 200);
	rig_wait(*state, talloc_total_size(pair.client->conn) == client_size);
	rig_wait(*state, talloc_total_size(pair.server->conn) == server_size);
}

/* All 200 frames complete under one event, which is more than one turn takes. */
static void resumes_polling_after_its_budget(void **state)
{
	static const uint32_t size = 240;
	struct rig *rig = *state;
	struct node *server =
		rig_node(rig, "10.77.0.1", "max_recv_wr=1024 recv_bufsize=256 keepalive_ms=0");
	struct node *client = rig_pausable_node(rig, "10.77.0.2", "max_send_wr=4 keepalive_ms=0");
	struct pair pair = rig_connect(client, server);

	rig_use_sizes(rig, &size, 1);
	rig_send(pair.client, 200);
	while (rig_stats(pair.client).completions < 201) {
		assert_int_equal(tevent_loop_once(rig->second_ev), 0);
	}
	rig_wait(rig, pair.server->received > 0);
	assert_true(pair.server->received < 200);
	rig_wait(rig, pair.server->received == 200);
}

static void loans_are_checked_and_outlast_the_connection(void **state)
{
	struct rig *rig = *state;
	struct pair pair = rig_pair(rig, "");
	struct ibw_conn *conn = pair.client->conn;
	void *late, *late_key, *spare, *spare_key;

	rig_send(pair.client, 1);
	assert_int_equal(ibw_alloc_send_buf(conn, &late, &late_key, 100), 0);
	assert_int_equal(ibw_alloc_send_buf(conn, &spare, &spare_key, 100), 0);
	rig_exchange(pair);
	assert_int_equal(ibw_send(conn, late, late_key, 101), EINVAL);
	assert_int_equal(ibw_send(conn, late, spare_key, 64), EINVAL);
	assert_int_equal(ibw_send(pair.server->conn, late, late_key, 64), EINVAL);
	rig_fill(late, pair.client->sent++, 64);
	assert_int_equal(ibw_send(conn, late, late_key, 64), 0);
	assert_int_equal(ibw_cancel_send_buf(conn, late, late_key), EINVAL);
	rig_exchange(pair);

	pair.server->verdict = -1;
	rig_send(pair.client, 2);
	rig_expect_end(pair.server, IBWC_ERROR, ECONNABORTED, "refused a message");
	assert_int_equal(pair.server->received, pair.client->sent - 1);
	rig_wait(rig, pair.client->ended);
	rig_fill(spare, 0, 100);
	assert_int_equal(ibw_send(conn, spare, spare_key, 100), ENOTCONN);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		rig_case(carries_every_size_without_registering),
		rig_case(coalesces_a_flood),
		rig_case(sends_lone_messages_at_once_and_inline),
		rig_case(two_full_senders_with_unequal_buffers),
		rig_case(a_paused_receiver_loses_nothing),
		rig_case(reuses_overflow_and_gives_it_back),
		rig_case(resumes_polling_after_its_budget),
		rig_case(loans_are_checked_and_outlast_the_connection),
	};

	return unit_main(argc, argv, tests);
}
