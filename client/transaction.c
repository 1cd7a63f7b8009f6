/*
 * Transactions. Under the database's g_lock the client reads the local file and collects writes,
 * then sends them in one control, together with the next sequence number.
 */
#include "client/database_internal.h"

#include <fcntl.h>
#include <stdio.h>

#define WRITES_HASH_SIZE 4099
#define MOST_REFUSALS 20 /* Outside a recovery. */

struct ctdb_transaction {
	struct db_use use;
	struct tevent_context *ev;
	struct ctdb_g_lock *lock;
	struct tdb_context *writes; /* In memory. */
	uint64_t seqnum;	    /* At the start. */
};

/* The state of starting and of committing. */
struct transacting {
	struct job job;
	struct ctdb_transaction *transaction;
	struct blob *buffer; /* The input of TRANS3_COMMIT. */
	struct error refusal;
	unsigned refusals;
};

static struct bytes seqnum_key(void)
{
	return bytes_of(CTDB_SEQNUM_KEY, sizeof(CTDB_SEQNUM_KEY));
}

static int read_seqnum(struct ctdb_db *db, uint64_t *seqnum, struct error *error)
{
	struct ctdb_record_header header;
	struct blob *value;
	int ret = db_read(NULL, db->tdb, seqnum_key(), &header, &value, error);

	if (ret == 0) {
		struct reader in = reader_of(blob_bytes(value));

		*seqnum = read_u64(&in);
		talloc_free(value);
	}
	return ret;
}

static int transaction_destructor(struct ctdb_transaction *transaction)
{
	list_remove(&transaction->use.link);
	tdb_close(transaction->writes);
	return 0;
}

static struct ctdb_transaction *transaction_new(TALLOC_CTX *mem_ctx, struct ctdb_db *db)
{
	struct ctdb_transaction *transaction = talloc_zero(mem_ctx, struct ctdb_transaction);

	if (transaction == NULL) {
		return NULL;
	}
	transaction->writes = tdb_open("the transaction", WRITES_HASH_SIZE,
				       TDB_INTERNAL | TDB_INCOMPATIBLE_HASH, O_RDWR, 0);
	if (transaction->writes == NULL) {
		talloc_free(transaction);
		return NULL;
	}
	transaction->ev = db->client->ev;
	transaction->use.db = db;
	list_append(&db->holders, &transaction->use.link);
	talloc_set_destructor(transaction, transaction_destructor);
	return transaction;
}

static int on_locked(struct job *job, struct error *error)
{
	struct ctdb_transaction *transaction = transaction_new(job, job->db);
	int ret = transaction != NULL
			  ? ctdb_g_lock_recv(job->awaited, transaction, &transaction->lock, error)
			  : error_no_memory(error);

	((struct transacting *)job)->transaction = transaction;
	return ret != 0 ? ret : read_seqnum(job->db, &transaction->seqnum, error);
}

static int lock(struct job *job, struct error *error)
{
	char name[sizeof("transaction_db_0x12345678")];

	if (job->db->is_volatile) {
		return error_set(error, EINVAL, "it is a volatile database");
	}
	snprintf(name, sizeof(name), "transaction_db_0x%08x", job->db->id);
	return job_await(job, ctdb_g_lock_send(job, job->client, name), on_locked, error);
}

struct tevent_req *ctdb_transaction_start_send(TALLOC_CTX *mem_ctx, struct ctdb_db *db)
{
	struct transacting *state = job_new(mem_ctx, db->client, db, struct transacting);

	if (state == NULL) {
		return NULL;
	}
	return job_start(&state->job, lock,
			 talloc_asprintf(state, "cannot start a transaction on %s", db->name));
}

int ctdb_transaction_start_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx,
				struct ctdb_transaction **transaction, struct error *error)
{
	struct transacting *state = tevent_req_data(req, struct transacting);
	int ret = job_result(req, error);

	if (ret == 0) {
		*transaction = talloc_move(mem_ctx, &state->transaction);
	}
	return ret;
}

