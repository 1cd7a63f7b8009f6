#include "tests/support/transport_suite.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "server/link/secure/secure.h"
#include "tests/support/unit.h"

#define PORT 4380

static struct {
	const struct transport *transport;
	bool encrypted;
	union address addresses[2];
} subject;

/* One end. It checks that message n consists of the byte n. */
struct end {
	struct endpoint *endpoint;
	struct connection *connection;
	struct keyring *keyring;
	bool refuse, free_on_message;
	unsigned hang_ups; /* To come, before any handshake. */
	unsigned offered, established, writable, closed, sent, received;
	size_t last_size;
	int code;
};

struct rig {
	struct tevent_context *ev;
	struct timers *timers;
	struct end ends[2];
};

#define RUN_UNTIL(rig, condition)                                 \
	while (!(condition)) {                                    \
		assert_int_equal(tevent_loop_once((rig)->ev), 0); \
	}

static void on_established(void *arg)
{
	((struct end *)arg)->established++;
}

static void on_message(void *arg, struct bytes message)
{
	struct end *end = arg;

	assert_true(end->established > end->closed);
	if (message.size > 0) {
		assert_int_equal(message.data[0], (uint8_t)end->received);
		assert_true(memcmp(message.data, message.data + 1, message.size - 1) == 0);
	}
	end->received++;
	end->last_size = message.size;
	if (end->free_on_message) {
		TALLOC_FREE(end->connection);
	}
}

static void on_writable(void *arg)
{
	((struct end *)arg)->writable++;
}

static void on_closed(void *arg, int code, const char *reason)
{
	struct end *end = arg;

	assert_true(strlen(reason) > 0);
	end->closed++;
	end->code = code;
	TALLOC_FREE(end->connection);
}

static void adopt(struct end *end, struct connection *connection)
{
	static const struct connection_handlers handlers = {
		.established = on_established,
		.message = on_message,
		.writable = on_writable,
		.closed = on_closed,
	};

	connection->handlers = &handlers;
	connection->arg = end;
	end->connection = talloc_steal(end->endpoint, connection);
}

static bool on_accept(void *arg, struct connection *connection)
{
	struct end *end = arg;

	assert_true(address_same_host(&connection->peer, &subject.addresses[0]));
	end->offered++;
	if (!end->refuse) {
		adopt(end, connection);
	}
	return !end->refuse;
}

static bool expects(void *arg, UNUSED const union address *host)
{
	struct end *end = arg;
	bool hangs_up = end->hang_ups > 0;

	end->hang_ups -= hangs_up;
	return !hangs_up;
}

static int listen_at(struct rig *rig, int i, size_t max_message, struct endpoint **endpoint)
{
	const struct endpoint settings = {
		.timers = rig->timers,
		.local = subject.addresses[i],
		.max_message = max_message,
		.accept = on_accept,
		.arg = &rig->ends[i],
	};
	struct secure_settings security = { .expects = expects, .arg = &rig->ends[i] };
	struct error error;

	if (subject.encrypted) {
		security.keyring = rig->ends[i].keyring = keyring_new(rig);
		security.keyring->keys =
			(struct keys){ .count = 1, .list = { { { "0123abcd" }, "a secret" } } };
	}
	return secure_listen(rig, subject.transport, &settings, &security, endpoint, &error);
}

static void on_deadline(UNUSED void *arg)
{
	fail_msg("the awaited event has not come");
}

static struct rig *rig_new(TALLOC_CTX *mem_ctx, size_t max_message)
{
	struct rig *rig = talloc_zero(mem_ctx, struct rig);

	rig->ev = tevent_context_init(rig);
	rig->timers = timers_new(rig, rig->ev);
	timer_start(timer_new(rig, rig->timers, on_deadline, NULL), 120000);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(listen_at(rig, i, max_message, &rig->ends[i].endpoint), 0);
	}
	return rig;
}

static void dial(struct rig *rig)
{
	struct endpoint *endpoint = rig->ends[0].endpoint;
	struct connection *connection;
	struct error error;

	assert_int_equal(endpoint->transport->dial(rig, endpoint, &subject.addresses[1],
						   &connection, &error),
			 0);
	adopt(&rig->ends[0], connection);
}

static struct rig *rig_connected(TALLOC_CTX *mem_ctx, size_t max_message)
{
	struct rig *rig = rig_new(mem_ctx, max_message);

	dial(rig);
	RUN_UNTIL(rig, rig->ends[0].established && rig->ends[1].established);
	assert_int_equal(rig->ends[0].connection->key_id != NULL, subject.encrypted);
	return rig;
}

static int try_send(struct end *end, size_t size)
{
	uint8_t *data = talloc_size(NULL, size);
	struct iovec iov[] = { iov_of(data, size / 3), iov_of(data + size / 3, size - size / 3) };
	int ret;

	memset(data, (uint8_t)end->sent, size);
	ret = end->connection->transport->send(end->connection, iov, ARRAY_SIZE(iov));
	end->sent += ret == 0;
	talloc_free(data);
	return ret;
}

static void messages_keep_their_bounds_both_ways(void **state)
{
	struct rig *rig = rig_connected(*state, TRANSPORT_MAX_MESSAGE);
	const size_t best = rig->ends[0].connection->transport->best_size;
	const size_t sizes[] = { 0, 1, 64, 4096, best, best + 1, TRANSPORT_MAX_MESSAGE, 3 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct end *from = &rig->ends[i % 2], *to = &rig->ends[!(i % 2)];

		assert_int_equal(try_send(from, sizes[i]), 0);
		RUN_UNTIL(rig, to->received == from->sent);
		assert_int_equal(to->last_size, sizes[i]);
	}
	assert_int_equal(try_send(&rig->ends[0], TRANSPORT_MAX_MESSAGE + 1), EMSGSIZE);
}

