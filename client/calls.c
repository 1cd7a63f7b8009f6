#include "client/call.h"

#include <errno.h>

#include "common/text.h"

int ctdb_ping(struct ctdb_client *client, uint32_t node, uint32_t *client_count,
	      struct error *error)
{
	struct call call = {
		.purpose = "ping",
		.opcode = CTDB_CONTROL_PING,
		.status_kind = STATUS_IS_VALUE,
	};
	int ret = ctdb_call_run(client, node, &call, error);

	*client_count = call.status;
	return ret;
}

int ctdb_get_pid(struct ctdb_client *client, uint32_t node, pid_t *pid, struct error *error)
{
	struct call call = {
		.purpose = "get the daemon's pid",
		.opcode = CTDB_CONTROL_GET_PID,
		.status_kind = STATUS_IS_VALUE,
	};
	int ret = ctdb_call_run(client, node, &call, error);

	*pid = call.status;
	return ret;
}

int ctdb_get_uptime(struct ctdb_client *client, uint32_t node, struct ctdb_uptime *uptime,
		    struct error *error)
{
	struct call call = {
		.purpose = "get the uptime",
		.opcode = CTDB_CONTROL_UPTIME,
		.output = uptime,
		.output_size = sizeof(*uptime),
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_get_runstate(struct ctdb_client *client, uint32_t node, enum ctdb_runstate *state,
		      struct error *error)
{
	uint32_t value = CTDB_RUNSTATE_UNKNOWN;
	struct call call = {
		.purpose = "get the run state",
		.opcode = CTDB_CONTROL_GET_RUNSTATE,
		.output = &value,
		.output_size = sizeof(value),
	};
	int ret = ctdb_call_run(client, node, &call, error);

	*state = value <= CTDB_RUNSTATE_SHUTDOWN ? value : CTDB_RUNSTATE_UNKNOWN;
	return ret;
}

int ctdb_get_recovery_mode(struct ctdb_client *client, uint32_t node, enum ctdb_recovery_mode *mode,
			   struct error *error)
{
	struct call call = {
		.purpose = "get the recovery mode",
		.opcode = CTDB_CONTROL_GET_RECMODE,
		.status_kind = STATUS_IS_VALUE,
	};
	int ret = ctdb_call_run(client, node, &call, error);

