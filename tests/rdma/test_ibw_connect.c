/* Making, refusing and closing connections. */
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/rdma/ibw_rig.h"

static void assert_peer_is(const struct side *side, const char *prefix)
{
	union ibw_address peer;

	assert_int_equal(ibw_address_copy(&peer, ibw_conn_peer(side->conn)), 0);
	assert_contains(ibw_address_name(&peer).text, prefix);
}

static void expect_node_3(struct side *side, enum rig_event event)
{
	if (event == ON_REQUEST) {
		bool is_v4 = side->node->address.any.sa_family == AF_INET;

		assert_peer_is(side, is_v4 ? "10.77.0.3:" : "[fd77::3]:");
	}
}

static void connects_from_the_bound_address(void **state)
{
	static const char *const ends[][2] = { { "10.77.0.3", "10.77.0.2" },
					       { "fd77::3", "fd77::2" } };

	for (size_t i = 0; i < 2; i++) {
		struct node *listener = rig_node(*state, ends[i][1], "");
		struct pair pair;

		listener->hook = expect_node_3;
		pair = rig_connect(rig_node(*state, ends[i][0], ""), listener);
		assert_peer_is(pair.client, ends[i][1]);
		assert_int_equal(listener->ctx->state, IBWS_READY);
		rig_exchange(pair);
	}
}

static void bind_explains_failures(void **state)
{
	static const struct {
		const char *ip;
		int err;
		const char *words;
	} cases[] = {
		{ "127.0.0.1", ENODEV, "no RDMA device has the address 127.0.0.1" },
		{ "10.77.0.99", ENODEV, "no RDMA device has the address 10.77.0.99" },
		{ "10.77.0.1", EADDRINUSE, "10.77.0.1:7400" },
	};
	struct rig *rig = *state;
	struct node *holder = rig_node(rig, "10.77.0.1", "");
	struct node *node = rig_unbound_node(rig, rig->ev, "");
	union ibw_address address;

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		address = rig_address(cases[i].ip, RIG_PORT);
		assert_int_equal(ibw_bind(node->ctx, &address.any), cases[i].err);
		assert_contains(ibw_getLastError(), cases[i].words);
	}
	talloc_free(holder);
	address = rig_address("0.0.0.0", RIG_PORT);
	assert_int_equal(ibw_bind(node->ctx, &address.any), 0);
	assert_int_equal(ibw_listen(node->ctx, 1), 0);
	node->address = rig_address("10.77.0.2", RIG_PORT);
	rig_exchange(rig_connect(node, node));
}

static void tells_no_listener_from_a_rejection(void **state)
{
	struct node *client = rig_node(*state, "10.77.0.1", "");
	struct node *listener;

	rig_expect_end(rig_dial(client, "10.77.0.2"), IBWC_ERROR, ECONNREFUSED, "nobody listens");
	listener = rig_node(*state, "10.77.0.2", "");
	listener->declines = true;
	rig_expect_end(rig_dial(client, "10.77.0.2"), IBWC_ERROR, EACCES, "did not accept");
	assert_int_equal(listener->requests, 1);
	listener->declines = false;
	rig_exchange(rig_connect(client, listener));
}

static void free_when_ended(struct side *side, enum rig_event event)
{
	if (event == ON_ENDED) {
		TALLOC_FREE(side->conn);
	}
}

static void frees_on_an_address_error(void **state)
{
	struct rig *rig = *state;
	struct node *client = rig_node(rig, "10.77.0.1", "connect_timeout_ms=500");
	union ibw_address unrouted = rig_address("10.78.0.1", RIG_PORT);

	client->hook = free_when_ended;
	rig_expect_end(rig_dial(client, "10.77.0.99"), IBWC_ERROR, EHOSTUNREACH, "did not resolve");

	client = rig_unbound_node(rig, rig->ev, "");
	assert_int_equal(ibw_connect(ibw_conn_new(client->ctx, client), &unrouted.any, NULL),
			 EHOSTUNREACH);
	assert_contains(ibw_getLastError(), "cannot be reached");
}

static void connecting_has_a_deadline_and_can_be_cancelled(void **state)
{
	struct rig *rig = *state;
	struct node *client = rig_node(rig, "10.77.0.1", "connect_timeout_ms=1500");
	struct side *cancelled;

	rig_pausable_node(rig, "10.77.0.2", "");
	rig->paused = true;
	cancelled = rig_dial(client, "10.77.0.2");
	assert_int_equal(ibw_disconnect(cancelled->conn), 0);
	assert_false(cancelled->ended);
	rig_expect_end(cancelled, IBWC_DISCONNECTED, 0, "this side closed");
	rig_expect_end(rig_dial(client, "10.77.0.2"), IBWC_ERROR, ETIMEDOUT,
		       "answer within 1500 ms");
}

