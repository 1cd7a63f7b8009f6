/* Opening and closing a database. */
#include "client/database_internal.h"

#include <fcntl.h>

#include "client/call.h"
#include "client/calls_database.h"

struct opening {
	struct job job;
	const char *name;
	uint32_t flags; /* Those still to be set. */
	uint32_t id;
	bool is_volatile;
	char *path;
};

struct ctdb_db *db_find(struct ctdb_client *client, uint32_t id)
{
	list_for_each(link, &client->databases) {
		struct ctdb_db *db = list_entry(link, struct ctdb_db, link);

		if (db->id == id) {
			return db;
		}
	}
	return NULL;
}

static void end_uses(struct list *uses)
{
	list_for_each(link, uses) {
		list_entry(link, struct db_use, link)->db = NULL;
		list_remove(link);
	}
}

static int db_destructor(struct ctdb_db *db)
{
	locked_release_all(db);
	end_uses(&db->locked);
	end_uses(&db->holders);
	jobs_fail_all(db->client, db, ECANCELED, "the database was closed");
	list_remove(&db->link);
	tdb_close(db->tdb);
	return 0;
}

void databases_close_all(struct ctdb_client *client)
{
	list_for_each(link, &client->databases) {
		talloc_free(list_entry(link, struct ctdb_db, link));
	}
}

static int open_file(struct opening *opening, int tdb_flags, struct error *error)
{
	struct ctdb_client *client = opening->job.client;
	struct ctdb_db *db = talloc_zero(opening, struct ctdb_db);

	if (db == NULL || (db->name = talloc_strdup(db, opening->name)) == NULL) {
		return error_no_memory(error);
	}
	db->tdb = tdb_open(opening->path, 0, tdb_flags, O_RDWR | O_CLOEXEC, 0);
	if (db->tdb == NULL) {
		return error_system(error, "%s", opening->path);
	}
	db->client = client;
	db->id = opening->id;
	db->is_volatile = opening->is_volatile;
	list_init(&db->locked);
	list_init(&db->holders);
	list_append(&client->databases, &db->link);
	talloc_set_destructor(db, db_destructor);
	opening->job.db = talloc_steal(client, db);
	return 0;
}

static int malformed(struct error *error)
{
	return error_set(error, EBADMSG, "a reply is malformed");
}

static int ask(struct opening *opening, uint32_t opcode, job_step_fn next, struct error *error)
{
	struct bytes id = bytes_of(&opening->id, sizeof(opening->id));

	return job_exchange(&opening->job, control_packet(CTDB_CURRENT_NODE, opcode, id), false,
			    next, error);
}

static int on_open_flags(struct job *job, struct error *error)
{
	struct opening *opening = (struct opening *)job;
	int32_t tdb_flags;

	if (fixed_decode(job->reply->data, &tdb_flags, sizeof(tdb_flags)) != 0) {
		return malformed(error);
	}
	job->db = db_find(job->client, opening->id);
	return job->db != NULL ? 0 : open_file(opening, tdb_flags, error);
}

static int set_flags(struct job *job, struct error *error)
{
	struct opening *opening = (struct opening *)job;

	if (opening->is_volatile && (opening->flags & CTDB_DB_READONLY)) {
		opening->flags &= ~CTDB_DB_READONLY;
		return ask(opening, CTDB_CONTROL_SET_DB_READONLY, set_flags, error);
	}
	if (opening->is_volatile && (opening->flags & CTDB_DB_STICKY)) {
		opening->flags &= ~CTDB_DB_STICKY;
		return ask(opening, CTDB_CONTROL_SET_DB_STICKY, set_flags, error);
	}
	return ask(opening, CTDB_CONTROL_DB_OPEN_FLAGS, on_open_flags, error);
}

static int on_path(struct job *job, struct error *error)
{
	struct opening *opening = (struct opening *)job;

	if (ctdb_call_decode_path(job, job->reply->data, &opening->path) != 0) {
		return malformed(error);
	}
	return set_flags(job, error);
}

