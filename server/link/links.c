#include "server/link/links.h"

#include <errno.h>

#include "common/list.h"
#include "common/log.h"
#include "common/random.h"
#include "common/whoami.h"
#include "server/link/lobby.h"
#include "server/link/peer.h"
#include "server/link/session.h"

/* Two in each KeepaliveInterval, so that a silent node is given up soon after its time. */
#define KEEPALIVES_PER_INTERVAL 2

struct watcher {
	struct list link;
	const struct links_handlers *handlers;
	void *arg;
};

struct links {
	struct links_settings settings;
	struct lobby *lobby;
	struct identity self;
	struct peer *peers[MAX_NODES];
	struct list watchers;
	struct timer *keepalive;
	uint64_t keepalive_ms;
	struct log_limit strangers;
	bool started;
};

static struct watcher *watcher_of(struct list *link)
{
	return list_entry(link, struct watcher, link);
}

static int on_terms(void *arg, uint32_t pnn, uint64_t incarnation, struct bytes terms,
		    struct error *error)
{
	struct links *links = arg;

	list_for_each(link, &links->watchers) {
		const struct watcher *watcher = watcher_of(link);

		if (watcher->handlers->terms != NULL) {
			return watcher->handlers->terms(watcher->arg, pnn, incarnation, terms,
							error);
		}
	}
	return 0;
}

static void on_connected(void *arg, uint32_t pnn)
{
	struct links *links = arg;

	list_for_each(link, &links->watchers) {
		const struct watcher *watcher = watcher_of(link);

		if (watcher->handlers->connected != NULL) {
			watcher->handlers->connected(watcher->arg, pnn);
		}
	}
}

static void on_changed(void *arg, uint32_t pnn, bool up)
{
	struct links *links = arg;

	list_for_each(link, &links->watchers) {
		const struct watcher *watcher = watcher_of(link);

		if (watcher->handlers->changed != NULL) {
			watcher->handlers->changed(watcher->arg, pnn, up);
		}
	}
}

static int on_packet(void *arg, uint32_t pnn, enum lane lane, struct bytes packet,
		     struct error *error)
{
	struct links *links = arg;

	list_for_each(link, &links->watchers) {
		const struct watcher *watcher = watcher_of(link);

		if (watcher->handlers->packet[lane] != NULL) {
			return watcher->handlers->packet[lane](watcher->arg, pnn, packet, error);
		}
	}
	return error_set(error, EPROTO, "it sends on the unused lane %d", lane);
}

static void on_room(void *arg, uint32_t pnn, enum lane lane)
{
	struct links *links = arg;

	list_for_each(link, &links->watchers) {
		const struct watcher *watcher = watcher_of(link);

		if (watcher->handlers->room != NULL) {
			watcher->handlers->room(watcher->arg, pnn, lane);
		}
	}
}

static struct peer *peer_of(const struct links *links, uint32_t pnn)
{
	return pnn < MAX_NODES ? links->peers[pnn] : NULL;
}

static bool is_connected(void *arg, uint32_t pnn)
{
	return links_is_connected(arg, pnn);
}

static void on_moved(void *arg, uint32_t pnn)
{
	struct links *links = arg;

	list_for_each(link, &links->watchers) {
		const struct watcher *watcher = watcher_of(link);

		if (watcher->handlers->moved != NULL) {
			watcher->handlers->moved(watcher->arg);
		}
	}
	if (links->peers[pnn] != NULL && !peer_is_connected(links->peers[pnn])) {
		connector_restart(peer_connector(links->peers[pnn]));
	}
}

/* Counts the other nodes on `host`, and gives one of them: `preferred`, if it is there. */
static unsigned find_on_host(const struct links *links, const union address *host,
			     uint32_t preferred, struct connector **connector)
{
	unsigned count = 0;

	for (uint32_t pnn = 0; pnn < MAX_NODES; pnn++) {
		if (links->peers[pnn] != NULL && atlas_has_host(links->self.atlas, pnn, host) &&
		    (count++ == 0 || pnn == preferred)) {
			*connector = peer_connector(links->peers[pnn]);
		}
	}
	return count;
}

static void on_lobby_greeted(void *arg, const union address *host, struct handshake *handshake,
			     const struct greeting *hello)
{
	struct connector *connector = NULL;

	if (find_on_host(arg, host, hello->from_pnn, &connector) > 0) {
		connector_answer(connector, handshake, hello);
	} else {
		talloc_free(handshake);
	}
}

static bool expects(void *arg, const union address *host)
{
	struct links *links = arg;
	struct connector *connector = NULL;
	unsigned count = find_on_host(links, host, 0, &connector);

	if (count == 0 && links->started && log_limit_allows(&links->strangers)) {
		log_warning("Refused a connection from %s, which is not another node in the nodes "
			    "file",
			    address_host(host).text);
	}
	return count > 0;
}

