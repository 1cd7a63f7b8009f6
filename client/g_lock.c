/* Named locks. A waiter leaves no trace in the record: it looks again after a pause. */
#include "client/database_internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "client/g_lock_value.h"
#include "common/random.h"

#define G_LOCK_DB "g_lock.tdb"
#define SAMBA_RECORD_MODIFIED 4003 /* The type of the message that wakes a watcher. */

struct ctdb_g_lock {
	struct db_use use;
	struct tevent_context *ev;
	const char *name;
	struct server_id self;
};

/* The state of locking and of unlocking. */
struct claim {
	struct job job;
	const char *name;
	struct server_id self;
	struct server_id suspect; /* The holder that has last been asked about. */
	struct blob *dead;	  /* Of struct server_id. */
	struct ctdb_g_lock *lock;
};

static bool same_id(const struct server_id *a, const struct server_id *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/* As job_lock_record(). `*value` belongs to `*locked`. */
static int read_record(struct claim *claim, job_step_fn again, struct ctdb_locked **locked,
		       struct g_lock_value **value, struct error *error)
{
	struct bytes key = bytes_of(claim->name, strlen(claim->name) + 1);
	int ret = job_lock_record(&claim->job, key, again, locked, error);

	if (*locked == NULL) {
		return ret;
	}
	ret = g_lock_value_decode(*locked, ctdb_locked_value(*locked), value);
	if (ret == 0) {
		return 0;
	}
	TALLOC_FREE(*locked);
	if (ret == ENOMEM) {
		return error_no_memory(error);
	}
	return error_set(error, ret, "its record in " G_LOCK_DB " has an unknown layout");
}

static int set_holder(struct ctdb_locked *locked, const struct g_lock_value *value,
		      const struct server_id *holder, struct error *error)
{
	struct bytes bytes = g_lock_value_encode(locked, value, holder);

	return bytes.data != NULL ? ctdb_store(locked, bytes, error) : error_no_memory(error);
}

/* Without this an smbd would look again only after several seconds. */
static void wake(struct claim *claim, const struct g_lock_watcher *watcher)
{
	uint8_t buffer[2 * sizeof(struct server_id) + sizeof(uint32_t) + sizeof(uint64_t)];
	struct writer out = writer_of(buffer, sizeof(buffer));

	write_bytes(&out, &watcher->id, sizeof(watcher->id));
	write_bytes(&out, &claim->self, sizeof(claim->self));
	write_u32(&out, SAMBA_RECORD_MODIFIED);
	write_u64(&out, watcher->instance);
	ctdb_post_message(claim->job.client, watcher->id.pnn, watcher->id.pid, writer_bytes(&out));
}

static int try_unlock(struct job *job, struct error *error)
{
	struct claim *claim = (struct claim *)job;
	struct ctdb_locked *locked;
	struct g_lock_value *value;
	int ret = read_record(claim, try_unlock, &locked, &value, error);

	if (locked == NULL) {
		return ret;
	}
	if (value->holder_count > 0 && same_id(&value->holders[0], &claim->self)) {
		ret = set_holder(locked, value, NULL, error);
	} else {
		ret = error_set(error, ENOLCK, "it has been taken from this process");
	}
	for (size_t i = 0; ret == 0 && i < value->watcher_count; i++) {
		wake(claim, &value->watchers[i]);
	}
	talloc_free(locked);
	return ret;
}

/* Leaves `lock` as an empty shell. */
static struct tevent_req *release_send(TALLOC_CTX *mem_ctx, struct ctdb_g_lock *lock)
{
	struct ctdb_db *db = lock->use.db;
	struct claim *claim = job_new(mem_ctx, db->client, db, struct claim);

	list_remove(&lock->use.link);
	lock->use.db = NULL;
	if (claim == NULL) {
		return NULL;
	}
	claim->name = talloc_steal(claim, lock->name);
	claim->self = lock->self;
	return job_start(&claim->job, try_unlock,
			 talloc_asprintf(claim, "cannot release the lock %s", claim->name));
}

static void on_released(struct tevent_req *req)
{
	talloc_free(req);
}

static int lock_destructor(struct ctdb_g_lock *lock)
{
	struct tevent_req *req = lock->use.db != NULL ? release_send(lock->use.db, lock) : NULL;

	if (req != NULL) {
		tevent_req_set_callback(req, on_released, NULL);
	}
	return 0;
}

struct tevent_req *ctdb_g_unlock_send(TALLOC_CTX *mem_ctx, struct ctdb_g_lock *lock)
{
	struct tevent_req *req = lock->use.db != NULL ? release_send(mem_ctx, lock)
						      : db_closed_send(mem_ctx, lock->ev);

	talloc_free(lock);
	return req;
}

int ctdb_g_unlock_recv(struct tevent_req *req, struct error *error)
{
	return job_result(req, error);
}

int ctdb_g_unlock(struct ctdb_g_lock *lock, struct error *error)
{
	struct tevent_context *ev = lock->ev;
	struct tevent_req *req = ctdb_g_unlock_send(NULL, lock);
	int ret = job_wait(req, ev, error);

	talloc_free(req);
	return ret;
}

static int take(struct claim *claim, struct ctdb_locked *locked, const struct g_lock_value *value,
		struct error *error)
{
	struct ctdb_g_lock *lock = talloc_zero(claim, struct ctdb_g_lock);
	int ret = lock != NULL ? set_holder(locked, value, &claim->self, error)
			       : error_no_memory(error);

	if (ret != 0) {
		return ret;
	}
	lock->ev = claim->job.client->ev;
	lock->name = talloc_steal(lock, claim->name);
	lock->self = claim->self;
	lock->use.db = claim->job.db;
	list_append(&lock->use.db->holders, &lock->use.link);
	talloc_set_destructor(lock, lock_destructor);
	claim->lock = lock;
	return 0;
}

static int try_lock(struct job *job, struct error *error);

static int on_verdict(struct job *job, struct error *error)
{
	struct claim *claim = (struct claim *)job;
	char why[80];

	if (job->reply->status == 0) {
		snprintf(why, sizeof(why), "process %" PRIu64 " on node %u holds it",
			 claim->suspect.pid, claim->suspect.pnn);
		return job_pause(job, try_lock, why, error);
	}
	if (blob_append(claim->dead, bytes_of(&claim->suspect, sizeof(claim->suspect))) != 0) {
		return error_no_memory(error);
	}
	return try_lock(job, error);
}

static int ask_about(struct claim *claim, const struct server_id *holder, struct error *error)
{
	int32_t pid = (int32_t)holder->pid;

	claim->suspect = *holder;
	return job_exchange(&claim->job,
			    control_packet(holder->pnn, CTDB_CONTROL_PROCESS_EXISTS,
					   bytes_of(&pid, sizeof(pid))),
			    true, on_verdict, error);
}

static const struct server_id *first_unburied(const struct claim *claim,
					      const struct g_lock_value *value)
{
	struct bytes dead = blob_bytes(claim->dead);

	for (size_t i = 0; i < value->holder_count; i++) {
		if (dead.size == 0 || memmem(dead.data, dead.size, &value->holders[i],
					     sizeof(value->holders[i])) == NULL) {
			return &value->holders[i];
		}
	}
	return NULL;
}

static int try_lock(struct job *job, struct error *error)
{
	struct claim *claim = (struct claim *)job;
	const struct server_id *holder;
	struct ctdb_locked *locked;
	struct g_lock_value *value;
	int ret = read_record(claim, try_lock, &locked, &value, error);

	if (locked == NULL) {
		return ret;
	}
	holder = first_unburied(claim, value);
	ret = holder != NULL ? ask_about(claim, holder, error) : take(claim, locked, value, error);
	talloc_free(locked);
	return ret;
}

static int on_opened(struct job *job, struct error *error)
{
	int ret = ctdb_db_open_recv(job->awaited, &job->db, error);

	return ret != 0 ? ret : try_lock(job, error);
}

static int begin(struct job *job, struct error *error)
{
	struct claim *claim = (struct claim *)job;

	if (claim->name == NULL || claim->dead == NULL) {
		return error_no_memory(error);
	}
	if (job->db != NULL) {
		return try_lock(job, error);
	}
	return job_await(job, ctdb_db_open_send(job, job->client, G_LOCK_DB, 0), on_opened, error);
}

struct tevent_req *ctdb_g_lock_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client,
				    const char *name)
{
	struct ctdb_db *db = db_find(client, database_id(G_LOCK_DB));
	struct claim *claim = job_new(mem_ctx, client, db, struct claim);

	if (claim == NULL) {
		return NULL;
	}
	claim->name = talloc_strdup(claim, name);
	claim->dead = blob_new(claim);
	claim->self = (struct server_id){
		.pid = getpid(),
		.task = (uint32_t)random_id(), /* Tells the locks of one process apart. */
		.pnn = client->pnn,
		.unique = SERVER_ID_UNVERIFIED,
	};
	return job_start(&claim->job, begin,
			 talloc_asprintf(claim, "cannot take the lock %s", name));
}

int ctdb_g_lock_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx, struct ctdb_g_lock **lock,
		     struct error *error)
{
	struct claim *claim = tevent_req_data(req, struct claim);
	int ret = job_result(req, error);

	if (ret == 0) {
		*lock = talloc_move(mem_ctx, &claim->lock);
	}
	return ret;
}

int ctdb_g_lock(TALLOC_CTX *mem_ctx, struct ctdb_client *client, const char *name,
		struct ctdb_g_lock **lock, struct error *error)
{
	struct tevent_req *req = ctdb_g_lock_send(NULL, client, name);
	int ret = request_wait(req, client->ev, error);

	if (ret == 0) {
		ret = ctdb_g_lock_recv(req, mem_ctx, lock, error);
	}
	talloc_free(req);
	return ret;
}
