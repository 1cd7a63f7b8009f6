/*
 * Single records. A volatile one is used in the local file if its header allows that; if not, the
 * daemon is asked to bring it. Chain locks are only tried, so that the event loop never waits.
 */
#include "client/database_internal.h"

struct ctdb_locked {
	struct db_use use;
	struct bytes key;
	struct ctdb_record_header header;
	struct blob *value;
};

struct fetching {
	struct job job;
	struct blob *key;
	bool shared;
	struct blob *value;
	struct ctdb_locked *locked;
};

static int locked_destructor(struct ctdb_locked *locked)
{
	if (locked->use.db != NULL) {
		tdb_chainunlock(locked->use.db->tdb, tdb_data_of(locked->key));
		list_remove(&locked->use.link);
	}
	return 0;
}

/* Closing the file would not release a mutex. */
void locked_release_all(struct ctdb_db *db)
{
	list_for_each(link, &db->locked) {
		struct ctdb_locked *locked = list_entry(link, struct ctdb_locked, use.link);

		tdb_chainunlock(db->tdb, tdb_data_of(locked->key));
	}
}

/* TDB grants a process the locks that it already has. */
static bool is_locked_here(struct ctdb_db *db, struct bytes key)
{
	list_for_each(link, &db->locked) {
		if (bytes_equal(list_entry(link, struct ctdb_locked, use.link)->key, key)) {
			return true;
		}
	}
	return false;
}

/* Locks and reads the local copy, whoever owns it. Otherwise as job_lock_record(). */
static int lock_copy(struct job *job, struct bytes key, job_step_fn again,
		     struct ctdb_locked **result, struct error *error)
{
	struct ctdb_db *db = job->db;
	struct ctdb_locked *locked;
	int ret;

	*result = NULL;
	if (is_locked_here(db, key) || tdb_chainlock_nonblock(db->tdb, tdb_data_of(key)) != 0) {
		return job_pause(job, again, "the record stays locked", error);
	}
	locked = talloc_zero(job, struct ctdb_locked);
	if (locked == NULL ||
	    (locked->key.data = talloc_memdup(locked, key.data, key.size)) == NULL) {
		tdb_chainunlock(db->tdb, tdb_data_of(key));
		return error_no_memory(error);
	}
	locked->key.size = key.size;
	locked->use.db = db;
	list_append(&db->locked, &locked->use.link);
	talloc_set_destructor(locked, locked_destructor);

	ret = db_read(locked, db->tdb, key, &locked->header, &locked->value, error);
	if (ret != 0) {
		talloc_free(locked);
		return ret;
	}
	*result = locked;
	return 0;
}

static int call(struct job *job, uint32_t function, uint32_t flags, struct bytes key,
		job_step_fn next, struct error *error)
{
	struct packet packet = {
		.operation = CTDB_REQ_CALL,
		.destnode = job->client->pnn,
		.opcode = function,
		.flags = flags,
		.db_id = job->db->id,
		.key = key,
	};

	return job_exchange(job, packet, false, next, error);
}

int job_lock_record(struct job *job, struct bytes key, job_step_fn again,
		    struct ctdb_locked **locked, struct error *error)
{
	const uint32_t shared = CTDB_RECORD_RO_HAVE_DELEGATIONS | CTDB_RECORD_RO_HAVE_READONLY;
	int ret = lock_copy(job, key, again, locked, error);

	if (*locked == NULL || ((*locked)->header.dmaster == job->client->pnn &&
				!((*locked)->header.flags & shared))) {
		return ret;
	}
	TALLOC_FREE(*locked);
	job->pause_ms = 0; /* The record will not stay for long. */
	return call(job, CTDB_CALL_NULL, CTDB_CALL_IMMEDIATE_MIGRATION, key, again, error);
}

static int check_key(const struct fetching *fetching, struct error *error)
{
	if (fetching->key == NULL) {
		return error_no_memory(error);
	}
	if (fetching->job.db->is_volatile && blob_bytes(fetching->key).size == 0) {
		return error_set(error, EINVAL, "the key is empty");
	}
	return db_check_record(blob_bytes(fetching->key), bytes_of(NULL, 0), error);
}

