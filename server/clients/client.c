#include "server/clients/client.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/log.h"
#include "common/stream.h"

/* The gate closes above the client's mark, as a rule HIGH_WATER, and opens a STEP below it. */
#define HIGH_WATER MIB
#define STEP (512 * KIB)

/* A client whose socket takes nothing for this long has stopped reading. */
#define STALL_MS 1000
#define STALLED_LIMIT (64 * MIB)

/* Senders overshoot a closed gate only by what is in flight, so a reader never gets here. */
#define HARD_LIMIT (512 * MIB)

/* A client with this many waits; a refusal could be taken for the death of a process. */
#define MAX_REQUESTS 4096

/* tevent reports a hang-up only to those who read, so a client at a gate is checked this often. */
#define HANG_UP_CHECK_MS 100

static bool on_packet(void *arg, struct bytes bytes)
{
	struct client *client = arg;
	struct packet packet;
	struct error error;
	struct gate *gate;

	if (packet_decode(bytes, &packet, &error) != 0) {
		client_drop(client, error.text);
		return true;
	}
	gate = client->handlers->packet(client->arg, client, &packet);
	if (gate != NULL) {
		gate_wait(gate, &client->waiter);
		if (!client->hung_up && !timer_is_running(client->hang_up_check)) {
			timer_start(client->hang_up_check, HANG_UP_CHECK_MS);
		}
	}
	return gate == NULL;
}

static void on_woken(void *arg)
{
	struct client *client = arg;

	stream_resume(client->stream);
}

static void on_hang_up_check(void *arg)
{
	struct client *client = arg;

	if (stream_hung_up(client->stream)) {
		client->hung_up = true;
		list_remove(&client->waiter.link);
		stream_resume(client->stream);
	} else if (list_is_linked(&client->waiter.link)) {
		timer_start(client->hang_up_check, HANG_UP_CHECK_MS);
	}
}

static void on_drained(void *arg)
{
	struct client *client = arg;
	size_t queued = stream_queued(client->stream);

	if (client->stalled) {
		/* Senders are not to wait for all that has piled up meanwhile. */
		client->stalled = false;
		client->mark = MAX(queued, HIGH_WATER);
	}
	if (queued + STEP <= client->mark) {
		client->mark = MAX(queued + STEP, HIGH_WATER);
		timer_stop(client->stall);
		gate_open(&client->output);
	} else if (client->output.closed) {
		timer_start(client->stall, STALL_MS);
	}
}

static void on_stall(void *arg)
{
	struct client *client = arg;

	/* The kernel calls a socket writable only when it is nearly empty, so ask it directly. */
	if (stream_flush(client->stream) == 0) {
		client->stalled = true;
		gate_open(&client->output);
	}
}

static void on_closed(void *arg, int code, const char *reason)
{
	static struct log_limit limit;
	struct client *client = arg;

	if (code != 0 && code != ECONNRESET && log_limit_allows(&limit)) {
		log_warning("Disconnected the client with pid %d: %s", client->pid, reason);
	}
	client->handlers->gone(client->arg, client);
	talloc_free(client);
}

void client_begin_request(struct client *client)
{
	client->requests.closed |= ++client->request_count >= MAX_REQUESTS;
}

void client_end_request(struct client *client)
{
	if (--client->request_count <= MAX_REQUESTS / 2) {
		gate_open(&client->requests);
	}
}

void client_drop(struct client *client, const char *reason)
{
	stream_abort(client->stream, ECONNABORTED, reason);
}

void client_send(struct client *client, const struct encoded_packet *packet)
{
	size_t queued = stream_queued(client->stream) + packet->size;

	if (client->stalled && queued > STALLED_LIMIT) {
		client_drop(client, "it has stopped reading, and 64 MiB wait for it");
	} else if (queued > HARD_LIMIT) {
		client_drop(client, "512 MiB wait for it");
	}
	stream_write(client->stream, packet->iov, packet->count);
	if (stream_queued(client->stream) > client->mark && !client->stalled &&
	    !client->output.closed) {
		client->output.closed = true;
		timer_start(client->stall, STALL_MS);
	}
}

static int client_destructor(struct client *client)
{
	list_remove(&client->waiter.link);
	gate_open(&client->output);
	return 0;
}

struct client *client_new(TALLOC_CTX *mem_ctx, struct timers *timers, struct poller *poller, int fd,
			  const struct client_handlers *handlers, void *arg)
{
	static const struct stream_handlers stream_handlers = {
		.packet = on_packet,
		.drained = on_drained,
		.closed = on_closed,
	};
	struct client *client = talloc(mem_ctx, struct client);
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);

	if (client == NULL || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
		talloc_free(client);
		close(fd);
		return NULL;
	}
	*client = (struct client){
		.pid = peer.pid,
		.fd = fd,
		.handlers = handlers,
		.arg = arg,
		.mark = HIGH_WATER,
		.waiter = { .wake = on_woken, .arg = client },
	};
	gate_init(&client->output);
	gate_init(&client->requests);
	gate_init(&client->pushes);
	list_init(&client->notifications);
	client->stall = timer_new(client, timers, on_stall, client);
	client->hang_up_check = timer_new(client, timers, on_hang_up_check, client);
	client->stream = stream_new(client, timers_events(timers), fd, CTDB_MAX_PACKET,
				    &stream_handlers, client);
	if (client->stall == NULL || client->hang_up_check == NULL || client->stream == NULL) {
		talloc_free(client);
		return NULL;
	}
	stream_use_poller(client->stream, poller);
	talloc_set_destructor(client, client_destructor);
	return client;
}
