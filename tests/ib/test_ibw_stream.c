/* The parts without verbs: wire format, credits, send queue and reassembly. Seeds are fixed. */
#include "ib/flow.h"
#include "ib/reader.h"
#include "ib/sendq.h"
#include "tests/rdma/ibw_rig.h"

static uint32_t seed = 1;

static uint32_t below(uint32_t limit)
{
	seed = seed * 1664525 + 1013904223;
	return (seed >> 8) % limit;
}

static void hello_has_a_fixed_layout_and_is_checked(void **state)
{
	static const uint8_t padded[56] = { 'I', 'B', 'W', 'R', 1, 12, 16, 0, 0, 0x80, 0, 0 };
	static const uint8_t damage[][2] = { { 0, 'X' }, { 4, 2 }, { 5, 11 }, { 5, 57 }, { 6, 3 },
					     { 7, 16 },	 { 8, 4 }, { 9, 0 },  { 10, 16 } };
	struct ibw_hello hello;
	uint8_t data[sizeof(padded)];

	(void)state;
	ibw_hello_encode(data, &(struct ibw_hello){ .window = 16, .frame_size = 32768 });
	assert_memory_equal(data, padded, IBW_HELLO_SIZE);
	assert_int_equal(ibw_hello_decode(&hello, padded, sizeof(padded)), 0);
	assert_true(hello.window == 16 && hello.frame_size == 32768);
	for (size_t size = 0; size < IBW_HELLO_SIZE; size++) {
		assert_int_equal(ibw_hello_decode(&hello, padded, size), EPROTO);
	}
	for (size_t i = 0; i < sizeof(damage) / sizeof(damage[0]); i++) {
		memcpy(data, padded, sizeof(data));
		data[damage[i][0]] = damage[i][1];
		assert_int_equal(ibw_hello_decode(&hello, data, sizeof(data)), EPROTO);
	}
}

/* One end of a simulated connection, and the frames on their way from it. */
struct end {
	struct ibw_flow flow;
	unsigned backlog;
	struct ibw_frame_header wire[16];
	unsigned sent, delivered;
};

static bool try_send(struct end *from)
{
	if (!ibw_flow_may_send(&from->flow) ||
	    (from->backlog == 0 && !ibw_flow_wants_frame(&from->flow))) {
		return false;
	}
	from->backlog -= from->backlog > 0;
	from->wire[from->sent++ % 16] = ibw_flow_send(&from->flow);
	return true;
}

static bool try_deliver(struct end *from, struct end *to)
{
	if (from->delivered == from->sent) {
		return false;
	}
	assert_int_equal(ibw_flow_receive(&to->flow, &from->wire[from->delivered++ % 16]), 0);
	return true;
}

static void disturb(struct end *from, struct end *to)
{
	uint32_t choice = below(20);

	if (choice == 0) {
		from->backlog += below(8);
	} else if (choice < 3) {
		ibw_flow_tick(&from->flow);
	} else if (choice < 13) {
		try_send(from);
	} else {
		try_deliver(from, to);
	}
}

static void credits_neither_deadlock_nor_chatter(void **state)
{
	(void)state;
	for (int run = 0; run < 5000; run++) {
		uint16_t windows[2] = { (uint16_t)(4 + below(4)), (uint16_t)(4 + below(4)) };
		struct end ends[2] = { 0 };
		int steps = 0;

		ibw_flow_init(&ends[0].flow, windows[0], windows[1], true);
		ibw_flow_init(&ends[1].flow, windows[1], windows[0], false);
		for (uint32_t i = below(300); i > 0; i--) {
			uint32_t who = below(2);

			disturb(&ends[who], &ends[1 - who]);
		}
		while (try_send(&ends[0]) || try_send(&ends[1]) ||
		       try_deliver(&ends[0], &ends[1]) || try_deliver(&ends[1], &ends[0])) {
			assert_true(++steps < 2000);
		}
		assert_int_equal(ends[0].backlog + ends[1].backlog, 0);
	}
}

