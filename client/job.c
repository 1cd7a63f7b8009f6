#include "client/job.h"

#include "common/clock.h"
#include "common/random.h"
#include "common/timer.h"

#define LONGEST_PAUSE_MS 32

static struct job *job_of(struct tevent_req *req)
{
	return _tevent_req_data(req);
}

/* Runs as soon as the request ends in any way. */
static void forget(struct tevent_req *req, UNUSED enum tevent_req_state state)
{
	struct job *job = job_of(req);

	list_remove(&job->link);
	TALLOC_FREE(job->awaited);
	TALLOC_FREE(job->timer);
}

static void finish(struct job *job, int code, struct error *error)
{
	if (code == 0 || job->has_succeeded) {
		tevent_req_done(job->req);
		return;
	}
	if (job->purpose[0] != '\0') {
		error_prefix(error, code, "%s", job->purpose);
	}
	request_fail(job->req, &job->cause, code, error->text);
}

void job_resume(struct job *job, job_step_fn step)
{
	struct tevent_req *past = job->awaited;
	struct error error;
	int ret;

	job->next = NULL;
	timer_stop(job->timer);
	ret = step(job, &error);
	if (job->awaited == past) {
		job->awaited = NULL;
	}
	talloc_free(past);
	if (ret != 0 || job->next == NULL) {
		finish(job, ret, &error);
	}
}

static void on_timer(void *arg)
{
	struct job *job = arg;

	job_resume(job, job->next);
}

struct job *job_create(TALLOC_CTX *mem_ctx, struct ctdb_client *client, struct ctdb_db *db,
		       size_t size, const char *type)
{
	struct job *job;
	struct tevent_req *req = _tevent_req_create(mem_ctx, &job, size, type, __location__);

	if (req == NULL) {
		return NULL;
	}
	job->req = req;
	job->client = client;
	job->db = db;
	job->timer = timer_new(job, client->timers, on_timer, job);
	if (job->timer == NULL) {
		talloc_free(req);
		return NULL;
	}
	job->deadline_ms =
		client->timeout_ms > 0 ? clock_now_ms() + client->timeout_ms : UINT64_MAX;
	list_append(&client->jobs, &job->link);
	tevent_req_set_cleanup_fn(req, forget);
	return job;
}

static int report_loss(struct job *job, struct error *error)
{
	return error_set(error, ENOTCONN, "%s", job->client->loss.text);
}

struct tevent_req *job_start(struct job *job, job_step_fn first, const char *purpose)
{
	if (purpose == NULL) {
		talloc_free(job->req);
		return NULL;
	}
	job->purpose = purpose;
	job_resume(job, job->client->stream != NULL ? first : report_loss);
	return tevent_req_is_in_progress(job->req) ? job->req
						   : tevent_req_post(job->req, job->client->ev);
}

static void on_awaited(struct tevent_req *req)
{
	struct job *job = tevent_req_callback_data_void(req);
	struct error error;
	int ret = 0;

	if (job->awaits_reply) {
		TALLOC_FREE(job->reply);
		ret = ctdb_control_recv(req, job, &job->reply, &error);
		if (ret == 0 && job->reply->status != 0 && !job->takes_any_status) {
			ret = reply_refusal(job->reply, &error);
		}
	}
	if (ret != 0) {
		finish(job, ret, &error);
	} else {
		job_resume(job, job->next);
	}
}

int job_await(struct job *job, struct tevent_req *req, job_step_fn next, struct error *error)
{
	if (req == NULL) {
		return error_no_memory(error);
	}
	tevent_req_set_callback(req, on_awaited, job);
	job->awaited = req;
	job->awaits_reply = false;
	job->next = next;
	return 0;
}

int job_exchange(struct job *job, struct packet packet, bool any_status, job_step_fn next,
		 struct error *error)
{
	int ret;

	packet.srcnode = job->client->pnn;
	ret = job_await(job, exchange_send(job, job->client, packet), next, error);
	job->awaits_reply = true;
	job->takes_any_status = any_status;
	return ret;
}

struct packet control_packet(uint32_t node, uint32_t opcode, struct bytes data)
{
	return (struct packet){
		.operation = CTDB_REQ_CONTROL,
		.destnode = node,
		.opcode = opcode,
		.data = data,
	};
}

int reply_refusal(const struct ctdb_reply *reply, struct error *error)
{
	if (reply->text[0] != '\0') {
		return error_set(error, EREMOTEIO, "%s", reply->text);
	}
	return error_set(error, EREMOTEIO, "the node refuses, with status %d", reply->status);
}

int job_pause(struct job *job, job_step_fn next, const char *why, struct error *error)
{
	if (clock_now_ms() >= job->deadline_ms) {
		return error_set(error, ETIMEDOUT, "%s", why);
	}
	job->pause_ms = MIN(job->pause_ms + 1, LONGEST_PAUSE_MS);
	timer_start(job->timer, 1 + random_id() % job->pause_ms);
	job->next = next;
	return 0;
}

void job_idle(struct job *job, job_step_fn expired)
{
	if (job->client->timeout_ms > 0) {
		timer_start(job->timer, job->client->timeout_ms);
	}
	job->next = expired;
}

static struct job *first_job(struct ctdb_client *client, const struct ctdb_db *db)
{
	list_for_each(link, &client->jobs) {
		struct job *job = list_entry(link, struct job, link);

		if (db == NULL || job->db == db) {
			return job;
		}
	}
	return NULL;
}

void jobs_fail_all(struct ctdb_client *client, const struct ctdb_db *db, int code,
		   const char *reason)
{
	struct error error;
	struct job *job;

	/* A job takes those that it awaits with it, so the search starts afresh each time. */
	while ((job = first_job(client, db)) != NULL) {
		tevent_req_defer_callback(job->req, client->ev);
		finish(job, error_set(&error, code, "%s", reason), &error);
	}
}

int job_result(struct tevent_req *req, struct error *error)
{
	return request_result(req, job_of(req)->cause, error);
}

int job_wait(struct tevent_req *req, struct tevent_context *ev, struct error *error)
{
	int ret = request_wait(req, ev, error);

	return ret != 0 ? ret : job_result(req, error);
}
