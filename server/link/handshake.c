#include "server/link/handshake.h"

#include <errno.h>

struct handshake {
	struct connection *connection;
	const struct handshake_handlers *handlers;
	void *arg;
	bool dismissed;
};

static void on_closed(void *arg, int code, const char *reason)
{
	struct handshake *handshake = arg;

	if (handshake->dismissed) {
		talloc_free(handshake);
	} else {
		handshake->handlers->failed(handshake->arg, handshake, code, reason);
	}
}

static void on_deadline(void *arg)
{
	on_closed(arg, ETIMEDOUT, "no answer");
}

static void on_established(void *arg)
{
	struct handshake *handshake = arg;

	if (handshake->handlers->established != NULL) {
		handshake->handlers->established(handshake->arg, handshake);
	}
}

static void on_message(void *arg, struct bytes message)
{
	struct handshake *handshake = arg;
	struct greeting greeting;
	struct error error;
	int ret;

	if (handshake->dismissed) {
		return;
	}
	ret = greeting_decode(message, &greeting, &error);
	if (ret != 0) {
		on_closed(handshake, ret, error.text);
	} else {
		handshake->handlers->greeted(handshake->arg, handshake, &greeting);
	}
}

static void on_writable(UNUSED void *arg)
{
	/* A greeting is the first message, so it always finds room. */
}

static const struct connection_handlers connection_handlers = {
	.established = on_established,
	.message = on_message,
	.writable = on_writable,
	.closed = on_closed,
};

struct handshake *handshake_new(TALLOC_CTX *mem_ctx, struct timers *timers,
				struct connection *connection,
				const struct handshake_handlers *handlers, void *arg)
{
	struct handshake *handshake = talloc(mem_ctx, struct handshake);
	struct timer *deadline =
		handshake != NULL ? timer_new(handshake, timers, on_deadline, handshake) : NULL;

	if (deadline == NULL) {
		talloc_free(handshake);
		return NULL;
	}
	*handshake = (struct handshake){
		.connection = talloc_steal(handshake, connection),
		.handlers = handlers,
		.arg = arg,
	};
	connection->handlers = &connection_handlers;
	connection->arg = handshake;
	timer_start(deadline, HANDSHAKE_TIMEOUT_MS);
	return handshake;
}

void handshake_send(struct handshake *handshake, const struct greeting *greeting)
{
	uint8_t buffer[GREETING_MAX_SIZE];
	struct bytes bytes = greeting_encode(greeting, buffer);
	struct iovec iov = iov_of(bytes.data, bytes.size);

	handshake->connection->transport->send(handshake->connection, &iov, 1);
}

void handshake_dismiss(struct handshake *handshake, const struct greeting *greeting)
{
	handshake_send(handshake, greeting);
	handshake->dismissed = true;
}

struct connection *handshake_finish(TALLOC_CTX *mem_ctx, struct handshake *handshake)
{
	struct connection *connection = talloc_steal(mem_ctx, handshake->connection);

	talloc_free(handshake);
	return connection;
}
