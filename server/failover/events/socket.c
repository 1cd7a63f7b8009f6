/* The event socket. A connection is served one request at a time. */
#include <unistd.h>

#include "common/event_scripts.h"
#include "common/log.h"
#include "common/stream.h"
#include "common/text.h"
#include "common/unix_socket.h"
#include "server/failover/events/private.h"

#define MAX_REQUEST (16 * KIB)
#define MAX_CONNECTIONS 64

struct connection {
	struct events *events;
	struct stream *stream;
	struct event *event; /* It is called off if the client goes away. */
	uint32_t reqid;	     /* Of the request for that event. */
};

static void send_reply(struct connection *connection, const struct event_reply *reply)
{
	struct bytes packet = event_reply_encode(connection, reply);
	struct iovec iov = iov_of(packet.data, packet.size);

	if (packet.data == NULL) {
		stream_abort(connection->stream, ENOMEM, "out of memory");
		return;
	}
	stream_write(connection->stream, &iov, 1);
	talloc_free(iov.iov_base);
}

static void on_event_done(void *arg, const struct event_outcome *outcome)
{
	struct connection *connection = arg;
	const struct event_reply reply = { .reqid = connection->reqid,
					   .command = EVENT_RUN,
					   .result = outcome->code };

	if (outcome->code != 0 && outcome->code != ECANCELED) {
		log_notice("The event that a client asked for has failed: %s", outcome->reason);
	}
	connection->event = NULL;
	send_reply(connection, &reply);
	stream_resume(connection->stream);
}

static int start_event(TALLOC_CTX *scratch, struct connection *connection,
		       const struct event_request *request)
{
	struct events *events = connection->events;
	char *line = talloc_asprintf(scratch, "%s %s", request->name, request->args);
	char **words = line != NULL ? text_split_words(scratch, line) : NULL;
	const struct event_task task = {
		.component = request->component,
		.words = (const char *const *)words,
		.timeout_s = request->timeout_s,
		.keep_going = request->flags & EVENT_FLAG_KEEP_GOING,
	};
	int ret = event_component_find(events->settings.paths->events, request->component);

	if (ret != 0 || words == NULL) {
		return ret != 0 ? ret : ENOMEM;
	}
	if (words[0] == NULL || strcmp(words[0], request->name) != 0) {
		return EINVAL;
	}
	connection->reqid = request->reqid;
	connection->event = events_submit(events, connection, &task, on_event_done, connection);
	return connection->event != NULL ? 0 : ENOMEM;
}

static int switch_script(TALLOC_CTX *scratch, const struct events *events,
			 const struct event_request *request)
{
	char *path;
	int ret = event_script_path(scratch, events->settings.paths->events, request->component,
				    request->name, &path);

	return ret != 0 ? ret : event_script_switch(path, request->enable);
}

static void serve(struct connection *connection, const struct event_request *request)
{
	struct event_reply reply = { .reqid = request->reqid, .command = request->command };
	TALLOC_CTX *scratch = talloc_new(connection);

	if (scratch == NULL) {
		reply.result = ENOMEM;
	} else if (request->command == EVENT_RUN) {
		reply.result = start_event(scratch, connection, request);
	} else if (request->command == EVENT_STATUS) {
		statuses_answer(connection->events, request, &reply);
	} else {
		reply.result = switch_script(scratch, connection->events, request);
	}
	talloc_free(scratch);
	if (connection->event == NULL) {
		send_reply(connection, &reply);
	}
}

static bool on_packet(void *arg, struct bytes packet)
{
	struct connection *connection = arg;
	struct event_request request;
	int ret;

	if (connection->event != NULL || stream_queued(connection->stream) > 0) {
		return false;
	}
	ret = event_request_decode(packet, &request);
	if (ret == 0) {
		serve(connection, &request);
	} else {
		stream_abort(connection->stream, ret,
			     ret == EBADMSG ? "its request is malformed"
					    : "its protocol version is unknown");
	}
	return true;
}

static void on_drained(void *arg)
{
	struct connection *connection = arg;

	stream_resume(connection->stream);
}

static void on_closed(void *arg, int code, const char *reason)
{
	static struct log_limit limit;

	if (code != 0 && code != ECONNRESET && log_limit_allows(&limit)) {
		log_warning("Dropped a client of the event socket: %s", reason);
	}
	talloc_free(arg);
}

static int connection_destructor(struct connection *connection)
{
	connection->events->connection_count--;
	return 0;
}

static struct connection *connection_new(struct events *events)
{
	static struct log_limit limit;
	struct connection *connection;

	if (events->connection_count == MAX_CONNECTIONS) {
		if (log_limit_allows(&limit)) {
			log_warning("Refused a client of the event socket, which takes %d at once",
				    MAX_CONNECTIONS);
		}
		return NULL;
	}
	connection = talloc_zero(events, struct connection);
	if (connection != NULL) {
		connection->events = events;
		events->connection_count++;
		talloc_set_destructor(connection, connection_destructor);
	}
	return connection;
}

static void on_accept(void *arg, int fd, UNUSED const struct sockaddr *from)
{
	static const struct stream_handlers handlers = { .packet = on_packet,
							 .drained = on_drained,
							 .closed = on_closed };
	struct events *events = arg;
	struct connection *connection = connection_new(events);

	if (connection == NULL) {
		close(fd);
		return;
	}
	connection->stream = stream_new(connection, timers_events(events->settings.timers), fd,
					MAX_REQUEST, &handlers, connection);
	if (connection->stream == NULL) {
		talloc_free(connection);
	}
}

int event_socket_open(struct events *events, struct error *error)
{
	struct unix_listener *listener;

	return unix_listen(events, events->settings.timers, events->settings.paths->event_socket,
			   on_accept, events, &listener, error);
}
