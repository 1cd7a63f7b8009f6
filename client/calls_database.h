/* Blocking calls, as in calls.h, for the controls on databases. `db` is a database's id. */
#pragma once

#include "client/calls.h"
#include "common/record.h"

struct ctdb_db_map {
	uint32_t count;
	struct ctdb_db_entry {
		uint32_t id;
		uint32_t flags; /* Of enum ctdb_db_flag. */
	} dbs[];
};

static inline bool db_flags_are_volatile(uint32_t flags)
{
	return !(flags & (CTDB_DB_PERSISTENT | CTDB_DB_REPLICATED));
}

int ctdb_get_db_map(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		    struct ctdb_db_map **map, struct error *error);
int ctdb_get_db_name(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, uint32_t db,
		     char **name, struct error *error);
int ctdb_get_db_path(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, uint32_t db,
		     char **path, struct error *error);
int ctdb_get_db_seqnum(struct ctdb_client *client, uint32_t node, uint32_t db, uint64_t *seqnum,
		       struct error *error);

/* `*reason` is NULL if the database is healthy. */
int ctdb_get_db_health(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node, uint32_t db,
		       char **reason, struct error *error);
int ctdb_set_db_healthy(struct ctdb_client *client, uint32_t node, uint32_t db,
			struct error *error);

/* One talloc object. */
struct ctdb_db_report {
	struct ctdb_db_statistics statistics;
	struct bytes hot_keys[CTDB_HOT_KEYS];
};

int ctdb_get_db_statistics(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			   uint32_t db, struct ctdb_db_report **report, struct error *error);

/* `flag` is CTDB_DB_READONLY or CTDB_DB_STICKY. */
int ctdb_set_db_flag(struct ctdb_client *client, uint32_t node, uint32_t db, enum ctdb_db_flag flag,
		     struct error *error);

/* Both act on all nodes. Unlike ctdb_db_open(), attaching opens no file and ignores health. */
int ctdb_attach(struct ctdb_client *client, const char *name, uint32_t flags, uint32_t *db,
		struct error *error);
int ctdb_detach(struct ctdb_client *client, uint32_t db, struct error *error);

/*
 * Replaces all that the database holds, on all active nodes, with a run of records. The client's
 * timeout does not apply to the steps that take longer with a larger database.
 */
int ctdb_replace_db(struct ctdb_client *client, uint32_t db, struct bytes records,
		    struct error *error);