	*mode = call.status == 0 ? CTDB_RECOVERY_NORMAL : CTDB_RECOVERY_ACTIVE;
	return ret;
}

int ctdb_get_node_map(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		      struct ctdb_node_map **map, struct error *error)
{
	struct call call = {
		.purpose = "get the node map",
		.opcode = CTDB_CONTROL_GET_NODEMAP,
		.output = map,
		.decode = ctdb_call_decode_node_map,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

static int decode_vnn_map(TALLOC_CTX *mem_ctx, struct bytes bytes, void *map)
{
	return vnn_map_decode(mem_ctx, bytes, map);
}

int ctdb_get_vnn_map(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		     struct ctdb_vnn_map **map, struct error *error)
{
	struct call call = {
		.purpose = "get the vnn map",
		.opcode = CTDB_CONTROL_GETVNNMAP,
		.output = map,
		.decode = decode_vnn_map,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

static int decode_ifaces(TALLOC_CTX *mem_ctx, struct bytes bytes, void *list)
{
	return iface_list_decode(mem_ctx, bytes, list);
}

int ctdb_get_ifaces(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		    struct ctdb_iface_list **list, struct error *error)
{
	struct call call = {
		.purpose = "get the interfaces",
		.opcode = CTDB_CONTROL_GET_IFACES,
		.output = list,
		.decode = decode_ifaces,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_get_statistics(struct ctdb_client *client, uint32_t node,
			struct ctdb_statistics *statistics, struct error *error)
{
	struct call call = {
		.purpose = "get the statistics",
		.opcode = CTDB_CONTROL_STATISTICS,
		.output = statistics,
		.output_size = sizeof(*statistics),
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_reset_statistics(struct ctdb_client *client, uint32_t node, struct error *error)
{
	struct call call = {
		.purpose = "reset the statistics",
		.opcode = CTDB_CONTROL_STATISTICS_RESET,
	};

	return ctdb_call_run(client, node, &call, error);
}

static int decode_periods(TALLOC_CTX *mem_ctx, struct bytes bytes, void *output)
{
	struct ctdb_statistics **periods = output;
	struct reader in = reader_of(bytes);
	uint32_t count = read_u32(&in);

	read_u32(&in); /* Padding. */
	if (in.overrun || count > in.rest.size / sizeof(**periods)) {
		return EBADMSG;
	}
	*periods = talloc_array(mem_ctx, struct ctdb_statistics, count);
	if (*periods == NULL) {
		return ENOMEM;
	}
	read_into(&in, *periods, count * sizeof(**periods));
	return 0;
}

int ctdb_get_statistics_history(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
				struct ctdb_statistics **periods, struct error *error)
{
	struct call call = {
		.purpose = "get the history of the statistics",
		.opcode = CTDB_CONTROL_GET_STAT_HISTORY,
		.output = periods,
		.decode = decode_periods,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_dump_memory(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, char **report,
		     struct error *error)
{
	struct call call = {
		.purpose = "get the memory report",
		.opcode = CTDB_CONTROL_DUMP_MEMORY,
		.output = report,
		.decode = ctdb_call_decode_lines,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_get_log_level(struct ctdb_client *client, uint32_t node, int *level, struct error *error)
{
	struct call call = {
		.purpose = "get the log level",
		.opcode = CTDB_CONTROL_GET_DEBUG,
		.output = level,
		.output_size = sizeof(*level),
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_set_log_level(struct ctdb_client *client, uint32_t node, int level, struct error *error)
{
	struct call call = {
		.purpose = "set the log level",
		.opcode = CTDB_CONTROL_SET_DEBUG,
		.input = bytes_of(&level, sizeof(level)),
	};

	return ctdb_call_run(client, node, &call, error);
}

/* Empty names are skipped: stock CTDB's list begins with a colon. */
static int decode_names(TALLOC_CTX *mem_ctx, struct bytes bytes, void *output)
{
	char ***names = output;
	const char *list;
	char *words;

	if (counted_text_decode(bytes, &list) != 0) {
		return EBADMSG;
	}
	words = talloc_strdup(mem_ctx, list);
	if (words == NULL) {
		return ENOMEM;
	}
	for (char *colon = words; (colon = strchr(colon, ':')) != NULL;) {
		*colon = ' ';
	}
	*names = text_split_words(mem_ctx, words);
	if (*names == NULL) {
		talloc_free(words);
		return ENOMEM;
	}
	talloc_steal(*names, words);
	return 0;
}

int ctdb_list_tunables(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		       char ***names, struct error *error)
{
	struct call call = {
		.purpose = "list the tunables",
		.opcode = CTDB_CONTROL_LIST_TUNABLES,
		.output = names,
		.decode = decode_names,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_get_tunable(struct ctdb_client *client, uint32_t node, const char *name, uint32_t *value,
		     struct error *error)
{
	struct call call = {
		.purpose = "get the tunable",
		.opcode = CTDB_CONTROL_GET_TUNABLE,
		.input = counted_text_encode(NULL, name),
		.input_is_encoded = true,
		.output = value,
		.output_size = sizeof(*value),
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_set_tunable_with_remark(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
				 const char *name, uint32_t value, char **remark,
				 struct error *error)
{
	struct call call = {
		.purpose = "set the tunable",
		.opcode = CTDB_CONTROL_SET_TUNABLE,
		.input = tunable_encode(NULL, name, value),
		.input_is_encoded = true,
		.output = remark,
		.decode = ctdb_call_decode_text,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_set_tunable(struct ctdb_client *client, uint32_t node, const char *name, uint32_t value,
		     struct error *error)
{
	char *remark = NULL;
	int ret = ctdb_set_tunable_with_remark(NULL, client, node, name, value, &remark, error);

	talloc_free(remark);
	return ret;
}

int ctdb_process_exists(struct ctdb_client *client, uint32_t node, pid_t pid, bool *exists,
			struct error *error)
{
	struct call call = {
		.purpose = "check the process",
		.opcode = CTDB_CONTROL_PROCESS_EXISTS,
		.input = bytes_of(&pid, sizeof(pid)),
		.status_kind = STATUS_IS_TRUTH,
	};
	int ret = ctdb_call_run(client, node, &call, error);

	*exists = call.status == 0;
	return ret;
}

int ctdb_process_listens(struct ctdb_client *client, uint32_t node, pid_t pid, uint64_t srvid,
			 bool *listens, struct error *error)
{
	struct call call = {
		.purpose = "check the process",
		.opcode = CTDB_CONTROL_CHECK_PID_SRVID,
		.input = pid_srvid_encode(NULL, pid, srvid),
		.input_is_encoded = true,
		.status_kind = STATUS_IS_TRUTH,
	};
	int ret = ctdb_call_run(client, node, &call, error);

	*listens = call.status == 0;
	return ret;
}

int ctdb_register_notify(struct ctdb_client *client, uint64_t srvid, struct bytes data,
			 struct error *error)
{
	struct call call = {
		.purpose = "register the notification",
		.opcode = CTDB_CONTROL_REGISTER_NOTIFY,
		.input = notify_encode(NULL, srvid, data),
		.input_is_encoded = true,
	};

	return ctdb_call_run(client, CTDB_CURRENT_NODE, &call, error);
}

int ctdb_deregister_notify(struct ctdb_client *client, uint64_t srvid, struct error *error)
{
	struct call call = {
		.purpose = "deregister the notification",
		.opcode = CTDB_CONTROL_DEREGISTER_NOTIFY,
		.input = bytes_of(&srvid, sizeof(srvid)),
	};

	return ctdb_call_run(client, CTDB_CURRENT_NODE, &call, error);
}
