/*
 * Does through libibwrapper what perftest does with bare verbs, and prints the figures as JSON.
 * Like perftest it leaves the contents of messages alone, except that each begins with its number.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "ib/ibwrapper.h"
#include "tests/bench/samples.h"

#define PORT "18516"

static struct tevent_context *events;
static struct ibw_conn *connection;
static uint32_t size;
static uint64_t sent, received;
static bool serving, echoing, answered, writable, closed;

static void check(int ret)
{
	if (ret != 0) {
		errx(1, "%s", ibw_getLastError());
	}
}

static void wait_until(const bool *done)
{
	while (!*done) {
		if (tevent_loop_once(events) != 0) {
			err(1, "cannot wait for events");
		}
	}
}

/* Returns false if the queue is full. */
static bool try_send(uint32_t length)
{
	void *buffer, *key;
	int ret = ibw_alloc_send_buf(connection, &buffer, &key, length);

	if (ret == EAGAIN) {
		writable = false;
		return false;
	}
	check(ret);
	if (length > 0) {
		*(uint64_t *)buffer = sent++;
	}
	check(ibw_send(connection, buffer, key, length));
	return true;
}

static void ask(uint32_t length)
{
	while (!try_send(length)) {
		wait_until(&writable);
	}
	answered = false;
	wait_until(&answered);
}

/* In a flood, only an empty message is answered. */
static int on_message(struct ibw_conn *conn, void *buffer, int length)
{
	(void)conn;
	if (length > 0 && ((uint32_t)length != size || *(uint64_t *)buffer != received++)) {
		errx(1, "a message is lost or damaged");
	}
	if (!serving) {
		answered = true;
	} else if ((echoing || length == 0) && !try_send(length)) {
		errx(1, "the client does not take its answers");
	}
	return 0;
}

static void on_writable(struct ibw_conn *conn)
{
	(void)conn;
	writable = true;
}

static int on_state(struct ibw_ctx *ctx, struct ibw_conn *conn)
{
	if (conn != NULL && ctx->state == IBWS_CONNECT_REQUEST) {
		if (serving && connection == NULL) {
			check(ibw_accept(ctx, conn, NULL));
			connection = conn;
		}
	} else if (conn != NULL && conn->state == IBWC_CONNECTED) {
		writable = true;
	} else if (conn != NULL && conn->state == IBWC_DISCONNECTED && serving) {
		closed = true;
	} else {
		errx(1, "%s", ibw_getLastError());
	}
	return 0;
}

static void round_trip(uint64_t number)
{
	(void)number;
	ask(size);
}

/* Returns when the server has every message. */
static void flood_until(uint64_t end_ns)
{
	do {
		while (try_send(size)) {
		}
		wait_until(&writable);
	} while (clock_now_ns() < end_ns);
	ask(0);
}

static void time_flood(uint64_t duration_ns)
{
	uint64_t start_ns, before;

	/* Touches the buffers, which perftest too has done before its clock starts. */
	flood_until(0);
	before = sent;
	start_ns = clock_now_ns();
	flood_until(start_ns + duration_ns);
	printf("{\"count\": %" PRIu64 ", \"per_s\": %.2f}\n", sent - before,
	       (double)(sent - before) * 1e9 / (double)(clock_now_ns() - start_ns));
}

static const struct sockaddr *address_from(const char *text, struct sockaddr_storage *address)
{
	struct addrinfo *found;

	if (getaddrinfo(text, PORT, &(struct addrinfo){ .ai_flags = AI_NUMERICHOST }, &found) !=
	    0) {
		errx(2, "%s is not an IP address", text);
	}
	memcpy(address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return (struct sockaddr *)address;
}

static void measure(struct ibw_ctx *ctx, const char *server, uint64_t duration_ns)
{
	struct sockaddr_storage address;

	connection = ibw_conn_new(ctx, ctx);
	check(connection == NULL);
	check(ibw_connect(connection, address_from(server, &address), NULL));
	wait_until(&writable);
	if (echoing) {
		time_operations(round_trip, duration_ns);
	} else {
		time_flood(duration_ns);
	}
}

int main(int argc, char **argv)
{
	struct sockaddr_storage address;
	struct ibw_ctx *ctx;

	serving = argc == 4;
	if (serving || argc == 6) {
		echoing = strcmp(argv[1], "round-trip") == 0;
		size = strtoul(argv[2], NULL, 10);
	}
	if (size < sizeof(sent) || (!echoing && strcmp(argv[1], "flood") != 0)) {
		errx(2, "usage: ibw-load round-trip|flood BYTES ADDRESS [SERVER SECONDS]");
	}
	events = tevent_context_init(NULL);
	if (events == NULL) {
		err(1, "cannot make an event loop");
	}
	ctx = ibw_init(NULL, 0, NULL, on_state, on_message, events);
	check(ctx == NULL);
	ibw_set_writable_fn(ctx, on_writable);
	check(ibw_bind(ctx, address_from(argv[3], &address)));
	if (serving) {
		check(ibw_listen(ctx, 1));
		wait_until(&closed);
	} else {
		measure(ctx, argv[4], (uint64_t)(strtod(argv[5], NULL) * 1e9));
	}
	talloc_free(ctx);
	talloc_free(events);
	return 0;
}
