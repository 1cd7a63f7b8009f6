/* The controls about this node and its place in the cluster. */
#include "server/clients/controls.h"

#include <unistd.h>

#include "common/command.h"
#include "common/log.h"
#include "common/nodes.h"

/* Less than the 10 s for which `ctdb` waits, so that its user learns the cause. */
#define NODES_COMMAND_TIMEOUT_S 5
#define MAX_NODES_COMMANDS 16

int32_t control_ping(struct control_call *call)
{
	return (int32_t)call->service->node.counters->num_clients;
}

int32_t control_get_pnn(struct control_call *call)
{
	return (int32_t)call->service->pnn;
}

int32_t control_get_pid(UNUSED struct control_call *call)
{
	return getpid();
}

int32_t control_get_nodemap(struct control_call *call)
{
	call->output = node_map_bytes(members_node_map(call->service->node.members));
	return 0;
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
		status = control_output_owned(call, node_map_bytes(map));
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

int32_t control_get_nodes_file(struct control_call *call)
{
	const char *source = call->service->node.config->nodes_list;
	struct ctdb_node_map *map;

	if (source[0] == '!') {
		return run_nodes_command(call, source + 1);
	}
	if (nodes_load(NULL, source, &map, &call->error) != 0) {
		return -1;
	}
	return control_output_owned(call, node_map_bytes(map));
}

int32_t control_get_vnnmap(struct control_call *call)
{
	call->output = vnn_map_bytes(members_vnn_map(call->service->node.members));
	return 0;
}

int32_t control_get_recmode(UNUSED struct control_call *call)
{
	return CTDB_RECOVERY_NORMAL;
}

int32_t control_get_runstate(struct control_call *call)
{
	uint32_t runstate = call->service->runstate;

	return control_output(call, &runstate, sizeof(runstate));
}

int32_t control_uptime(struct control_call *call)
{
	struct ctdb_uptime uptime = members_uptime(call->service->node.members);

	return control_output(call, &uptime, sizeof(uptime));
}

/* A node hosts no public address, and so has no interface for one. */
int32_t control_empty_list(struct control_call *call)
{
	const uint32_t count = 0;

	return control_output(call, &count, sizeof(count));
}

int32_t control_shutdown(struct control_call *call)
{
	const struct clients_settings *node = &call->service->node;
	struct error reason;

	if (call->client != NULL) {
		error_format(&reason, "asked by pid %d", call->client->pid);
	} else {
		error_format(&reason, "asked from node %u", call->request->srcnode);
	}
	node->shut_down(node->arg, reason.text);
	return 0;
}

int32_t control_echo_data(struct control_call *call)
{
	struct reader in = reader_of(call->request->data);

	read_u32(&in); /* A delay, which stock ignores too. */
	read_bytes(&in, read_u32(&in));
	if (in.overrun) {
		return control_fail(call, "the data to echo is cut short");
	}
	call->output = call->request->data;
	return 0;
}
