#include "tests/support/unit.h"

#include <string.h>

#include "tests/harness/checker.h"
#include "tests/harness/note.h"
#include "tests/harness/sender.h"

static uint8_t buffer[4096];
static struct fault fault;

static struct checker checker_for(uint32_t min_size, uint32_t max_size)
{
	return (struct checker){ .pattern = { 7, min_size, max_size } };
}

/* Feeds the messages whose numbers are the digits of `numbers`, until one is refused. */
static bool feed(struct checker *checker, const char *numbers)
{
	for (; *numbers != '\0'; numbers++) {
		struct bytes message = pattern_fill(&checker->pattern, *numbers - '0', buffer);

		if (!checker_take(checker, message, &fault)) {
			return false;
		}
	}
	return true;
}

static void assert_fault(enum fault_kind kind, const char *detail)
{
	assert_string_equal(fault.detail.text, detail);
	assert_int_equal(fault.kind, kind);
}

static void every_small_size_is_drawn_and_accepted(UNUSED void **state)
{
	struct checker checker = checker_for(0, 40);
	uint64_t seen = 0, bytes = 0;

	for (uint64_t number = 0; number < 5000; number++) {
		struct bytes message = pattern_fill(&checker.pattern, number, buffer);

		assert_true(checker_take(&checker, message, &fault));
		seen |= UINT64_C(1) << message.size;
		bytes += message.size;
	}
	assert_int_equal(seen, (UINT64_C(1) << 41) - 1);
	assert_int_equal(checker.bytes, bytes);
	assert_true(checker_confirm(&checker, 5000, &fault));
}

static void sizes_keep_to_their_limits_and_favour_no_magnitude(UNUSED void **state)
{
	const struct pattern pattern = { 7, 100, 16 * MIB };
	unsigned small = 0, large = 0;

	for (uint64_t number = 0; number < 1900; number++) {
		size_t size = pattern_size(&pattern, number);

		assert_in_range(size, 100, 16 * MIB);
		small += size < 256;
		large += size >= 8 * MIB;
	}
	assert_in_range(small, 150, 250);
	assert_in_range(large, 150, 250);
}

static void a_gap_that_stays_is_a_loss(UNUSED void **state)
{
	struct checker checker = checker_for(16, 300);

	assert_true(feed(&checker, "01345"));
	assert_false(checker_confirm(&checker, 6, &fault));
	assert_fault(FAULT_LOST, "message 2 never arrived");
}

static void the_last_message_is_missed_even_if_empty(UNUSED void **state)
{
	struct checker checker = checker_for(0, 0);

	assert_true(feed(&checker, "012"));
	assert_false(checker_confirm(&checker, 4, &fault));
	assert_fault(FAULT_LOST, "message 3 never arrived");
}

static void a_gap_that_fills_is_a_reordering(UNUSED void **state)
{
	struct checker checker = checker_for(16, 300);

	assert_true(feed(&checker, "0134"));
	assert_false(feed(&checker, "2"));
	assert_fault(FAULT_REORDERED, "message 2 arrived after message 3");
}

static void a_repeat_is_a_duplicate(UNUSED void **state)
{
	struct checker checker = checker_for(16, 300);

	assert_true(feed(&checker, "012"));
	assert_false(feed(&checker, "1"));
	assert_fault(FAULT_DUPLICATED, "message 1 arrived twice");
}

static void a_repeated_empty_message_shows_in_the_count(UNUSED void **state)
{
	struct checker checker = checker_for(0, 0);

	assert_true(feed(&checker, "0112"));
	assert_false(checker_confirm(&checker, 3, &fault));
	assert_fault(FAULT_DUPLICATED, "4 messages arrived, but only 3 had been sent");
}

static void every_flipped_bit_is_damage(UNUSED void **state)
{
	for (size_t bit = 0; bit < 61 * 8; bit++) {
		struct checker checker = checker_for(61, 61);
		struct bytes message;
		struct error expected;

		assert_true(feed(&checker, "012"));
		message = pattern_fill(&checker.pattern, 3, buffer);
		buffer[bit / 8] ^= 1 << bit % 8;
		assert_false(checker_take(&checker, message, &fault));
		error_format(&expected, "message 3 is wrong at byte %zu of 61", bit / 8);
		assert_fault(FAULT_DAMAGED, expected.text);
	}
}

