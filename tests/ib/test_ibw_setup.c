/* Calls that need no device. */
#include "tests/rdma/ibw_rig.h"

static void refuses_bad_attributes(void **state)
{
	static const char *const cases[][2] = {
		{ "colour=3", "no attribute \"colour\"" },
		{ "max_send_wr=3", "from 4 to 4096" },
		{ "max_recv_wr=4097", "from 4 to 4096" },
		{ "keepalive_ms=", "must be a number" },
		{ "keepalive_ms=-0", "must be a number" },
		{ "keepalive_ms=5s", "must be a number" },
		{ "keepalive_ms=4294967297", "must be a number" },
		{ "recv_bufsize=1001", "multiple of 8" },
		{ "idle_ms", "lacks its name or value" },
	};
	struct rig *rig = *state;

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		assert_null(rig_unbound_node(rig, rig->ev, cases[i][0])->ctx);
		assert_contains(ibw_getLastError(), cases[i][1]);
	}
}

/* Loopback has no device on any host, and many hosts have none at all. */
static void explains_a_missing_device(void **state)
{
	struct rig *rig = *state;
	struct node *node = rig_unbound_node(rig, rig->ev, "");
	union ibw_address address = rig_address("127.0.0.1", RIG_PORT);

	assert_int_equal(ibw_bind(node->ctx, &address.any), ENODEV);
	assert_contains(ibw_getLastError(), "no RDMA device");
	assert_contains(ibw_getLastError(), "rdma link");
	assert_int_equal(ibw_listen(node->ctx, 1), EINVAL);
}

static void refuses_calls_out_of_turn(void **state)
{
	struct rig *rig = *state;
	struct node *node = rig_unbound_node(rig, rig->ev, "");
	struct ibw_conn *conn = ibw_conn_new(node->ctx, rig);
	struct sockaddr local = { .sa_family = AF_UNIX };
	void *buf, *key;

	assert_int_equal(ibw_alloc_send_buf(conn, &buf, &key, 1), ENOTCONN);
	assert_int_equal(ibw_send(conn, NULL, NULL, 0), EINVAL);
	assert_int_equal(ibw_disconnect(conn), ENOTCONN);
	assert_int_equal(ibw_accept(node->ctx, conn, NULL), EINVAL);
	assert_int_equal(ibw_bind(node->ctx, &local), EAFNOSUPPORT);
	assert_int_equal(ibw_connect(conn, &local, NULL), EAFNOSUPPORT);
	assert_int_equal(ibw_connect(conn, &local, NULL), EINVAL);

	assert_int_equal(ibw_stop(node->ctx), 0);
	assert_int_equal(node->reported, IBWS_INIT);
	rig_wait(rig, node->reported == IBWS_STOPPED);
	assert_int_equal(ibw_bind(node->ctx, &local), ESHUTDOWN);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		rig_case(refuses_bad_attributes),
		rig_case(explains_a_missing_device),
		rig_case(refuses_calls_out_of_turn),
	};

	return unit_main(argc, argv, tests);
}
