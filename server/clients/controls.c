#include "server/clients/controls.h"

#include "common/log.h"
#include "common/payload_addresses.h"
#include "common/payload_tickles.h"
#include "server/clients/delivery.h"

#define ANY_SIZE SIZE_MAX
#define DB_ID sizeof(uint32_t)
#define CONNECTION sizeof(struct ctdb_connection)
#define CONTROL(name, ...) [CTDB_CONTROL_##name] = { #name, __VA_ARGS__ }

static const struct control {
	const char *name;
	control_fn *run;
	size_t input_size;
	unsigned needs;
} controls[] = {
	CONTROL(PROCESS_EXISTS, control_process_exists, sizeof(pid_t), NEEDS_TRUE_ANSWER),
	CONTROL(STATISTICS, control_statistics, 0, 0),
	CONTROL(PING, control_ping, 0, 0),
	CONTROL(GETVNNMAP, control_get_vnnmap, 0, 0),
	CONTROL(GET_DEBUG, control_get_debug, 0, 0),
	CONTROL(SET_DEBUG, control_set_debug, sizeof(int32_t), 0),
	CONTROL(GET_RECMODE, control_get_recmode, 0, 0),
	CONTROL(STATISTICS_RESET, control_statistics_reset, 0, 0),
	CONTROL(REGISTER_SRVID, control_register_srvid, 0, NEEDS_CLIENT),
	CONTROL(DEREGISTER_SRVID, control_deregister_srvid, 0, NEEDS_CLIENT),
	CONTROL(DUMP_MEMORY, control_dump_memory, 0, 0),
	CONTROL(GET_PID, control_get_pid, 0, 0),
	CONTROL(GET_PNN, control_get_pnn, 0, 0),
	CONTROL(SHUTDOWN, control_shutdown, 0, 0),
	CONTROL(SET_TUNABLE, control_set_tunable, ANY_SIZE, 0),
	CONTROL(GET_TUNABLE, control_get_tunable, ANY_SIZE, 0),
	CONTROL(LIST_TUNABLES, control_list_tunables, 0, 0),
	CONTROL(GET_ALL_TUNABLES, control_get_all_tunables, 0, 0),
	CONTROL(UPTIME, control_uptime, 0, 0),
	CONTROL(GET_NODEMAP, control_get_nodemap, 0, 0),
	CONTROL(REGISTER_NOTIFY, control_register_notify, ANY_SIZE, NEEDS_CLIENT),
	CONTROL(DEREGISTER_NOTIFY, control_deregister_notify, sizeof(uint64_t), NEEDS_CLIENT),
	CONTROL(GET_STAT_HISTORY, control_get_stat_history, 0, 0),
	CONTROL(GET_HISTORY, control_get_history, 0, 0),
	CONTROL(GET_LINKS, control_get_links, 0, 0),
	CONTROL(GET_LOCKS, control_get_locks, 0, 0),
	CONTROL(GET_METRICS, control_get_metrics, 0, 0),
	CONTROL(GET_RUNSTATE, control_get_runstate, 0, 0),
	CONTROL(GET_NODES_FILE, control_read_nodes_file, 0, 0),
	CONTROL(GET_SETTINGS, control_get_settings, 0, 0),
	CONTROL(RELOAD_KEYS, control_reload_keys, sizeof(uint32_t), 0),
	CONTROL(GET_KEY_WARNING, control_get_key_warning, 0, 0),
	CONTROL(CHECK_PID_SRVID, control_check_pid_srvid, PID_SRVID_SIZE, NEEDS_TRUE_ANSWER),
	CONTROL(TUNNEL_REGISTER, control_tunnel_register, 0, NEEDS_CLIENT),
	CONTROL(TUNNEL_DEREGISTER, control_tunnel_deregister, 0, NEEDS_CLIENT),
	CONTROL(ECHO_DATA, control_echo_data, ANY_SIZE, 0),

	CONTROL(SET_RECMODE, control_set_recmode, sizeof(uint32_t), 0),
	CONTROL(RELOAD_NODES_FILE, control_read_nodes_file, 0, 0),
	CONTROL(GET_CAPABILITIES, control_get_capabilities, 0, 0),
	CONTROL(GET_RECLOCK_FILE, control_get_reclock_file, 0, 0),
	CONTROL(STOP_NODE, control_stop_node, 0, 0),
	CONTROL(CONTINUE_NODE, control_continue_node, 0, 0),
	CONTROL(SET_LMASTERROLE, control_set_lmaster_role, sizeof(uint32_t), 0),
	CONTROL(SET_RECMASTERROLE, control_set_leader_role, sizeof(uint32_t), 0),
	CONTROL(SET_BAN_STATE, control_set_ban_state, 2 * sizeof(uint32_t), 0),
	CONTROL(GET_BAN_STATE, control_get_ban_state, 0, 0),
	CONTROL(DISABLE_NODE, control_disable_node, 0, 0),
	CONTROL(ENABLE_NODE, control_enable_node, 0, 0),
	CONTROL(GET_SCRIPT_STATUS, control_get_script_status, ANY_SIZE, 0),
	CONTROL(GET_REASON, control_get_reason, sizeof(uint32_t), 0),
	CONTROL(FORCE_QUORUM, control_force_quorum, 0, 0),

	CONTROL(GET_PUBLIC_IPS, control_get_public_ips, 0, 0),
	CONTROL(GET_PUBLIC_IP_INFO, control_get_public_ip_info, sizeof(union address), 0),
	CONTROL(GET_IFACES, control_get_ifaces, 0, 0),
	CONTROL(SET_IFACE_LINK_STATE, control_set_iface_link_state, sizeof(struct ctdb_iface), 0),
	CONTROL(ADD_PUBLIC_IP, control_add_public_ip, ANY_SIZE, 0),
	CONTROL(DEL_PUBLIC_IP, control_del_public_ip, ANY_SIZE, 0),
	CONTROL(RELOAD_PUBLIC_IPS, control_reload_public_ips, 0, 0),
	CONTROL(RELEASE_IP, control_move_ip, sizeof(struct ctdb_public_ip), 0),
	CONTROL(TAKEOVER_IP, control_move_ip, sizeof(struct ctdb_public_ip), 0),
	CONTROL(IPREALLOCATED, control_ipreallocated, 0, 0),

	CONTROL(TCP_CLIENT, control_tcp_connection, CONNECTION, NEEDS_CLIENT),
	CONTROL(TCP_CLIENT_DISCONNECTED, control_tcp_connection, CONNECTION, NEEDS_CLIENT),
	CONTROL(TCP_CLIENT_PASSED, control_tcp_connection, CONNECTION, NEEDS_CLIENT),
	CONTROL(TCP_ADD_DELAYED_UPDATE, control_tcp_connection, CONNECTION, 0),
	CONTROL(TCP_REMOVE, control_tcp_connection, CONNECTION, 0),
	CONTROL(GET_TCP_TICKLE_LIST, control_get_tickle_list, sizeof(union address), 0),
	CONTROL(SEND_GRATUITOUS_ARP, control_send_gratuitous_arp, ANY_SIZE, 0),

	CONTROL(DB_ATTACH, control_db_attach, ANY_SIZE, 0),
	CONTROL(DB_ATTACH_PERSISTENT, control_db_attach, ANY_SIZE, 0),
	CONTROL(DB_ATTACH_REPLICATED, control_db_attach, ANY_SIZE, 0),
	CONTROL(DB_DETACH, control_db_detach, DB_ID, NEEDS_VOLATILE),
	CONTROL(GET_DBMAP, control_get_dbmap, 0, 0),
	CONTROL(GET_DBNAME, control_get_dbname, DB_ID, NEEDS_DATABASE),
	CONTROL(GETDBPATH, control_get_dbpath, DB_ID, NEEDS_DATABASE),
	CONTROL(DB_OPEN_FLAGS, control_db_open_flags, DB_ID, NEEDS_DATABASE),
	CONTROL(DB_GET_HEALTH, control_db_get_health, DB_ID, NEEDS_DATABASE),
	CONTROL(GET_DB_SEQNUM, control_get_db_seqnum, DB_ID + 4, NEEDS_DATABASE),
	CONTROL(GET_DB_STATISTICS, control_get_db_statistics, DB_ID, NEEDS_DATABASE),
	CONTROL(ENABLE_SEQNUM, control_enable_seqnum, DB_ID, NEEDS_DATABASE),
	CONTROL(SET_DB_READONLY, control_set_db_flag, DB_ID, NEEDS_VOLATILE),
	CONTROL(SET_DB_STICKY, control_set_db_flag, DB_ID, NEEDS_VOLATILE),

	CONTROL(SCHEDULE_FOR_DELETION, control_schedule_for_deletion, ANY_SIZE, NEEDS_VOLATILE),
	CONTROL(DB_VACUUM, control_db_vacuum, DB_ID + 1, NEEDS_VOLATILE),
	CONTROL(PUSH_RECORD, control_push_record, ANY_SIZE, NEEDS_CLIENT | NEEDS_ORIGIN),
	CONTROL(TRANS3_COMMIT, control_trans3_commit, ANY_SIZE,
		NEEDS_COPIED | NEEDS_CLIENT | NEEDS_PUSHES),
	CONTROL(UPDATE_RECORD, control_update_record, ANY_SIZE, NEEDS_DATABASE),
	CONTROL(TRAVERSE_START, control_traverse_start, 16, NEEDS_DATABASE | NEEDS_CLIENT),
	CONTROL(TRAVERSE_START_EXT, control_traverse_start, 24, NEEDS_DATABASE | NEEDS_CLIENT),

	CONTROL(DB_FREEZE, control_db_freeze, DB_ID, NEEDS_DATABASE),
	CONTROL(DB_THAW, control_db_thaw, DB_ID, NEEDS_DATABASE),
	CONTROL(DB_TRANSACTION_START, control_db_transaction_start, DB_ID + 4, NEEDS_DATABASE),
	CONTROL(DB_TRANSACTION_COMMIT, control_db_transaction_commit, DB_ID + 4, NEEDS_DATABASE),
	CONTROL(WIPE_DATABASE, control_wipe_database, DB_ID + 4, NEEDS_DATABASE),
	CONTROL(DB_PUSH_START, control_db_push_start, DB_ID + 12, NEEDS_DATABASE),
	CONTROL(DB_PUSH_CONFIRM, control_db_push_confirm, DB_ID, NEEDS_DATABASE),
	CONTROL(DB_SET_HEALTHY, control_db_set_healthy, DB_ID, NEEDS_DATABASE),
};

