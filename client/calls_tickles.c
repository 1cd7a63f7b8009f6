#include "client/calls_tickles.h"

#include "client/call.h"
#include "client/internal.h"
#include "common/payload_addresses.h"

#define WINDOW 256

static int decode_list(TALLOC_CTX *mem_ctx, struct bytes bytes, void *list)
{
	return tickle_list_decode(mem_ctx, bytes, list);
}

int ctdb_get_tickles(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		     const union address *server, struct ctdb_tickle_list **list,
		     struct error *error)
{
	struct call call = {
		.purpose = "get the connections",
		.opcode = CTDB_CONTROL_GET_TCP_TICKLE_LIST,
		.input = bytes_of(server, sizeof(*server)),
		.output = list,
		.decode = decode_list,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

struct batch {
	struct ctdb_client *client;
	struct ctdb_request request;
	size_t refused;
	struct error refusal; /* The first. */
};

static int take_reply(struct batch *batch, struct tevent_req *req, struct error *error)
{
	struct ctdb_reply *reply;
	int ret = request_wait(req, batch->client->ev, error);

	if (ret != 0 || (ret = ctdb_control_recv(req, req, &reply, error)) != 0) {
		return ret;
	}
	if (reply->status != 0 && batch->refused++ == 0) {
		error_format(&batch->refusal, "%s",
			     reply->text[0] != '\0' ? reply->text : "the node refuses");
	}
	return 0;
}

static int run_window(struct batch *batch, const struct ctdb_connection *connections, size_t count,
		      struct error *error)
{
	struct tevent_req **reqs = talloc_array(NULL, struct tevent_req *, count);
	int ret = 0;

	if (reqs == NULL) {
		return error_no_memory(error);
	}
	for (size_t i = 0; i < count; i++) {
		batch->request.data = bytes_of(&connections[i], sizeof(connections[i]));
		reqs[i] = ctdb_control_send(reqs, batch->client, &batch->request);
	}
	for (size_t i = 0; i < count && ret == 0; i++) {
		ret = take_reply(batch, reqs[i], error);
	}
	talloc_free(reqs);
	return ret;
}

static int run_batch(struct batch *batch, const char *verb,
		     const struct ctdb_connection *connections, size_t count, struct error *error)
{
	for (size_t done = 0; done < count; done += WINDOW) {
		int ret = run_window(batch, connections + done, MIN(count - done, WINDOW), error);

		if (ret != 0) {
			return error_prefix(error, ret, "cannot %s the tickles", verb);
		}
	}
	if (batch->refused > 0) {
		return error_set(error, EREMOTEIO, "cannot %s %zu of %zu tickles: %s", verb,
				 batch->refused, count, batch->refusal.text);
	}
	return 0;
}

int ctdb_add_tickles(struct ctdb_client *client, uint32_t node,
		     const struct ctdb_connection *connections, size_t count, struct error *error)
{
	struct batch batch = {
		client, .request = { .node = node, .opcode = CTDB_CONTROL_TCP_ADD_DELAYED_UPDATE }
	};

	return run_batch(&batch, "add", connections, count, error);
}

int ctdb_remove_tickles(struct ctdb_client *client, uint32_t node,
			const struct ctdb_connection *connections, size_t count,
			struct error *error)
{
	struct batch batch = { client,
			       .request = { .node = node, .opcode = CTDB_CONTROL_TCP_REMOVE } };

	return run_batch(&batch, "remove", connections, count, error);
}

int ctdb_announce_address(struct ctdb_client *client, uint32_t node, const union address *address,
			  const char *iface, struct error *error)
{
	const struct ctdb_address_info info = { .address = *address, .ifaces = iface };
	struct call call = {
		.purpose = "send a gratuitous ARP",
		.opcode = CTDB_CONTROL_SEND_GRATUITOUS_ARP,
		.input = address_info_encode(NULL, &info),
		.input_is_encoded = true,
	};

	return ctdb_call_run(client, node, &call, error);
}
