#include "tests/harness/checker.h"

#include <inttypes.h>

static bool lost(const struct checker *checker, struct fault *fault)
{
	return fault_set(fault, FAULT_LOST, "message %" PRIu64 " never arrived", checker->messages);
}

static bool damaged(const struct checker *checker, struct bytes message, struct fault *fault)
{
	uint64_t number = checker->messages;
	size_t size = pattern_size(&checker->pattern, number);
	const char *doubt =
		message.size < PATTERN_IDENTIFIABLE ? ", or is another one out of place" : "";

	if (message.size != size) {
		return fault_set(fault, FAULT_DAMAGED,
				 "message %" PRIu64 " has %zu bytes instead of %zu%s", number,
				 message.size, size, doubt);
	}
	return fault_set(fault, FAULT_DAMAGED, "message %" PRIu64 " is wrong at byte %zu of %zu%s",
			 number, pattern_agreement(&checker->pattern, number, message), size,
			 doubt);
}

bool checker_take(struct checker *checker, struct bytes message, struct fault *fault)
{
	uint64_t number;

	if (checker->early == 0 && pattern_matches(&checker->pattern, checker->messages, message)) {
		checker->messages++;
		checker->bytes += message.size;
		return true;
	}
	if (!pattern_identify(&checker->pattern, message, &number)) {
		/* After a gap, that is the fault to name. */
		return checker->early != 0 || damaged(checker, message, fault);
	}
	if (number < checker->messages) {
		return fault_set(fault, FAULT_DUPLICATED, "message %" PRIu64 " arrived twice",
				 number);
	}
	if (number == checker->messages) {
		return fault_set(fault, FAULT_REORDERED,
				 "message %" PRIu64 " arrived after message %" PRIu64, number,
				 checker->early);
	}
	if (checker->early == 0) {
		checker->early = number;
	}
	return true;
}

bool checker_confirm(const struct checker *checker, uint64_t count, struct fault *fault)
{
	if (count > checker->messages || checker->early != 0) {
		return lost(checker, fault);
	}
	if (count < checker->messages) {
		return fault_set(fault, FAULT_DUPLICATED,
				 "%" PRIu64 " messages arrived, but only %" PRIu64 " had been sent",
				 checker->messages, count);
	}
	return true;
}
