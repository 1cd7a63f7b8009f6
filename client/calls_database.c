#include "client/calls_database.h"

#include "client/call.h"

int ctdb_call_decode_db_map(TALLOC_CTX *mem_ctx, struct bytes bytes, void *result)
{
	struct reader in = reader_of(bytes);
	uint32_t count = read_u32(&in);
	struct ctdb_db_map *map;

	if (in.overrun || count > in.rest.size / sizeof(map->dbs[0])) {
		return EBADMSG;
	}
	map = talloc_size(mem_ctx, sizeof(*map) + count * sizeof(map->dbs[0]));
	if (map == NULL) {
		return ENOMEM;
	}
	map->count = count;
	for (uint32_t i = 0; i < count; i++) {
		uint8_t flags_and_padding[4];

		map->dbs[i].id = read_u32(&in);
		read_into(&in, flags_and_padding, sizeof(flags_and_padding));
		map->dbs[i].flags = flags_and_padding[0];
	}
	*(struct ctdb_db_map **)result = map;
	return 0;
}

int ctdb_get_db_map(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		    struct ctdb_db_map **map, struct error *error)
{
	struct call call = {
		.purpose = "list the databases",
		.opcode = CTDB_CONTROL_GET_DBMAP,
		.output = map,
		.decode = ctdb_call_decode_db_map,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_call_decode_path(TALLOC_CTX *mem_ctx, struct bytes bytes, void *path)
{
	if (bytes.size == 0) {
		return EBADMSG;
	}
	*(char **)path = talloc_strndup(mem_ctx, (const char *)bytes.data, bytes.size);
	return *(char **)path != NULL ? 0 : ENOMEM;
}

int ctdb_get_db_name(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, uint32_t db,
		     char **name, struct error *error)
{
	struct call call = {
		.purpose = "get a database's name",
		.opcode = CTDB_CONTROL_GET_DBNAME,
		.input = bytes_of(&db, sizeof(db)),
		.output = name,
		.decode = ctdb_call_decode_path,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_get_db_path(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, uint32_t db,
		     char **path, struct error *error)
{
	struct call call = {
		.purpose = "get a database's path",
		.opcode = CTDB_CONTROL_GETDBPATH,
		.input = bytes_of(&db, sizeof(db)),
		.output = path,
		.decode = ctdb_call_decode_path,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_get_db_seqnum(struct ctdb_client *client, uint32_t node, uint32_t db, uint64_t *seqnum,
		       struct error *error)
{
	const uint32_t input[] = { db, 0 };
	struct call call = {
		.purpose = "get the sequence number",
		.opcode = CTDB_CONTROL_GET_DB_SEQNUM,
		.input = bytes_of(input, sizeof(input)),
		.output = seqnum,
		.output_size = sizeof(*seqnum),
	};

	return ctdb_call_run(client, node, &call, error);
}

static int decode_health(TALLOC_CTX *mem_ctx, struct bytes bytes, void *reason)
{
	*(char **)reason = NULL;
	return bytes.size > 0 ? ctdb_call_decode_text(mem_ctx, bytes, reason) : 0;
}

int ctdb_get_db_health(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, uint32_t db,
		       char **reason, struct error *error)
{
	struct call call = {
		.purpose = "get a database's health",
		.opcode = CTDB_CONTROL_DB_GET_HEALTH,
		.input = bytes_of(&db, sizeof(db)),
		.output = reason,
		.decode = decode_health,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_set_db_healthy(struct ctdb_client *client, uint32_t node, uint32_t db, struct error *error)
{
	struct call call = {
		.purpose = "declare the database healthy",
		.opcode = CTDB_CONTROL_DB_SET_HEALTHY,
		.input = bytes_of(&db, sizeof(db)),
	};

	return ctdb_call_run(client, node, &call, error);
}

static int decode_report(TALLOC_CTX *mem_ctx, struct bytes bytes, void *result)
{
	struct ctdb_db_report *report = talloc_zero_size(mem_ctx, sizeof(*report) + bytes.size);
	struct reader in;

	if (report == NULL) {
		return ENOMEM;
	}
	in = reader_of(bytes_of(memcpy(report + 1, bytes.data, bytes.size), bytes.size));
	read_into(&in, &report->statistics, sizeof(report->statistics));
	for (size_t i = 0; i < MIN(report->statistics.hot_key_count, CTDB_HOT_KEYS); i++) {
		report->hot_keys[i] = read_bytes(&in, report->statistics.hot_keys[i].key_size);
	}
	if (in.overrun || report->statistics.hot_key_count > CTDB_HOT_KEYS) {
		talloc_free(report);
		return EBADMSG;
	}
	*(struct ctdb_db_report **)result = report;
	return 0;
}

int ctdb_get_db_statistics(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			   uint32_t db, struct ctdb_db_report **report, struct error *error)
{
	struct call call = {
		.purpose = "get the database's statistics",
		.opcode = CTDB_CONTROL_GET_DB_STATISTICS,
		.input = bytes_of(&db, sizeof(db)),
		.output = report,
		.decode = decode_report,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_set_db_flag(struct ctdb_client *client, uint32_t node, uint32_t db, enum ctdb_db_flag flag,
		     struct error *error)
{
	struct call call = {
		.purpose = "set the database's flag",
		.opcode = flag == CTDB_DB_STICKY ? CTDB_CONTROL_SET_DB_STICKY
						 : CTDB_CONTROL_SET_DB_READONLY,
		.input = bytes_of(&db, sizeof(db)),
	};

	return ctdb_call_run(client, node, &call, error);
}

uint32_t ctdb_call_attach_opcode(uint32_t db_flags)
{
	if (db_flags & CTDB_DB_PERSISTENT) {
		return CTDB_CONTROL_DB_ATTACH_PERSISTENT;
	}
	return db_flags & CTDB_DB_REPLICATED ? CTDB_CONTROL_DB_ATTACH_REPLICATED
					     : CTDB_CONTROL_DB_ATTACH;
}

int ctdb_attach(struct ctdb_client *client, const char *name, uint32_t flags, uint32_t *db,
		struct error *error)
{
	struct call call = {
		.purpose = "attach the database",
		.opcode = ctdb_call_attach_opcode(flags),
		.input = bytes_of(name, strlen(name) + 1),
		.output = db,
		.output_size = sizeof(*db),
	};
	int ret = database_check_name(name, error);

	return ret != 0 ? ret : ctdb_call_run(client, CTDB_CURRENT_NODE, &call, error);
}

int ctdb_detach(struct ctdb_client *client, uint32_t db, struct error *error)
{
	struct call call = {
		.purpose = "detach the database",
		.opcode = CTDB_CONTROL_DB_DETACH,
		.input = bytes_of(&db, sizeof(db)),
	};

	return ctdb_call_run(client, CTDB_CURRENT_NODE, &call, error);
}
