/* The control table. A control is a row in controls.c and a handler in a controls_*.c file. */
#pragma once

#include "server/clients/flow.h"

enum control_need {
	NEEDS_CLIENT = 1,      /* It concerns the connection, so it cannot be relayed. */
	NEEDS_TRUE_ANSWER = 2, /* Failure means "that process is dead": it must not time out. */
	NEEDS_ORIGIN = 4,      /* The client's node runs it, for all nodes, wherever it is sent. */
	NEEDS_PUSHES = 8,      /* It waits for the records that its client has pushed (I34). */

	/* Its input begins with the id of such a database. */
	NEEDS_VOLATILE = 16,
	NEEDS_COPIED = 32,
	NEEDS_DATABASE = NEEDS_VOLATILE | NEEDS_COPIED,
};

struct control_call {
	struct service *service;
	struct client *client; /* NULL for a control from another node. */
	struct flow *flow;     /* NULL for a control from this node. */
	const struct packet *request;
	struct database *db; /* For NEEDS_DATABASE, until the handler returns. */

	void *memory; /* Of the output; it is freed after sending the reply. */
	struct bytes output;
	struct error error;
	bool deferred;
};

/* Runs the control, and replies if that is wanted. Returns the status. */
int32_t control_run(struct control_call *call);

unsigned control_needs(uint32_t opcode);

/* A reply with status -1, which points to `text`. */
struct packet control_failure(uint32_t reqid, const char *text);

/* A handler returns the status. The table has checked the input's size, if that is fixed. */
typedef int32_t control_fn(struct control_call *call);

/* For handlers: these set the reply's data or error text, and return the status to go with it. */
int32_t control_output(struct control_call *call, const void *data, size_t size);
#define control_fail(call, ...) error_set(&(call)->error, -1, __VA_ARGS__)

/* Takes over `output`, which was allocated without a talloc parent or is NULL for lack of memory.
 */
int32_t control_output_owned(struct control_call *call, struct bytes output);

/*
 * For a handler that answers later: returns a copy of the call, without the request's data, or
 * NULL with the cause set. The copy is freed by control_finish(), or when whoever asked goes away.
 */
struct control_call *control_defer(struct control_call *call);
void control_finish(struct control_call *deferred, int32_t status);

/* Defers the call until the outcome of something that is asked of the databases. */
int32_t control_ask(struct control_call *call, struct asker *asker);
void control_on_outcome(void *deferred, const struct outcome *outcome);

/* Sets `call->db`, for a handler whose input has the id elsewhere. */
int32_t control_find_database(struct control_call *call, uint32_t id, unsigned needs);

/* controls_catalog.c */
control_fn control_db_attach, control_db_detach, control_get_dbmap, control_get_dbname,
	control_get_dbpath, control_db_open_flags, control_db_get_health, control_get_db_seqnum,
	control_get_db_statistics, control_enable_seqnum, control_set_db_flag;

/* controls_records.c, controls_commit.c and controls_traverse.c */
control_fn control_schedule_for_deletion, control_db_vacuum, control_push_record,
	control_trans3_commit, control_update_record, control_traverse_start;

/* controls_restore.c */
control_fn control_db_freeze, control_db_thaw, control_db_transaction_start, control_wipe_database,
	control_db_push_start, control_db_push_confirm, control_db_set_healthy,
	control_db_transaction_commit;

/* Takes the records of a restore. `asker` is the client that has sent them, or its node's flow. */
void restores_take_message(struct service *service, const void *asker,
			   const struct packet *message);

/* controls_client.c */
control_fn control_register_srvid, control_deregister_srvid, control_register_notify,
	control_deregister_notify, control_tunnel_register, control_tunnel_deregister,
	control_process_exists, control_check_pid_srvid;

/* controls_node.c */
control_fn control_ping, control_get_pnn, control_get_pid, control_get_nodemap, control_get_vnnmap,
	control_get_recmode, control_get_runstate, control_uptime, control_shutdown,
	control_echo_data;

/* controls_addresses.c */
control_fn control_get_public_ips, control_get_public_ip_info, control_get_ifaces,
	control_set_iface_link_state, control_add_public_ip, control_del_public_ip,
	control_reload_public_ips, control_move_ip, control_ipreallocated;

/* controls_tickles.c */
control_fn control_tcp_connection, control_get_tickle_list, control_send_gratuitous_arp;

/* controls_events.c */
control_fn control_get_script_status;

/* controls_nodes_file.c and controls_settings.c */
control_fn control_read_nodes_file, control_get_settings;

/* controls_keys.c */
control_fn control_reload_keys, control_get_key_warning;

/* controls_membership.c */
control_fn control_stop_node, control_continue_node, control_disable_node, control_enable_node,
	control_set_ban_state, control_get_ban_state, control_set_leader_role,
	control_set_lmaster_role, control_get_capabilities, control_get_reclock_file,
	control_set_recmode, control_get_reason, control_force_quorum;

/* controls_metrics.c */
control_fn control_get_metrics;
struct bytes metrics_report(TALLOC_CTX *mem_ctx, const struct service *service);

/* controls_tuning.c */
control_fn control_get_debug, control_set_debug, control_get_tunable, control_set_tunable,
	control_list_tunables, control_get_all_tunables, control_statistics,
	control_statistics_reset, control_get_stat_history, control_dump_memory,
	control_get_history, control_get_links, control_get_locks;

/* Text with its NUL, without a talloc parent; `data` is NULL without memory. */
struct bytes memory_report(const struct service *service);
