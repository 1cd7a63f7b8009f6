/* Freeing at awkward moments, and fork(). The sanitizers and the teardown find what is left. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/rdma/ibw_rig.h"

enum victim {
	CONN,
	CTX,
	CONN_THEN_CTX,
	VICTIM_COUNT,
};

static struct {
	enum rig_event event;
	enum victim victim;
	bool done;
} plan;

static void carry_out_plan(struct side *side, enum rig_event event)
{
	assert_false(plan.done);
	if (event == plan.event) {
		if (plan.victim != CTX) {
			TALLOC_FREE(side->conn);
		}
		if (plan.victim != CONN) {
			TALLOC_FREE(side->node->ctx);
		}
		plan.done = true;
	}
}

/* Takes a connection through every callback of the server, until the plan strikes. */
static void run_until_freed(struct rig *rig, struct node *client, struct node *server)
{
	struct side *caller = rig_dial(client, "10.77.0.2");

	rig_wait(rig, plan.done || (caller->connected && server->accepted->connected));
	if (!plan.done) {
		rig_send(caller, 20);
		rig_send(server->accepted, 20);
		rig_wait(rig, plan.done || caller->received == 20);
	}
	if (!plan.done) {
		ibw_disconnect(caller->conn);
	}
	rig_wait(rig, plan.done && caller->ended);
	assert_int_not_equal(caller->err, ETIMEDOUT);
	assert_int_not_equal(caller->err, ECONNREFUSED);
}

static void frees_inside_every_callback(void **state)
{
	static const uint32_t sizes[] = { 8, 600 };
	const char *settings = "recv_bufsize=256 max_queued_bytes=1024";
	struct node *client = rig_node(*state, "10.77.0.1", settings);

	rig_use_sizes(*state, sizes, 2);
	for (plan.event = 0; plan.event < RIG_EVENT_COUNT; plan.event++) {
		for (plan.victim = 0; plan.victim < VICTIM_COUNT; plan.victim++) {
			struct node *server = rig_node(*state, "10.77.0.2", settings);

			plan.done = false;
			server->hook = carry_out_plan;
			run_until_freed(*state, client, server);
			talloc_free(server);
		}
	}
}

static void frees_after_every_turn_of_connecting(void **state)
{
	struct rig *rig = *state;
	struct node *server = rig_node(rig, "10.77.0.2", "");
	bool connected = false;

	for (int turns = 0; !connected; turns++) {
		struct node *client = rig_node(rig, "10.77.0.1", "");
		struct side *side = rig_dial(client, "10.77.0.2");

		for (int i = 0; i < turns; i++) {
			assert_int_equal(tevent_loop_once(rig->ev), 0);
		}
		connected = side->connected;
		TALLOC_FREE(client->ctx);
		assert_null(side->conn->ctx);
		assert_int_equal(side->conn->state, IBWC_DISCONNECTED);
		assert_int_equal(ibw_disconnect(side->conn), ENOTCONN);
		rig_settle(rig);
		assert_false(side->ended);
		talloc_free(client);
	}
	rig_wait(rig, server->accepted->ended);
}

static void a_child_that_frees_leaves_the_parent_working(void **state)
{
	struct pair pair = rig_pair(*state, "");
	int status;
	pid_t child;

	rig_exchange(pair);
	child = fork();
	if (child == 0) {
		_exit(rig_teardown(state));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	for (int i = 0; i < 20; i++) {
		rig_exchange(pair);
	}
	assert_false(pair.client->ended || pair.server->ended);
}

/* Connects, leaves a child that frees the context and lingers, and waits to be killed. */
static void be_doomed_client(int go)
{
	void *state;
	struct node *node;
	struct side *side;
	char byte;

	rig_setup(&state);
	node = rig_node(state, "10.77.0.1", "");
	assert_int_equal(read(go, &byte, 1), 1);
	side = rig_dial(node, "10.77.0.2");
	rig_wait(state, side->connected);
	if (fork() == 0) {
		talloc_free(node->ctx);
		_exit((int)read(go, &byte, 1));
	}
	rig_send(side, 1);
	rig_wait(state, side->ended);
	_exit(1);
}

static void a_child_does_not_hide_its_parents_death(void **state)
{
	struct node *server;
	int go[2];
	pid_t client;

	assert_int_equal(pipe(go), 0);
	client = fork();
	if (client == 0) {
		close(go[1]);
		be_doomed_client(go[0]);
	}
	server = rig_node(*state, "10.77.0.2", "keepalive_ms=0");
	assert_int_equal(write(go[1], "", 1), 1);
	rig_wait(*state, server->accepted != NULL && server->accepted->received == 1);
	assert_int_equal(kill(client, SIGKILL), 0);
	assert_int_equal(waitpid(client, NULL, 0), client);
	rig_expect_end(server->accepted, IBWC_DISCONNECTED, ECONNRESET, "the peer closed");
	close(go[0]);
	close(go[1]);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		/* First, since its child needs a librdmacm that has opened no device. */
		rig_case(a_child_does_not_hide_its_parents_death),
		rig_case(a_child_that_frees_leaves_the_parent_working),
		rig_case(frees_inside_every_callback),
		rig_case(frees_after_every_turn_of_connecting),
	};

	return unit_main(argc, argv, tests);
}
