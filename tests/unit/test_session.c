#include "tests/support/unit.h"

#include "common/payload.h"
#include "server/link/session.h"

#define PACKETS 1500
#define PATHS 3
#define WIRE_FRAMES 16
#define WIRE_FRAME_SIZE 3000

/* Packet n of a lane has a size and content that follow from n. */
struct side {
	struct session *session;
	uint32_t queued[LANE_COUNT];
	uint32_t received[LANE_COUNT];
};

static struct bytes packet_number(enum lane lane, uint32_t n)
{
	static uint8_t buffer[100000];
	uint64_t hash = hash_u64(n * LANE_COUNT + lane + 1);
	uint32_t size = 5 + hash % (n % 100 == 0 ? sizeof(buffer) - 5 : 80);

	memcpy(buffer, &size, sizeof(size));
	for (uint32_t i = sizeof(size); i < size; i++) {
		buffer[i] = (hash >> 8) + i;
	}
	return bytes_of(buffer, size);
}

static int on_packet(void *arg, enum lane lane, struct bytes packet, UNUSED struct error *error)
{
	struct side *side = arg;
	struct bytes expected = packet_number(lane, side->received[lane]++);

	assert_int_equal(packet.size, expected.size);
	assert_true(memcmp(packet.data, expected.data, expected.size) == 0);
	return 0;
}

static void queue(struct side *side, enum lane lane)
{
	struct bytes packet = packet_number(lane, side->queued[lane]++);
	struct iovec iov = iov_of(packet.data, packet.size);

	assert_int_equal(session_queue(side->session, lane, &iov, 1), 0);
}

/* Empty if no frame is due. */
static struct bytes emit(struct side *from, uint8_t *buffer, size_t max_size)
{
	struct writer out = writer_of(buffer, max_size);
	struct frame frame;

	if (session_next_frame(from->session, max_size, &frame)) {
		for (int i = 0; i < frame.count; i++) {
			write_bytes(&out, frame.iov[i].iov_base, frame.iov[i].iov_len);
		}
		session_frame_sent(from->session, &frame);
	}
	return writer_bytes(&out);
}

static void deliver(struct side *to, struct bytes frame)
{
	struct error error;
	uint32_t flags;

	if (session_receive(to->session, frame, &flags, &error) != 0) {
		fail_msg("%s", error.text);
	}
}

/* Moves one frame, or loses it if `to` is NULL. Returns whether there was one. */
static bool move(struct side *from, struct side *to, size_t max_size)
{
	static uint8_t buffer[FRAME_MAX_SIZE];
	struct bytes frame = emit(from, buffer, max_size);

	if (frame.size > 0 && to != NULL) {
		deliver(to, frame);
	}
	return frame.size > 0;
}

static void reconnect(struct side sides[2])
{
	for (int i = 0; i < 2; i++) {
		uint64_t received[LANE_COUNT];
		struct error error;

		session_received(sides[i].session, received);
		assert_int_equal(session_resume(sides[!i].session, received, &error), 0);
	}
}

static void open_sides(TALLOC_CTX *mem_ctx, struct side sides[2])
{
	for (int i = 0; i < 2; i++) {
		sides[i] = (struct side){ .session = session_new(mem_ctx, on_packet, &sides[i]) };
	}
}

static void assert_all_arrives(struct side sides[2])
{
	for (int round = 0; round < 4; round++) {
		session_ping(sides[round % 2].session);
		while (move(&sides[0], &sides[1], 9000) || move(&sides[1], &sides[0], 9000)) {
		}
	}
	for (int i = 0; i < 2; i++) {
		for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
			assert_true(sides[i].queued[lane] > 100);
			assert_int_equal(sides[!i].received[lane], sides[i].queued[lane]);
			assert_int_equal(session_backlog(sides[i].session, lane), 0);
		}
	}
}

