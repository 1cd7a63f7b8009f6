/*
 * A frame is: u32 lane, u32 flags, u64 the offset of its bytes in the lane, u64 how many bytes of
 * that lane its sender has received, then the bytes.
 */
#include "server/link/session.h"

#include <errno.h>
#include <inttypes.h>

#include "common/fifo.h"
#include "common/protocol.h"
#include "common/wire.h"

/* Acknowledgements ride on data. This many bytes without one are worth a frame of their own. */
#define ACK_THRESHOLD (256 * KIB)
#define LENGTH_SIZE sizeof(uint32_t)

struct outgoing {
	struct fifo unacked; /* Begins at offset `acked`. */
	uint64_t acked;
	uint64_t sent;
};

struct incoming {
	uint64_t received;
	uint64_t reported;
	bool report_asked;

	/* A packet that spans frames gathers here: first its length, then all of it. */
	uint8_t length[LENGTH_SIZE];
	struct writer partial;
};

struct session {
	struct outgoing out[LANE_COUNT];
	struct incoming in[LANE_COUNT];
	uint32_t flags_due;
	enum lane last_lane;
	bool has_paths;
	session_packet_fn fn;
	void *arg;
};

struct session *session_new(TALLOC_CTX *mem_ctx, session_packet_fn fn, void *arg)
{
	struct session *session = talloc_zero(mem_ctx, struct session);

	if (session == NULL) {
		return NULL;
	}
	session->fn = fn;
	session->arg = arg;
	for (int lane = 0; lane < LANE_COUNT; lane++) {
		session->out[lane].unacked = fifo_of(session);
		session->in[lane].partial = writer_of(session->in[lane].length, LENGTH_SIZE);
	}
	return session;
}

int session_queue(struct session *session, enum lane lane, const struct iovec *iov, int count)
{
	return fifo_append(&session->out[lane].unacked, iov, count, 0);
}

void session_ping(struct session *session)
{
	session->flags_due |= FRAME_PING;
}

size_t session_backlog(const struct session *session, enum lane lane)
{
	return session->out[lane].unacked.size;
}

static bool has_news(const struct session *session, enum lane lane)
{
	const struct outgoing *out = &session->out[lane];
	const struct incoming *in = &session->in[lane];

	return out->sent - out->acked < out->unacked.size || in->report_asked ||
	       in->received - in->reported >= ACK_THRESHOLD;
}

/* LANE_COUNT if none has any. */
static enum lane next_lane(const struct session *session)
{
	enum lane lane = MAX(session->last_lane, LANE_RELAY);

	for (enum lane urgent = 0; urgent < LANE_RELAY; urgent++) {
		if (has_news(session, urgent)) {
			return urgent;
		}
	}
	for (int tried = LANE_RELAY; tried < LANE_COUNT; tried++) {
		lane = lane + 1 < LANE_COUNT ? lane + 1 : LANE_RELAY;
		if (has_news(session, lane)) {
			return lane;
		}
	}
	return LANE_COUNT;
}

bool session_next_frame(const struct session *session, size_t max_size, struct frame *frame)
{
	struct writer header = writer_of(frame->header, sizeof(frame->header));
	const struct outgoing *out;
	enum lane lane = next_lane(session);

	if (lane == LANE_COUNT && session->flags_due == 0) {
		return false;
	}
	frame->lane = lane < LANE_COUNT ? lane : 0;
	frame->flags = session->flags_due;
	out = &session->out[frame->lane];

	write_u32(&header, frame->lane);
	write_u32(&header, frame->flags);
	write_u64(&header, out->sent);
	write_u64(&header, session->in[frame->lane].received);
	frame->iov[0] = iov_of(header.data, header.size);
	frame->count = 1 + fifo_peek(&out->unacked, out->sent - out->acked,
				     MIN(max_size, FRAME_MAX_SIZE) - FRAME_HEADER_SIZE,
				     frame->iov + 1, FRAME_MAX_PIECES - 1);
	return true;
}

void session_frame_sent(struct session *session, const struct frame *frame)
{
	struct incoming *in = &session->in[frame->lane];

	session->out[frame->lane].sent += iov_size(frame->iov + 1, frame->count - 1);
	session->flags_due = 0;
	session->last_lane = frame->lane >= LANE_RELAY ? frame->lane : session->last_lane;
	in->reported = in->received;
	in->report_asked = false;
}

/* Over several paths, an acknowledgement may be overtaken, or be of bytes sent before a rewind. */
static int acknowledge(struct session *session, enum lane lane, uint64_t offset, bool resuming,
		       struct error *error)
{
	struct outgoing *out = &session->out[lane];
	uint64_t limit =
		resuming || session->has_paths ? out->acked + out->unacked.size : out->sent;