static bool on_accept(void *arg, struct connection *connection)
{
	struct links *links = arg;
	struct connector *connector = NULL;
	unsigned count = find_on_host(links, &connection->peer, 0, &connector);

	/* Where a node dials several paths at once, one call is no sign that another is over. */
	if (count > 1 || (count == 1 && ports_count(links->self.ports) > 1)) {
		return lobby_accept(links->lobby, connection);
	}
	return count == 1 && connector_accept(connector, connection);
}

static uint64_t tunable(const struct links *links, enum tunable which)
{
	return MAX(links->settings.tunables->values[which], 1);
}

static void on_keepalive(void *arg)
{
	struct links *links = arg;
	uint64_t limit = tunable(links, TUNABLE_KEEPALIVE_LIMIT) * KEEPALIVES_PER_INTERVAL;

	timer_start(links->keepalive, links->keepalive_ms);
	for (uint32_t pnn = 0; pnn < MAX_NODES; pnn++) {
		if (links->peers[pnn] != NULL) {
			peer_keepalive(links->peers[pnn], limit);
		}
	}
}

void links_retune(struct links *links)
{
	uint64_t period_ms =
		tunable(links, TUNABLE_KEEPALIVE_INTERVAL) * 1000 / KEEPALIVES_PER_INTERVAL;

	if (period_ms != links->keepalive_ms) {
		links->keepalive_ms = period_ms;
		timer_start(links->keepalive, period_ms);
	}
}

static int listen_as(void *arg, const struct ctdb_node *node, struct error *error)
{
	struct links *links = arg;

	links->self.pnn = node->pnn;
	return ports_open(links->self.ports, &node->address, error);
}

static int listen_on_own_address(struct links *links, struct error *error)
{
	static const struct atlas_handlers handlers = { is_connected, on_moved };
	const struct links_settings *settings = &links->settings;
	int ret = whoami(settings->nodes, settings->node_address, listen_as, links, error);
	struct ctdb_node self;

	if (ret != 0) {
		return ret;
	}
	self = (struct ctdb_node){ links->self.pnn, 0, ports_at(links->self.ports, 0)->local };
	if (settings->nodes->names[self.pnn] != NULL && address_is_loopback(&self.address)) {
		log_warning("This node's name %s stands for %s, which no other machine can reach",
			    settings->nodes->names[self.pnn], address_host(&self.address).text);
	}
	links->self.atlas = atlas_new(links, settings->timers, &self, &handlers, links);
	return links->self.atlas != NULL ? 0 : error_no_memory(error);
}

static int tend_peers(struct links *links, struct error *error)
{
	static const struct peer_handlers handlers = {
		.terms = on_terms,
		.connected = on_connected,
		.changed = on_changed,
		.packet = on_packet,
		.room = on_room,
	};
	const struct ctdb_node_map *nodes = links_nodes(links);

	for (uint32_t pnn = 0; pnn < MAX_NODES; pnn++) {
		struct peer **peer = &links->peers[pnn];

		if (!nodes_has(nodes, pnn) || pnn == links->self.pnn) {
			links_give_up(links, pnn, "it has been deleted");
			TALLOC_FREE(*peer);
		} else if (*peer == NULL) {
			*peer = peer_new(links, &links->self, pnn, links->settings.counters,
					 &handlers, links);
			if (*peer == NULL) {
				return error_no_memory(error);
			}
		}
	}
	return 0;
}

int links_start(struct links *links, struct error *error)
{
	links->started = true;
	return tend_peers(links, error);
}

int links_set_nodes(struct links *links, const struct node_list *nodes, struct error *error)
{
	if (atlas_set(links->self.atlas, nodes) != 0) {
		return error_no_memory(error);
	}
	for (unsigned network = 1; network < MAX_NETWORKS; network++) {
		const struct addresses own =
			atlas_addresses(links->self.atlas, links->self.pnn, network);

		if (own.count > 0) {
			ports_add(links->self.ports, network, own.list);
		}
	}
	return links->started ? tend_peers(links, error) : 0;
}

const struct node_list *links_node_list(const struct links *links)
{
	return atlas_nodes(links->self.atlas);
}

const struct ctdb_node_map *links_nodes(const struct links *links)
{
	return links_node_list(links)->map;
}

int links_set_terms(struct links *links, struct bytes terms, struct error *error)
{
	void *copy;

	if (terms.size > GREETING_MAX_TERMS) {
		return error_set(error, E2BIG, "the settings are too long to tell other nodes");
	}
	copy = talloc_memdup(links, terms.data, terms.size);
	if (copy == NULL) {
		return error_no_memory(error);
	}
	talloc_free((void *)links->self.terms.data);
	links->self.terms = bytes_of(copy, terms.size);
	return 0;
}

