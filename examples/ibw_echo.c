/*
 * The smallest use of libibwrapper. The server returns each message; the client sends one.
 *
 *   ibw_echo ADDRESS              serve on this address
 *   ibw_echo ADDRESS SERVER TEXT  send TEXT from this address, and print the answer
 */
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "ib/ibwrapper.h"

#define PORT "7471"

struct echo {
	const char *text; /* NULL in the server. */
	bool answered;
	bool done;
};

static int send_copy(struct ibw_conn *conn, const void *data, uint32_t size)
{
	void *buf, *key;
	int err = ibw_alloc_send_buf(conn, &buf, &key, size);

	if (err != 0) {
		return err;
	}
	memcpy(buf, data, size);
	return ibw_send(conn, buf, key, size);
}

static int on_message(struct ibw_conn *conn, void *buf, int n)
{
	struct echo *echo = conn->ctx->ctx_userdata;

	if (echo->text == NULL) {
		/* EAGAIN too ends the connection: that client does not read its answers. */
		return send_copy(conn, buf, (uint32_t)n);
	}
	printf("%.*s\n", n, (const char *)buf);
	echo->answered = true;
	return ibw_disconnect(conn);
}

static int on_state(struct ibw_ctx *ctx, struct ibw_conn *conn)
{
	struct echo *echo = ctx->ctx_userdata;

	if (conn == NULL) {
		return 0;
	}
	if (ctx->state == IBWS_CONNECT_REQUEST) {
		return ibw_accept(ctx, conn, NULL);
	}
	if (conn->state != IBWC_CONNECTED) {
		if (conn->state == IBWC_ERROR) {
			fprintf(stderr, "ibw_echo: %s\n", ibw_getLastError());
		}
		echo->done = echo->text != NULL;
		talloc_free(conn);
	} else if (echo->text != NULL &&
		   send_copy(conn, echo->text, (uint32_t)strlen(echo->text)) != 0) {
		ibw_disconnect(conn);
	}
	return 0;
}

static bool parse_address(const char *text, struct sockaddr_storage *address)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	struct addrinfo *found;

	if (getaddrinfo(text, PORT, &hints, &found) != 0) {
		return false;
	}
	memcpy(address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return true;
}

static bool start(struct ibw_ctx *ctx, const struct sockaddr *local, const struct sockaddr *server)
{
	struct ibw_conn *conn;

	if (ibw_bind(ctx, local) != 0) {
		return false;
	}
	if (server == NULL) {
		return ibw_listen(ctx, 16) == 0 && puts("listening") >= 0 && fflush(stdout) == 0;
	}
	conn = ibw_conn_new(ctx, ctx);
	return conn != NULL && ibw_connect(conn, server, NULL) == 0;
}

int main(int argc, char **argv)
{
	struct echo echo = { .text = argc == 4 ? argv[3] : NULL };
	struct sockaddr_storage local, server;
	struct tevent_context *ev;
	struct ibw_ctx *ctx;

	if ((argc != 2 && argc != 4) || !parse_address(argv[1], &local) ||
	    (argc == 4 && !parse_address(argv[2], &server))) {
		fputs("usage: ibw_echo ADDRESS [SERVER TEXT]\n", stderr);
		return 2;
	}
	ev = tevent_context_init(NULL);
	ctx = ibw_init(NULL, 0, &echo, on_state, on_message, ev);
	if (ctx == NULL ||
	    !start(ctx, (struct sockaddr *)&local, argc == 4 ? (struct sockaddr *)&server : NULL)) {
		fprintf(stderr, "ibw_echo: %s\n", ibw_getLastError());
		echo.done = true;
	}
	while (!echo.done) {
		tevent_loop_once(ev);
	}
	talloc_free(ctx);
	talloc_free(ev);
	return echo.answered ? 0 : 1;
}
