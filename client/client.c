/* The connection: packets out, packets in, and its end. */
#include "client/internal.h"

#include <errno.h>

#include "common/map.h"
#include "common/stream.h"
#include "common/timer.h"

static bool on_packet(void *arg, struct bytes bytes)
{
	struct ctdb_client *client = arg;
	struct packet packet;
	struct error error;

	if (packet_decode(bytes, &packet, &error) != 0) {
		stream_abort(client->stream, EBADMSG, error.text);
	} else if (packet.operation == CTDB_REQ_MESSAGE) {
		listeners_on_message(client, &packet);
	} else if (packet.operation == CTDB_REPLY_CONTROL || packet.operation == CTDB_REPLY_CALL ||
		   packet.operation == CTDB_REPLY_ERROR) {
		controls_on_reply(client, &packet);
	} else if (packet.operation == CTDB_REQ_TUNNEL) {
		listeners_on_tunnel(client, &packet);
	}
	return true;
}

static void on_drained(void *arg)
{
	struct ctdb_client *client = arg;

	if (client->drained != NULL) {
		client->drained(client->drained_arg);
	}
}

static void on_closed(void *arg, UNUSED int code, const char *reason)
{
	struct ctdb_client *client = arg;
	struct error loss; /* Outlives the client, which the callback may free. */

	error_format(&loss, "lost the connection to ctdbd at %s: %s", client->socket, reason);
	client->loss = loss;
	TALLOC_FREE(client->stream);
	jobs_fail_all(client, NULL, ENOTCONN, loss.text);
	controls_fail_all(client, ENOTCONN, loss.text);
	if (client->disconnected != NULL) {
		client->disconnected(client->disconnected_arg, loss.text);
	}
}

static const struct stream_handlers stream_handlers = {
	.packet = on_packet,
	.drained = on_drained,
	.closed = on_closed,
};

static int client_destructor(struct ctdb_client *client)
{
	databases_close_all(client);
	jobs_fail_all(client, NULL, ECANCELED, "the client was freed");
	controls_fail_all(client, ECANCELED, "the client was freed");
	listeners_detach_all(client);
	return 0;
}

struct ctdb_client *client_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev)
{
	struct ctdb_client *client = talloc_zero(mem_ctx, struct ctdb_client);

	if (client == NULL) {
		return NULL;
	}
	client->ev = ev;
	client->pnn = CTDB_UNKNOWN_PNN;
	list_init(&client->controls);
	list_init(&client->listeners);
	list_init(&client->databases);
	list_init(&client->jobs);
	client->controls_by_reqid = map_new(client);
	client->srvids = map_new(client);
	client->tunnels = map_new(client);
	client->timers = timers_new(client, ev);
	if (client->controls_by_reqid == NULL || client->srvids == NULL ||
	    client->tunnels == NULL || client->timers == NULL) {
		int code = client->timers == NULL ? errno : ENOMEM;

		talloc_free(client);
		errno = code;
		return NULL;
	}
	talloc_set_destructor(client, client_destructor);
	return client;
}

int client_attach(struct ctdb_client *client, int fd)
{
	client->stream =
		stream_new(client, client->ev, fd, CTDB_MAX_PACKET, &stream_handlers, client);
	return client->stream != NULL ? 0 : ENOMEM;
}

int client_write(struct ctdb_client *client, const struct packet *packet)
{
	struct encoded_packet encoded;

	if (client->stream == NULL) {
		return ENOTCONN;
	}
	packet_encode(packet, &encoded);
	if (packet->data.size > CTDB_MAX_PACKET || encoded.size > CTDB_MAX_PACKET) {
		return EMSGSIZE;
	}
	stream_write(client->stream, encoded.iov, encoded.count);
	return 0;
}

uint32_t ctdb_pnn(const struct ctdb_client *client)
{
	return client->pnn;
}

void ctdb_set_timeout(struct ctdb_client *client, uint64_t timeout_ms)
{
	client->timeout_ms = timeout_ms;
}

void ctdb_on_disconnect(struct ctdb_client *client, ctdb_disconnect_fn fn, void *arg)
{
	client->disconnected = fn;
	client->disconnected_arg = arg;
}

size_t ctdb_queued(const struct ctdb_client *client)
{
	return client->stream != NULL ? stream_queued(client->stream) : 0;
}

void ctdb_on_drained(struct ctdb_client *client, ctdb_drained_fn fn, void *arg)
{
	client->drained = fn;
	client->drained_arg = arg;
}

void ctdb_on_progress(struct ctdb_client *client, ctdb_progress_fn fn, void *arg)
{
	client->progressed = fn;
	client->progressed_arg = arg;
}

void client_progress(const struct ctdb_client *client, const char *step, size_t done, size_t total)
{
	if (client->progressed != NULL) {
		client->progressed(client->progressed_arg, step, done, total);
	}
}
