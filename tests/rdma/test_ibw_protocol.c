/* Peers that are early, of another version, or wrong. */
#include "tests/rdma/ibw_raw.h"

static struct raw *raw_client(struct node *server)
{
	struct raw *raw = raw_new(server->rig);
	uint8_t hello[IBW_HELLO_SIZE];

	ibw_hello_encode(hello, &(struct ibw_hello){ RAW_WINDOW, RAW_FRAME_SIZE });
	assert_true(raw_connect(raw, server, hello, sizeof(hello)));
	return raw;
}

static void delivers_data_that_overtakes_the_handshake(void **state)
{
	struct node *server = rig_node(*state, "10.77.0.2", "");
	struct raw *raw = raw_client(server);
	uint8_t frame[IBW_FRAME_HEADER + IBW_RECORD_HEADER + 64] = { 0 };

	rig_fill(frame + IBW_FRAME_HEADER + IBW_RECORD_HEADER, 0, 64);
	ibw_record_seal(frame + IBW_FRAME_HEADER, 64);
	raw_send(raw, frame, sizeof(frame));
	rig_wait(*state, server->accepted->received == 1);
	rig_settle(*state);
	assert_int_equal(server->accepted->conn->state, IBWC_CONNECTED);
}

static void the_accepting_side_never_sends_first(void **state)
{
	static const uint8_t empty_frame[IBW_FRAME_HEADER];
	struct node *server = rig_node(*state, "10.77.0.2", "");
	struct raw *raw = raw_client(server);

	raw_establish(raw);
	rig_wait(*state, server->accepted->connected);
	rig_send(server->accepted, 1);
	rig_settle(*state);
	assert_int_equal(rig_stats(server->accepted).work_requests, 0);
	raw_send(raw, empty_frame, sizeof(empty_frame));
	rig_wait(*state, rig_stats(server->accepted).work_requests == 1);
}

static void accepting_has_a_deadline(void **state)
{
	struct node *server = rig_node(*state, "10.77.0.2", "connect_timeout_ms=1500");

	raw_client(server);
	rig_expect_end(server->accepted, IBWC_ERROR, ETIMEDOUT, "did not answer");
	assert_false(server->accepted->connected);
}

static void rejects_another_version_with_a_reason(void **state)
{
	struct node *node = rig_node(*state, "10.77.0.2", "");
	struct raw *raw = raw_new(*state);
	uint8_t data[IBW_HELLO_SIZE];
	struct rdma_conn_param request;
	struct side *side;

	ibw_hello_encode(data, &(struct ibw_hello){ RAW_WINDOW, RAW_FRAME_SIZE });
	data[4] = 9;
	assert_false(raw_connect(raw, node, data, sizeof(data)));
	assert_int_equal(ibw_refusal_decode(raw->reply, raw->reply_size), EPROTO);
	assert_int_equal(node->requests, 0);

	raw = raw_new(*state);
	raw_listen(raw);
	side = rig_dial(node, "10.77.0.1");
	request = raw_take_request(raw);
	assert_int_equal(request.retry_count, 6);
	assert_int_equal(request.rnr_retry_count, 7);
	ibw_refusal_encode(data, IBW_REFUSAL_BAD_HELLO);
	data[4] = 9;
	assert_int_equal(rdma_reject(raw->id, data, IBW_REFUSAL_SIZE), 0);
	rig_expect_end(side, IBWC_ERROR, EPROTO, "wire version 9, and this side version 1");
}

static void a_bad_frame_ends_that_connection_alone(void **state)
{
	static const struct {
		uint8_t frame[512];
		size_t size;
		const char *words;
	} cases[] = {
		{ { 0 }, 0, "impossible 0 bytes" },
		{ { 0 }, 13, "impossible 13 bytes" },
		{ { 5 }, 8, "frame 5 in place of frame 0" },
		{ { [4] = 1 }, 8, "more credits" },
		{ { [7] = 1 }, 8, "unknown flags" },
		{ { [8] = 1, [11] = 1 }, 16, "a message of 16777217 bytes" },
		{ { [12] = 1 }, 16, "damaged record" },
	};
	struct node *server = rig_node(*state, "10.77.0.2", "recv_bufsize=256");
	struct pair bystander = rig_connect(rig_node(*state, "10.77.0.3", ""), server);

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		struct raw *raw = raw_client(server);

		raw_establish(raw);
		raw_send(raw, cases[i].frame, cases[i].size);
		rig_expect_end(server->accepted, IBWC_ERROR, EPROTO, cases[i].words);
		assert_int_equal(server->accepted->received, 0);
	}
	rig_exchange(bystander);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		rig_case(delivers_data_that_overtakes_the_handshake),
		rig_case(the_accepting_side_never_sends_first),
		rig_case(accepting_has_a_deadline),
		rig_case(rejects_another_version_with_a_reason),
		rig_case(a_bad_frame_ends_that_connection_alone),
	};

	return unit_main(argc, argv, tests);
}
