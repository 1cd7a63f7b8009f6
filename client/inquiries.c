/* Requests that are messages. Each names the node and the srvid that its answer is to go to. */
#include "client/calls_addresses.h"

#include "client/call.h"
#include "client/internal.h"
#include "common/random.h"
#include "common/timer.h"

#define ANSWER_SRVIDS UINT64_C(0xCE01000000000000)

struct inquiry {
	uint32_t node;
	uint64_t srvid;
	bool has_seconds;
	uint32_t seconds;
	bool follows_leader; /* Is put to each new leader, and again after each timeout. */

	struct ctdb_client *client;
	struct timer *timer;
	uint64_t answer_srvid;
	uint32_t leader;
	bool due;
	bool expired;
	bool answered;
	struct bytes answer; /* Under `mem_ctx`; without `data` if there was no memory. */
	TALLOC_CTX *mem_ctx;
};

static void on_answer(void *arg, UNUSED uint64_t srvid, struct bytes data)
{
	struct inquiry *inquiry = arg;

	if (!inquiry->answered) {
		inquiry->answered = true;
		inquiry->answer =
			bytes_of(talloc_memdup(inquiry->mem_ctx, data.data, data.size), data.size);
	}
}

static void on_leader(void *arg, UNUSED uint64_t srvid, struct bytes data)
{
	struct inquiry *inquiry = arg;
	uint32_t leader;

	if (fixed_decode(data, &leader, sizeof(leader)) == 0 && leader != inquiry->leader) {
		inquiry->leader = leader;
		inquiry->due = true;
	}
}

static void on_timeout(void *arg)
{
	struct inquiry *inquiry = arg;

	inquiry->due = inquiry->follows_leader;
	inquiry->expired = !inquiry->follows_leader;
}

static void start_timer(struct inquiry *inquiry)
{
	if (inquiry->client->timeout_ms > 0) {
		timer_start(inquiry->timer, inquiry->client->timeout_ms);
	}
}

static int prepare(struct inquiry *inquiry, struct error *error)
{
	struct ctdb_client *client = inquiry->client;
	struct ctdb_listener *listener;
	int ret;

	inquiry->timer = timer_new(inquiry->mem_ctx, client->timers, on_timeout, inquiry);
	if (inquiry->timer == NULL) {
		return error_no_memory(error);
	}
	start_timer(inquiry);
	inquiry->answer_srvid = ANSWER_SRVIDS | random_id() >> 16;
	inquiry->leader = CTDB_UNKNOWN_PNN;
	inquiry->due = !inquiry->follows_leader;
	ret = ctdb_listen(inquiry->mem_ctx, client, inquiry->answer_srvid, on_answer, inquiry,
			  &listener, error);
	if (ret != 0 || !inquiry->follows_leader) {
		return ret;
	}
	ret = ctdb_listen(inquiry->mem_ctx, client, CTDB_SRVID_LEADER, on_leader, inquiry,
			  &listener, error);
	/* If the caller listens for the leader itself, only the timeout brings a repeat. */
	inquiry->due |= ret == EEXIST;
	return ret == EEXIST ? 0 : ret;
}

static int post(struct inquiry *inquiry, struct error *error)
{
	const struct {
		uint32_t pnn, padding;
		uint64_t srvid;
		uint32_t seconds, more_padding;
	} request = { .pnn = inquiry->client->pnn,
		      .srvid = inquiry->answer_srvid,
		      .seconds = inquiry->seconds };
	size_t size = inquiry->has_seconds ? sizeof(request) : offsetof(typeof(request), seconds);
	int ret = ctdb_post_message(inquiry->client, inquiry->node, inquiry->srvid,
				    bytes_of(&request, size));

	inquiry->due = false;
	start_timer(inquiry);
	return ret == 0 ? 0 : error_set(error, ret, "%s", strerror(ret));
}

