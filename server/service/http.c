/*
 * libmicrohttpd runs in the daemon's own loop, so a daemon that hangs fails its health check.
 * Anyone may call, so the loop works here in short turns with a rest after each, and the metrics
 * are gathered once for all who ask at about the same time.
 */
#include "server/service/http.h"

#include <microhttpd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"

#define MAX_CONNECTIONS 64U
#define IDLE_LIMIT_S 5U
#define REST_MS 5
#define FRESH_MS 250

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"

struct http {
	struct http_settings settings;
	struct MHD_Daemon *daemon;
	struct tevent_fd *ready;
	struct timer *rest, *due;
	struct MHD_Response *metrics;
	uint64_t gathered_ms;
};

static struct MHD_Response *response_new(struct bytes body, const char *type)
{
	struct MHD_Response *response = MHD_create_response_from_buffer(
		body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);

	if (response != NULL) {
		MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
		MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS,
					"nosniff");
	}
	return response;
}

static enum MHD_Result send_line(struct MHD_Connection *connection, unsigned status,
				 const char *text)
{
	char line[sizeof(struct error) + 1];
	int size = snprintf(line, sizeof(line), "%s\n", text);
	struct MHD_Response *response = response_new(bytes_of(line, size), PLAIN_TEXT);
	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result send_health(struct http *http, struct MHD_Connection *connection)
{
	struct error reason;

	if (failover_is_ok(http->settings.failover, &reason)) {
		return send_line(connection, MHD_HTTP_OK, "OK");
	}
	text_make_printable(reason.text);
	return send_line(connection, MHD_HTTP_SERVICE_UNAVAILABLE, reason.text);
}

static enum MHD_Result send_metrics(struct http *http, struct MHD_Connection *connection)
{
	if (http->metrics == NULL || clock_now_ms() >= http->gathered_ms + FRESH_MS) {
		struct bytes text = clients_metrics(NULL, http->settings.clients);

		MHD_destroy_response(http->metrics);
		http->metrics = text.data != NULL ? response_new(text, PROMETHEUS_TEXT) : NULL;
		http->gathered_ms = clock_now_ms();
		talloc_free((void *)text.data);
	}
	return http->metrics != NULL
		       ? MHD_queue_response(connection, MHD_HTTP_OK, http->metrics)
		       : send_line(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, "out of memory");
}

/* This is the first call for a request. An answer here also closes the connection. */
static enum MHD_Result on_request(void *arg, struct MHD_Connection *connection, const char *url,
				  const char *method, UNUSED const char *version,
				  UNUSED const char *body, UNUSED size_t *body_size,
				  UNUSED void **state)
{
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
		return send_line(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
				 "only GET and HEAD are served");
	}
	if (strcmp(url, "/metrics") == 0) {
		return send_metrics(arg, connection);
	}
	if (strcmp(url, "/healthz") == 0) {
		return send_health(arg, connection);
	}
	return send_line(connection, MHD_HTTP_NOT_FOUND, "only /metrics and /healthz are served");
}

static void take_turn(void *arg)
{
	struct http *http = arg;

	MHD_run(http->daemon);
	TEVENT_FD_NOT_READABLE(http->ready);
	timer_stop(http->due);
	timer_start(http->rest, REST_MS);
}

static void on_ready(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		     UNUSED uint16_t flags, void *arg)
{
	take_turn(arg);
}

static void on_rested(void *arg)
{
	struct http *http = arg;
	MHD_UNSIGNED_LONG_LONG delay_ms;

	TEVENT_FD_READABLE(http->ready);
	if (MHD_get_timeout(http->daemon, &delay_ms) == MHD_YES) {
		timer_start(http->due, delay_ms);
	}
}

static int http_destructor(struct http *http)
{
	talloc_free(http->ready);
	MHD_destroy_response(http->metrics);
	MHD_stop_daemon(http->daemon);
	return 0;
}

/* The library would only log why it cannot listen. */
static int open_socket(const union address *address, int *fd, struct error *error)
{
	const int on = 1;
	int ret;

	*fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (*fd >= 0 && setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
	    bind(*fd, &address->any, address_size(address)) == 0 && listen(*fd, SOMAXCONN) == 0) {
		return 0;
	}
	ret = error_system(error, "cannot listen on %s for \"http listen\"",
			   address_host_port(address).text);
	if (*fd >= 0) {
		close(*fd);
	}
	return ret;
}

static int start(struct http *http, struct error *error)
{
	struct timers *timers = http->settings.timers;
	int fd, ret = open_socket(http->settings.address, &fd, error);

	if (ret != 0) {
		return ret;
	}
	http->daemon = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, http,
					MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
					MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
					IDLE_LIMIT_S, MHD_OPTION_END);
	if (http->daemon == NULL) {
		return error_system(error, "cannot start the HTTP endpoint");
	}
	talloc_set_destructor(http, http_destructor);
	fd = MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
	http->ready =
		tevent_add_fd(timers_events(timers), http, fd, TEVENT_FD_READ, on_ready, http);
	http->rest = timer_new(http, timers, on_rested, http);
	http->due = timer_new(http, timers, take_turn, http);
	return http->ready != NULL && http->rest != NULL && http->due != NULL
		       ? 0
		       : error_no_memory(error);
}

int http_new(TALLOC_CTX *mem_ctx, const struct http_settings *settings, struct http **http,
	     struct error *error)
{
	int ret;

	*http = talloc_zero(mem_ctx, struct http);
	if (*http == NULL) {
		return error_no_memory(error);
	}
	(*http)->settings = *settings;
	ret = start(*http, error);
	if (ret != 0) {
		TALLOC_FREE(*http);
	}
	return ret;
}
