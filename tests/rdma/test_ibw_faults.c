/* Faults of the fabric, all on node 4, and silent peers. */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/rdma/ibw_rig.h"

#define DEVICE_PATH "/sys/class/infiniband/rxe4"

static pid_t start(const char *command)
{
	char *argv[] = { "sh", "-c", (char *)command, NULL };
	pid_t pid;

	assert_int_equal(posix_spawn(&pid, "/bin/sh", NULL, NULL, argv, environ), 0);
	return pid;
}

static void run(const char *command)
{
	int status;

	assert_true(waitpid(start(command), &status, 0) > 0);
	assert_int_equal(status, 0);
}

static void heal(void)
{
	run("ip link set port4 master fabric up &&"
	    "{ test -e " DEVICE_PATH " || rdma link add rxe4 type rxe netdev node4; } &&"
	    "until grep -q ACTIVE " DEVICE_PATH "/ports/1/state &&"
	    "      bridge link show dev port4 | grep -q forwarding; do sleep 0.1; done");
}

static int fault_teardown(void **state)
{
	heal();
	return rig_teardown(state);
}

/* These change interfaces and devices, so they refuse to run anywhere but in the lab machine. */
static int fault_setup(void **state)
{
	return access("/run/rdma-vm", F_OK) != 0 ? -1 : rig_setup(state);
}

#define fault_case(f) cmocka_unit_test_setup_teardown(f, fault_setup, fault_teardown)

static struct pair pair_to_node_4(struct rig *rig, const char *settings)
{
	struct node *client = rig_node(rig, "10.77.0.1", settings);
	struct pair pair = rig_connect(client, rig_node(rig, "10.77.0.4", settings));

	rig_exchange(pair);
	return pair;
}

/* The resolution must not take the whole deadline, which here is longer than the rig waits. */
static void connects_promptly_to_an_unknown_neighbour(void **state)
{
	run("ip neighbour flush all");
	pair_to_node_4(*state, "connect_timeout_ms=600000");
}

static void a_cut_cable_fails_the_sender(void **state)
{
	struct pair pair = pair_to_node_4(*state, "keepalive_ms=0 ack_timeout=15");

	run("ip link set port4 nomaster");
	rig_send(pair.client, 10000);
	rig_expect_end(pair.client, IBWC_ERROR, ETIMEDOUT, "stopped acknowledging");
	assert_false(pair.server->ended);
	heal();
	rig_exchange(rig_connect(pair.client->node, pair.server->node));
}

static void keepalives_find_a_cut_cable_on_an_idle_link(void **state)
{
	struct pair pair = pair_to_node_4(*state, "keepalive_ms=200 ack_timeout=24");

	run("ip link set port4 nomaster");
	rig_expect_end(pair.client, IBWC_ERROR, ETIMEDOUT, "keepalives");
	rig_expect_end(pair.server, IBWC_ERROR, ETIMEDOUT, "keepalives");
}

static void keepalives_tell_an_idle_peer_from_a_hung_one(void **state)
{
	struct rig *rig = *state;
	struct node *client = rig_node(rig, "10.77.0.1", "keepalive_ms=30 keepalive_probes=20");
	struct pair pair =
		rig_connect(client, rig_pausable_node(rig, "10.77.0.2", "keepalive_ms=0"));

	rig_wait(rig, rig_stats(pair.server).control_sends > 25);
	assert_false(pair.client->ended);
	rig->paused = true;
	rig_expect_end(pair.client, IBWC_ERROR, ETIMEDOUT, "has not answered 20 keepalives");
}

static void a_port_that_goes_down_is_reported(void **state)
{
	struct pair pair = pair_to_node_4(*state, "keepalive_ms=0");

	run("ip link set port4 down");
	rig_expect_end(pair.server, IBWC_ERROR, ENETDOWN, "port 1 of rxe4 is down");
	heal();
	rig_exchange(rig_connect(pair.client->node, pair.server->node));
}

static void listens_anew_when_the_device_is_back(void **state)
{
	struct rig *rig = *state;
	struct pair pair = pair_to_node_4(rig, "keepalive_ms=0");
	struct node *server = pair.server->node;

	for (int round = 0; round < 2; round++) {
		pid_t removal = start("rdma link delete rxe4");

		rig_expect_end(pair.server, IBWC_ERROR, ENODEV, "removed");
		rig_wait(rig, server->reported == IBWS_ERROR);
		assert_contains(server->cause, "10.77.0.4:7400 was removed");
		rig_wait(rig, waitpid(removal, NULL, WNOHANG) == removal);

		heal();
		rig_wait(rig, server->reported == IBWS_READY);
		pair = rig_connect(pair.client->node, server);
		rig_exchange(pair);
		rig_exchange(rig_connect(server, pair.client->node));
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		fault_case(connects_promptly_to_an_unknown_neighbour),
		fault_case(a_cut_cable_fails_the_sender),
		fault_case(keepalives_find_a_cut_cable_on_an_idle_link),
		rig_case(keepalives_tell_an_idle_peer_from_a_hung_one),
		fault_case(a_port_that_goes_down_is_reported),
		fault_case(listens_anew_when_the_device_is_back),
	};

	return unit_main(argc, argv, tests);
}