	if (session->has_paths && offset < out->acked) {
		return 0;
	}
	if (offset < out->acked || offset > limit) {
		return error_set(error, EPROTO,
				 "it acknowledges %" PRIu64 " bytes, not %" PRIu64 " to %" PRIu64,
				 offset, out->acked, limit);
	}
	fifo_drop(&out->unacked, offset - out->acked);
	out->acked = offset;
	out->sent = MAX(out->sent, offset);
	return 0;
}

static int check_length(uint32_t length, struct error *error)
{
	if (length <= LENGTH_SIZE || length > CTDB_MAX_PACKET) {
		return error_set(error, EPROTO, "it sends a packet of %u bytes", length);
	}
	return 0;
}

/* The length is complete: moves on to a buffer for the whole packet. */
static int begin_packet(struct session *session, struct incoming *in, struct error *error)
{
	struct reader head = reader_of(writer_bytes(&in->partial));
	uint32_t length = read_u32(&head);
	int ret = check_length(length, error);
	void *buffer;

	if (ret != 0) {
		return ret;
	}
	buffer = talloc_size(session, length);
	if (buffer == NULL) {
		return error_no_memory(error);
	}
	in->partial = writer_of(buffer, length);
	write_u32(&in->partial, length);
	return 0;
}

/* Takes the next bytes of a packet that does not lie whole in one frame. */
static int gather(struct session *session, enum lane lane, struct reader *data, struct error *error)
{
	struct incoming *in = &session->in[lane];
	struct writer *partial = &in->partial;
	struct bytes piece =
		read_bytes(data, MIN(data->rest.size, partial->capacity - partial->size));
	int ret;

	write_bytes(partial, piece.data, piece.size);
	if (partial->size < partial->capacity) {
		return 0;
	}
	if (partial->data == in->length) {
		return begin_packet(session, in, error);
	}
	ret = session->fn(session->arg, lane, writer_bytes(partial), error);
	talloc_free(partial->data);
	*partial = writer_of(in->length, LENGTH_SIZE);
	return ret;
}

static int split(struct session *session, enum lane lane, struct reader *data, struct error *error)
{
	int ret = 0;

	while (ret == 0 && data->rest.size > 0) {
		struct reader head = *data;
		uint32_t length = read_u32(&head);

		if (session->in[lane].partial.size > 0 || head.overrun ||
		    length > data->rest.size) {
			ret = gather(session, lane, data, error);
		} else if ((ret = check_length(length, error)) == 0) {
			ret = session->fn(session->arg, lane, read_bytes(data, length), error);
		}
	}
	return ret;
}

static void report_all(struct session *session, bool again)
{
	for (int lane = 0; lane < LANE_COUNT; lane++) {
		struct incoming *in = &session->in[lane];

		in->report_asked |= (again ? 0 : in->reported) < in->received;
	}
}

int session_receive(struct session *session, struct bytes frame, uint32_t *flags,
		    struct error *error)
{
	struct reader data = reader_of(frame);
	uint32_t lane = read_u32(&data);
	uint64_t offset, acked, received;
	int ret;

	*flags = read_u32(&data);
	offset = read_u64(&data);
	acked = read_u64(&data);
	if (data.overrun || lane >= LANE_COUNT) {
		return error_set(error, EPROTO, "it sends a malformed frame");
	}
	received = session->in[lane].received;
	if (offset > received || (offset < received && !session->has_paths)) {
		return error_set(error, EPROTO, "it sends offset %" PRIu64 " instead of %" PRIu64,
				 offset, received);
	}
	read_bytes(&data,
		   MIN(received - offset, data.rest.size)); /* Another path has brought it. */
	ret = acknowledge(session, lane, acked, false, error);
	if (ret != 0) {
		return ret;
	}
	session->in[lane].received += data.rest.size;
	if (*flags & FRAME_PING) {
		session->flags_due |= FRAME_PONG;
		report_all(session, false);
	}
	return split(session, lane, &data, error);
}

void session_received(const struct session *session, uint64_t received[LANE_COUNT])
{
	for (int lane = 0; lane < LANE_COUNT; lane++) {
		received[lane] = session->in[lane].received;
	}
}

int session_resume(struct session *session, const uint64_t received[LANE_COUNT],
		   struct error *error)
{
	for (int lane = 0; lane < LANE_COUNT; lane++) {
		int ret = acknowledge(session, lane, received[lane], true, error);

		if (ret != 0) {
			return ret;
		}
		session->out[lane].sent = session->out[lane].acked;
	}
	return 0;
}

void session_allow_paths(struct session *session)
{
	session->has_paths = true;
}

void session_rewind(struct session *session)
{
	if (!session->has_paths) {
		return;
	}
	for (int lane = 0; lane < LANE_COUNT; lane++) {
		session->out[lane].sent = session->out[lane].acked;
	}
	report_all(session, true);
}

uint64_t session_acknowledged(const struct session *session)
{
	uint64_t total = 0;

	for (int lane = 0; lane < LANE_COUNT; lane++) {
		total += session->out[lane].acked;
	}
	return total;
}
