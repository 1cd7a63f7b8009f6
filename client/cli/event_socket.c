#include "client/cli/event_socket.h"

#include "client/call.h"
#include "common/stream.h"
#include "common/unix_socket.h"

#define MAX_REPLY (16 * MIB)

struct exchange {
	struct cli *cli;
	struct event_reply *reply;
	bool done;
	int code;
};

static int decode_reply(TALLOC_CTX *mem_ctx, struct bytes packet, void *reply)
{
	void *copy = talloc_memdup(mem_ctx, packet.data, packet.size);

	return copy != NULL ? event_reply_decode(mem_ctx, bytes_of(copy, packet.size), reply)
			    : ENOMEM;
}

static bool on_packet(void *arg, struct bytes packet)
{
	struct exchange *exchange = arg;

	exchange->done = true;
	exchange->code = decode_reply(exchange->cli, packet, exchange->reply);
	if (exchange->code != 0) {
		error_format(&exchange->cli->error, "cannot read the event socket's reply: %s",
			     strerror(exchange->code));
	}
	return false;
}

static void on_closed(void *arg, UNUSED int code, const char *reason)
{
	struct exchange *exchange = arg;

	exchange->done = true;
	exchange->code = error_set(&exchange->cli->error, ECONNRESET,
				   "no reply from the event socket: %s", reason);
}

int event_socket_ask(struct cli *cli, const char *path, const struct event_request *request,
		     uint32_t timeout_s, struct event_reply *reply)
{
	static const struct stream_handlers handlers = { .packet = on_packet, .closed = on_closed };
	struct exchange exchange = { .cli = cli, .reply = reply };
	struct bytes packet = event_request_encode(cli, request);
	struct iovec iov = iov_of(packet.data, packet.size);
	struct stream *stream;
	int fd, ret;

	if (packet.data == NULL || (cli->ev = tevent_context_init(cli)) == NULL) {
		return error_no_memory(&cli->error);
	}
	ret = unix_connect(path, &fd);
	if (ret != 0) {
		cli->exit_status = EIO;
		return error_set(&cli->error, ret, "cannot connect to ctdbd at %s: %s", path,
				 strerror(ret));
	}
	stream = stream_new(cli, cli->ev, fd, MAX_REPLY, &handlers, &exchange);
	if (stream == NULL) {
		return error_no_memory(&cli->error);
	}
	stream_write(stream, &iov, 1);
	ret = cli_wait(cli, &exchange.done, timeout_s);
	talloc_free(stream);
	return ret != 0 ? ret : exchange.code;
}

int event_node_ask(struct cli *cli, const struct event_request *request, struct event_reply *reply)
{
	struct call call = {
		.purpose = "get the status of the event",
		.opcode = CTDB_CONTROL_GET_SCRIPT_STATUS,
		.input = event_request_encode(cli, request),
		.input_is_encoded = true,
		.output = reply,
		.decode = decode_reply,
		.mem_ctx = cli,
	};

	return ctdb_call_run(cli->client, cli->node, &call, &cli->error);
}