static void a_cut_message_is_damage(UNUSED void **state)
{
	struct checker checker = checker_for(64, 64);

	pattern_fill(&checker.pattern, 0, buffer);
	assert_false(checker_take(&checker, bytes_of(buffer, 56), &fault));
	assert_fault(FAULT_DAMAGED, "message 0 has 56 bytes instead of 64");
}

static void a_misplaced_fragment_is_damage(UNUSED void **state)
{
	struct checker checker = checker_for(4096, 4096);
	struct bytes message = pattern_fill(&checker.pattern, 0, buffer);

	memcpy(buffer + 2048, buffer + 1024, 1024);
	assert_false(checker_take(&checker, message, &fault));
	assert_int_equal(fault.kind, FAULT_DAMAGED);
}

static void a_message_for_another_peer_is_damage(UNUSED void **state)
{
	const struct pattern other = { 8, 64, 64 };
	struct checker checker = checker_for(64, 64);

	assert_false(checker_take(&checker, pattern_fill(&other, 0, buffer), &fault));
	assert_int_equal(fault.kind, FAULT_DAMAGED);
}

static void only_an_intact_note_is_a_note(UNUSED void **state)
{
	struct note note = { .version = NOTE_VERSION, .kind = NOTE_GOODBYE, .sent = 5 }, decoded;
	struct bytes bytes;

	(void)fault_set(&note.fault, FAULT_LOST, "a\033b");
	bytes = note_encode(&note, buffer);
	assert_true(note_decode(bytes, &decoded));
	assert_int_equal(decoded.sent, 5);
	assert_string_equal(decoded.fault.detail.text, "a?b");

	for (size_t i = 0; i < bytes.size; i++) {
		assert_false(note_decode(bytes_of(buffer, i), &decoded));
		buffer[i] ^= 1;
		assert_false(note_decode(bytes, &decoded));
		buffer[i] ^= 1;
	}
}

static void a_note_of_another_version_is_recognised(UNUSED void **state)
{
	struct note note = { .version = NOTE_VERSION + 1, .kind = NOTE_STATUS };

	assert_true(note_decode(note_encode(&note, buffer), &note));
	assert_int_equal(note.version, NOTE_VERSION + 1);
	assert_int_equal(note.kind, NOTE_HELLO);
}

static void a_flood_is_bounded_and_measured_by_acknowledgements(void **state)
{
	const struct options options = {
		.min_size = MIB, .max_size = MIB, .flood = 100, .flood_ms = 1000
	};
	struct sender *sender = sender_new(*state, &options, 7);
	struct bytes message;

	sender_start(sender, SENDER_FLOOD, 0);
	while (sender_peek(sender, &message)) {
		sender_sent(sender);
	}
	assert_int_equal(sender->sent.messages, 2);
	assert_false(sender_acknowledge(sender, 3, 1));

	assert_true(sender_acknowledge(sender, 1, 1000000000));
	assert_false(sender_peek(sender, &message));
	assert_false(sender_acknowledge(sender, 0, 1000000000));
	assert_int_equal(sender->phase, SENDER_FLOOD);

	assert_true(sender_acknowledge(sender, 2, 1500000000));
	assert_int_equal(sender->phase, SENDER_IDLE);
	assert_int_equal(sender->flood.bytes, 2 * MIB);
	assert_int_equal(sender->flood_ns, 1500000000);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(every_small_size_is_drawn_and_accepted),
		unit_case(sizes_keep_to_their_limits_and_favour_no_magnitude),
		unit_case(a_gap_that_stays_is_a_loss),
		unit_case(the_last_message_is_missed_even_if_empty),
		unit_case(a_gap_that_fills_is_a_reordering),
		unit_case(a_repeat_is_a_duplicate),
		unit_case(a_repeated_empty_message_shows_in_the_count),
		unit_case(every_flipped_bit_is_damage),
		unit_case(a_cut_message_is_damage),
		unit_case(a_misplaced_fragment_is_damage),
		unit_case(a_message_for_another_peer_is_damage),
		unit_case(only_an_intact_note_is_a_note),
		unit_case(a_note_of_another_version_is_recognised),
		unit_case(a_flood_is_bounded_and_measured_by_acknowledgements),
	};

	return unit_main(argc, argv, tests);
}
