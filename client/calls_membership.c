#include "client/call.h"

int ctdb_set_stopped(struct ctdb_client *client, uint32_t node, bool stopped, struct error *error)
{
	struct call call = {
		.purpose = stopped ? "stop the node" : "continue the node",
		.opcode = stopped ? CTDB_CONTROL_STOP_NODE : CTDB_CONTROL_CONTINUE_NODE,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_set_disabled(struct ctdb_client *client, uint32_t node, bool disabled, struct error *error)
{
	struct call call = {
		.purpose = disabled ? "disable the node" : "enable the node",
		.opcode = disabled ? CTDB_CONTROL_DISABLE_NODE : CTDB_CONTROL_ENABLE_NODE,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_set_ban(struct ctdb_client *client, uint32_t pnn, uint32_t seconds, struct error *error)
{
	const uint32_t state[] = { pnn, seconds };
	struct call call = {
		.purpose = seconds > 0 ? "ban the node" : "lift the ban",
		.opcode = CTDB_CONTROL_SET_BAN_STATE,
		.input = bytes_of(state, sizeof(state)),
	};

	return ctdb_call_run(client, pnn, &call, error);
}

int ctdb_get_capabilities(struct ctdb_client *client, uint32_t node, uint32_t *capabilities,
			  struct error *error)
{
	struct call call = {
		.purpose = "get the capabilities",
		.opcode = CTDB_CONTROL_GET_CAPABILITIES,
		.output = capabilities,
		.output_size = sizeof(*capabilities),
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_set_capability(struct ctdb_client *client, uint32_t node, enum ctdb_capability capability,
			bool on, struct error *error)
{
	const uint32_t value = on;
	struct call call = {
		.purpose = "set the role",
		.opcode = capability == CTDB_CAPABILITY_LEADER ? CTDB_CONTROL_SET_RECMASTERROLE
							       : CTDB_CONTROL_SET_LMASTERROLE,
		.input = bytes_of(&value, sizeof(value)),
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_start_recovery(struct ctdb_client *client, uint32_t node, struct error *error)
{
	const uint32_t mode = CTDB_RECOVERY_ACTIVE;
	struct call call = {
		.purpose = "start a recovery",
		.opcode = CTDB_CONTROL_SET_RECMODE,
		.input = bytes_of(&mode, sizeof(mode)),
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_force_quorum(struct ctdb_client *client, uint32_t node, struct error *error)
{
	struct call call = {
		.purpose = "force a quorum",
		.opcode = CTDB_CONTROL_FORCE_QUORUM,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_get_cluster_lock(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			  char **lock, struct error *error)
{
	struct call call = {
		.purpose = "get the cluster lock",
		.opcode = CTDB_CONTROL_GET_RECLOCK_FILE,
		.output = lock,
		.decode = ctdb_call_decode_text,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_get_reason(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, uint32_t pnn,
		    char **reason, struct error *error)
{
	struct call call = {
		.purpose = "get the reason for a node's state",
		.opcode = CTDB_CONTROL_GET_REASON,
		.input = bytes_of(&pnn, sizeof(pnn)),
		.output = reason,
		.decode = ctdb_call_decode_text,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_get_nodes_file(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			struct ctdb_node_map **map, struct error *error)
{
	struct call call = {
		.purpose = "get the nodes file",
		.opcode = CTDB_CONTROL_GET_NODES_FILE,
		.output = map,
		.decode = ctdb_call_decode_node_map,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

static int decode_node_list(TALLOC_CTX *mem_ctx, struct bytes bytes, void *list)
{
	return node_list_decode(mem_ctx, bytes, list);
}

int ctdb_get_node_list(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		       struct node_list **list, struct error *error)
{
	struct call call = {
		.purpose = "get the nodes file",
		.opcode = CTDB_CONTROL_GET_NODES_FILE,
		.output = list,
		.decode = decode_node_list,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

static int decode_lines(TALLOC_CTX *mem_ctx, struct bytes bytes, void *output)
{
	char **text = output;

	*text = talloc_strndup(mem_ctx, bytes.size > 0 ? (const char *)bytes.data : "", bytes.size);
	return *text != NULL ? 0 : ENOMEM;
}

int ctdb_get_settings(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, char **text,
		      struct error *error)
{
	struct call call = {
		.purpose = "get the settings",
		.opcode = CTDB_CONTROL_GET_SETTINGS,
		.output = text,
		.decode = decode_lines,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_reload_nodes_file(struct ctdb_client *client, uint32_t node, struct error *error)
{
	struct call call = {
		.purpose = "reload the nodes file",
		.opcode = CTDB_CONTROL_RELOAD_NODES_FILE,
	};

	return ctdb_call_run(client, node, &call, error);
}
