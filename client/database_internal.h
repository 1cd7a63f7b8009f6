/* What the library's files on databases share. */
#pragma once

#include <sys/stat.h>
#include <tdb.h>

#include "client/database.h"
#include "client/job.h"

/* A record has to fit a packet, with room for what goes around it. */
#define MAX_RECORD_SIZE (CTDB_MAX_PACKET - KIB)

struct ctdb_db {
	struct list link;
	struct ctdb_client *client;
	const char *name;
	uint32_t id;
	bool is_volatile;
	struct tdb_context *tdb;
	struct list locked; /* Of struct db_use, as is the next. */
	struct list holders;
};

/* Part of an object that may outlive its database. */
struct db_use {
	struct list link;
	struct ctdb_db *db; /* NULL once that is closed. */
};

static inline TDB_DATA tdb_data_of(struct bytes bytes)
{
	return (TDB_DATA){ .dptr = (uint8_t *)bytes.data, .dsize = bytes.size };
}

/* database.c */

/* The open database of that id, or NULL. */
struct ctdb_db *db_find(struct ctdb_client *client, uint32_t id);

/* Fails if the database has been closed or the connection lost. */
int db_check_use(const struct db_use *use, struct error *error);

/* Stands for a request on something whose database has been closed. */
struct tevent_req *db_closed_send(TALLOC_CTX *mem_ctx, struct tevent_context *ev);

/* database_file.c */

int db_check_record(struct bytes key, struct bytes value, struct error *error);

/* An absent record has no dmaster and an empty value. */
int db_read(TALLOC_CTX *mem_ctx, struct tdb_context *tdb, struct bytes key,
	    struct ctdb_record_header *header, struct blob **value, struct error *error);
int db_write(struct tdb_context *tdb, const struct ctdb_record *record, struct error *error);

/* Appends to a run of records. */
int db_read_all(struct tdb_context *tdb, struct blob *records, struct error *error);

/* volatile.c */

void locked_release_all(struct ctdb_db *db);

/* Locks a record of the job's database, or leaves `*locked` NULL and has `again` run later. */
int job_lock_record(struct job *job, struct bytes key, job_step_fn again,
		    struct ctdb_locked **locked, struct error *error);
