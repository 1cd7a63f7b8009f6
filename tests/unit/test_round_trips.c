/* Properties of all codecs, on seeded inputs that are made without the encoders. */
#include "tests/support/unit.h"

#include "ib/wire.h"
#include "tests/support/codecs.h"

#define SEEDS 300

static void for_each_sample(void (*check)(const struct codec *codec, struct bytes sample,
					  uint64_t seed))
{
	for (const struct codec *codec = codecs; codec < codecs + codec_count; codec++) {
		for (uint64_t seed = 1; seed <= SEEDS; seed++) {
			uint64_t dice = seed << 32;
			struct bytes sample = shape_make(NULL, codec->shape, &dice);

			check(codec, sample, seed);
			talloc_free((void *)sample.data);
		}
	}
}

static void check_unchanged(const struct codec *codec, struct bytes sample, uint64_t seed)
{
	struct blob *out = blob_new((void *)sample.data);

	if (codec->recode(sample, out) != 0 || !bytes_equal(blob_bytes(out), sample)) {
		fail_msg("%s: seed %u does not come back", codec->name, (unsigned)seed);
	}
}

static void what_is_well_formed_comes_back_unchanged(UNUSED void **state)
{
	for_each_sample(check_unchanged);
}

/* The damaged copy has memory of its own, so that reading past it shows. */
static void check_damaged(const struct codec *codec, struct bytes sample, uint64_t seed)
{
	uint64_t dice = seed << 40;
	const size_t size = seed % 2 == 0 ? sample.size : 1 + shape_random(&dice, sample.size);
	uint8_t *damaged = talloc_memdup(sample.data, sample.data, size);

	damaged[shape_random(&dice, size)] ^= 1U << shape_random(&dice, 8);
	if (!codec_is_stable(codec, bytes_of(damaged, size))) {
		fail_msg("%s: seed %u is not stable", codec->name, (unsigned)seed);
	}
}

static void what_is_damaged_is_refused_or_stable(UNUSED void **state)
{
	for_each_sample(check_damaged);
}

static void rdma_headers_come_back_unchanged(UNUSED void **state)
{
	for (uint64_t seed = 0; seed < 10 * SEEDS;) {
		const struct ibw_hello hello = {
			IBW_MIN_WINDOW + shape_random(&seed, IBW_MAX_WINDOW - IBW_MIN_WINDOW + 1),
			IBW_MIN_FRAME +
				ibw_padded(shape_random(&seed, IBW_MAX_FRAME - IBW_MIN_FRAME)),
		};
		const struct ibw_frame_header header = { shape_random(&seed, UINT32_MAX),
							 shape_random(&seed, UINT16_MAX + 1),
							 shape_random(&seed, 2) };
		struct ibw_frame_header header_back;
		struct ibw_hello hello_back;
		uint8_t bytes[IBW_HELLO_SIZE];

		ibw_hello_encode(bytes, &hello);
		assert_int_equal(ibw_hello_decode(&hello_back, bytes, IBW_HELLO_SIZE), 0);
		assert_int_equal(hello_back.window, hello.window);
		assert_int_equal(hello_back.frame_size, hello.frame_size);
		ibw_frame_encode(bytes, &header);
		assert_int_equal(ibw_frame_decode(&header_back, bytes, IBW_FRAME_HEADER), 0);
		assert_memory_equal(&header_back, &header, sizeof(header));
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_well_formed_comes_back_unchanged),
		cmocka_unit_test(what_is_damaged_is_refused_or_stable),
		cmocka_unit_test(rdma_headers_come_back_unchanged),
	};

	return unit_main(argc, argv, tests);
}
