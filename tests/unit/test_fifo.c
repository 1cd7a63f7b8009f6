#include "tests/support/unit.h"

#include <string.h>

#include "common/fifo.h"

#define TOTAL (3 * MIB)

static size_t next_size(uint64_t *seed, size_t most)
{
	*seed = hash_u64(*seed + 1);
	return MIN(*seed % (*seed & 0x300 ? 100 : 200000), most);
}

static void expect_content(const struct fifo *fifo, size_t offset, const uint8_t *expected)
{
	while (offset < fifo->size) {
		struct iovec iov[3];
		int count = fifo_peek(fifo, offset, 70000, iov, ARRAY_SIZE(iov));

		assert_in_range(iov_size(iov, count), 1, 70000);
		for (int i = 0; i < count; i++) {
			assert_true(memcmp(iov[i].iov_base, expected + offset, iov[i].iov_len) ==
				    0);
			offset += iov[i].iov_len;
		}
	}
	assert_int_equal(offset, fifo->size);
}

static void behaves_like_an_array(void **state)
{
	uint8_t *all = talloc_size(*state, TOTAL);
	TALLOC_CTX *blocks = talloc_new(*state);
	struct fifo fifo = fifo_of(blocks);
	size_t added = 0, dropped = 0;
	uint64_t seed = 1;

	for (size_t i = 0; i < TOTAL; i++) {
		all[i] = hash_u64(i);
	}
	while (dropped < TOTAL) {
		size_t skip = next_size(&seed, added), size = next_size(&seed, TOTAL - added);
		size_t first = next_size(&seed, skip + size), drop;
		const uint8_t *start = all + added - skip;
		struct iovec iov[] = { iov_of(start, first),
				       iov_of(start + first, skip + size - first) };

		assert_int_equal(fifo_append(&fifo, iov, 2, skip), 0);
		added += size;
		drop = next_size(&seed, fifo.size);
		fifo_drop(&fifo, drop);
		dropped += drop;
		assert_int_equal(fifo.size, added - dropped);
		expect_content(&fifo, next_size(&seed, fifo.size), all + dropped);
	}
	assert_int_equal(talloc_total_size(blocks), 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = { unit_case(behaves_like_an_array) };

	return unit_main(argc, argv, tests);
}
