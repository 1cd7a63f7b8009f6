/* Connecting: reach the socket, then learn the pnn. */
#include "client/internal.h"

#include <errno.h>
#include <string.h>

#include "common/clock.h"
#include "common/paths.h"
#include "common/timer.h"
#include "common/unix_socket.h"

/* A unix socket whose backlog is full gives no sign when there is room again. */
#define RETRY_MS 10

struct connecting {
	struct tevent_req *req;
	struct ctdb_client *client;
	struct timer *retry;
	uint64_t started_ms;
	const char *cause;
};

static void on_pnn(struct tevent_req *control)
{
	struct connecting *c = tevent_req_callback_data(control, struct connecting);
	struct ctdb_reply *reply;
	struct error error;
	int ret = ctdb_control_recv(control, c, &reply, &error);

	talloc_free(control);
	if (ret == 0 && reply->status < 0) {
		ret = error_set(&error, EREMOTEIO, "ctdbd at %s does not tell its pnn: %s",
				c->client->socket, reply->text);
	}
	if (ret != 0) {
		request_fail(c->req, &c->cause, ret, error.text);
		return;
	}
	c->client->pnn = reply->status;
	tevent_req_done(c->req);
}

static int ask_pnn(struct connecting *c, struct error *error)
{
	struct ctdb_request request = { .node = CTDB_CURRENT_NODE, .opcode = CTDB_CONTROL_GET_PNN };
	struct tevent_req *control = ctdb_control_send(c, c->client, &request);

	if (control == NULL) {
		return error_no_memory(error);
	}
	tevent_req_set_callback(control, on_pnn, c);
	return 0;
}

static int open_socket(struct ctdb_client *client)
{
	int fd, ret = unix_connect(client->socket, &fd);

	return ret != 0 ? ret : client_attach(client, fd);
}

static int attempt(struct connecting *c, struct error *error)
{
	uint64_t timeout_ms = c->client->timeout_ms;
	int ret = open_socket(c->client);

	if (ret == 0) {
		return ask_pnn(c, error);
	}
	if (ret != EAGAIN) {
		return error_set(error, ret, "cannot connect to ctdbd at %s: %s", c->client->socket,
				 strerror(ret));
	}
	if (timeout_ms > 0 && clock_now_ms() - c->started_ms >= timeout_ms) {
		return error_set(error, ETIMEDOUT, "ctdbd at %s accepts no connections",
				 c->client->socket);
	}
	timer_start(c->retry, RETRY_MS);
	return 0;
}

static void on_retry(void *arg)
{
	struct connecting *c = arg;
	struct error error;
	int ret = attempt(c, &error);

	if (ret != 0) {
		request_fail(c->req, &c->cause, ret, error.text);
	}
}

static int start(struct connecting *c, struct tevent_context *ev, const char *socket,
		 uint64_t timeout_ms, struct error *error)
{
	if (socket == NULL) {
		struct paths *paths;
		int ret = paths_find(c, &paths, error);

		if (ret != 0) {
			return ret;
		}
		socket = paths->socket;
	}
	c->client = client_new(c, ev);
	if (c->client == NULL) {
		return error_system(error, "cannot set up a client");
	}
	c->client->timeout_ms = timeout_ms;
	c->client->socket = talloc_strdup(c->client, socket);
	c->retry = timer_new(c, c->client->timers, on_retry, c);
	if (c->client->socket == NULL || c->retry == NULL) {
		return error_no_memory(error);
	}
	c->started_ms = clock_now_ms();
	return attempt(c, error);
}

struct tevent_req *ctdb_connect_send(TALLOC_CTX *mem_ctx, struct tevent_context *ev,
				     const char *socket, uint64_t timeout_ms)
{
	struct connecting *c;
	struct tevent_req *req = tevent_req_create(mem_ctx, &c, struct connecting);
	struct error error;
	int ret;

	if (req == NULL) {
		return NULL;
	}
	c->req = req;
	ret = start(c, ev, socket, timeout_ms, &error);
	if (ret != 0) {
		request_fail(req, &c->cause, ret, error.text);
		return tevent_req_post(req, ev);
	}
	return req;
}

int ctdb_connect_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx, struct ctdb_client **client,
		      struct error *error)
{
	struct connecting *c = tevent_req_data(req, struct connecting);
	int ret = request_result(req, c->cause, error);

	if (ret == 0) {
		*client = talloc_move(mem_ctx, &c->client);
	}
	return ret;
}

int ctdb_connect(TALLOC_CTX *mem_ctx, struct tevent_context *ev, const char *socket,
		 uint64_t timeout_ms, struct ctdb_client **client, struct error *error)
{
	struct tevent_req *req = ctdb_connect_send(NULL, ev, socket, timeout_ms);
	int ret = request_wait(req, ev, error);

	if (ret == 0) {
		ret = ctdb_connect_recv(req, mem_ctx, client, error);
	}
	talloc_free(req);
	return ret;
}