int ctdb_transaction_start(TALLOC_CTX *mem_ctx, struct ctdb_db *db,
			   struct ctdb_transaction **transaction, struct error *error)
{
	struct tevent_req *req = ctdb_transaction_start_send(NULL, db);
	int ret = request_wait(req, db->client->ev, error);

	if (ret == 0) {
		ret = ctdb_transaction_start_recv(req, mem_ctx, transaction, error);
	}
	talloc_free(req);
	return ret;
}

static bool has_written(const struct ctdb_transaction *transaction, struct bytes key)
{
	return tdb_exists(transaction->writes, tdb_data_of(key));
}

static int read_current(TALLOC_CTX *mem_ctx, const struct ctdb_transaction *transaction,
			struct bytes key, struct ctdb_record_header *header, struct blob **value,
			struct error *error)
{
	int ret = db_check_use(&transaction->use, error);

	if (ret != 0) {
		return ret;
	}
	return db_read(mem_ctx,
		       has_written(transaction, key) ? transaction->writes
						     : transaction->use.db->tdb,
		       key, header, value, error);
}

int ctdb_transaction_fetch(TALLOC_CTX *mem_ctx, struct ctdb_transaction *transaction,
			   struct bytes key, struct blob **value, struct error *error)
{
	struct ctdb_record_header header;

	return read_current(mem_ctx, transaction, key, &header, value, error);
}

static int add_write(struct ctdb_transaction *transaction, struct bytes key, struct bytes value,
		     struct error *error)
{
	struct ctdb_record record = { .key = key, .value = value };
	struct blob *old;
	int ret = read_current(NULL, transaction, key, &record.header, &old, error);

	if (ret != 0) {
		return ret;
	}
	if (!bytes_equal(blob_bytes(old), value)) {
		record.header.rsn += !has_written(transaction, key);
		record.header.dmaster = transaction->use.db->client->pnn;
		ret = db_write(transaction->writes, &record, error);
	}
	talloc_free(old);
	return ret;
}

int ctdb_transaction_store(struct ctdb_transaction *transaction, struct bytes key,
			   struct bytes value, struct error *error)
{
	int ret = db_check_record(key, value, error);

	if (ret == 0 && bytes_equal(key, seqnum_key())) {
		return error_set(error, EINVAL, "only a commit sets " CTDB_SEQNUM_KEY);
	}
	return ret != 0 ? ret : add_write(transaction, key, value, error);
}

static int overtaken(struct error *error)
{
	return error_set(error, ESTALE, "another commit has come between");
}

static int on_unlocked(UNUSED struct job *job, UNUSED struct error *error)
{
	return 0;
}

static int succeed(struct job *job, struct error *error)
{
	struct ctdb_transaction *transaction = ((struct transacting *)job)->transaction;
	struct tevent_req *req = ctdb_g_unlock_send(job, transaction->lock);

	transaction->lock = NULL;
	job->has_succeeded = true;
	return job_await(job, req, on_unlocked, error);
}

/* The next sequence number alone proves nothing: a rival's commit has the same. */
static int check_applied(struct transacting *state, struct error *error)
{
	struct reader in = reader_of(blob_bytes(state->buffer));
	struct ctdb_record_header header;
	struct ctdb_record record;
	struct blob *value;
	int ret = 0;

	read_u64(&in); /* The db_id and the count. */
	while (ret == 0 && record_read(&in, &record)) {
		ret = db_read(NULL, state->job.db->tdb, record.key, &header, &value, error);
		if (ret == 0) {
			ret = bytes_equal(blob_bytes(value), record.value) ? 0 : overtaken(error);
			talloc_free(value);
		}
	}
	return ret;
}

static int send_commit(struct job *job, struct error *error);

/* CTDB's daemon refuses commits for as long as it recovers. */
static int on_recovery_mode(struct job *job, struct error *error)
{
	struct transacting *state = (struct transacting *)job;

	state->refusals += job->reply->status == CTDB_RECOVERY_NORMAL;
	if (state->refusals >= MOST_REFUSALS) {
		return error_set(error, EREMOTEIO, "%s", state->refusal.text);
	}
	return job_pause(job, send_commit, state->refusal.text, error);
}