static const struct control *find(uint32_t opcode)
{
	return opcode < ARRAY_SIZE(controls) && controls[opcode].run != NULL ? &controls[opcode]
									     : NULL;
}

unsigned control_needs(uint32_t opcode)
{
	const struct control *control = find(opcode);

	return control != NULL ? control->needs : 0;
}

int32_t control_find_database(struct control_call *call, uint32_t id, unsigned needs)
{
	struct database_info info;

	call->db = databases_find(call->service->node.databases, id);
	if (call->db == NULL) {
		return control_fail(call, "no database has the id 0x%08x", id);
	}
	info = database_info(call->db);
	if (!(needs & (info.kind == DB_VOLATILE ? NEEDS_VOLATILE : NEEDS_COPIED))) {
		return control_fail(call, "%s is %sa volatile database", info.name,
				    info.kind == DB_VOLATILE ? "" : "not ");
	}
	return 0;
}

static int32_t dispatch(struct control_call *call)
{
	const struct control *control = find(call->request->opcode);
	struct reader in = reader_of(call->request->data);
	size_t size = in.rest.size;

	if (control == NULL) {
		return control_fail(call, "unknown control %u", call->request->opcode);
	}
	if (control->input_size != ANY_SIZE && size != control->input_size) {
		return control_fail(call, "%s takes %zu bytes, not %zu", control->name,
				    control->input_size, size);
	}
	if ((control->needs & NEEDS_CLIENT) && call->client == NULL) {
		return control_fail(call, "%s works only on the client's own node", control->name);
	}
	if ((control->needs & NEEDS_DATABASE) &&
	    control_find_database(call, read_u32(&in), control->needs) != 0) {
		return -1;
	}
	return control->run(call);
}