static int on_health(struct job *job, struct error *error)
{
	char *reason;

	if (job->reply->data.size == 0) {
		return ask((struct opening *)job, CTDB_CONTROL_GETDBPATH, on_path, error);
	}
	if (ctdb_call_decode_text(job, job->reply->data, &reason) != 0) {
		return error_no_memory(error);
	}
	return error_set(error, EUCLEAN, "it is unhealthy: %s", reason);
}

/* Attaching as volatile also succeeds for a database of another kind, so the map has to tell. */
static int on_map(struct job *job, struct error *error)
{
	struct opening *opening = (struct opening *)job;
	struct ctdb_db_map *map;

	if (ctdb_call_decode_db_map(job, job->reply->data, &map) != 0) {
		return malformed(error);
	}
	for (uint32_t i = 0; i < map->count; i++) {
		if (map->dbs[i].id == opening->id) {
			opening->is_volatile = db_flags_are_volatile(map->dbs[i].flags);
			return ask(opening, CTDB_CONTROL_DB_GET_HEALTH, on_health, error);
		}
	}
	return error_set(error, ENOENT, "it has been detached meanwhile");
}

static int on_attached(struct job *job, struct error *error)
{
	struct opening *opening = (struct opening *)job;

	if (fixed_decode(job->reply->data, &opening->id, sizeof(opening->id)) != 0) {
		return malformed(error);
	}
	return job_exchange(
		job, control_packet(CTDB_CURRENT_NODE, CTDB_CONTROL_GET_DBMAP, bytes_of(NULL, 0)),
		false, on_map, error);
}

static int attach(struct job *job, struct error *error)
{
	struct opening *opening = (struct opening *)job;
	uint32_t opcode = ctdb_call_attach_opcode(opening->flags);
	int ret = opening->name != NULL ? database_check_name(opening->name, error)
					: error_no_memory(error);

	if (ret != 0) {
		return ret;
	}
	return job_exchange(job,
			    control_packet(CTDB_CURRENT_NODE, opcode,
					   bytes_of(opening->name, strlen(opening->name) + 1)),
			    false, on_attached, error);
}

struct tevent_req *ctdb_db_open_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client,
				     const char *name, uint32_t flags)
{
	struct opening *opening = job_new(mem_ctx, client, NULL, struct opening);

	if (opening == NULL) {
		return NULL;
	}
	opening->name = talloc_strdup(opening, name);
	opening->flags = flags;
	return job_start(&opening->job, attach,
			 talloc_asprintf(opening, "cannot open %.*s", CTDB_MAX_DB_NAME, name));
}

int ctdb_db_open_recv(struct tevent_req *req, struct ctdb_db **db, struct error *error)
{
	struct opening *opening = tevent_req_data(req, struct opening);
	int ret = job_result(req, error);

	if (ret == 0) {
		*db = opening->job.db;
	}
	return ret;
}

int ctdb_db_open(struct ctdb_client *client, const char *name, uint32_t flags, struct ctdb_db **db,
		 struct error *error)
{
	struct tevent_req *req = ctdb_db_open_send(NULL, client, name, flags);
	int ret = request_wait(req, client->ev, error);

	if (ret == 0) {
		ret = ctdb_db_open_recv(req, db, error);
	}
	talloc_free(req);
	return ret;
}

uint32_t ctdb_db_id(const struct ctdb_db *db)
{
	return db->id;
}

bool ctdb_db_is_volatile(const struct ctdb_db *db)
{
	return db->is_volatile;
}

int db_check_use(const struct db_use *use, struct error *error)
{
	if (use->db == NULL) {
		return error_set(error, ECANCELED, "the database was closed");
	}
	if (use->db->client->stream == NULL) {
		return error_set(error, ENOTCONN, "%s", use->db->client->loss.text);
	}
	return 0;
}

struct tevent_req *db_closed_send(TALLOC_CTX *mem_ctx, struct tevent_context *ev)
{
	struct job *job;
	struct tevent_req *req = tevent_req_create(mem_ctx, &job, struct job);

	if (req == NULL) {
		return NULL;
	}
	request_fail(req, &job->cause, ECANCELED, "the database was closed");
	return tevent_req_post(req, ev);
}
