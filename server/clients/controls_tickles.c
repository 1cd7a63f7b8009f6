/* The controls about TCP connections to public addresses, and about announcing those. */
#include "server/clients/controls.h"

#include "common/payload_addresses.h"
#include "server/failover/failover.h"
#include "server/failover/tickles/tickles.h"

static struct tickles *tickles_of(const struct control_call *call)
{
	return call->service->node.failover->tickles;
}

static int32_t bad_address(struct control_call *call)
{
	return control_fail(call, "an address is neither IPv4 nor IPv6");
}

/* smbd also reports its connections to the node's own addresses. */
static int32_t add_owned(struct control_call *call, const struct ctdb_connection *connection)
{
	struct client *client = call->client;
	struct error error;
	int ret;

	if (client->tickles == NULL && (client->tickles = tickle_owner_new(client)) == NULL) {
		return control_fail(call, "out of memory");
	}
	ret = tickles_add(tickles_of(call), connection, client->tickles, &error);
	return ret == 0 || ret == ENOENT ? 0 : control_fail(call, "%s", error.text);
}

int32_t control_tcp_connection(struct control_call *call)
{
	struct tickles *tickles = tickles_of(call);
	struct ctdb_connection connection;

	if (connection_decode(call->request->data, &connection) != 0) {
		return bad_address(call);
	}
	switch (call->request->opcode) {
	case CTDB_CONTROL_TCP_CLIENT:
		return add_owned(call, &connection);
	case CTDB_CONTROL_TCP_CLIENT_DISCONNECTED:
		tickles_close(tickles, call->client->tickles, &connection);
		return 0;
	case CTDB_CONTROL_TCP_CLIENT_PASSED:
		tickles_pass(tickles, call->client->tickles, &connection);
		return 0;
	case CTDB_CONTROL_TCP_REMOVE:
		tickles_remove(tickles, &connection);
		return 0;
	default:
		return tickles_add(tickles, &connection, NULL, &call->error) == 0 ? 0 : -1;
	}
}

int32_t control_get_tickle_list(struct control_call *call)
{
	struct reader in = reader_of(call->request->data);
	struct ctdb_tickle_list *list;
	union address server;
	int ret;

	if (!read_address(&in, &server)) {
		return bad_address(call);
	}
	ret = tickles_get(tickles_of(call), NULL, &server, &list, &call->error);
	if (ret != 0) {
		return ret == ENOENT ? 1 : -1;
	}
	return control_output_owned(call, tickle_list_bytes(list));
}

int32_t control_send_gratuitous_arp(struct control_call *call)
{
	struct ctdb_address_info info;

	if (address_info_decode(call->request->data, &info) != 0) {
		return control_fail(call, "the address or the interface is malformed");
	}
	return tickles_advertise(tickles_of(call), &info.address, info.ifaces, &call->error) == 0
		       ? 0
		       : -1;
}