static int await_answer(struct inquiry *inquiry, struct error *error)
{
	struct ctdb_client *client = inquiry->client;
	int ret = prepare(inquiry, error);

	while (ret == 0 && !inquiry->answered) {
		if (client->stream == NULL) {
			ret = error_set(error, ENOTCONN, "%s", client->loss.text);
		} else if (inquiry->expired) {
			ret = error_set(error, ETIMEDOUT, "no answer within %g s",
					(double)client->timeout_ms / 1000);
		} else if (inquiry->due) {
			ret = post(inquiry, error);
		} else if (tevent_loop_once(client->ev) != 0) {
			ret = error_set(error, EIO, "the event loop has failed");
		}
	}
	return ret == 0 && inquiry->answer.data == NULL ? error_no_memory(error) : ret;
}

/* Of `call`, only the purpose and the output count. */
static int inquire(struct ctdb_client *client, struct inquiry inquiry, struct call *call,
		   struct error *error)
{
	int ret;

	inquiry.client = client;
	inquiry.mem_ctx = talloc_new(NULL);
	ret = inquiry.mem_ctx != NULL ? await_answer(&inquiry, error) : error_no_memory(error);
	if (ret == 0) {
		ret = ctdb_call_take_output(call, inquiry.answer, error);
	}
	talloc_free(inquiry.mem_ctx);
	return ret == 0 ? 0 : error_prefix(error, ret, "cannot %s", call->purpose);
}

int ctdb_dump_leader_memory(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			    char **report, struct error *error)
{
	struct call call = {
		.purpose = "get the memory report",
		.output = report,
		.decode = ctdb_call_decode_lines,
		.mem_ctx = mem_ctx,
	};

	return inquire(client, (struct inquiry){ .node = node, .srvid = CTDB_SRVID_MEM_DUMP },
		       &call, error);
}

int ctdb_pause_takeovers(struct ctdb_client *client, uint32_t node, uint32_t seconds,
			 struct error *error)
{
	const struct inquiry inquiry = {
		.node = node,
		.srvid = CTDB_SRVID_DISABLE_TAKEOVER_RUNS,
		.has_seconds = true,
		.seconds = seconds,
	};
	int32_t answer = 0;
	struct call call = {
		.purpose = seconds > 0 ? "pause takeover runs" : "resume takeover runs",
		.output = &answer,
		.output_size = sizeof(answer),
	};
	int ret = inquire(client, inquiry, &call, error);

	if (ret == 0 && answer == -EAGAIN) {
		return error_set(error, EAGAIN, "cannot %s: one is under way", call.purpose);
	}
	if (ret == 0 && answer < 0) {
		return error_set(error, EREMOTEIO, "cannot %s: the node refuses, with status %d",
				 call.purpose, answer);
	}
	return ret;
}

int ctdb_rebalance_node(struct ctdb_client *client, uint32_t pnn, struct error *error)
{
	int ret = ctdb_post_message(client, CTDB_BROADCAST_CONNECTED, CTDB_SRVID_REBALANCE_NODE,
				    bytes_of(&pnn, sizeof(pnn)));

	return ret == 0 ? ctdb_flush(client, error)
			: error_set(error, ret, "cannot ask for a new balance: %s", strerror(ret));
}

int ctdb_reallocate_ips(struct ctdb_client *client, struct error *error)
{
	const struct inquiry inquiry = {
		.node = CTDB_BROADCAST_CONNECTED,
		.srvid = CTDB_SRVID_TAKEOVER_RUN,
		.follows_leader = true,
	};
	int32_t answer = 0;
	struct call call = {
		.purpose = "reallocate the addresses",
		.output = &answer,
		.output_size = sizeof(answer),
	};
	int ret = inquire(client, inquiry, &call, error);

	if (ret == 0 && answer < 0) {
		return error_set(error, EREMOTEIO,
				 "the takeover run has failed, or such runs are paused; the "
				 "leader's log says why");
	}
	return ret;
}
