/*
 * libibwrapper on the fake device, accepting or dialling, against a peer that says anything. The
 * messages that it delivers must be those of the stream, and their echoes must arrive unharmed.
 */
#include <netinet/in.h>

#include "common/blob.h"
#include "common/wire.h"
#include "ib/ibwrapper.h"
#include "tests/fuzz/fuzz.h"
#include "tests/ib/fake_device.h"
#include "tests/support/settle.h"

#define MAX_STEPS 50

/* The first step is the peer's hello if this side accepts, or else has it dial. */
enum {
	STEP_ACCEPT,
	STEP_DIAL
};

/* An odd detail lets the library have a turn afterwards. */
enum {
	STEP_EVENT, /* The type, and then its private data. */
	STEP_FRAME,
	STEP_SLICE, /* Padded, and behind the next frame header. */
	STEP_TRANSMIT,
	STEP_DISCONNECT,
	STEP_KINDS
};

static struct {
	struct ibw_conn *conn;
	bool connected, ended;
	uint32_t sequence, credits;
	struct blob *given, *echoed, *sent; /* Streams of records. */
	size_t delivered;
} run;

static int on_state(struct ibw_ctx *ctx, struct ibw_conn *conn)
{
	if (conn == NULL) {
		return 0;
	}
	assert(!run.ended);
	if (ctx->state == IBWS_CONNECT_REQUEST) {
		run.conn = ibw_accept(ctx, conn, NULL) == 0 ? conn : NULL;
	} else if (conn->state == IBWC_CONNECTED) {
		assert(!run.connected);
		run.connected = true;
	} else {
		assert(ibw_conn_errno(conn) == 0 || ibw_getLastError()[0] != '\0');
		run.ended = true;
	}
	return 0;
}

static void append_record(struct blob *stream, struct bytes message)
{
	const uint64_t header = message.size, padding = 0;

	blob_append(stream, bytes_of(&header, sizeof(header)));
	blob_append(stream, message);
	blob_append(stream, bytes_of(&padding, -message.size % IBW_ALIGNMENT));
}

static int on_message(struct ibw_conn *conn, void *data, int size)
{
	struct reader given = reader_of(blob_bytes(run.given));
	struct bytes expected;
	void *buffer, *key;

	read_bytes(&given, run.delivered);
	expected = read_bytes(&given, read_u64(&given));
	assert(run.connected && !run.ended && (uintptr_t)data % IBW_ALIGNMENT == 0);
	assert(!given.overrun && bytes_equal(expected, bytes_of(data, size)));
	run.delivered += ibw_record_size(size);

	if (ibw_alloc_send_buf(conn, &buffer, &key, size) == 0 &&
	    ibw_send(conn, memcpy(buffer, data, size), key, size) == 0) {
		append_record(run.echoed, expected);
	}
	return 0;
}

static void on_frame(uint8_t *frame, uint32_t size)
{
	blob_append(run.sent, bytes_of(frame + IBW_FRAME_HEADER, size - IBW_FRAME_HEADER));
	run.credits++;
}

static void give_frame(struct bytes frame)
{
	struct reader in = reader_of(frame);

	read_bytes(&in, IBW_FRAME_HEADER);
	if (fake_receive(frame.data, frame.size)) {
		blob_append(run.given, in.rest);
		run.sequence++;
	}
}

static void give_slice(struct bytes slice)
{
	uint8_t frame[FAKE_FRAME_SIZE] = { 0 };
	const size_t size = MIN(slice.size, sizeof(frame) - IBW_FRAME_HEADER);

	ibw_frame_encode(frame, &(struct ibw_frame_header){ run.sequence, run.credits, 0 });
	memcpy(frame + IBW_FRAME_HEADER, slice.data, size);
	give_frame(bytes_of(frame, IBW_FRAME_HEADER + ibw_padded(size)));
	run.credits = 0;
}

/* Only those that a peer can cause. */
static void raise_event(struct bytes bytes)
{
	static const enum rdma_cm_event_type types[] = {
		RDMA_CM_EVENT_ESTABLISHED,   RDMA_CM_EVENT_REJECTED,	RDMA_CM_EVENT_DISCONNECTED,
		RDMA_CM_EVENT_CONNECT_ERROR, RDMA_CM_EVENT_UNREACHABLE,
	};
	struct reader in = reader_of(bytes);
	uint32_t type = read_u32(&in) % ARRAY_SIZE(types);

	fake_raise_with(types[type], in.rest.data, MIN(in.rest.size, UINT8_MAX));
}