static void full_queues_push_back_and_lose_nothing(void **state)
{
	struct rig *rig = rig_connected(*state, TRANSPORT_MAX_MESSAGE);
	struct end *a = &rig->ends[0], *b = &rig->ends[1];

	for (unsigned round = 1; round <= 3; round++) {
		for (int i = 0; i < 2; i++) {
			int ret;

			while ((ret = try_send(&rig->ends[i], 3000)) == 0) {
				assert_true(rig->ends[i].sent < 100000);
			}
			assert_int_equal(ret, EAGAIN);
		}
		RUN_UNTIL(rig, a->writable == round && b->writable == round);
	}
	RUN_UNTIL(rig, a->received == b->sent && b->received == a->sent);
	assert_int_equal(a->closed + b->closed, 0);
}

static void nobody_listening_is_told_from_a_refusal(void **state)
{
	struct rig *rig = rig_new(*state, KIB);
	struct end *a = &rig->ends[0], *b = &rig->ends[1];

	b->refuse = true;
	dial(rig);
	RUN_UNTIL(rig, a->closed == 1);
	assert_int_equal(b->offered, 1);
	assert_int_not_equal(a->code, ECONNREFUSED);

	TALLOC_FREE(b->endpoint);
	dial(rig);
	RUN_UNTIL(rig, a->closed == 2);
	assert_int_equal(a->code, ECONNREFUSED);
}

static void a_handler_may_free_its_connection(void **state)
{
	struct rig *rig = rig_connected(*state, KIB);
	struct end *a = &rig->ends[0], *b = &rig->ends[1];

	b->free_on_message = true;
	for (int i = 0; i < 10; i++) {
		assert_int_equal(try_send(a, 10), 0);
	}
	RUN_UNTIL(rig, a->closed);
	assert_int_equal(a->code, ECONNRESET);
	assert_int_equal(b->received, 1);
	assert_int_equal(b->closed, 0);

	dial(rig);
	RUN_UNTIL(rig, a->established == 2 && b->established == 2);
}

static void an_abandoned_dial_calls_nobody(void **state)
{
	struct rig *rig = rig_new(*state, KIB);
	struct end *a = &rig->ends[0], *b = &rig->ends[1];

	b->refuse = true;
	dial(rig);
	TALLOC_FREE(a->connection);
	dial(rig);
	RUN_UNTIL(rig, a->closed);
	assert_true(a->established <= 1 && b->offered >= 1);
}

static void a_message_over_the_limit_closes_the_connection(void **state)
{
	struct rig *rig = rig_connected(*state, KIB);
	struct end *a = &rig->ends[0], *b = &rig->ends[1];

	assert_int_equal(try_send(a, KIB), 0);
	assert_int_equal(try_send(a, KIB + 1), 0);
	RUN_UNTIL(rig, a->closed && b->closed);
	assert_int_equal(b->received, 1);
	assert_int_equal(b->code, EMSGSIZE);
}

static void a_port_has_one_listener_and_is_free_again_at_once(void **state)
{
	struct rig *rig = rig_connected(*state, KIB);
	struct endpoint *second;

	assert_int_equal(listen_at(rig, 1, KIB, &second), EADDRINUSE);
	TALLOC_FREE(rig->ends[1].connection);
	TALLOC_FREE(rig->ends[1].endpoint);
	assert_int_equal(listen_at(rig, 1, KIB, &second), 0);
}

static void a_chance_hang_up_leaves_no_connection_plain(void **state)
{
	struct rig *rig = rig_new(*state, KIB);
	struct end *a = &rig->ends[0], *b = &rig->ends[1];

	a->keyring->keys.open = b->keyring->keys.open = true;
	b->hang_ups = 1;
	dial(rig);
	RUN_UNTIL(rig, a->established);
	assert_null(a->connection->key_id);
	assert_int_equal(try_send(a, 10), 0);
	RUN_UNTIL(rig, b->received);
	b->refuse = true;
	assert_int_equal(try_send(b, 10), 0);
	RUN_UNTIL(rig, a->closed);
	assert_int_equal(a->code, ECONNRESET);
}

int transport_suite_main(int argc, char **argv, const struct transport *transport, bool encrypted,
			 const char *dialler, const char *listener)
{
	const struct CMUnitTest tests[] = {
		unit_case(messages_keep_their_bounds_both_ways),
		unit_case(full_queues_push_back_and_lose_nothing),
		unit_case(nobody_listening_is_told_from_a_refusal),
		unit_case(a_handler_may_free_its_connection),
		unit_case(an_abandoned_dial_calls_nobody),
		unit_case(a_message_over_the_limit_closes_the_connection),
		unit_case(a_port_has_one_listener_and_is_free_again_at_once),
		unit_case(a_chance_hang_up_leaves_no_connection_plain), /* Only if encrypted. */
	};

	subject.transport = transport;
	subject.encrypted = encrypted;
	if (address_parse(dialler, PORT, &subject.addresses[0]) != 0 ||
	    address_parse(listener, PORT, &subject.addresses[1]) != 0) {
		return 1;
	}
	return unit_run(argc, argv, tests, ARRAY_SIZE(tests) - !encrypted);
}

int transport_suite_on_loopback(int argc, char **argv, bool encrypted)
{
	char addresses[2][32];

	/* Cases run side by side, so each process takes loopback addresses of its own. */
	for (int i = 0; i < 2; i++) {
		snprintf(addresses[i], sizeof(addresses[i]), "127.%d.%d.%d", (getpid() >> 8) & 0xFF,
			 getpid() & 0xFF, 201 + i);
	}
	return transport_suite_main(argc, argv, &tcp_transport, encrypted, addresses[0],
				    addresses[1]);
}
