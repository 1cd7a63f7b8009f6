/* The library against a scripted peer, which does what a real daemon will not do on demand. */
#include "tests/support/unit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/calls.h"
#include "common/acceptor.h"
#include "common/packet.h"
#include "common/stream.h"

#define PEER_PNN 7
#define SRVID (CTDB_SRVID_TEST_RANGE + 1)
#define MAX_KEPT 16

/* Each test's peer and its client share one event loop. */
struct world {
	struct tevent_context *ev;
	struct timers *timers;
	char directory[sizeof("/tmp/ferry-XXXXXX")];
	struct sockaddr_un address;
	struct ctdb_client *client;
	struct error error;

	struct stream *peer;
	bool deaf;		      /* The peer does not read. */
	const struct packet *reply;   /* Its answer to each control; if NULL, it gives none. */
	struct packet kept[MAX_KEPT]; /* The controls that it has seen, but for GET_PNN. */
	size_t kept_count;
	size_t messages;

	unsigned calls; /* Of the test's callback. */
	struct ctdb_listener *listener;
};

static const struct packet success = { .operation = CTDB_REPLY_CONTROL };
static const struct ctdb_request ping = { .node = 2, .opcode = CTDB_CONTROL_PING };

#define run_until(w, condition)                                 \
	while (!(condition)) {                                  \
		assert_int_equal(tevent_loop_once((w)->ev), 0); \
	}

static void peer_write(struct world *w, struct packet packet)
{
	struct encoded_packet encoded;

	packet_encode(&packet, &encoded);
	stream_write(w->peer, encoded.iov, encoded.count);
}

static void peer_reply(struct world *w, uint32_t reqid, int32_t status)
{
	peer_write(w, (struct packet){
			      .operation = CTDB_REPLY_CONTROL, .reqid = reqid, .status = status });
}

static void peer_message(struct world *w, uint64_t srvid)
{
	peer_write(w, (struct packet){ .operation = CTDB_REQ_MESSAGE, .srvid = srvid });
}

static bool peer_on_packet(void *arg, struct bytes bytes)
{
	struct world *w = arg;
	struct packet packet;
	struct error error;

	if (w->deaf) {
		return false;
	}
	assert_int_equal(packet_decode(bytes, &packet, &error), 0);
	if (packet.operation == CTDB_REQ_MESSAGE) {
		w->messages++;
	} else if (packet.opcode == CTDB_CONTROL_GET_PNN) {
		peer_reply(w, packet.reqid, PEER_PNN);
	} else {
		assert_true(w->kept_count < MAX_KEPT);
		w->kept[w->kept_count++] = packet;
		if (w->reply != NULL && !(packet.flags & CTDB_CONTROL_FLAG_NOREPLY)) {
			struct packet reply = *w->reply;

			reply.reqid = packet.reqid;
			peer_write(w, reply);
		}
	}
	return true;
}

static void peer_on_closed(void *arg, UNUSED int code, UNUSED const char *reason)
{
	struct world *w = arg;

	TALLOC_FREE(w->peer);
}

static void peer_on_accept(void *arg, int fd, UNUSED const struct sockaddr *from)
{
	static const struct stream_handlers handlers = { .packet = peer_on_packet,
							 .closed = peer_on_closed };
	struct world *w = arg;

	talloc_free(w->peer);
	w->peer = stream_new(w, w->ev, fd, CTDB_MAX_PACKET, &handlers, w);
}

static int bound_socket(struct world *w)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

	unlink(w->address.sun_path);
	assert_int_equal(bind(fd, (struct sockaddr *)&w->address, sizeof(w->address)), 0);
	return fd;
}

static int setup(void **state)
{
	struct world *w = talloc(NULL, struct world);

	*w = (struct world){ .directory = "/tmp/ferry-XXXXXX", .address.sun_family = AF_UNIX };
	assert_non_null(mkdtemp(w->directory));
	snprintf(w->address.sun_path, sizeof(w->address.sun_path), "%s/socket", w->directory);
	w->ev = tevent_context_init(w);
	w->timers = timers_new(w, w->ev);
	assert_non_null(acceptor_new(w, w->timers, bound_socket(w), peer_on_accept, w));
	*state = w;
	return ctdb_connect(w, w->ev, w->address.sun_path, 0, &w->client, &w->error);
}