static int try_lock(struct job *job, struct error *error)
{
	struct fetching *fetching = (struct fetching *)job;
	int ret = check_key(fetching, error);

	if (ret != 0) {
		return ret;
	}
	if (!job->db->is_volatile) {
		return error_set(error, EINVAL, "%s is not a volatile database", job->db->name);
	}
	return job_lock_record(job, blob_bytes(fetching->key), try_lock, &fetching->locked, error);
}

struct tevent_req *ctdb_fetch_locked_send(TALLOC_CTX *mem_ctx, struct ctdb_db *db, struct bytes key)
{
	struct fetching *fetching = job_new(mem_ctx, db->client, db, struct fetching);

	if (fetching == NULL) {
		return NULL;
	}
	fetching->key = blob_copy(fetching, key);
	return job_start(&fetching->job, try_lock, "cannot lock the record");
}

int ctdb_fetch_locked_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx, struct ctdb_locked **locked,
			   struct error *error)
{
	struct fetching *fetching = tevent_req_data(req, struct fetching);
	int ret = job_result(req, error);

	if (ret == 0) {
		*locked = talloc_move(mem_ctx, &fetching->locked);
	}
	return ret;
}

int ctdb_fetch_locked(TALLOC_CTX *mem_ctx, struct ctdb_db *db, struct bytes key,
		      struct ctdb_locked **locked, struct error *error)
{
	struct tevent_req *req = ctdb_fetch_locked_send(NULL, db, key);
	int ret = request_wait(req, db->client->ev, error);

	if (ret == 0) {
		ret = ctdb_fetch_locked_recv(req, mem_ctx, locked, error);
	}
	talloc_free(req);
	return ret;
}

static int on_fetched(struct job *job, struct error *error)
{
	struct fetching *fetching = (struct fetching *)job;

	fetching->value = blob_copy(job, job->reply->data);
	return fetching->value != NULL ? 0 : error_no_memory(error);
}

static int try_fetch_volatile(struct job *job, struct error *error)
{
	struct fetching *fetching = (struct fetching *)job;
	struct bytes key = blob_bytes(fetching->key);
	struct ctdb_locked *copy;
	int ret = lock_copy(job, key, try_fetch_volatile, &copy, error);

	if (copy == NULL) {
		return ret;
	}
	if (copy->header.dmaster == job->client->pnn ||
	    (copy->header.flags & CTDB_RECORD_RO_HAVE_READONLY)) {
		fetching->value = talloc_move(job, &copy->value);
	}
	talloc_free(copy);
	if (fetching->value != NULL) {
		return 0;
	}
	return call(job, CTDB_CALL_FETCH, fetching->shared ? CTDB_CALL_WANT_READONLY : 0, key,
		    on_fetched, error);
}

static int fetch(struct job *job, struct error *error)
{
	struct fetching *fetching = (struct fetching *)job;
	struct ctdb_record_header header;
	int ret = check_key(fetching, error);

	if (ret != 0) {
		return ret;
	}
	if (job->db->is_volatile) {
		return try_fetch_volatile(job, error);
	}
	return db_read(job, job->db->tdb, blob_bytes(fetching->key), &header, &fetching->value,
		       error);
}

struct tevent_req *ctdb_fetch_send(TALLOC_CTX *mem_ctx, struct ctdb_db *db, struct bytes key,
				   bool shared)
{
	struct fetching *fetching = job_new(mem_ctx, db->client, db, struct fetching);

	if (fetching == NULL) {
		return NULL;
	}
	fetching->key = blob_copy(fetching, key);
	fetching->shared = shared;
	return job_start(&fetching->job, fetch, "cannot fetch the record");
}

int ctdb_fetch_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx, struct blob **value,
		    struct error *error)
{
	struct fetching *fetching = tevent_req_data(req, struct fetching);
	int ret = job_result(req, error);

	if (ret == 0) {
		*value = talloc_move(mem_ctx, &fetching->value);
	}
	return ret;
}

