#include "tests/support/unit.h"

#include "common/map.h"

#define COUNT 5000

static void finds_what_is_there_while_it_grows(void **state)
{
	struct map_entry *entries = talloc_zero_array(*state, struct map_entry, COUNT);
	struct map *map = map_new(*state);

	for (uint64_t i = 0; i < COUNT; i++) {
		map_insert(map, &entries[i], i << 48);
	}
	for (uint64_t i = 0; i < COUNT; i += 2) {
		map_remove(&entries[i]);
		map_remove(&entries[i]);
	}
	for (uint64_t i = 0; i < COUNT; i++) {
		assert_ptr_equal(map_find(map, i << 48), i % 2 ? &entries[i] : NULL);
	}
	talloc_free(map);
	assert_null(entries[1].map);
	map_remove(&entries[1]);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { unit_case(finds_what_is_there_while_it_grows) };

	return unit_main(argc, argv, tests);
}
