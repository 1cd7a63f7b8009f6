/* The controls about this node and its place in the cluster. */
#include "server/clients/controls.h"

#include <unistd.h>

#include "server/failover/life.h"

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

int32_t control_get_vnnmap(struct control_call *call)
{
	call->output = vnn_map_bytes(members_vnn_map(call->service->node.members));
	return 0;
}

int32_t control_get_recmode(struct control_call *call)
{
	return members_in_recovery(call->service->node.members) ? CTDB_RECOVERY_ACTIVE
								: CTDB_RECOVERY_NORMAL;
}

int32_t control_get_runstate(struct control_call *call)
{
	uint32_t runstate = life_state(call->service->node.failover->life);

	return control_output(call, &runstate, sizeof(runstate));
}

int32_t control_uptime(struct control_call *call)
{
	struct ctdb_uptime uptime = members_uptime(call->service->node.members);

	return control_output(call, &uptime, sizeof(uptime));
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