static void the_last_credit_must_return_credits(void **state)
{
	struct ibw_flow flow;

	(void)state;
	ibw_flow_init(&flow, 4, 4, true);
	for (int i = 0; i < 3; i++) {
		ibw_flow_send(&flow);
	}
	assert_false(ibw_flow_may_send(&flow));
	assert_int_equal(ibw_flow_receive(&flow, &(struct ibw_frame_header){ 0 }), 0);
	assert_int_equal(ibw_flow_send(&flow).credits, 1);
	assert_false(ibw_flow_may_send(&flow));
}

static void a_frame_without_credit_is_an_error(void **state)
{
	struct ibw_frame_header header = { 0 };
	struct ibw_flow flow;

	(void)state;
	ibw_flow_init(&flow, 4, 4, false);
	for (; header.sequence < 4; header.sequence++) {
		assert_int_equal(ibw_flow_receive(&flow, &header), 0);
	}
	assert_int_equal(ibw_flow_receive(&flow, &header), EPROTO);
}

#define SLOTS 4
#define LOANS 3
#define LIMIT 4096
#define LONGEST 1500
#define MESSAGES 50000

struct loan {
	struct ibw_chunk *chunk;
	uint32_t length;
	uint32_t content;
};

/* A send queue wired to a reader, with a device in between that reads frames late. */
struct pipeline {
	struct ibw_sendq q;
	struct ibw_reader reader;
	struct ibw_stats stats;
	struct loan loans[LOANS];
	struct ibw_chunk *in_flight[SLOTS];
	unsigned posted, completed;
	struct loan sent[MESSAGES];
	unsigned sent_count, received;
};

static void use_loan(struct pipeline *p, struct loan *loan)
{
	if (loan->chunk == NULL) {
		int err;

		loan->length = below(below(4) == 0 ? LONGEST : 60);
		loan->content = below(8000);
		err = ibw_sendq_lend(&p->q, loan->length, &loan->chunk, &p->stats);
		assert_true(err == 0 || err == EAGAIN);
		if (err == 0) {
			rig_fill(ibw_chunk_loan(loan->chunk), loan->content, loan->length);
		}
		return;
	}
	if (below(8) == 0) {
		ibw_sendq_cancel(&p->q, loan->chunk);
	} else {
		loan->length -= below(4) == 0 ? below(loan->length + 1) : 0;
		assert_int_equal(ibw_sendq_commit(&p->q, loan->chunk, loan->length, &p->stats), 0);
		p->sent[p->sent_count++] = *loan;
	}
	loan->chunk = NULL;
}

static bool post_one(struct pipeline *p, bool even_empty)
{
	struct ibw_chunk *slot = ibw_sendq_next(&p->q, even_empty);

	if (slot != NULL) {
		assert_true(p->posted - p->completed < SLOTS);
		p->in_flight[p->posted++ % SLOTS] = slot;
	}
	return slot != NULL;
}

static bool complete_one(struct pipeline *p)
{
	struct ibw_message message;
	struct ibw_chunk *slot;
	uint8_t expected[LONGEST];

	if (p->completed == p->posted) {
		return false;
	}
	slot = p->in_flight[p->completed++ % SLOTS];
	ibw_reader_feed(&p->reader, slot->data, slot->used);
	while (ibw_reader_next(&p->reader, &message) == 0) {
		const struct loan *sent = &p->sent[p->received++];

		assert_int_equal(message.length, sent->length);
		rig_fill(expected, sent->content, sent->length);
		assert_memory_equal(message.data, expected, sent->length);
	}
	ibw_sendq_complete(&p->q, (uint32_t)(slot - p->q.slots));
	return true;
}

static void random_step(struct pipeline *p)
{
	uint32_t choice = below(40);

	if (choice == 0) {
		ibw_sendq_trim(&p->q);
		ibw_reader_trim(&p->reader);
	} else if (choice < 20) {
		use_loan(p, &p->loans[below(4) == 0 ? below(LOANS) : 0]);
	} else if (choice < 30) {
		post_one(p, choice == 20);
	} else {
		complete_one(p);
	}
}