struct packet control_failure(uint32_t reqid, const char *text)
{
	return (struct packet){
		.operation = CTDB_REPLY_CONTROL,
		.reqid = reqid,
		.status = -1,
		.text = bytes_of(text, strlen(text)),
	};
}

static void answer(struct control_call *call, int32_t status)
{
	struct packet reply = control_failure(call->request->reqid, call->error.text);
	bool wanted = !(call->request->flags & CTDB_CONTROL_FLAG_NOREPLY);

	if (reply.text.size > 0) {
		log_debug("Control %u failed: %s", call->request->opcode, call->error.text);
	}
	reply.status = status;
	reply.data = call->output;
	if (wanted && call->client != NULL) {
		deliver_to(call->service, call->client, reply);
	} else if (wanted) {
		flow_send(call->flow, &reply);
	}
	talloc_free(call->memory);
}

int32_t control_run(struct control_call *call)
{
	int32_t status = dispatch(call);

	if (!call->deferred) {
		answer(call, status);
	}
	return status;
}

/* A client waits at its limit, but a lane cannot. */
struct control_call *control_defer(struct control_call *call)
{
	struct client *client = call->client;
	struct load *load = client != NULL ? &client->requests : flow_load(call->flow);
	struct control_call *copy;
	struct packet *request;

