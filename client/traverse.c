/* The daemon sends the records as messages, and an empty one after the last. */
#include "client/database_internal.h"

#include "common/random.h"

#define TRAVERSE_SRVIDS UINT64_C(0xBE00000000000000)
#define END_MARK_SIZE (4 * sizeof(uint32_t))

struct traversal {
	struct job job;
	bool with_empty;
	ctdb_record_fn fn;
	void *arg;
	uint64_t srvid;
	struct ctdb_listener *listener;
};

static int on_silence(UNUSED struct job *job, struct error *error)
{
	return error_set(error, ETIMEDOUT, "no further record has come in time");
}

static int on_end(struct job *job, UNUSED struct error *error)
{
	TALLOC_FREE(((struct traversal *)job)->listener);
	return 0;
}

static int on_malformed(UNUSED struct job *job, struct error *error)
{
	return error_set(error, EBADMSG, "a record is malformed");
}

static void on_message(void *arg, UNUSED uint64_t srvid, struct bytes data)
{
	struct traversal *traversal = arg;
	struct job *job = &traversal->job;
	struct reader in = reader_of(data);
	struct ctdb_record record;

	if (!tevent_req_is_in_progress(job->req)) {
		return;
	}
	if (data.size == END_MARK_SIZE) {
		job_resume(job, on_end);
	} else if (!record_read(&in, &record)) {
		job_resume(job, on_malformed);
	} else {
		if (job->awaited == NULL) {
			job_idle(job, on_silence);
		}
		traversal->fn(traversal->arg, &record);
	}
}

static int on_started(struct job *job, UNUSED struct error *error)
{
	job_idle(job, on_silence);
	return 0;
}

static int on_listening(struct job *job, struct error *error)
{
	struct traversal *traversal = (struct traversal *)job;
	uint8_t buffer[24];
	struct writer out = writer_of(buffer, sizeof(buffer));
	int ret = ctdb_listen_recv(job->awaited, job, &traversal->listener, error);

	if (ret != 0) {
		return ret;
	}
	write_u32(&out, job->db->id);
	write_u32(&out, 0); /* The reqid of the records. */
	write_u64(&out, traversal->srvid);
	write_bytes(&out, (uint8_t[8]){ traversal->with_empty }, 8);
	return job_exchange(job,
			    control_packet(CTDB_CURRENT_NODE, CTDB_CONTROL_TRAVERSE_START_EXT,
					   writer_bytes(&out)),
			    false, on_started, error);
}

static int listen_for_records(struct job *job, struct error *error)
{
	uint64_t srvid = ((struct traversal *)job)->srvid;

	return job_await(job, ctdb_listen_send(job, job->client, srvid, on_message, job),
			 on_listening, error);
}

struct tevent_req *ctdb_traverse_send(TALLOC_CTX *mem_ctx, struct ctdb_db *db, bool with_empty,
				      ctdb_record_fn fn, void *arg)
{
	struct traversal *traversal = job_new(mem_ctx, db->client, db, struct traversal);

	if (traversal == NULL) {
		return NULL;
	}
	traversal->with_empty = with_empty;
	traversal->fn = fn;
	traversal->arg = arg;
	traversal->srvid = TRAVERSE_SRVIDS | random_id() >> 8;
	return job_start(&traversal->job, listen_for_records,
			 talloc_asprintf(traversal, "cannot traverse %s", db->name));
}

int ctdb_traverse_recv(struct tevent_req *req, struct error *error)
{
	return job_result(req, error);
}

int ctdb_traverse(struct ctdb_db *db, bool with_empty, ctdb_record_fn fn, void *arg,
		  struct error *error)
{
	struct tevent_req *req = ctdb_traverse_send(NULL, db, with_empty, fn, arg);
	int ret = job_wait(req, db->client->ev, error);

	talloc_free(req);
	return ret;
}