void links_close(struct links *links)
{
	for (uint32_t pnn = 0; pnn < MAX_NODES; pnn++) {
		TALLOC_FREE(links->peers[pnn]);
	}
	TALLOC_FREE(links->lobby);
	TALLOC_FREE(links->self.ports);
}

static int links_destructor(struct links *links)
{
	links_close(links);
	list_for_each(link, &links->watchers) {
		list_remove(link);
	}
	return 0;
}

int links_new(TALLOC_CTX *mem_ctx, const struct links_settings *settings, struct links **links,
	      struct error *error)
{
	struct links *l = talloc_zero(mem_ctx, struct links);
	const struct endpoint model = {
		.poller = settings->poller,
		.timers = settings->timers,
		.max_message = FRAME_MAX_SIZE,
		.knocks = true,
		.accept = on_accept,
		.arg = l,
	};
	const struct secure_settings security = { settings->keyring, expects, l };
	int ret;

	if (l == NULL) {
		return error_no_memory(error);
	}
	l->settings = *settings;
	l->self = (struct identity){
		.timers = settings->timers,
		.incarnation = random_id(),
		.failure_timeout_ms = settings->failure_timeout_ms,
		.ports = ports_new(l, &model, &settings->kinds, &security),
	};
	list_init(&l->watchers);
	talloc_set_destructor(l, links_destructor);

	l->keepalive = timer_new(l, settings->timers, on_keepalive, l);
	l->lobby = lobby_new(l, settings->timers, on_lobby_greeted, l);
	ret = l->keepalive != NULL && l->lobby != NULL && l->self.ports != NULL
		      ? listen_on_own_address(l, error)
		      : error_no_memory(error);
	if (ret == 0) {
		ret = links_set_nodes(l, settings->nodes, error);
	}
	if (ret != 0) {
		talloc_free(l);
		return ret;
	}
	links_retune(l);
	*links = l;
	return 0;
}

static int watcher_destructor(struct watcher *watcher)
{
	list_remove(&watcher->link);
	return 0;
}

int links_watch(struct links *links, TALLOC_CTX *owner, const struct links_handlers *handlers,
		void *arg)
{
	struct watcher *watcher = talloc(owner, struct watcher);

	if (watcher == NULL) {
		return ENOMEM;
	}
	*watcher = (struct watcher){ .handlers = handlers, .arg = arg };
	list_append(&links->watchers, &watcher->link);
	talloc_set_destructor(watcher, watcher_destructor);
	return 0;
}

uint32_t links_self(const struct links *links)
{
	return links->self.pnn;
}

uint64_t links_incarnation(const struct links *links, uint32_t pnn)
{
	const struct peer *peer = peer_of(links, pnn);

	if (pnn == links->self.pnn) {
		return links->self.incarnation;
	}
	return peer != NULL ? peer_incarnation(peer) : 0;
}

bool links_is_connected(const struct links *links, uint32_t pnn)
{
	return peer_of(links, pnn) != NULL && peer_is_connected(links->peers[pnn]);
}

const char *links_problem(const struct links *links, uint32_t pnn)
{
	return peer_of(links, pnn) != NULL ? peer_problem(links->peers[pnn]) : "";
}

void links_hold(struct links *links, uint32_t pnn, bool held)
{
	if (peer_of(links, pnn) != NULL) {
		peer_hold(links->peers[pnn], held);
	}
}

void links_give_up(struct links *links, uint32_t pnn, const char *reason)
{
	if (peer_of(links, pnn) != NULL) {
		peer_give_up(links->peers[pnn], reason);
	}
}

void links_reconnect(struct links *links, uint32_t pnn, const char *reason)
{
	if (peer_of(links, pnn) != NULL) {
		peer_reconnect(links->peers[pnn], reason);
	}
}

void links_hurry(struct links *links)
{
	for (uint32_t pnn = 0; pnn < MAX_NODES; pnn++) {
		if (links->peers[pnn] != NULL) {
			peer_hurry(links->peers[pnn]);
		}
	}
}

bool links_send(struct links *links, uint32_t pnn, enum lane lane, const struct iovec *iov,
		int count)
{
	struct peer *peer = peer_of(links, pnn);

	return peer == NULL || peer_send(peer, lane, iov, count);
}

bool links_settle(struct links *links)
{
	bool settled = true;

	for (uint32_t pnn = 0; pnn < MAX_NODES; pnn++) {
		if (links->peers[pnn] != NULL) {
			settled &= peer_settle(links->peers[pnn]);
		}
	}
	return settled;
}

size_t links_backlog(const struct links *links, uint32_t pnn, enum lane lane)
{
	return links->peers[pnn] != NULL ? peer_backlog(links->peers[pnn], lane) : 0;
}

bool links_path(const struct links *links, uint32_t pnn, unsigned index, struct path_report *report)
{
	return links->peers[pnn] != NULL &&
	       bundle_report(peer_bundle(links->peers[pnn]), index, report);
}