	if (client == NULL && load->gate.closed) {
		error_format(&call->error,
			     "at most %d controls from one node, of %d MiB in all, may await their "
			     "answer",
			     LOAD_MAX_REQUESTS, LOAD_MAX_MIB);
		return NULL;
	}
	copy = talloc_memdup(client != NULL ? (void *)client : call->flow, call, sizeof(*call));
	if (copy == NULL ||
	    (request = talloc_memdup(copy, call->request, sizeof(*request))) == NULL ||
	    charge_new(copy, client != NULL ? client->budget : NULL, load, request->data.size) ==
		    NULL) {
		talloc_free(copy);
		error_no_memory(&call->error);
		return NULL;
	}
	request->data = bytes_of(NULL, 0);
	copy->request = request;
	copy->db = NULL;
	call->deferred = true;
	return copy;
}

void control_finish(struct control_call *deferred, int32_t status)
{
	answer(deferred, status);
	talloc_free(deferred);
}

void control_on_outcome(void *deferred, const struct outcome *outcome)
{
	struct control_call *call = deferred;

	control_finish(call, outcome->code == 0 ? 0 : control_fail(call, "%s", outcome->reason));
}

int32_t control_ask(struct control_call *call, struct asker *asker)
{
	struct control_call *deferred = control_defer(call);

	*asker = (struct asker){ deferred, control_on_outcome, deferred };
	return deferred != NULL ? 0 : -1;
}

int32_t control_output_owned(struct control_call *call, struct bytes output)
{
	if (output.data == NULL) {
		return control_fail(call, "out of memory");
	}
	call->memory = (void *)output.data;
	call->output = output;
	return 0;
}

int32_t control_output(struct control_call *call, const void *data, size_t size)
{
	return control_output_owned(call, bytes_of(talloc_memdup(NULL, data, size), size));
}
