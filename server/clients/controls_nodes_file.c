/* The two controls that read the nodes file anew: to show it, and to go by it. */
#include "server/clients/controls.h"

#include "common/command.h"
#include "common/nodes.h"

/* Less than the 10 s for which `ctdb` waits, so that its user learns the cause. */
#define NODES_COMMAND_TIMEOUT_S 5
#define MAX_NODES_COMMANDS 16

/* Takes over `map`. */
static int32_t use_nodes(struct control_call *call, struct ctdb_node_map *map)
{
	int ret;

	if (call->request->opcode == CTDB_CONTROL_GET_NODES_FILE) {
		return control_output_owned(call, node_map_bytes(map));
	}
	ret = members_reload(call->service->node.members, map, &call->error);
	talloc_free(map);
	return ret == 0 ? 0 : -1;
}

static void on_nodes_listed(void *owner, char *text, const struct error *error)
{
	struct control_call *call = owner;
	const char *source = call->service->node.config->nodes_list;
	struct ctdb_node_map *map;
	int32_t status = -1;

	if (text == NULL) {
		call->error = *error;
	} else if (nodes_parse(NULL, text, source, &map, &call->error) == 0) {
		status = use_nodes(call, map);
	}
	control_finish(call, status);
}

static int nodes_call_destructor(struct control_call *call)
{
	call->service->nodes_commands--;
	return 0;
}

static int32_t run_nodes_command(struct control_call *call, const char *line)
{
	struct service *service = call->service;
	struct control_call *deferred;

	if (service->nodes_commands == MAX_NODES_COMMANDS) {
		return control_fail(call, "the command \"%s\" is running %d times already", line,
				    MAX_NODES_COMMANDS);
	}
	deferred = control_defer(call);
	if (deferred == NULL) {
		return control_fail(call, "out of memory");
	}
	service->nodes_commands++;
	talloc_set_destructor(deferred, nodes_call_destructor);
	if (command_start(deferred, service->node.timers, line, NODES_COMMAND_TIMEOUT_S,
			  on_nodes_listed, &deferred->error) != 0) {
		control_finish(deferred, -1);
	}
	return 0;
}

int32_t control_read_nodes_file(struct control_call *call)
{
	const char *source = call->service->node.config->nodes_list;
	struct ctdb_node_map *map;

	if (source[0] == '!') {
		return run_nodes_command(call, source + 1);
	}
	if (nodes_load(NULL, source, &map, &call->error) != 0) {
		return -1;
	}
	return use_nodes(call, map);
}