static int on_answer(struct job *job, struct error *error)
{
	struct transacting *state = (struct transacting *)job;
	uint64_t seqnum;
	int ret;

	if (job->reply->status == 0) {
		return succeed(job, error);
	}
	ret = read_seqnum(job->db, &seqnum, error);
	if (ret != 0) {
		return ret;
	}
	if (seqnum - state->transaction->seqnum > 1) {
		return error_set(error, EIO, "other changes to the database hide its outcome");
	}
	job->purpose = "nothing was committed";
	if (seqnum != state->transaction->seqnum) {
		ret = check_applied(state, error);
		return ret != 0 ? ret : succeed(job, error);
	}
	reply_refusal(job->reply, &state->refusal);
	return job_exchange(
		job, control_packet(CTDB_CURRENT_NODE, CTDB_CONTROL_GET_RECMODE, bytes_of(NULL, 0)),
		true, on_recovery_mode, error);
}

static int send_commit(struct job *job, struct error *error)
{
	struct bytes buffer = blob_bytes(((struct transacting *)job)->buffer);

	job->purpose = "the commit was not confirmed";
	return job_exchange(job,
			    control_packet(CTDB_CURRENT_NODE, CTDB_CONTROL_TRANS3_COMMIT, buffer),
			    true, on_answer, error);
}

static int fill_buffer(struct transacting *state, struct error *error)
{
	struct ctdb_transaction *transaction = state->transaction;
	const uint64_t next = transaction->seqnum + 1;
	int ret = add_write(transaction, seqnum_key(), bytes_of(&next, sizeof(next)), error);
	const uint32_t head[] = { state->job.db->id,
				  tdb_traverse_read(transaction->writes, NULL, NULL) };

	if (ret != 0) {
		return ret;
	}
	if (!has_written(transaction, seqnum_key())) {
		return overtaken(error);
	}
	state->buffer = blob_copy(state, bytes_of(head, sizeof(head)));
	ret = state->buffer != NULL ? db_read_all(transaction->writes, state->buffer, error)
				    : error_no_memory(error);
	if (ret == 0 && blob_bytes(state->buffer).size > MAX_RECORD_SIZE) {
		return error_set(error, EMSGSIZE, "a commit may have %zu bytes, and this has %zu",
				 MAX_RECORD_SIZE, blob_bytes(state->buffer).size);
	}
	return ret;
}

static int commit(struct job *job, struct error *error)
{
	struct transacting *state = (struct transacting *)job;
	uint64_t seqnum;
	int ret = read_seqnum(job->db, &seqnum, error);

	if (ret != 0) {
		return ret;
	}
	if (seqnum != state->transaction->seqnum) {
		return overtaken(error);
	}
	if (tdb_traverse_read(state->transaction->writes, NULL, NULL) == 0) {
		return succeed(job, error);
	}
	ret = fill_buffer(state, error);
	return ret != 0 ? ret : send_commit(job, error);
}

struct tevent_req *ctdb_transaction_commit_send(TALLOC_CTX *mem_ctx,
						struct ctdb_transaction *transaction)
{
	struct ctdb_db *db = transaction->use.db;
	struct transacting *state =
		db != NULL ? job_new(mem_ctx, db->client, db, struct transacting) : NULL;

	if (state == NULL) {
		struct tevent_context *ev = transaction->ev;

		talloc_free(transaction);
		return db == NULL ? db_closed_send(mem_ctx, ev) : NULL;
	}
	state->transaction = talloc_steal(state, transaction);
	return job_start(&state->job, commit, "nothing was committed");
}

int ctdb_transaction_commit_recv(struct tevent_req *req, struct error *error)
{
	return job_result(req, error);
}

int ctdb_transaction_commit(struct ctdb_transaction *transaction, struct error *error)
{
	struct tevent_context *ev = transaction->ev;
	struct tevent_req *req = ctdb_transaction_commit_send(NULL, transaction);
	int ret = job_wait(req, ev, error);

	talloc_free(req);
	return ret;
}
