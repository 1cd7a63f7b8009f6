/* Judges the test messages of one sender. After a fault it has nothing more to say. */
#pragma once

#include "tests/harness/fault.h"
#include "tests/harness/pattern.h"

/* Zeroed but for the sender's pattern, it is ready. */
struct checker {
	struct pattern pattern;
	uint64_t messages; /* Intact and in order; so also the number of the next. */
	uint64_t bytes;
	uint64_t early; /* The first message that came before its turn, or 0. */
};

/* A gap is not judged at once: only what follows tells a lost message from a late one. */
bool checker_take(struct checker *checker, struct bytes message, struct fault *fault);

/* Takes the sender's word that it had sent `count` messages up to this point. */
bool checker_confirm(const struct checker *checker, uint64_t count, struct fault *fault);
