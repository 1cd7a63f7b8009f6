/* A connection on the fake device works, or fails for lack of memory; the next one works. */
#include <errno.h>
#include <netinet/in.h>

#include "common/util.h"
#include "ib/ibwrapper.h"
#include "tests/ib/fake_device.h"
#include "tests/memory/shortage.h"
#include "tests/support/settle.h"
#include "tests/support/unit.h"

#define SLICE_SIZE (FAKE_FRAME_SIZE - IBW_FRAME_HEADER)
#define LARGEST 1500

/* Those above a frame need buffers for reassembly and for sending. */
static const uint32_t sizes[] = { 8, 600, 0, LARGEST, 200, LARGEST };

static struct {
	struct settler *settler;
	struct ibw_ctx *ctx;
	struct ibw_conn *conn;
	bool ended;
	uint32_t sequence;
	size_t given_size, echoed_size;
	uint8_t given[ARRAY_SIZE(sizes) * (LARGEST + 2 * IBW_RECORD_HEADER)];
} run;

static bool fails(int ret)
{
	if (ret != 0) {
		assert_int_equal(ret, ENOMEM);
		assert_true(shortage_has_struck());
		assert_non_null(strstr(ibw_getLastError(), "memory"));
	}
	return ret != 0;
}

static int on_state(struct ibw_ctx *ctx, struct ibw_conn *conn)
{
	if (ctx->state == IBWS_CONNECT_REQUEST) {
		run.conn = fails(ibw_accept(ctx, conn, NULL)) ? NULL : conn;
	} else if (conn->state != IBWC_CONNECTED) {
		assert_false(run.ended);
		fails(ibw_conn_errno(conn) == ECONNABORTED ? 0 : ibw_conn_errno(conn));
		run.ended = true;
	}
	return 0;
}

static int echo(struct ibw_conn *conn, void *data, int size)
{
	void *buffer, *key;

	return fails(ibw_alloc_send_buf(conn, &buffer, &key, size)) ||
	       fails(ibw_send(conn, memcpy(buffer, data, size), key, size));
}

static void on_frame(uint8_t *frame, uint32_t size)
{
	size -= IBW_FRAME_HEADER;
	assert_true(run.echoed_size + size <= run.given_size);
	assert_memory_equal(frame + IBW_FRAME_HEADER, run.given + run.echoed_size, size);
	run.echoed_size += size;
}

static void give(uint32_t size)
{
	uint8_t *record = run.given + run.given_size, frame[FAKE_FRAME_SIZE];

	memset(record + IBW_RECORD_HEADER, (int)size, size);
	ibw_record_seal(record, size);
	run.given_size += ibw_record_size(size);
	for (size_t done = 0; done < ibw_record_size(size) && !run.ended; done += SLICE_SIZE) {
		const size_t slice = MIN(ibw_record_size(size) - done, SLICE_SIZE);

		ibw_frame_encode(frame, &(struct ibw_frame_header){ .sequence = run.sequence++ });
		memcpy(frame + IBW_FRAME_HEADER, record + done, slice);
		assert_true(fake_receive(frame, IBW_FRAME_HEADER + slice));
		settle(run.settler);
	}
}

static bool opens(struct tevent_context *ev, const struct sockaddr *address)
{
	static const struct ibw_initattr settings[] = { { "recv_bufsize", "256" },
							{ "max_send_wr", "4" } };

	if (run.ctx == NULL) {
		run.ctx = ibw_init(settings, ARRAY_SIZE(settings), NULL, on_state, echo, ev);
	}
	if (run.ctx == NULL) {
		assert_true(fails(errno));
		return false;
	}
	return run.ctx->state == IBWS_READY ||
	       (!fails(ibw_bind(run.ctx, address)) && !fails(ibw_listen(run.ctx, 1)));
}

static bool connects(const struct sockaddr *address, bool dials)
{
	if (dials) {
		run.conn = ibw_conn_new(run.ctx, run.ctx);
		if (fails(run.conn == NULL ? ENOMEM : ibw_connect(run.conn, address, NULL))) {
			return false;
		}
	} else {
		fake_request_connection();
	}
	settle(run.settler);
	if (run.conn == NULL || run.ended) {
		return false;
	}
	fake_raise(RDMA_CM_EVENT_ESTABLISHED);
	settle(run.settler);
	return true;
}

static bool converses(struct tevent_context *ev, bool dials)
{
	const struct sockaddr_in address = { AF_INET, 1, { htonl(INADDR_LOOPBACK) }, { 0 } };

	TALLOC_FREE(run.conn);
	run = (typeof(run)){ .settler = run.settler, .ctx = run.ctx };
	if (!opens(ev, (const struct sockaddr *)&address) ||
	    !connects((const struct sockaddr *)&address, dials)) {
		return false;
	}
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		give(sizes[i]);
	}
	do {
		fake_transmit(on_frame);
	} while (settle(run.settler));
	assert_true(run.ended || run.echoed_size == run.given_size);
	return !run.ended;
}

static void play(TALLOC_CTX *memory, bool dials)
{
	struct tevent_context *ev = tevent_context_init(memory);
	bool worked;

	run = (typeof(run)){ .settler = settler_new(ev, ev) };
	shortage_begin();
	worked = converses(ev, dials);
	shortage_end();
	assert_true(worked != shortage_has_struck());
	assert_true(converses(ev, dials));
	talloc_free(run.ctx);
}

static void play_accepting(TALLOC_CTX *memory)
{
	play(memory, false);
}

static void play_dialling(TALLOC_CTX *memory)
{
	play(memory, true);
}

static void accepting_survives_each_failed_allocation(UNUSED void **state)
{
	assert_true(shortage_explore(play_accepting) > 15);
}

static void dialling_survives_each_failed_allocation(UNUSED void **state)
{
	assert_true(shortage_explore(play_dialling) > 15);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(accepting_survives_each_failed_allocation),
		cmocka_unit_test(dialling_survives_each_failed_allocation),
	};

	return unit_main(argc, argv, tests);
}
