#include "server/clients/clients.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/acceptor.h"
#include "common/log.h"
#include "server/clients/delivery.h"
#include "server/clients/notify.h"
#include "server/clients/router.h"
#include "server/clients/writes.h"

#define LEADER_INTERVAL_MS 1000

struct clients {
	struct service service; /* First, so that it is a talloc pointer too. */
	struct router *router;
	struct timer *leader_tick;
	TALLOC_CTX *connections;
	struct sockaddr_un address;
	bool bound;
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
	list_for_each(link, &client->notifications) {
		const struct notification *notification = notification_of(link);

		router_send_message(clients->router, CTDB_BROADCAST_CONNECTED, notification->srvid,
				    bytes_of(notification->data, notification->size));
	}
}

static void on_accept(void *arg, int fd, UNUSED const struct sockaddr *from)
{
	static const struct client_handlers handlers = { .packet = on_packet, .gone = on_gone };
	struct clients *clients = arg;
	struct service *service = &clients->service;
	struct client *client = client_new(clients->connections, service->node.timers,
					   service->node.poller, fd, &handlers, clients);

	if (client == NULL || registry_add(service->pids, client->pid, client) != 0) {
		log_error("Refused a client: out of memory");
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
		router_send_message(clients->router, clients->service.pnn, CTDB_SRVID_RECONFIGURE,
				    bytes_of(NULL, 0));
		deliver_leader(&clients->service, NULL);
	}
}

static void on_databases_settled(void *arg)
{
	struct clients *clients = arg;

	writes_on_settled(&clients->service);
	router_review(clients->router);
}

/* Removes what a crashed daemon has left behind, and nothing else. */
static int clear_path(const struct sockaddr_un *address, struct error *error)
{
	const char *path = address->sun_path;
	struct stat info;
	bool dead;
	int fd;

	if (lstat(path, &info) != 0) {
		return 0;
	}
	if (!S_ISSOCK(info.st_mode)) {
		return error_set(error, EEXIST, "%s exists and is not a socket", path);
	}
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	dead = connect(fd, (const struct sockaddr *)address, sizeof(*address)) != 0 &&
	       errno == ECONNREFUSED;
	close(fd);
	if (!dead) {
		return error_set(error, EADDRINUSE, "another daemon is listening on %s", path);
	}
	return unlink(path) == 0 ? 0 : error_system(error, "cannot remove %s", path);
}

static int listen_on(struct clients *clients, const char *path, struct error *error)
{
	struct sockaddr_un *address = &clients->address;
	mode_t mask;
	int fd, ret;

	if (strlen(path) >= sizeof(address->sun_path)) {
		return error_set(error, ENAMETOOLONG, "the socket path %s is longer than %zu bytes",
				 path, sizeof(address->sun_path) - 1);
	}
	address->sun_family = AF_UNIX;
	snprintf(address->sun_path, sizeof(address->sun_path), "%s", path);
	ret = clear_path(address, error);
	if (ret != 0) {
		return ret;
	}
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	mask = umask(0077);
	clients->bound = fd >= 0 && bind(fd, (struct sockaddr *)address, sizeof(*address)) == 0;
	umask(mask);
	if (!clients->bound) {
		ret = error_system(error, "cannot create the socket %s", path);
		close(fd);
		return ret;
	}
	if (acceptor_new(clients, clients->service.node.timers, fd, on_accept, clients) == NULL) {
		return error_system(error, "cannot listen on %s", path);
	}
	return 0;
}

/* `ctdb shutdown` returns when its connection closes, and a new daemon may start right then. */
static int clients_destructor(struct clients *clients)
{
	if (clients->bound) {
		unlink(clients->address.sun_path);
	}
	databases_watch(clients->service.node.databases, NULL, NULL);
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
	clients->router = router_new(clients, service);
	clients->leader_tick = timer_new(clients, node->timers, on_leader_tick, clients);
	clients->connections = talloc_named_const(clients, 0, "connections");
	if (service->history == NULL || service->srvids == NULL || service->tunnels == NULL ||
	    service->pids == NULL || clients->router == NULL || clients->leader_tick == NULL ||
	    clients->connections == NULL || service->write_memory == NULL) {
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
	ret = assemble(c) == 0 ? listen_on(c, path, error) : error_no_memory(error);
	if (ret != 0) {
		talloc_free(c);
		return ret;
	}
	*clients = c;
	return 0;
}

void clients_begin_shutdown(struct clients *clients)
{
	clients->service.shutting_down = true;
}