static void messages_keep_their_order_under_any_loans(void **state)
{
	struct pipeline *p = talloc_zero(*state, struct pipeline);
	struct ibw_sendq_layout layout = { talloc_size(p, SLOTS * 256), SLOTS, 256, LIMIT };
	bool moving = true;

	assert_int_equal(ibw_sendq_init(&p->q, p, &layout), 0);
	ibw_reader_init(&p->reader, p, IBW_MAX_MESSAGE);
	while (p->sent_count < MESSAGES) {
		random_step(p);
		assert_true(p->q.overflow_bytes + p->q.spare_bytes <= LIMIT + LOANS * 2 * LONGEST);
	}
	while (moving) {
		moving = post_one(p, false) || complete_one(p);
	}
	assert_int_equal(p->received, MESSAGES);
	assert_int_equal(p->q.unconfirmed, 0);
}

static void the_reader_refuses_a_long_message_at_its_first_slice(void **state)
{
	const uint32_t limit = 1000;
	struct ibw_message message;
	struct ibw_reader reader;
	uint8_t record[1024] = { 0 };

	for (uint32_t length = limit; length <= limit + 1; length++) {
		ibw_reader_init(&reader, *state, limit);
		ibw_record_seal(record, length);
		ibw_reader_feed(&reader, record, 64);
		assert_int_equal(ibw_reader_next(&reader, &message),
				 length == limit ? EAGAIN : EMSGSIZE);
	}
	assert_null(reader.buffer);
}

static void large_messages_share_frames_and_small_ones_stay_whole(void **state)
{
	static const uint32_t lengths[] = { 496, 496, 496, 240 };
	struct pipeline *p = talloc_zero(*state, struct pipeline);
	struct ibw_sendq_layout layout = { talloc_size(p, SLOTS * 256), SLOTS, 256, LIMIT };

	assert_int_equal(ibw_sendq_init(&p->q, p, &layout), 0);
	ibw_reader_init(&p->reader, p, IBW_MAX_MESSAGE);
	for (; p->sent_count < 4; p->sent_count++) {
		struct loan *loan = &p->sent[p->sent_count];

		loan->length = lengths[p->sent_count];
		assert_int_equal(ibw_sendq_lend(&p->q, loan->length, &loan->chunk, &p->stats), 0);
		rig_fill(ibw_chunk_loan(loan->chunk), loan->content, loan->length);
		assert_int_equal(ibw_sendq_commit(&p->q, loan->chunk, loan->length, &p->stats), 0);
	}
	while (post_one(p, false)) {
		complete_one(p);
	}
	assert_int_equal(p->received, 4);
	assert_int_equal(p->posted, 7 + 1);
	assert_int_equal(p->in_flight[7 % SLOTS]->data[0], 240);
}

/* Each slice is an allocation of its own, so that ASan sees any read past it. */
static void the_reader_survives_noise(void **state)
{
	unsigned messages = 0, errors = 0;

	for (int run = 0; run < 3000; run++) {
		struct ibw_message message;
		struct ibw_reader reader;
		int err = EAGAIN;

		ibw_reader_init(&reader, *state, IBW_MAX_MESSAGE);
		for (int i = 0; i < 10 && err == EAGAIN; i++) {
			uint32_t size = 8 * below(16);
			uint8_t *slice = talloc_zero_size(*state, size);

			for (uint32_t at = 0; at < size; at++) {
				slice[at] =
					at % 8 == 0 || below(200) == 0 ? (uint8_t)below(256) : 0;
			}
			ibw_reader_feed(&reader, slice, size);
			while ((err = ibw_reader_next(&reader, &message)) == 0) {
				memset(message.data, 0, message.length);
				messages++;
			}
			talloc_free(slice);
		}
		errors += err == EPROTO;
		assert_true(reader.capacity <= IBW_MAX_MESSAGE);
		talloc_free(reader.buffer);
	}
	assert_true(messages > 1000 && errors > 50);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hello_has_a_fixed_layout_and_is_checked),
		cmocka_unit_test(credits_neither_deadlock_nor_chatter),
		cmocka_unit_test(the_last_credit_must_return_credits),
		cmocka_unit_test(a_frame_without_credit_is_an_error),
		rig_case(messages_keep_their_order_under_any_loans),
		unit_case(the_reader_refuses_a_long_message_at_its_first_slice),
		rig_case(large_messages_share_frames_and_small_ones_stay_whole),
		unit_case(the_reader_survives_noise),
	};

	return unit_main(argc, argv, tests);
}
