/* The controls with which operators take a node out of service, and steer membership. */
#include "server/clients/controls.h"

#include "common/log.h"

static struct members *members_of(const struct control_call *call)
{
	return call->service->node.members;
}

static uint32_t first_number(const struct control_call *call)
{
	struct reader in = reader_of(call->request->data);

	return read_u32(&in);
}

static int32_t wish(struct control_call *call, enum status_flag flag, bool on, const char *news)
{
	if (members_wishes(members_of(call), flag) != on) {
		log_notice("By order from node %u, this node %s", call->request->srcnode, news);
		members_wish(members_of(call), flag, on);
	}
	return 0;
}

int32_t control_stop_node(struct control_call *call)
{
	return wish(call, STATUS_STOPPED, true, "stops");
}

int32_t control_continue_node(struct control_call *call)
{
	return wish(call, STATUS_STOPPED, false, "continues");
}

int32_t control_disable_node(struct control_call *call)
{
	return wish(call, STATUS_DISABLED, true, "is disabled");
}

int32_t control_enable_node(struct control_call *call)
{
	return wish(call, STATUS_DISABLED, false, "is enabled");
}

int32_t control_set_leader_role(struct control_call *call)
{
	bool on = first_number(call) != 0;

	return wish(call, STATUS_NO_LEADER, !on, on ? "may lead" : "is not to lead");
}

int32_t control_set_lmaster_role(struct control_call *call)
{
	bool on = first_number(call) != 0;

	return wish(call, STATUS_NO_LMASTER, !on, on ? "is an lmaster" : "is no lmaster");
}

int32_t control_get_capabilities(struct control_call *call)
{
	uint32_t capabilities =
		(members_wishes(members_of(call), STATUS_NO_LEADER) ? 0 : CTDB_CAPABILITY_LEADER) |
		(members_wishes(members_of(call), STATUS_NO_LMASTER) ? 0 : CTDB_CAPABILITY_LMASTER);

	return control_output(call, &capabilities, sizeof(capabilities));
}

int32_t control_set_ban_state(struct control_call *call)
{
	struct reader in = reader_of(call->request->data);
	uint32_t pnn = read_u32(&in);
	uint32_t seconds = read_u32(&in);

	if (pnn != call->service->pnn) {
		return control_fail(call, "this is node %u, not node %u", call->service->pnn, pnn);
	}
	if (seconds > 0 && call->service->node.tunables->values[TUNABLE_ENABLE_BANS] == 0) {
		return control_fail(call, "the tunable EnableBans is 0");
	}
	log_notice("By order from node %u, this node is banned for %u s", call->request->srcnode,
		   seconds);
	members_ban(members_of(call), seconds);
	return 0;
}

int32_t control_get_ban_state(struct control_call *call)
{
	const uint32_t state[] = { call->service->pnn, members_ban_seconds(members_of(call)) };

	return control_output(call, state, sizeof(state));
}

int32_t control_get_reclock_file(struct control_call *call)
{
	const char *lock = call->service->node.config->cluster_lock;

	call->output = bytes_of(lock, lock != NULL ? strlen(lock) + 1 : 0);
	return 0;
}

int32_t control_set_recmode(struct control_call *call)
{
	if (first_number(call) != CTDB_RECOVERY_ACTIVE) {
		return control_fail(call, "a recovery can only be started; it ends by itself");
	}
	members_recover(members_of(call));
	return 0;
}

int32_t control_get_reason(struct control_call *call)
{
	uint32_t pnn = first_number(call);
	struct error reason = { "" };

	if (!nodes_has(links_nodes(call->service->node.links), pnn)) {
		return control_fail(call, "node %u does not exist", pnn);
	}
	if (pnn == call->service->pnn) {
		reason = failover_reason(call->service->node.failover);
	} else {
		members_explain(members_of(call), pnn, &reason);
	}
	if (reason.text[0] == '\0') {
		return 0;
	}
	return control_output(call, reason.text, strlen(reason.text) + 1);
}

int32_t control_force_quorum(struct control_call *call)
{
	return members_force(members_of(call), &call->error) == 0 ? 0 : -1;
}