int ctdb_fetch(TALLOC_CTX *mem_ctx, struct ctdb_db *db, struct bytes key, bool shared,
	       struct blob **value, struct error *error)
{
	struct tevent_req *req = ctdb_fetch_send(NULL, db, key, shared);
	int ret = request_wait(req, db->client->ev, error);

	if (ret == 0) {
		ret = ctdb_fetch_recv(req, mem_ctx, value, error);
	}
	talloc_free(req);
	return ret;
}

struct bytes ctdb_locked_value(const struct ctdb_locked *locked)
{
	return blob_bytes(locked->value);
}

static int store(struct ctdb_locked *locked, struct ctdb_record_header header, struct bytes value,
		 struct error *error)
{
	struct ctdb_record record = { .key = locked->key, .header = header, .value = value };
	struct blob *copy;
	int ret = db_check_use(&locked->use, error);

	if (ret != 0 || (ret = db_check_record(record.key, value, error)) != 0) {
		return ret;
	}
	copy = blob_copy(locked, value);
	ret = copy != NULL ? db_write(locked->use.db->tdb, &record, error) : error_no_memory(error);
	if (ret != 0) {
		talloc_free(copy);
		return ret;
	}
	talloc_free(locked->value);
	locked->value = copy;
	locked->header = header;
	return 0;
}

/* SCHEDULE_FOR_DELETION and PUSH_RECORD both have two words, a header and a key. */
static struct writer begin_notice(struct ctdb_locked *locked, uint32_t first, uint32_t second,
				  const struct ctdb_record_header *header, size_t more)
{
	struct writer out = payload_writer(locked, 3 * sizeof(uint32_t) + sizeof(*header) +
							   locked->key.size + more);

	if (out.data != NULL) {
		write_u32(&out, first);
		write_u32(&out, second);
		write_bytes(&out, header, sizeof(*header));
		write_u32(&out, locked->key.size);
		write_bytes(&out, locked->key.data, locked->key.size);
	}
	return out;
}

static int post_notice(struct ctdb_locked *locked, uint32_t node, uint32_t opcode,
		       struct writer *out)
{
	struct ctdb_request request = { .node = node, .opcode = opcode, .data = writer_bytes(out) };
	int ret = out->data != NULL ? ctdb_post_control(locked->use.db->client, &request) : ENOMEM;

	talloc_free(out->data);
	return ret;
}

int ctdb_store(struct ctdb_locked *locked, struct bytes value, struct error *error)
{
	int ret = store(locked, locked->header, value, error);

	if (ret == 0 && value.size == 0) {
		struct writer out = begin_notice(locked, locked->use.db->id, 0, &locked->header, 0);

		/* Only a hint: the daemon finds the tombstone without it, later. */
		post_notice(locked, CTDB_CURRENT_NODE, CTDB_CONTROL_SCHEDULE_FOR_DELETION, &out);
	}
	return ret;
}

int ctdb_delete(struct ctdb_locked *locked, struct error *error)
{
	return ctdb_store(locked, bytes_of(NULL, 0), error);
}

int ctdb_store_and_push(struct ctdb_locked *locked, struct bytes value, struct error *error)
{
	struct ctdb_record_header pushed = locked->header, kept = locked->header;
	struct writer out;
	int ret;

	kept.rsn++; /* The copies must rank below the owner's. */
	kept.flags |= CTDB_RECORD_MIGRATED_WITH_DATA;
	ret = store(locked, kept, value, error);
	if (ret != 0) {
		return ret;
	}
	value = ctdb_locked_value(locked);
	out = begin_notice(locked, 0, locked->use.db->id, &pushed, sizeof(uint32_t) + value.size);
	if (out.data != NULL) {
		write_u32(&out, value.size);
		write_bytes(&out, value.data, value.size);
	}
	ret = post_notice(locked, CTDB_BROADCAST_ACTIVE, CTDB_CONTROL_PUSH_RECORD, &out);
	return ret == 0 ? 0 : error_set(error, ret, "cannot push the record: %s", strerror(ret));
}
