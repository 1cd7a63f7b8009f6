#include "server/link/ports.h"

#include "common/log.h"

#define RETRY_MS 1000

struct slot {
	struct port port;
	struct ports *ports;
};

struct ports {
	struct endpoint model;
	struct link_kinds kinds;
	struct secure_settings security;
	struct slot slots[MAX_PATHS];
	unsigned count;
	struct timer *retry;
};

static bool on_accept(void *arg, struct connection *connection)
{
	const struct slot *slot = arg;
	const struct ports *ports = slot->ports;

	connection->path = slot - ports->slots;
	return ports->model.accept(ports->model.arg, connection);
}

static int listen_on(struct slot *slot)
{
	struct port *port = &slot->port;
	struct endpoint settings = slot->ports->model;

	settings.local = port->local;
	settings.accept = on_accept;
	settings.arg = slot;
	return secure_listen(slot->ports, port->transport, &settings, &slot->ports->security,
			     &port->endpoint, &port->problem);
}

static struct slot *slot_for(struct ports *ports, unsigned rank, unsigned network,
			     const union address *address)
{
	struct slot *slot = &ports->slots[rank * MAX_NETWORKS + network];

	*slot = (struct slot){
		.port = { transport_of(ports->kinds.kinds[rank]), network, *address },
		.ports = ports,
	};
	ports->count++;
	return slot;
}

static void do_without(struct slot *slot)
{
	log_warning("Going on without %s: %s", slot->port.transport->name, slot->port.problem.text);
	timer_start(slot->ports->retry, RETRY_MS);
}

static void on_retry(void *arg)
{
	struct ports *ports = arg;

	for (unsigned path = 0; path < MAX_PATHS; path++) {
		const struct port *port = ports_at(ports, path);

		if (port == NULL || port->endpoint != NULL) {
			continue;
		}
		if (listen_on(&ports->slots[path]) == 0) {
			log_notice("Listening on %s over %s", address_host_port(&port->local).text,
				   port->transport->name);
		} else {
			timer_start(ports->retry, RETRY_MS);
		}
	}
}

static void close_all(struct ports *ports)
{
	for (unsigned path = 0; path < MAX_PATHS; path++) {
		talloc_free(ports->slots[path].port.endpoint);
		ports->slots[path] = (struct slot){ 0 };
	}
	ports->count = 0;
}

int ports_open(struct ports *ports, const union address *first, struct error *error)
{
	struct slot *missing = NULL;

	for (unsigned rank = 0; rank < ports->kinds.count; rank++) {
		struct slot *slot = slot_for(ports, rank, 0, first);
		int ret = listen_on(slot);

		if (ret == ENODEV && missing == NULL && ports->kinds.count > 1) {
			missing = slot;
		} else if (ret != 0) {
			*error = slot->port.problem;
			close_all(ports);
			return ret;
		}
	}
	if (missing != NULL) {
		do_without(missing);
	}
	return 0;
}

void ports_add(struct ports *ports, unsigned network, const union address *address)
{
	const struct port *known = ports_at(ports, network);

	if (known != NULL && !address_equal(&known->local, address)) {
		log_warning("This node keeps its address %s until it is restarted",
			    address_host_port(&known->local).text);
	}
	for (unsigned rank = 0; known == NULL && rank < ports->kinds.count; rank++) {
		struct slot *slot = slot_for(ports, rank, network, address);

		if (listen_on(slot) != 0) {
			do_without(slot);
		}
	}
}

const struct port *ports_at(const struct ports *ports, unsigned path)
{
	return ports->slots[path].ports != NULL ? &ports->slots[path].port : NULL;
}

unsigned ports_count(const struct ports *ports)
{
	return ports->count;
}

int ports_dial(TALLOC_CTX *mem_ctx, const struct ports *ports, unsigned path,
	       const union address *peer, struct connection **connection, struct error *error)
{
	struct endpoint *endpoint = ports_at(ports, path)->endpoint;
	int ret = endpoint->transport->dial(mem_ctx, endpoint, peer, connection, error);

	if (ret == 0) {
		(*connection)->path = path;
	}
	return ret;
}

struct ports *ports_new(TALLOC_CTX *mem_ctx, const struct endpoint *model,
			const struct link_kinds *kinds, const struct secure_settings *security)
{
	struct ports *ports = talloc_zero(mem_ctx, struct ports);

	if (ports == NULL) {
		return NULL;
	}
	ports->model = *model;
	ports->kinds = *kinds;
	ports->security = *security;
	ports->retry = timer_new(ports, model->timers, on_retry, ports);
	if (ports->retry == NULL) {
		TALLOC_FREE(ports);
	}
	return ports;
}