static void disconnect_delivers_all_and_reconnects(void **state)
{
	static const uint32_t sizes[] = { 10, 100000, 0 };
	struct pair pair = rig_pair(*state, "connect_timeout_ms=60000");

	rig_use_sizes(*state, sizes, 3);
	for (unsigned count = 0; count < 60; count = count * 7 + 1) {
		struct side *closer = count % 2 ? pair.client : pair.server;
		struct side *other = count % 2 ? pair.server : pair.client;
		void *buf, *key;

		rig_send(closer, count);
		assert_int_equal(closer->sent, count);
		assert_int_equal(ibw_disconnect(closer->conn), 0);
		assert_int_equal(ibw_alloc_send_buf(closer->conn, &buf, &key, 1), ENOTCONN);
		rig_expect_end(closer, IBWC_DISCONNECTED, 0, "this side closed");
		rig_expect_end(other, IBWC_DISCONNECTED, ECONNRESET, "the peer closed");
		assert_int_equal(other->received, count);
		talloc_free(closer->conn);
		talloc_free(other->conn);
		pair = rig_connect(pair.client->node, pair.server->node);
	}
}

static void disconnect_from_a_paused_peer(void **state)
{
	struct rig *rig = *state;
	struct node *client = rig_node(rig, "10.77.0.1", "connect_timeout_ms=3000 keepalive_ms=0");
	struct node *server =
		rig_pausable_node(rig, "10.77.0.2", "max_recv_wr=64 recv_bufsize=256");
	struct pair within_credit = rig_connect(client, server);
	struct pair beyond_credit = rig_connect(client, server);

	rig->paused = true;
	rig_send(within_credit.client, 150);
	rig_send(beyond_credit.client, 1000);
	ibw_disconnect(within_credit.client->conn);
	ibw_disconnect(beyond_credit.client->conn);
	rig_expect_end(within_credit.client, IBWC_DISCONNECTED, 0, "this side closed");
	rig_expect_end(beyond_credit.client, IBWC_ERROR, ETIMEDOUT, "did not take the last");

	rig->paused = false;
	rig_expect_end(within_credit.server, IBWC_DISCONNECTED, ECONNRESET, "the peer closed");
	assert_int_equal(within_credit.server->received, 150);
}

static void stop_closes_everything_then_reports(void **state)
{
	struct rig *rig = *state;
	struct pair first = rig_pair(rig, "");
	struct node *client = first.client->node;
	struct node *server = first.server->node;
	struct pair second = rig_connect(client, server);

	rig_send(second.server, 100);
	assert_int_equal(ibw_stop(server->ctx), 0);
	rig_wait(rig, server->reported == IBWS_STOPPED);
	assert_true(first.server->ended && second.server->ended);
	rig_wait(rig, first.client->ended && second.client->ended);
	assert_int_equal(second.client->received, 100);
	assert_int_equal(ibw_connect(ibw_conn_new(server->ctx, server), &client->address.any, NULL),
			 ESHUTDOWN);
	rig_expect_end(rig_dial(client, "10.77.0.2"), IBWC_ERROR, ECONNREFUSED, "nobody listens");
}

/* The limit does not bind a process that has this capability. */
static void drop_ipc_lock(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2];

	assert_int_equal(syscall(SYS_capget, &header, data), 0);
	data[0].effective &= ~(1U << CAP_IPC_LOCK);
	assert_int_equal(syscall(SYS_capset, &header, data), 0);
}

static void limit_locked_memory(rlim_t bytes)
{
	struct rlimit limit = { bytes, RLIM_INFINITY };

	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
}

static void explains_the_locked_memory_limit(void **state)
{
	struct node *client, *server;

	drop_ipc_lock();
	client = rig_node(*state, "10.77.0.1", "");
	server = rig_node(*state, "10.77.0.2", "");

	limit_locked_memory(64 << 10);
	rig_expect_end(rig_dial(client, "10.77.0.2"), IBWC_ERROR, ENOMEM, "limit is 64 KiB");

	limit_locked_memory(1536 << 10);
	rig_expect_end(rig_dial(client, "10.77.0.2"), IBWC_ERROR, ENOBUFS,
		       "its locked-memory limit");
	assert_int_equal(server->accept_error, ENOMEM);
	assert_contains(server->cause, "each connection needs 1024 KiB");

	limit_locked_memory(2048 << 10);
	rig_exchange(rig_connect(client, server));
	limit_locked_memory(RLIM_INFINITY);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		rig_case(connects_from_the_bound_address),
		rig_case(bind_explains_failures),
		rig_case(tells_no_listener_from_a_rejection),
		rig_case(frees_on_an_address_error),
		rig_case(connecting_has_a_deadline_and_can_be_cancelled),
		rig_case(disconnect_delivers_all_and_reconnects),
		rig_case(disconnect_from_a_paused_peer),
		rig_case(stop_closes_everything_then_reports),
		rig_case(explains_the_locked_memory_limit),
	};

	return unit_main(argc, argv, tests);
}