static int teardown(void **state)
{
	struct world *w = *state;

	unlink(w->address.sun_path);
	rmdir(w->directory);
	return talloc_free(w);
}

static void assert_cause(const struct world *w, const char *part)
{
	if (strstr(w->error.text, part) == NULL) {
		fail_msg("\"%s\" lacks \"%s\"", w->error.text, part);
	}
}

/* The errno of a control, once it has ended. */
static int outcome(struct world *w, struct tevent_req *req, struct ctdb_reply **reply)
{
	struct ctdb_reply *ignored;

	assert_true(tevent_req_poll(req, w->ev));
	return ctdb_control_recv(req, w, reply != NULL ? reply : &ignored, &w->error);
}

/* Afterwards each side has handled all that the other had written. */
static void settle(struct world *w)
{
	assert_int_equal(ctdb_flush(w->client, &w->error), 0);
}

static void count_completion(struct tevent_req *req)
{
	struct world *w = tevent_req_callback_data(req, struct world);

	w->calls++;
}

static void count_message(void *arg, UNUSED uint64_t srvid, UNUSED struct bytes data)
{
	struct world *w = arg;

	w->calls++;
}

static void keep_reason(void *arg, const char *reason)
{
	struct world *w = arg;

	w->calls++;
	error_format(&w->error, "%s", reason);
}

static void listen_with(struct world *w, ctdb_message_fn fn)
{
	w->reply = &success;
	assert_int_equal(ctdb_listen(w, w->client, SRVID, fn, w, &w->listener, &w->error), 0);
}

static void connecting_learns_the_pnn(void **state)
{
	struct world *w = *state;

	assert_int_equal(ctdb_pnn(w->client), PEER_PNN);
}

static void connecting_names_a_missing_socket(void **state)
{
	struct world *w = *state;
	const char *too_long = talloc_asprintf(w, "%s/%0200d", w->directory, 0);
	struct ctdb_client *client;

	unlink(w->address.sun_path);
	assert_int_equal(ctdb_connect(w, w->ev, w->address.sun_path, 0, &client, &w->error),
			 ENOENT);
	assert_cause(w, w->address.sun_path);
	assert_int_equal(ctdb_connect(w, w->ev, too_long, 0, &client, &w->error), ENAMETOOLONG);
}

static void connecting_waits_for_room_in_the_backlog(void **state)
{
	struct world *w = *state;
	const char *path = w->address.sun_path;
	struct ctdb_client *client;
	struct tevent_req *req;
	int fd = bound_socket(w);

	assert_int_equal(listen(fd, 0), 0);
	assert_int_equal(ctdb_connect(w, w->ev, path, 1, &client, &w->error), ETIMEDOUT);
	assert_cause(w, "no answer");
	assert_int_equal(ctdb_connect(w, w->ev, path, 1, &client, &w->error), ETIMEDOUT);
	assert_cause(w, "accepts no connections");

	req = ctdb_connect_send(w, w->ev, path, 0);
	assert_non_null(acceptor_new(w, w->timers, fd, peer_on_accept, w));
	assert_true(tevent_req_poll(req, w->ev));
	assert_int_equal(ctdb_connect_recv(req, w, &client, &w->error), 0);
}

static void replies_may_come_in_any_order(void **state)
{
	struct world *w = *state;
	struct tevent_req *first = ctdb_control_send(w, w->client, &ping);
	struct tevent_req *second = ctdb_control_send(w, w->client, &ping);
	struct ctdb_reply *reply;

	settle(w);
	peer_reply(w, w->kept[1].reqid, 22);
	peer_write(w, (struct packet){ .operation = CTDB_REPLY_CONTROL,
				       .reqid = w->kept[0].reqid,
				       .status = -1,
				       .data = bytes_of("data", 4),
				       .text = bytes_of("words", 5) });
	assert_int_equal(outcome(w, first, &reply), 0);
	assert_int_equal(reply->status, -1);
	assert_int_equal(reply->data.size, 4);
	assert_memory_equal(reply->data.data, "data", 4);
	assert_string_equal(reply->text, "words");
	assert_int_equal(outcome(w, second, &reply), 0);
	assert_int_equal(reply->status, 22);
	assert_string_equal(reply->text, "");
}