static void play(struct step step)
{
	switch (step.kind % STEP_KINDS) {
	case STEP_EVENT:
		raise_event(step.data);
		break;
	case STEP_FRAME:
		give_frame(step.data);
		break;
	case STEP_SLICE:
		give_slice(step.data);
		break;
	case STEP_TRANSMIT:
		fake_transmit(on_frame);
		break;
	default:
		ibw_disconnect(run.conn);
	}
}

static struct ibw_ctx *begin(struct tevent_context *ev, struct step first)
{
	static const struct ibw_initattr settings[] = {
		{ "recv_bufsize", "256" }, { "max_recv_wr", "4" },
		{ "max_send_wr", "4" },	   { "max_queued_bytes", "1024" },
		{ "keepalive_ms", "0" },   { "connect_timeout_ms", "600000" },
	};
	const struct sockaddr_in address = { AF_INET, 1, { htonl(INADDR_LOOPBACK) }, { 0 } };
	struct ibw_ctx *ctx =
		ibw_init(settings, ARRAY_SIZE(settings), NULL, on_state, on_message, ev);
	int ret = ibw_bind(ctx, (const struct sockaddr *)&address) || ibw_listen(ctx, 1);

	if (first.kind == STEP_DIAL) {
		run.conn = ibw_conn_new(ctx, ctx);
		ret |= ibw_connect(run.conn, (const struct sockaddr *)&address, NULL);
	} else {
		fake_request_connection_with(first.data.data, MIN(first.data.size, UINT8_MAX));
	}
	assert(ret == 0);
	return ctx;
}

void fuzz_one(TALLOC_CTX *memory, struct bytes input)
{
	struct tevent_context *ev = tevent_context_init(memory);
	struct settler *settler = settler_new(ev, ev);
	struct step step = { 0 };
	struct ibw_ctx *ctx;
	struct bytes sent;

	run = (typeof(run)){ .given = blob_new(memory),
			     .echoed = blob_new(memory),
			     .sent = blob_new(memory) };
	step_next(memory, &input, &step);
	ctx = begin(ev, step);
	settle(settler);
	for (int i = 0; i < MAX_STEPS && step_next(memory, &input, &step); i++) {
		if (run.conn != NULL && !run.ended) {
			play(step);
		}
		if (step.detail % 2 == 1) {
			settle(settler);
		}
	}
	settle(settler);
	sent = blob_bytes(run.sent);
	assert(sent.size <= blob_bytes(run.echoed).size);
	assert(bytes_equal(sent, bytes_of(blob_bytes(run.echoed).data, sent.size)));
	assert(talloc_total_size(ctx) < 2 * IBW_MAX_MESSAGE);
	talloc_free(ctx);
}

#define HELLO "0x52574249 0x00040C01 256"

static void seed_traffic(void)
{
	seed_shape(STEP_FRAME, 1, "0 0x10000 4 0 u32 0 0 0");
	seed_shape(STEP_SLICE, 0, "300 0 name:200");
	seed_shape(STEP_SLICE, 1, "name:104 8 0 u64");
	seed_shape(STEP_TRANSMIT, 1, "");
	seed_shape(STEP_SLICE, 1, "1 0 byte");
	seed_shape(STEP_DISCONNECT, 1, "");
	seed_shape(STEP_TRANSMIT, 1, "");
	seed_shape(STEP_EVENT, 1, "2");
	seed_end();
}

void fuzz_seeds(UNUSED TALLOC_CTX *memory)
{
	seed_shape(STEP_ACCEPT, 0, HELLO);
	seed_traffic();

	seed_shape(STEP_DIAL, 0, "");
	seed_shape(STEP_EVENT, 1, "0 " HELLO);
	seed_traffic();

	seed_shape(STEP_DIAL, 0, "");
	seed_shape(STEP_EVENT, 1, "1 0x52574249 0x0301");
	seed_end();
}
