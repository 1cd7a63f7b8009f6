#include "server/clients/client.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/log.h"
#include "common/stream.h"
#include "server/clients/intake.h"
#include "server/clients/outbox.h"

/* tevent reports a hang-up only to those who read, so a client at a gate is checked this often. */
#define HANG_UP_CHECK_MS 100

/* Its request is not refused, since smbd could take that for the death of a process. */
static void name_limit(struct client *client, const struct gate *gate)
{
	static struct log_limit limit;

	if (client->has_waited ||
	    (gate != &client->requests.gate && gate != &client->budget->requests) ||
	    !log_limit_allows(&limit)) {
		return;
	}
	client->has_waited = true;
	if (gate == &client->requests.gate) {
		log_notice("The client with pid %d has to wait: at most %d requests, of %d MiB in "
			   "all, may await their answer",
			   client->pid, LOAD_MAX_REQUESTS, LOAD_MAX_MIB);
	} else {
		log_notice("The client with pid %d has to wait: the pending requests of all "
			   "clients may take up %d MiB",
			   client->pid, LOAD_ALL_MIB);
	}
}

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
	client->idle_reviews = 0;
	gate = client->handlers->packet(client->arg, client, &packet);
	if (gate != NULL) {
		name_limit(client, gate);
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

static void on_closed(void *arg, int code, const char *reason)
{
	static struct log_limit limit;
	struct client *client = arg;

	if (code != 0 && code != ECONNRESET && log_limit_allows(&limit)) {
		log_warning("Disconnected the client with pid %d: %s%s", client->pid, reason,
			    code == EMSGSIZE ? " (\"packet size\")" : "");
	}
	client->handlers->gone(client->arg, client);
	talloc_free(client);
}

void client_drop(struct client *client, const char *reason)
{
	stream_abort(client->stream, ECONNABORTED, reason);
}

static int client_destructor(struct client *client)
{
	list_remove(&client->waiter.link);
	list_remove(&client->link);
	outbox_close(client);
	intake_close(client);
	return 0;
}

int client_start_budget(TALLOC_CTX *mem_ctx, struct timers *timers, const struct limits *limits,
			struct budget *budget)
{
	*budget = (struct budget){ .limits = limits };
	list_init(&budget->clients);
	gate_init(&budget->requests);
	return outbox_start_budget(mem_ctx, timers, budget) == 0
		       ? intake_start_budget(mem_ctx, timers, budget)
		       : ENOMEM;
}

struct client *client_new(TALLOC_CTX *mem_ctx, struct timers *timers, struct poller *poller,
			  struct budget *budget, int fd, const struct client_handlers *handlers,
			  void *arg)
{
	static const struct stream_handlers stream_handlers = {
		.packet = on_packet,
		.drained = outbox_on_drained,
		.room = intake_on_room,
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
		.budget = budget,
		.handlers = handlers,
		.arg = arg,
		.waiter = { .wake = on_woken, .arg = client },
	};
	gate_init(&client->requests.gate);
	gate_init(&client->pushes);
	list_init(&client->notifications);
	list_init(&client->registrations);
	client->hang_up_check = timer_new(client, timers, on_hang_up_check, client);
	client->stream = stream_new(client, timers_events(timers), fd, budget->limits->packet_size,
				    &stream_handlers, client);
	if (outbox_open(client, timers) != 0 || client->hang_up_check == NULL ||
	    client->stream == NULL) {
		talloc_free(client);
		return NULL;
	}
	stream_use_poller(client->stream, poller);
	list_append(&budget->clients, &client->link);
	talloc_set_destructor(client, client_destructor);
	return client;
}
