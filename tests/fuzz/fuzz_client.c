/* The client socket: a whole daemon with clients that say anything. */
#include "tests/fuzz/daemon/script.h"

#define OPCODES_PER_SEED 16

void fuzz_one(TALLOC_CTX *memory, struct bytes input)
{
	script_play(memory, 1, input);
}

static void seed_opcodes(uint32_t first, const char *shape)
{
	seed_attach(0);
	for (uint32_t opcode = first; opcode < first + OPCODES_PER_SEED; opcode++) {
		seed_control(0, opcode, shape);
	}
	seed_end();
}

void fuzz_seeds(UNUSED TALLOC_CTX *memory)
{
	script_seeds(NULL);
	for (uint32_t first = 0; first < 170; first += OPCODES_PER_SEED) {
		seed_opcodes(first, "");
		seed_opcodes(first, "%v");
	}
	seed_opcodes(1000, "");
}