static void a_freed_request_ignores_its_reply(void **state)
{
	struct world *w = *state;
	struct tevent_req *req = ctdb_control_send(w, w->client, &ping);

	tevent_req_set_callback(req, count_completion, w);
	settle(w);
	talloc_free(req);
	peer_reply(w, w->kept[0].reqid, 0);
	settle(w);
	assert_int_equal(w->calls, 0);
}

static void a_request_that_timed_out_ignores_its_reply(void **state)
{
	struct world *w = *state;
	struct tevent_req *req;

	ctdb_set_timeout(w->client, 5);
	req = ctdb_control_send(w, w->client, &ping);
	ctdb_set_timeout(w->client, 0);
	tevent_req_set_callback(req, count_completion, w);
	assert_int_equal(outcome(w, req, NULL), ETIMEDOUT);
	assert_cause(w, "no answer from node 2 within 0.005 s");
	settle(w);
	peer_reply(w, w->kept[0].reqid, 0);
	settle(w);
	assert_int_equal(w->calls, 1);
}

static void impossible_requests_are_refused(void **state)
{
	struct world *w = *state;
	struct bytes huge = bytes_of(talloc_zero_size(w, CTDB_MAX_PACKET), CTDB_MAX_PACKET);
	struct ctdb_request broadcast = { .node = CTDB_BROADCAST_ALL };
	struct ctdb_request mute = { .flags = CTDB_CONTROL_FLAG_NOREPLY };
	struct ctdb_request large = { .data = huge };

	assert_int_equal(outcome(w, ctdb_control_send(w, w->client, &broadcast), NULL), EINVAL);
	assert_int_equal(outcome(w, ctdb_control_send(w, w->client, &mute), NULL), EINVAL);
	assert_int_equal(outcome(w, ctdb_control_send(w, w->client, &large), NULL), EMSGSIZE);
	assert_int_equal(ctdb_post_message(w->client, 0, SRVID, huge), EMSGSIZE);
	settle(w);
	assert_int_equal(w->kept_count + w->messages, 0);
}

static void a_lost_connection_fails_pending_and_later_requests(void **state)
{
	struct world *w = *state;
	struct tevent_req *req = ctdb_control_send(w, w->client, &ping);

	ctdb_on_disconnect(w->client, keep_reason, w);
	TALLOC_FREE(w->peer);
	assert_int_equal(outcome(w, req, NULL), ENOTCONN);
	assert_cause(w, w->address.sun_path);
	assert_int_equal(ctdb_flush(w->client, &w->error), ENOTCONN);
	assert_cause(w, "lost the connection");
	assert_int_equal(ctdb_post_control(w->client, &ping), ENOTCONN);
	assert_int_equal(ctdb_queued(w->client), 0);
	assert_int_equal(w->calls, 1);
}

static void a_malformed_packet_ends_the_connection(void **state)
{
	struct world *w = *state;
	uint32_t header[8] = { sizeof(header), 0xBAD };
	struct iovec iov = iov_of(header, sizeof(header));

	ctdb_on_disconnect(w->client, keep_reason, w);
	stream_write(w->peer, &iov, 1);
	run_until(w, w->calls > 0);
	assert_cause(w, "magic");
}

static void free_client_on_completion(struct tevent_req *req)
{
	struct world *w = tevent_req_callback_data(req, struct world);

	talloc_free(req);
	TALLOC_FREE(w->client);
}

