/*
 * Restoring and wiping. Each step goes to all active nodes before the next. Ferry's daemon changes
 * nothing until the commit reaches the client's own node; CTDB's needs every step everywhere.
 */
#include "client/calls_database.h"

#include "client/call.h"
#include "client/internal.h"
#include "common/backup.h"
#include "common/random.h"

#define PUSH_SRVIDS UINT64_C(0xCE02000000000000)
#define MOST_QUEUED (4 * MIB)

struct replacement {
	struct ctdb_client *client;
	struct {
		uint32_t db, id;
	} transaction;
	uint32_t *nodes; /* The local one first. */
	uint32_t node_count;
	bool has_frozen;
};

static int find_nodes(struct replacement *r, struct error *error)
{
	struct ctdb_node_map *map;
	struct ctdb_vnn_map *vnn_map;
	uint32_t local = r->client->pnn;
	int ret = ctdb_get_node_map(r, r->client, local, &map, error);

	if (ret != 0 || (ret = ctdb_get_vnn_map(r, r->client, local, &vnn_map, error)) != 0) {
		return ret;
	}
	if (local >= map->count || (map->nodes[local].flags & CTDB_NODE_INACTIVE)) {
		return error_set(error, EREMOTEIO, "this node is not active");
	}
	r->transaction.id = vnn_map->generation;
	r->nodes = talloc_array(r, uint32_t, map->count);
	if (r->nodes == NULL) {
		return error_no_memory(error);
	}
	r->nodes[r->node_count++] = local;
	for (uint32_t pnn = 0; pnn < map->count; pnn++) {
		if (pnn != local && !(map->nodes[pnn].flags & CTDB_NODE_INACTIVE)) {
			r->nodes[r->node_count++] = pnn;
		}
	}
	return 0;
}

static int tell(struct replacement *r, uint32_t node, struct call *call, struct error *error)
{
	int ret = ctdb_call_run(r->client, node, call, error);

	return ret == 0 ? 0 : error_prefix(error, ret, "node %u", node);
}

static int tell_all(struct replacement *r, const char *purpose, uint32_t opcode, struct bytes input,
		    struct error *error)
{
	struct call call = { .purpose = purpose, .opcode = opcode, .input = input };
	int ret = 0;

	client_progress(r->client, purpose, 0, 0);
	for (uint32_t i = 0; ret == 0 && i < r->node_count; i++) {
		ret = tell(r, r->nodes[i], &call, error);
		r->has_frozen |= ret != EREMOTEIO;
	}
	return ret;
}

static struct bytes db_of(const struct replacement *r)
{
	return bytes_of(&r->transaction.db, sizeof(r->transaction.db));
}

static struct bytes transaction_of(const struct replacement *r)
{
	return bytes_of(&r->transaction, sizeof(r->transaction));
}

static int push_block(struct replacement *r, uint64_t srvid, struct bytes block, uint32_t count,
		      struct error *error)
{
	struct writer out = payload_writer(r, 2 * sizeof(uint32_t) + block.size);
	int ret = 0;

	if (out.data == NULL) {
		return error_no_memory(error);
	}
	write_u32(&out, r->transaction.db);
	write_u32(&out, count);
	write_bytes(&out, block.data, block.size);
	for (uint32_t i = 0; ret == 0 && i < r->node_count; i++) {
		ret = ctdb_post_message(r->client, r->nodes[i], srvid, writer_bytes(&out));
	}
	talloc_free(out.data);
	if (ret != 0) {
		return error_set(error, ret, "cannot send the records: %s", strerror(ret));
	}
	return ctdb_queued(r->client) > MOST_QUEUED ? ctdb_flush(r->client, error) : 0;
}

static int confirm(struct replacement *r, uint32_t sent, struct error *error)
{
	uint32_t received = 0;
	struct call call = {
		.purpose = "confirm the records",
		.opcode = CTDB_CONTROL_DB_PUSH_CONFIRM,
		.input = db_of(r),
		.output = &received,
		.output_size = sizeof(received),
	};
	int ret = 0;

	for (uint32_t i = 0; ret == 0 && i < r->node_count; i++) {
		ret = tell(r, r->nodes[i], &call, error);
		if (ret == 0 && received != sent) {
			ret = error_set(error, EIO, "node %u has received %u of %u records",
					r->nodes[i], received, sent);
		}
	}
	return ret;
}

static int push(struct replacement *r, struct bytes records, struct error *error)
{
	const struct {
		uint32_t db, unused;
		uint64_t srvid;
	} start = { .db = r->transaction.db, .srvid = PUSH_SRVIDS | random_id() >> 16 };
	size_t total = records.size;
	uint32_t sent = 0, count;
	int ret = tell_all(r, "begin to send the records", CTDB_CONTROL_DB_PUSH_START,
			   bytes_of(&start, sizeof(start)), error);

	while (ret == 0 && records.size > 0) {
		struct bytes block = backup_next_block(&records, &count);

		ret = count > 0 ? push_block(r, start.srvid, block, count, error)
				: error_set(error, EINVAL, "a record is malformed");
		sent += count;
		client_progress(r->client, "send the records", total - records.size, total);
	}
	return ret != 0 ? ret : confirm(r, sent, error);
}

static int begin(struct replacement *r, struct error *error)
{
	int ret = tell_all(r, "freeze the database", CTDB_CONTROL_DB_FREEZE, db_of(r), error);

	if (ret == 0) {
		ret = tell_all(r, "start the transaction", CTDB_CONTROL_DB_TRANSACTION_START,
			       transaction_of(r), error);
	}
	return ret;
}

static int fill_and_commit(struct replacement *r, struct bytes records, struct error *error)
{
	int ret = tell_all(r, "wipe the database", CTDB_CONTROL_WIPE_DATABASE, transaction_of(r),
			   error);

	if (ret == 0 && records.size > 0) {
		ret = push(r, records, error);
	}
	if (ret == 0) {
		ret = tell_all(r, "declare the database healthy", CTDB_CONTROL_DB_SET_HEALTHY,
			       db_of(r), error);
	}
	if (ret == 0) {
		ret = tell_all(r, "commit", CTDB_CONTROL_DB_TRANSACTION_COMMIT, transaction_of(r),
			       error);
	}
	return ret;
}

static int replace(struct replacement *r, struct bytes records, struct error *error)
{
	uint64_t timeout_ms = r->client->timeout_ms;
	int ret = find_nodes(r, error);

	if (ret != 0 || (ret = begin(r, error)) != 0) {
		return ret;
	}
	ctdb_set_timeout(r->client, 0);
	ret = fill_and_commit(r, records, error);
	ctdb_set_timeout(r->client, timeout_ms);
	if (ret != 0) {
		return ret;
	}
	return tell_all(r, "thaw the database, which has its new content", CTDB_CONTROL_DB_THAW,
			db_of(r), error);
}

int ctdb_replace_db(struct ctdb_client *client, uint32_t db, struct bytes records,
		    struct error *error)
{
	struct replacement *r = talloc_zero(NULL, struct replacement);
	struct error ignored;
	int ret;

	if (r == NULL) {
		return error_no_memory(error);
	}
	r->client = client;
	r->transaction.db = db;
	ret = replace(r, records, error);
	if (ret != 0 && r->has_frozen) {
		/* Nothing else makes CTDB's daemon cancel the transaction and thaw. */
		ctdb_start_recovery(client, CTDB_CURRENT_NODE, &ignored);
	}
	talloc_free(r);
	return ret;
}