static void once_and_in_order_over_failing_connections(void **state)
{
	struct side sides[2];

	open_sides(*state, sides);
	for (uint64_t step = 1; step < 8 * PACKETS; step++) {
		uint64_t dice = hash_u64(step);
		size_t from = dice & 1;
		size_t max_size = FRAME_HEADER_SIZE + 1 + (dice >> 32) % (dice & 2 ? 9 : 9000);

		if (step % 2 == 0) {
			queue(&sides[from], (dice >> 8) % LANE_COUNT);
		} else if ((dice >> 16) % 20 != 0) {
			move(&sides[from], &sides[!from], max_size);
		} else {
			move(&sides[0], NULL, max_size);
			move(&sides[1], NULL, max_size);
			reconnect(sides);
		}
	}
	assert_all_arrives(sides);
}

/* Frames on their way, in one direction of one path. */
struct wire {
	uint8_t frames[WIRE_FRAMES][WIRE_FRAME_SIZE];
	size_t sizes[WIRE_FRAMES];
	unsigned sent, arrived;
};

static void once_and_in_order_over_paths_that_overtake_each_other(void **state)
{
	static struct wire wires[2][PATHS];
	unsigned active[2] = { 0, 0 };
	struct side sides[2];

	open_sides(*state, sides);
	session_allow_paths(sides[0].session);
	session_allow_paths(sides[1].session);
	for (uint64_t step = 1; step < 40 * PACKETS; step++) {
		uint64_t dice = hash_u64(step), deed = (dice >> 8) % 100;
		size_t from = dice & 1, path = (dice >> 20) % PATHS;
		struct wire *out = &wires[from][active[from]], *in = &wires[from][path];
		unsigned last = out->sent % WIRE_FRAMES, first = in->arrived % WIRE_FRAMES;

		if (deed < 10) {
			queue(&sides[from], (dice >> 32) % LANE_COUNT);
		} else if (deed < 12) {
			/* The path that is left either goes on delivering, or is broken. */
			out->arrived = dice & 2 ? out->sent : out->arrived;
			active[from] = path;
			session_rewind(sides[from].session);
		} else if (deed < 60 && out->sent - out->arrived < WIRE_FRAMES) {
			out->sizes[last] =
				emit(&sides[from], out->frames[last], WIRE_FRAME_SIZE).size;
			out->sent += out->sizes[last] > 0;
		} else if (in->arrived < in->sent) {
			deliver(&sides[!from], bytes_of(in->frames[first], in->sizes[first]));
			in->arrived++;
		}
	}
	session_rewind(sides[0].session);
	session_rewind(sides[1].session);
	assert_all_arrives(sides);
}

static void urgent_lane_overtakes_a_large_packet(void **state)
{
	struct side sides[2];

	open_sides(*state, sides);
	queue(&sides[0], LANE_RELAY);
	move(&sides[0], &sides[1], FRAME_HEADER_SIZE + 4);
	queue(&sides[0], LANE_FLOW);
	move(&sides[0], &sides[1], FRAME_MAX_SIZE);
	assert_int_equal(sides[1].received[LANE_FLOW], 1);
	assert_int_equal(sides[1].received[LANE_RELAY], 0);
}

static void one_way_traffic_is_acknowledged_but_rarely(void **state)
{
	struct side sides[2];
	unsigned acknowledgements = 0;

	open_sides(*state, sides);
	for (int i = 0; i < 3 * PACKETS; i++) {
		queue(&sides[0], LANE_RELAY);
		move(&sides[0], &sides[1], FRAME_MAX_SIZE);
		acknowledgements += move(&sides[1], &sides[0], FRAME_MAX_SIZE);
		assert_true(session_backlog(sides[0].session, LANE_RELAY) < 256 * KIB);
	}
	assert_in_range(acknowledgements, 1, 20);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(once_and_in_order_over_failing_connections),
		unit_case(once_and_in_order_over_paths_that_overtake_each_other),
		unit_case(urgent_lane_overtakes_a_large_packet),
		unit_case(one_way_traffic_is_acknowledged_but_rarely),
	};

	return unit_main(argc, argv, tests);
}