static void a_completion_may_free_the_client(void **state)
{
	struct world *w = *state;
	struct tevent_req *first = ctdb_control_send(w, w->client, &ping);
	struct tevent_req *second = ctdb_control_send(w, w->client, &ping);

	w->reply = &success;
	tevent_req_set_callback(first, free_client_on_completion, w);
	tevent_req_set_callback(second, count_completion, w);
	run_until(w, w->calls > 0);
	assert_int_equal(outcome(w, second, NULL), ECANCELED);
}

static void a_timeout_may_free_the_client_and_its_requests(void **state)
{
	struct world *w = *state;

	ctdb_set_timeout(w->client, 1);
	for (int i = 0; i < 3; i++) {
		tevent_req_set_callback(ctdb_control_send(w->client, w->client, &ping),
					free_client_on_completion, w);
	}
	run_until(w, w->peer == NULL);
	assert_null(w->client);
}

static void free_client_on_disconnect(void *arg, const char *reason)
{
	struct world *w = arg;

	TALLOC_FREE(w->client);
	keep_reason(w, reason);
}

static void the_disconnect_callback_may_free_the_client(void **state)
{
	struct world *w = *state;

	ctdb_on_disconnect(w->client, free_client_on_disconnect, w);
	TALLOC_FREE(w->peer);
	assert_int_equal(ctdb_flush(w->client, &w->error), ENOTCONN);
	assert_int_equal(w->calls, 1);
}

static void free_client_on_message(void *arg, UNUSED uint64_t srvid, UNUSED struct bytes data)
{
	struct world *w = arg;

	w->calls++;
	TALLOC_FREE(w->client);
}

static void a_handler_may_free_the_client(void **state)
{
	struct world *w = *state;

	listen_with(w, free_client_on_message);
	peer_message(w, SRVID);
	peer_message(w, SRVID);
	assert_int_equal(ctdb_flush(w->client, &w->error), ECANCELED);
	assert_int_equal(w->calls, 1);
}

static void free_listener_on_message(void *arg, UNUSED uint64_t srvid, UNUSED struct bytes data)
{
	struct world *w = arg;

	w->calls++;
	TALLOC_FREE(w->listener);
}

static void assert_deregistered(struct world *w)
{
	run_until(w, w->kept_count == 2);
	assert_int_equal(w->kept[1].opcode, CTDB_CONTROL_DEREGISTER_SRVID);
	assert_int_equal(w->kept[1].srvid, SRVID);
	assert_int_equal(w->kept[1].flags, CTDB_CONTROL_FLAG_NOREPLY);
}

static void a_handler_may_deregister_itself(void **state)
{
	struct world *w = *state;

	listen_with(w, free_listener_on_message);
	peer_message(w, SRVID);
	peer_message(w, SRVID);
	settle(w);
	assert_int_equal(w->calls, 1);
	assert_deregistered(w);
}

static void a_cancelled_registration_is_undone(void **state)
{
	struct world *w = *state;

	talloc_free(ctdb_listen_send(w, w->client, SRVID, count_message, w));
	peer_message(w, SRVID);
	settle(w);
	assert_int_equal(w->calls, 0);
	assert_deregistered(w);
}

static void listeners_may_not_overlap(void **state)
{
	struct world *w = *state;
	struct ctdb_listener *other;

	listen_with(w, count_message);
	assert_int_equal(ctdb_listen(w, w->client, SRVID, count_message, w, &other, &w->error),
			 EEXIST);
	assert_int_equal(
		ctdb_listen(w, w->client, CTDB_SRVID_ALL, count_message, w, &other, &w->error),
		EEXIST);
	talloc_free(w->listener);
	assert_int_equal(
		ctdb_listen(w, w->client, CTDB_SRVID_ALL, count_message, w, &other, &w->error), 0);
	assert_int_equal(ctdb_listen(w, w->client, SRVID, count_message, w, &other, &w->error),
			 EEXIST);
	peer_message(w, SRVID + 5);
	settle(w);
	assert_int_equal(w->calls, 1);
}

#define FLOOD_MESSAGES 20000
#define FLOOD_QUEUE (32 * KIB)

