#include "tests/support/unit.h"

#include "common/chronicle.h"
#include "common/lock_waits.h"
#include "common/log.h"

static void a_flood_of_one_kind_pushes_out_only_its_own(void **state)
{
	struct past_change *changes;

	log_set_level(LEVEL_ERROR);
	chronicle_add(CHANGE_HEALTH, CHANGE_NO_DURATION, "first\n\033");
	for (int i = 0; i < 5 * CHANGES_PER_KIND; i++) {
		chronicle_add(CHANGE_ADDRESS, i, "%-1000d", i);
	}
	chronicle_add(CHANGE_VIEW, 7, "last");

	assert_int_equal(chronicle_decode(*state, chronicle_encode(*state), &changes), 0);
	assert_int_equal(talloc_array_length(changes), CHANGES_PER_KIND + 2);
	assert_string_equal(changes[0].text, "first??");
	assert_true(changes[0].duration_ms == CHANGE_NO_DURATION);
	for (int i = 0; i < CHANGES_PER_KIND; i++) {
		assert_int_equal(changes[1 + i].kind, CHANGE_ADDRESS);
		assert_int_equal(changes[1 + i].duration_ms, 4 * CHANGES_PER_KIND + i);
	}
	assert_string_equal(changes[CHANGES_PER_KIND + 1].text, "last");
}

static void a_history_that_is_cut_short_or_later_is_refused(void **state)
{
	struct past_change *changes;
	struct bytes whole;

	log_set_level(LEVEL_ERROR);
	chronicle_add(CHANGE_VIEW, 1, "one");
	whole = chronicle_encode(*state);
	for (size_t size = 0; size < whole.size; size += 1 + size / 64) {
		assert_int_equal(chronicle_decode(*state, bytes_of(whole.data, size), &changes),
				 EBADMSG);
	}
	++*(uint8_t *)whole.data;
	assert_int_equal(chronicle_decode(*state, whole, &changes), EBADMSG);
}

static void lock_waits_come_out_safe_to_print_or_not_at_all(void **state)
{
	struct lock_waits *sent = lock_waits_new(*state), *got;
	struct bytes whole;

	memset(&sent->waits[sent->count++], '\n', sizeof(sent->waits[0]));
	whole = lock_waits_bytes(sent);
	assert_int_equal(lock_waits_decode(*state, whole, &got), EBADMSG);

	sent->waits[0].waiter = WAITER_EMPTYING;
	assert_int_equal(lock_waits_decode(*state, bytes_of(whole.data, whole.size - 1), &got),
			 EBADMSG);
	assert_int_equal(lock_waits_decode(*state, whole, &got), 0);
	assert_null(strchr(lock_wait_text(&got->waits[0]).text, '\n'));
	assert_non_null(strstr(lock_wait_text(&got->waits[0]).text, "locked by pid"));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(a_flood_of_one_kind_pushes_out_only_its_own),
		unit_case(a_history_that_is_cut_short_or_later_is_refused),
		unit_case(lock_waits_come_out_safe_to_print_or_not_at_all),
	};

	return unit_main(argc, argv, tests);
}
