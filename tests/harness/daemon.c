/* Messages through the running daemons. A message does not name its sender, so the srvid does. */
#include "tests/harness/fabric.h"

#include <errno.h>

#include "client/client.h"

#define SRVID_BASE (CTDB_SRVID_TEST_RANGE | UINT64_C(0x48524E00000000))

struct route {
	struct ctdb_client *client;
	struct peer *peer;
	uint32_t pnn;
};

/* The port keeps simultaneous runs apart, as it does without a daemon. */
static uint64_t srvid_from(const struct options *options, uint32_t pnn)
{
	return SRVID_BASE | (uint64_t)options->port << 16 | pnn;
}

/* The sender's window is what bounds the client's queue. */
static int route_send(void *arg, struct bytes message)
{
	const struct route *route = arg;
	uint64_t srvid = srvid_from(route->peer->options, ctdb_pnn(route->client));

	return ctdb_post_message(route->client, route->pnn, srvid, message);
}

static void on_message(void *arg, UNUSED uint64_t srvid, struct bytes message)
{
	peer_on_message(arg, message);
}

static void on_disconnect(void *arg, const char *reason)
{
	const struct fabric *fabric = arg;
	struct error cause;

	error_format(&cause, "the local daemon is gone: %s", reason);
	for (size_t i = 0; i < fabric->count; i++) {
		peer_on_unreachable(fabric->peers[i], cause.text);
	}
}

static int add_route(struct fabric *fabric, struct ctdb_client *client, struct tevent_context *ev,
		     const struct options *options, const struct ctdb_node *node,
		     struct error *error)
{
	struct route *route = talloc(fabric, struct route);
	struct ctdb_listener *listener;

	if (route == NULL) {
		return error_no_memory(error);
	}
	*route = (struct route){ .client = client, .pnn = node->pnn };
	route->peer =
		peer_new(route, ev, options, &node->address, (struct channel){ route_send, route });
	if (route->peer == NULL) {
		return error_system(error, "cannot prepare for node %u", node->pnn);
	}
	if (node->flags & CTDB_NODE_DISCONNECTED) {
		peer_on_closed(route->peer, "its node was disconnected at the start");
	}
	fabric->peers[fabric->count++] = route->peer;
	return ctdb_listen(route, client, srvid_from(options, node->pnn), on_message, route->peer,
			   &listener, error);
}

static int fetch_nodes(struct ctdb_client *client, struct ctdb_node_map **map, struct error *error)
{
	const struct ctdb_request request = {
		.node = CTDB_CURRENT_NODE,
		.opcode = CTDB_CONTROL_GET_NODEMAP,
	};
	struct ctdb_reply *reply;
	int ret = ctdb_control(client, client, &request, &reply, error);

	if (ret != 0) {
		return ret;
	}
	if (reply->status != 0 || node_map_decode(client, reply->data, map) != 0 ||
	    (*map)->count > MAX_NODES || ctdb_pnn(client) >= (*map)->count) {
		return error_set(error, EBADMSG, "the daemon gave no usable list of nodes");
	}
	return 0;
}

static int check_hosts(const struct options *options, const struct ctdb_node_map *map,
		       const union address *local, struct error *error)
{
	for (size_t i = 0; i < talloc_array_length(options->hosts); i++) {
		if (nodes_find(map, &options->hosts[i]) == CTDB_UNKNOWN_PNN) {
			return error_set(error, EINVAL, "%s is not a node of this cluster",
					 address_host(&options->hosts[i]).text);
		}
	}
	if (options->hosts != NULL && !options_has_host(options, local)) {
		return error_set(error, EINVAL, "this node, %s, is not among the hosts",
				 address_host(local).text);
	}
	return 0;
}

static bool takes_part(const struct options *options, const struct ctdb_node *node)
{
	return !(node->flags & CTDB_NODE_DELETED) &&
	       (options->hosts == NULL || options_has_host(options, &node->address));
}

int fabric_open_daemon(struct fabric *fabric, struct timers *timers, const struct options *options,
		       struct error *error)
{
	struct tevent_context *ev = timers_events(timers);
	struct ctdb_client *client;
	struct ctdb_node_map *map;
	int ret = ctdb_connect(fabric, ev, NULL, options->timeout_ms, &client, error);

	if (ret == 0) {
		ret = fetch_nodes(client, &map, error);
	}
	if (ret != 0) {
		return ret;
	}
	ctdb_on_disconnect(client, on_disconnect, fabric);
	fabric->local = map->nodes[ctdb_pnn(client)].address;
	ret = check_hosts(options, map, &fabric->local, error);
	for (uint32_t pnn = 0; ret == 0 && pnn < map->count; pnn++) {
		if (pnn != ctdb_pnn(client) && takes_part(options, &map->nodes[pnn])) {
			ret = add_route(fabric, client, ev, options, &map->nodes[pnn], error);
		}
	}
	if (ret == 0 && fabric->count == 0) {
		return error_set(error, EINVAL, "there is no other node to test");
	}
	return ret;
}
