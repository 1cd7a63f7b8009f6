/* What rxe lets pass, or cannot be made to do. */
#include "ib/reader.h"
#include "tests/ib/fake_device.h"
#include "tests/rdma/ibw_rig.h"

static struct {
	struct rig *rig;
	struct ibw_reader reader;
	unsigned received;
} peer;

static void take_frame(uint8_t *frame, uint32_t size)
{
	struct ibw_message message;
	uint8_t expected[1000];

	assert_in_range(size, IBW_FRAME_HEADER, FAKE_FRAME_SIZE);
	ibw_reader_feed(&peer.reader, frame + IBW_FRAME_HEADER, size - IBW_FRAME_HEADER);
	while (ibw_reader_next(&peer.reader, &message) == 0) {
		assert_int_equal(message.length,
				 peer.rig->sizes[peer.received % peer.rig->size_count]);
		rig_fill(expected, peer.received++, message.length);
		assert_memory_equal(message.data, expected, message.length);
	}
}

static bool peer_has(unsigned count)
{
	fake_transmit(take_frame);
	return peer.received == count;
}

static struct side *accept_connection(struct rig *rig, const char *settings)
{
	struct node *node = rig_node(rig, "127.0.0.1", settings);

	peer.rig = rig;
	peer.received = 0;
	ibw_reader_init(&peer.reader, rig, IBW_MAX_MESSAGE);
	fake_request_connection();
	fake_raise(RDMA_CM_EVENT_ESTABLISHED);
	rig_wait(rig, node->accepted != NULL && node->accepted->connected);
	fake_receive_empty_frame();
	return node->accepted;
}

static void never_overruns_the_send_queue(void **state)
{
	static const uint32_t sizes[] = { 8, 200, 0, 1000, 48, 49 };
	struct side *side = accept_connection(*state, "max_send_wr=16 keepalive_ms=0");

	rig_use_sizes(*state, sizes, sizeof(sizes) / sizeof(sizes[0]));
	for (unsigned burst = 1; burst < 50; burst++) {
		rig_send(side, burst % 2 ? 1 : burst);
		rig_wait(*state, peer_has(side->sent));
	}
	assert_in_range(rig_stats(side).completions, 1, rig_stats(side).work_requests / 2);
	assert_true(rig_stats(side).inline_sends > 0);
}

static void sends_with_all_slots_but_one_on_loan(void **state)
{
	struct side *side = accept_connection(*state, "max_send_wr=16 keepalive_ms=0");
	void *buf, *key;

	for (int i = 0; i < 20; i++) {
		assert_int_equal(ibw_alloc_send_buf(side->conn, &buf, &key, 8), 0);
	}
	rig_send(side, 100);
	rig_wait(*state, peer_has(100));
}

static void harmless_events_change_nothing(void **state)
{
	struct side *side = accept_connection(*state, "");

	fake_raise(RDMA_CM_EVENT_ESTABLISHED);
	fake_raise(RDMA_CM_EVENT_TIMEWAIT_EXIT);
	fake_raise(RDMA_CM_EVENT_ADDR_CHANGE);
	fake_raise(RDMA_CM_EVENT_TIMEWAIT_EXIT + 1);
	rig_settle(*state);
	rig_send(side, 1);
	rig_wait(*state, peer_has(1));
}

/* The fake never flushes, so this also shows that closing does not wait for the posted sends. */
static void each_fatal_event_suffices_alone(void **state)
{
	static const struct {
		enum rdma_cm_event_type event;
		enum ibw_state_conn state;
		int err;
	} cases[] = {
		{ RDMA_CM_EVENT_DISCONNECTED, IBWC_DISCONNECTED, ECONNRESET },
		{ RDMA_CM_EVENT_UNREACHABLE, IBWC_ERROR, EHOSTUNREACH },
		{ RDMA_CM_EVENT_DEVICE_REMOVAL, IBWC_ERROR, ENODEV },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		struct side *side = accept_connection(*state, "");

		rig_send(side, 100);
		rig_wait(*state, rig_stats(side).work_requests > 0);
		fake_raise(cases[i].event);
		rig_expect_end(side, cases[i].state, cases[i].err, "");
		talloc_free(side->node);
	}
}

static void the_first_failed_completion_is_the_cause(void **state)
{
	struct side *side = accept_connection(*state, "");

	fake_fail_receive(IBV_WC_LOC_LEN_ERR);
	for (int i = 0; i < 14; i++) {
		fake_fail_receive(IBV_WC_WR_FLUSH_ERR);
	}
	rig_expect_end(side, IBWC_ERROR, EPROTO, "larger than the receive buffers");
}

static void a_refused_post_ends_the_connection(void **state)
{
	struct side *side = accept_connection(*state, "");

	fake_refuse_sends(EINVAL);
	rig_send(side, 1);
	rig_expect_end(side, IBWC_ERROR, EINVAL, "cannot post a send");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		rig_case(never_overruns_the_send_queue),
		rig_case(sends_with_all_slots_but_one_on_loan),
		rig_case(harmless_events_change_nothing),
		rig_case(each_fatal_event_suffices_alone),
		rig_case(the_first_failed_completion_is_the_cause),
		rig_case(a_refused_post_ends_the_connection),
	};

	return unit_main(argc, argv, tests);
}
