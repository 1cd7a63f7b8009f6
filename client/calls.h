/*
 * Blocking calls, one for each control, with its input and output as C types. Besides the errors
 * of ctdb_control() they give EREMOTEIO if the node refuses, and EBADMSG for a malformed reply.
 */
#pragma once

#include "client/client.h"
#include "common/chronicle.h"
#include "common/lock_waits.h"
#include "common/nodes.h"
#include "common/payload.h"
#include "common/payload_links.h"

int ctdb_ping(struct ctdb_client *client, uint32_t node, uint32_t *client_count,
	      struct error *error);
int ctdb_get_pid(struct ctdb_client *client, uint32_t node, pid_t *pid, struct error *error);
int ctdb_get_uptime(struct ctdb_client *client, uint32_t node, struct ctdb_uptime *uptime,
		    struct error *error);
int ctdb_get_runstate(struct ctdb_client *client, uint32_t node, enum ctdb_runstate *state,
		      struct error *error);
int ctdb_get_recovery_mode(struct ctdb_client *client, uint32_t node, enum ctdb_recovery_mode *mode,
			   struct error *error);

int ctdb_get_node_map(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		      struct ctdb_node_map **map, struct error *error);
int ctdb_get_vnn_map(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		     struct ctdb_vnn_map **map, struct error *error);
int ctdb_get_ifaces(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		    struct ctdb_iface_list **list, struct error *error);

int ctdb_get_statistics(struct ctdb_client *client, uint32_t node,
			struct ctdb_statistics *statistics, struct error *error);
int ctdb_reset_statistics(struct ctdb_client *client, uint32_t node, struct error *error);

/* A talloc array of the counters of recent periods, newest first. */
int ctdb_get_statistics_history(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
				struct ctdb_statistics **periods, struct error *error);

/* Lines on the daemon's memory. CTDB does a leader's work in a second process; Ferry does not. */
int ctdb_dump_memory(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, char **report,
		     struct error *error);
int ctdb_dump_leader_memory(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			    char **report, struct error *error);

int ctdb_get_log_level(struct ctdb_client *client, uint32_t node, int *level, struct error *error);
int ctdb_set_log_level(struct ctdb_client *client, uint32_t node, int level, struct error *error);

/* `*names` ends with NULL, and leaves out the obsolete tunables. */
int ctdb_list_tunables(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		       char ***names, struct error *error);
int ctdb_get_tunable(struct ctdb_client *client, uint32_t node, const char *name, uint32_t *value,
		     struct error *error);
int ctdb_set_tunable(struct ctdb_client *client, uint32_t node, const char *name, uint32_t value,
		     struct error *error);

/* The same. `*remark` says why the tunable has no effect on that node, and is empty otherwise. */
int ctdb_set_tunable_with_remark(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
				 const char *name, uint32_t value, char **remark,
				 struct error *error);

/* `*changes` is a talloc array, oldest first. */
int ctdb_get_history(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		     struct past_change **changes, struct error *error);

/* `*reports` is a talloc array, by node and then by preference. */
int ctdb_get_links(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		   struct path_report **reports, struct error *error);
int ctdb_get_lock_waits(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			struct lock_waits **list, struct error *error);

/* In Prometheus's text format. */
int ctdb_get_metrics(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, char **text,
		     struct error *error);

/* Whether the process is a client of that node. One that cannot be reached has no clients. */
int ctdb_process_exists(struct ctdb_client *client, uint32_t node, pid_t pid, bool *exists,
			struct error *error);
int ctdb_process_listens(struct ctdb_client *client, uint32_t node, pid_t pid, uint64_t srvid,
			 bool *listens, struct error *error);

/* Has the daemon send `data` to `srvid` on all connected nodes when this connection ends. */
int ctdb_register_notify(struct ctdb_client *client, uint64_t srvid, struct bytes data,
			 struct error *error);
int ctdb_deregister_notify(struct ctdb_client *client, uint64_t srvid, struct error *error);

/* Membership. A call that changes something returns when the node has the order, not later. */

int ctdb_set_stopped(struct ctdb_client *client, uint32_t node, bool stopped, struct error *error);
int ctdb_set_disabled(struct ctdb_client *client, uint32_t node, bool disabled,
		      struct error *error);

/* `pnn` is a node's number, not CTDB_CURRENT_NODE. 0 seconds lift the ban. */
int ctdb_set_ban(struct ctdb_client *client, uint32_t pnn, uint32_t seconds, struct error *error);

int ctdb_get_capabilities(struct ctdb_client *client, uint32_t node, uint32_t *capabilities,
			  struct error *error);
int ctdb_set_capability(struct ctdb_client *client, uint32_t node, enum ctdb_capability capability,
			bool on, struct error *error);

int ctdb_start_recovery(struct ctdb_client *client, uint32_t node, struct error *error);
int ctdb_force_quorum(struct ctdb_client *client, uint32_t node, struct error *error);

/* `*lock` is empty if there is none. */
int ctdb_get_cluster_lock(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			  char **lock, struct error *error);

/* Why node `pnn` does not serve, as `node` sees it; empty if it does. */
int ctdb_get_reason(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, uint32_t pnn,
		    char **reason, struct error *error);

/* The nodes file as it is on that node's disk, and the order to go by it. */
int ctdb_get_nodes_file(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			struct ctdb_node_map **map, struct error *error);
int ctdb_reload_nodes_file(struct ctdb_client *client, uint32_t node, struct error *error);

/* That file with its host names. */
int ctdb_get_node_list(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		       struct node_list **list, struct error *error);

/* Has the node read its key file again, and gives the ids of its keys in words. */
int ctdb_reload_keys(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, bool force,
		     char **keys, struct error *error);

/* Why the node's links are unprotected; empty if they are not. */
int ctdb_get_key_warning(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			 char **warning, struct error *error);

/* The text that common/settings.h describes, as it comes. */
int ctdb_get_settings(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, char **text,
		      struct error *error);
