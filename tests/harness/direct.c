/* One connection to each peer, over one of the daemon's transports. The lower address dials. */
#include "tests/harness/fabric.h"

#include <errno.h>
#include <string.h>

#define REDIAL_MS 100
#define ATTEMPT_MS 5000

struct line {
	struct endpoint *endpoint;
	struct peer *peer;
	struct connection *connection;
	bool established;
	struct timer *retry;
};

static int line_send(void *arg, struct bytes message)
{
	struct line *line = arg;
	struct iovec iov = iov_of(message.data, message.size);

	return line->established ? line->connection->transport->send(line->connection, &iov, 1)
				 : ENOTCONN;
}

static void on_established(void *arg)
{
	struct line *line = arg;

	line->established = true;
	peer_on_writable(line->peer);
}

static void on_message(void *arg, struct bytes message)
{
	peer_on_message(((struct line *)arg)->peer, message);
}

static void on_writable(void *arg)
{
	peer_on_writable(((struct line *)arg)->peer);
}

static void on_closed(void *arg, UNUSED int code, const char *reason)
{
	struct line *line = arg;

	peer_on_closed(line->peer, reason);
	TALLOC_FREE(line->connection);
	line->established = false;
	timer_start(line->retry, REDIAL_MS);
}

static void adopt(struct line *line, struct connection *connection)
{
	static const struct connection_handlers handlers = {
		.established = on_established,
		.message = on_message,
		.writable = on_writable,
		.closed = on_closed,
	};

	connection->handlers = &handlers;
	connection->arg = line;
	line->connection = talloc_steal(line, connection);
	timer_start(line->retry, ATTEMPT_MS);
}

static bool is_lower(const union address *a, const union address *b)
{
	return strcmp(address_host(a).text, address_host(b).text) < 0;
}

static void on_retry(void *arg)
{
	struct line *line = arg;
	struct endpoint *endpoint = line->endpoint;
	union address to = address_with_port(&line->peer->address, address_port(&endpoint->local));
	struct connection *connection;
	struct error error;
	int ret;

	if (line->peer->state != PEER_AWAITED) {
		return;
	}
	if (line->connection != NULL) {
		on_closed(line, ETIMEDOUT, "no answer");
	} else if (is_lower(&endpoint->local, &to)) {
		ret = endpoint->transport->dial(line, endpoint, &to, &connection, &error);
		if (ret == 0) {
			adopt(line, connection);
		} else {
			on_closed(line, ret, error.text);
		}
	}
}

static bool on_accept(void *arg, struct connection *connection)
{
	const struct fabric *fabric = arg;

	for (size_t i = 0; i < fabric->count; i++) {
		const struct peer *peer = fabric->peers[i];
		struct line *line = peer->channel.arg;

		if (address_same_host(&peer->address, &connection->peer) &&
		    peer->state == PEER_AWAITED && line->connection == NULL) {
			adopt(line, connection);
			return true;
		}
	}
	return false;
}

static int add_line(struct fabric *fabric, const struct options *options,
		    const union address *address, struct error *error)
{
	struct timers *timers = fabric->endpoint->timers;
	struct line *line = talloc_zero(fabric->endpoint, struct line);

	if (line == NULL) {
		return error_no_memory(error);
	}
	line->endpoint = fabric->endpoint;
	line->retry = timer_new(line, timers, on_retry, line);
	line->peer = peer_new(line, timers_events(timers), options, address,
			      (struct channel){ line_send, line });
	if (line->retry == NULL || line->peer == NULL) {
		return error_system(error, "cannot prepare for %s", address_host(address).text);
	}
	fabric->peers[fabric->count++] = line->peer;
	timer_start(line->retry, 0);
	return 0;
}

static int find_local(const struct options *options, union address *local, struct error *error)
{
	size_t found = 0;

	if (options->local.any.sa_family != AF_UNSPEC) {
		*local = options->local;
		return options_has_host(options, local)
			       ? 0
			       : error_set(error, EINVAL, "--address %s is not among the hosts",
					   address_host(local).text);
	}
	for (size_t i = 0; i < talloc_array_length(options->hosts); i++) {
		if (address_is_local(&options->hosts[i])) {
			*local = options->hosts[i];
			found++;
		}
	}
	if (found == 0) {
		return error_set(error, EINVAL, "none of the addresses is this host's; add it");
	}
	if (found > 1) {
		return error_set(error, EINVAL,
				 "several of the addresses are this host's; choose with --address");
	}
	return 0;
}

int fabric_open_direct(struct fabric *fabric, struct timers *timers, const struct options *options,
		       struct error *error)
{
	const struct transport *transport = options->via == VIA_IB ? &ib_transport : &tcp_transport;
	struct endpoint settings = {
		.timers = timers,
		.max_message = TRANSPORT_MAX_MESSAGE,
		.accept = on_accept,
		.arg = fabric,
	};
	int ret = find_local(options, &fabric->local, error);

	if (ret != 0) {
		return ret;
	}
	settings.local = address_with_port(&fabric->local, options->port);
	ret = transport->listen(fabric, &settings, &fabric->endpoint, error);
	for (size_t i = 0; ret == 0 && i < talloc_array_length(options->hosts); i++) {
		if (!address_same_host(&options->hosts[i], &fabric->local)) {
			ret = add_line(fabric, options, &options->hosts[i], error);
		}
	}
	return ret;
}
