#include "client/cli/reasons.h"

#include "client/cli/output.h"
#include "common/text.h"

/* For what a node says of itself. Status matters most when a node hangs. */
#define PATIENCE_S 2

struct tevent_req *reason_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t asked,
			       uint32_t pnn)
{
	const struct ctdb_request request = {
		.node = asked,
		.opcode = CTDB_CONTROL_GET_REASON,
		.data = bytes_of(&pnn, sizeof(pnn)),
	};

	return ctdb_control_send(mem_ctx, client, &request);
}

int reason_recv(struct tevent_req *req, struct error *reason)
{
	struct ctdb_reply *reply;
	int ret = ctdb_control_recv(req, req, &reply, reason);

	if (ret == 0 && reply->status != 0) {
		ret = error_set(reason, EREMOTEIO, "%s", reply->text);
	} else if (ret == 0) {
		error_format(reason, "%.*s", (int)reply->data.size,
			     reply->data.size > 0 ? (const char *)reply->data.data : "");
	}
	text_make_printable(reason->text);
	talloc_free(req);
	return ret;
}

static bool is_only_unhealthy(const struct ctdb_node *node)
{
	return (node->flags & CTDB_NODE_UNHEALTHY) && !(node->flags & CTDB_NODE_INACTIVE);
}

/* Any node knows why another is inactive, but only a node itself knows what its scripts said. */
static struct tevent_req *ask(struct cli *cli, const struct ctdb_node *node, bool thorough)
{
	const struct ctdb_request ifaces = { .node = node->pnn, .opcode = CTDB_CONTROL_GET_IFACES };

	if (node->flags == 0) {
		return ctdb_control_send(cli, cli->client, &ifaces);
	}
	if (!thorough || (node->flags & CTDB_NODE_DELETED)) {
		return NULL;
	}
	if (node->flags & CTDB_NODE_INACTIVE) {
		return reason_send(cli, cli->client, cli->node, node->pnn);
	}
	return is_only_unhealthy(node) ? reason_send(cli, cli->client, node->pnn, node->pnn) : NULL;
}

static int receive_ifaces(struct tevent_req *req, struct ctdb_iface_list **list,
			  struct error *error)
{
	struct ctdb_reply *reply;
	int ret = ctdb_control_recv(req, req, &reply, error);

	if (ret == 0 && reply->status != 0) {
		return error_set(error, EREMOTEIO, "%s", reply->text);
	}
	if (ret == 0 && (ret = iface_list_decode(req, reply->data, list)) != 0) {
		return error_set(error, ret, "%s", strerror(ret));
	}
	return ret;
}

static const char *links_down(struct cli *cli, struct tevent_req *req, uint32_t pnn)
{
	struct ctdb_iface_list *list;
	struct error error;
	char *text = NULL;
	int ret = receive_ifaces(req, &list, &error);

	if (ret != 0) {
		error_prefix(&error, ret, "cannot get the interfaces of node %u", pnn);
		print_error(&error);
		return NULL;
	}
	for (uint32_t i = 0; i < list->count; i++) {
		struct ctdb_iface *iface = &list->ifaces[i];

		text_make_printable(iface->name);
		if (!iface->link_up) {
			text = talloc_asprintf(cli, "%s%s%s", text != NULL ? text : "",
					       text != NULL ? ", " : "no link on ", iface->name);
		}
	}
	return text;
}

static const char *told_reason(struct cli *cli, struct tevent_req *req)
{
	struct error reason;
	int ret = reason_recv(req, &reason);

	if (ret == ETIMEDOUT) {
		return "no answer came when it was asked why";
	}
	return ret == 0 && reason.text[0] != '\0' ? talloc_strdup(cli, reason.text) : NULL;
}

static void take_answer(struct cli *cli, struct tevent_req *req, const struct ctdb_node *node,
			struct reasons *reasons)
{
	if (req == NULL || !tevent_req_poll(req, cli->ev)) {
		return;
	}
	if (node->flags == 0) {
		reasons->of[TROUBLE_PARTIAL] = links_down(cli, req, node->pnn);
	} else if (node->flags & CTDB_NODE_INACTIVE) {
		reasons->of[TROUBLE_INACTIVE] = told_reason(cli, req);
	} else {
		reasons->of[TROUBLE_UNHEALTHY] = told_reason(cli, req);
	}
}

static void explain_flags(const struct ctdb_node *node, struct reasons *reasons)
{
	if (node->flags & CTDB_NODE_DELETED) {
		return;
	}
	if (node->flags & CTDB_NODE_UNKNOWN) {
		reasons->of[TROUBLE_UNKNOWN] = "the asked node has not finished its first recovery";
	}
	if (node->flags & CTDB_NODE_DISABLED) {
		reasons->of[TROUBLE_DISABLED] = "it hosts no public address until `ctdb enable`";
	}
}

int reasons_gather(struct cli *cli, const struct ctdb_node_map *map, bool thorough,
		   struct reasons **reasons)
{
	struct tevent_req **requests = talloc_array(cli, struct tevent_req *, map->count);
	uint32_t limit_s = cli->options.request_limit_s;
	uint32_t patience_s = limit_s > 0 ? MIN(limit_s, PATIENCE_S) : PATIENCE_S;

	*reasons = talloc_zero_array(cli, struct reasons, map->count);
	if (requests == NULL || *reasons == NULL) {
		return error_no_memory(&cli->error);
	}
	for (uint32_t i = 0; i < map->count; i++) {
		bool impatient =
			is_only_unhealthy(&map->nodes[i]) && map->nodes[i].pnn != cli->node;

		ctdb_set_timeout(cli->client, (impatient ? patience_s : limit_s) * UINT64_C(1000));
		requests[i] = ask(cli, &map->nodes[i], thorough);
	}
	ctdb_set_timeout(cli->client, limit_s * UINT64_C(1000));
	for (uint32_t i = 0; i < map->count; i++) {
		take_answer(cli, requests[i], &map->nodes[i], &(*reasons)[i]);
		if (thorough) {
			explain_flags(&map->nodes[i], &(*reasons)[i]);
		}
	}
	return 0;
}

void reasons_print(uint32_t pnn, const struct reasons *reasons)
{
	static const char *const states[TROUBLES] = {
		[TROUBLE_INACTIVE] = "does not serve",	   [TROUBLE_UNKNOWN] = "is unknown",
		[TROUBLE_UNHEALTHY] = "is unhealthy",	   [TROUBLE_DISABLED] = "is disabled",
		[TROUBLE_PARTIAL] = "is partially online",
	};

	for (size_t i = 0; i < TROUBLES; i++) {
		if (reasons->of[i] != NULL) {
			printf("Node %u %s: %s\n", pnn, states[i], reasons->of[i]);
		}
	}
}

char *reasons_join(TALLOC_CTX *mem_ctx, const struct reasons *reasons)
{
	char *text = talloc_strdup(mem_ctx, "");

	for (size_t i = 0; text != NULL && i < TROUBLES; i++) {
		if (reasons->of[i] != NULL) {
			text = talloc_asprintf_append(text, "%s%s", text[0] != '\0' ? "; " : "",
						      reasons->of[i]);
		}
	}
	return text;
}
