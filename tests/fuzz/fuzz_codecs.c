/* Each codec by itself: packets, control payloads, greetings and events. The kind chooses it. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/codecs.h"

#define SEEDS_PER_CODEC 3

void fuzz_one(TALLOC_CTX *memory, struct bytes input)
{
	struct step step;

	if (step_next(memory, &input, &step)) {
		assert(codec_is_stable(&codecs[step.kind % codec_count], step.data));
	}
}

void fuzz_seeds(UNUSED TALLOC_CTX *memory)
{
	for (size_t i = 0; i < SEEDS_PER_CODEC * codec_count; i++) {
		seed_shape(i % codec_count, 0, codecs[i % codec_count].shape);
		seed_end();
	}
}
