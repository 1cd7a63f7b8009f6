/* What goes over a path's connection: the session's frames, and probes, which come first. */
#include "server/link/path.h"

#include "common/clock.h"
#include "common/payload.h"

#define PROBE_LANE UINT32_MAX

bool path_send(struct path *path, const struct iovec *iov, int count)
{
	int ret;

	if (path->connection == NULL || path->blocked) {
		return false;
	}
	ret = path->connection->transport->send(path->connection, iov, count);
	if (ret == 0) {
		path->bytes_sent += iov_size(iov, count);
	} else if (ret == EAGAIN || ret == ENOTCONN) {
		path->blocked = true; /* Until `writable`, or `closed`. */
	} else {
		bundle_lose(path, strerror(ret));
	}
	return ret == 0;
}

static bool send_probe(struct path *path, const struct probe *probe)
{
	struct iovec iov = iov_of(probe, sizeof(*probe));

	return path_send(path, &iov, 1);
}

static void send_what_is_due(struct path *path)
{
	if (path->echo.is_echo && send_probe(path, &path->echo)) {
		path->echo.is_echo = false;
	}
	if (path->probe_due &&
	    send_probe(path,
		       &(struct probe){ PROBE_LANE, false, path->bundle->round, clock_now_ns() })) {
		path->probe_due = false;
	}
}

void path_probe(struct path *path)
{
	path->probe_due = true;
	send_what_is_due(path);
}

static void on_probe(struct path *path, const struct probe *probe)
{
	uint64_t now_ns = clock_now_ns();

	if (!probe->is_echo) {
		path->echo = *probe;
		path->echo.is_echo = true;
		send_what_is_due(path);
	} else if (probe->round <= path->bundle->round && probe->sent_ns <= now_ns) {
		path->answered = MAX(path->answered, probe->round);
		path->round_trip_ns = now_ns - probe->sent_ns;
	}
}

static void on_message(void *arg, struct bytes message)
{
	struct path *path = arg;
	const struct bundle *bundle = path->bundle;
	struct probe probe;

	path->bytes_received += message.size;
	if (bundle->session != 0 && fixed_decode(message, &probe, sizeof(probe)) == 0 &&
	    probe.lane == PROBE_LANE) {
		on_probe(path, &probe);
	} else {
		bundle->handlers->frame(bundle->arg, message);
	}
}

static void on_writable(void *arg)
{
	struct path *path = arg;
	const struct bundle *bundle = path->bundle;

	path->blocked = false;
	send_what_is_due(path);
	if (bundle->active == path) {
		bundle->handlers->ready(bundle->arg, false);
	}
}

static void on_closed(void *arg, int code, const char *reason)
{
	struct path *path = arg;

	if (code == EMSGSIZE) {
		path->bundle->handlers->broken(path->bundle->arg, reason);
	} else {
		bundle_lose(path, reason);
	}
}

void path_attach(struct path *path, struct connection *connection)
{
	static const struct connection_handlers handlers = {
		.message = on_message,
		.writable = on_writable,
		.closed = on_closed,
	};

	talloc_free(path->connection);
	TALLOC_FREE(path->dial);
	connection->handlers = &handlers;
	connection->arg = path;
	path->connection = talloc_steal(path, connection);
	path->blocked = path->probe_due = false;
	path->echo.is_echo = false;
	path->answered = path->sound_since = path->bundle->round;
	path->lagging = 0;
	path->round_trip_ns = 0;
}
