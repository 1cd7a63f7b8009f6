#include "server/clients/clients.h"

#include <errno.h>

#include "common/log.h"
#include "common/unix_socket.h"
#include "server/clients/controls.h"
#include "server/clients/delivery.h"
#include "server/clients/door.h"
#include "server/clients/notify.h"
#include "server/clients/router.h"
#include "server/clients/writes.h"
#include "server/failover/tickles/tickles.h"

#define LEADER_INTERVAL_MS 1000

struct clients {
	struct service service; /* First, so that it is a talloc pointer too. */
	struct router *router;
	struct timer *leader_tick;
	struct door *door;
	TALLOC_CTX *connections;
	struct unix_listener *listener;
};

static struct gate *on_packet(void *arg, struct client *client, const struct packet *packet)
{
	struct clients *clients = arg;

	return router_submit(clients->router, client, *packet);
}

static void on_gone(void *arg, struct client *client)
{
	struct clients *clients = arg;

	clients->service.node.counters->num_clients--;
	tickles_close_all(clients->service.node.failover->tickles, client->tickles);
	list_for_each(link, &client->notifications) {
		const struct notification *notification = notification_of(link);

		router_send_message(clients->router, CTDB_BROADCAST_CONNECTED, notification->srvid,
				    bytes_of(notification->data, notification->size));
	}
}

static void on_accept(void *arg, int fd, UNUSED const struct sockaddr *from)
{
	static const struct client_handlers handlers = { .packet = on_packet, .gone = on_gone };
	static struct log_limit limit;
	struct clients *clients = arg;
	struct service *service = &clients->service;
	struct client *client;
	struct error ignored;

	if (!door_admits(clients->door, fd)) {
		return;
	}
	client = client_new(clients->connections, service->node.timers, service->node.poller,
			    &service->budget, fd, &handlers, clients);
	if (client == NULL || registry_add(service->pids, client->pid, client, &ignored) != 0) {
		if (log_limit_allows(&limit)) {
			log_error("Refused a client: out of memory");
		}
		talloc_free(client);
		return;
	}
	service->node.counters->num_clients++;
}

static void on_leader_tick(void *arg)
{
	struct clients *clients = arg;

	deliver_leader(&clients->service, NULL);
	timer_start(clients->leader_tick, LEADER_INTERVAL_MS);
}

static void on_members_changed(void *arg, bool new_view)
{
	struct clients *clients = arg;

	router_review(clients->router);
	if (new_view) {
		clients_tell(clients, CTDB_SRVID_RECONFIGURE, bytes_of(NULL, 0));
		deliver_leader(&clients->service, NULL);
	}
}

static void on_databases_settled(void *arg)
{
	struct clients *clients = arg;

	writes_on_settled(&clients->service);
	router_review(clients->router);
}

/* `ctdb shutdown` returns when its connection closes, and a new daemon may start right then. */
static int clients_destructor(struct clients *clients)
{
	talloc_free(clients->listener);
	databases_watch(clients->service.node.databases, NULL, NULL);
	talloc_free(clients->door);
	talloc_free(clients->router);
	talloc_free(clients->connections);
	talloc_free(clients->service.write_memory);
	return 0;
}

static int assemble(struct clients *clients)
{
	struct service *service = &clients->service;
	const struct clients_settings *node = &service->node;

	service->pnn = links_self(node->links);
	list_init(&service->writes);
	list_init(&service->restores);
	service->write_memory = talloc_named_const(clients, 0, "writes");
	service->history = history_new(clients, node->timers, node->tunables, node->counters);
	service->srvids = registry_new(clients);
	service->tunnels = registry_new(clients);
	service->pids = registry_new(clients);
	clients->door = door_new(clients, service);
	clients->router = router_new(clients, service);
	clients->leader_tick = timer_new(clients, node->timers, on_leader_tick, clients);
	clients->connections = talloc_named_const(clients, 0, "connections");
	if (service->history == NULL || service->srvids == NULL || service->tunnels == NULL ||
	    service->pids == NULL || clients->router == NULL || clients->leader_tick == NULL ||
	    clients->connections == NULL || service->write_memory == NULL ||
	    clients->door == NULL ||
	    client_start_budget(clients, node->timers, &node->config->limits, &service->budget) !=
		    0) {
		return ENOMEM;
	}
	timer_start(clients->leader_tick, LEADER_INTERVAL_MS);
	databases_watch(node->databases, on_databases_settled, clients);
	return members_watch(node->members, clients, on_members_changed, clients);
}

int clients_new(TALLOC_CTX *mem_ctx, const char *path, const struct clients_settings *settings,
		struct clients **clients, struct error *error)
{
	struct clients *c = talloc_zero(mem_ctx, struct clients);
	int ret;

	if (c == NULL) {
		return error_no_memory(error);
	}
	c->service.node = *settings;
	talloc_set_destructor(c, clients_destructor);
	ret = assemble(c) == 0
		      ? unix_listen(c, settings->timers, path, on_accept, c, &c->listener, error)
		      : error_no_memory(error);
	if (ret != 0) {
		talloc_free(c);
		return ret;
	}
	unix_listener_hold(c->listener, true);
	*clients = c;
	return 0;
}

void clients_open(struct clients *clients)
{
	unix_listener_hold(clients->listener, false);
}

void clients_tell(struct clients *clients, uint64_t srvid, struct bytes data)
{
	deliver_message(&clients->service, srvid, data);
}

struct bytes clients_metrics(TALLOC_CTX *mem_ctx, const struct clients *clients)
{
	return metrics_report(mem_ctx, &clients->service);
}