static void flood(void *arg)
{
	static const uint8_t data[200];
	struct world *w = arg;

	while (w->calls < FLOOD_MESSAGES && ctdb_queued(w->client) < FLOOD_QUEUE) {
		assert_int_equal(
			ctdb_post_message(w->client, 0, SRVID, bytes_of(data, sizeof(data))), 0);
		w->calls++;
	}
}

static void a_flood_follows_the_reader(void **state)
{
	struct world *w = *state;

	w->deaf = true;
	ctdb_on_drained(w->client, flood, w);
	flood(w);
	ctdb_set_timeout(w->client, 20);
	assert_int_equal(ctdb_flush(w->client, &w->error), ETIMEDOUT);
	assert_in_range(w->calls, 1, FLOOD_MESSAGES - 1);

	w->deaf = false;
	stream_resume(w->peer);
	run_until(w, w->calls == FLOOD_MESSAGES);
	ctdb_set_timeout(w->client, 0);
	settle(w);
	assert_int_equal(w->messages, FLOOD_MESSAGES);
}

static void typed_calls_pass_on_a_refusal(void **state)
{
	struct world *w = *state;
	struct packet refusal = { .operation = CTDB_REPLY_CONTROL, .status = -1 };
	uint32_t value;

	w->reply = &refusal;
	assert_int_equal(ctdb_ping(w->client, 0, &value, &w->error), EREMOTEIO);
	assert_cause(w, "status -1");
	refusal.status = 1;
	refusal.text = bytes_of("not today", 9);
	assert_int_equal(ctdb_set_tunable(w->client, 0, "Name", 1, &w->error), EREMOTEIO);
	assert_string_equal(w->error.text, "cannot set the tunable: not today");
}

static void typed_calls_refuse_short_replies(void **state)
{
	struct world *w = *state;
	uint32_t counts[] = { UINT32_MAX, UINT32_MAX };
	struct packet reply = { .operation = CTDB_REPLY_CONTROL,
				.data = bytes_of(counts, sizeof(counts)) };
	struct ctdb_uptime uptime;
	struct ctdb_node_map *nodes;
	struct ctdb_vnn_map *vnns;
	struct ctdb_iface_list *ifaces;
	char **names;

	w->reply = &reply;
	assert_int_equal(ctdb_get_uptime(w->client, 0, &uptime, &w->error), EBADMSG);
	assert_int_equal(ctdb_get_node_map(w, w->client, 0, &nodes, &w->error), EBADMSG);
	assert_int_equal(ctdb_get_vnn_map(w, w->client, 0, &vnns, &w->error), EBADMSG);
	assert_int_equal(ctdb_get_ifaces(w, w->client, 0, &ifaces, &w->error), EBADMSG);
	assert_int_equal(ctdb_list_tunables(w, w->client, 0, &names, &w->error), EBADMSG);
}

#define world_case(f) cmocka_unit_test_setup_teardown(f, setup, teardown)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		world_case(connecting_learns_the_pnn),
		world_case(connecting_names_a_missing_socket),
		world_case(connecting_waits_for_room_in_the_backlog),
		world_case(replies_may_come_in_any_order),
		world_case(a_freed_request_ignores_its_reply),
		world_case(a_request_that_timed_out_ignores_its_reply),
		world_case(impossible_requests_are_refused),
		world_case(a_lost_connection_fails_pending_and_later_requests),
		world_case(a_malformed_packet_ends_the_connection),
		world_case(a_completion_may_free_the_client),
		world_case(a_timeout_may_free_the_client_and_its_requests),
		world_case(the_disconnect_callback_may_free_the_client),
		world_case(a_handler_may_free_the_client),
		world_case(a_handler_may_deregister_itself),
		world_case(a_cancelled_registration_is_undone),
		world_case(listeners_may_not_overlap),
		world_case(a_flood_follows_the_reader),
		world_case(typed_calls_pass_on_a_refusal),
		world_case(typed_calls_refuse_short_replies),
	};

	return unit_main(argc, argv, tests);
}
