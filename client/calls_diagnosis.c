#include "client/call.h"

static int decode_history(TALLOC_CTX *mem_ctx, struct bytes bytes, void *changes)
{
	return chronicle_decode(mem_ctx, bytes, changes);
}

int ctdb_get_history(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		     struct past_change **changes, struct error *error)
{
	struct call call = {
		.purpose = "get the history",
		.opcode = CTDB_CONTROL_GET_HISTORY,
		.output = changes,
		.decode = decode_history,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

static int decode_lock_waits(TALLOC_CTX *mem_ctx, struct bytes bytes, void *list)
{
	return lock_waits_decode(mem_ctx, bytes, list);
}

int ctdb_get_lock_waits(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			struct lock_waits **list, struct error *error)
{
	struct call call = {
		.purpose = "get the lock waits",
		.opcode = CTDB_CONTROL_GET_LOCKS,
		.output = list,
		.decode = decode_lock_waits,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

static int decode_links(TALLOC_CTX *mem_ctx, struct bytes bytes, void *reports)
{
	return path_reports_decode(mem_ctx, bytes, reports);
}

int ctdb_get_links(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		   struct path_report **reports, struct error *error)
{
	struct call call = {
		.purpose = "get the links",
		.opcode = CTDB_CONTROL_GET_LINKS,
		.output = reports,
		.decode = decode_links,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_get_metrics(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, char **text,
		     struct error *error)
{
	struct call call = {
		.purpose = "get the metrics",
		.opcode = CTDB_CONTROL_GET_METRICS,
		.output = text,
		.decode = ctdb_call_decode_lines,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}
