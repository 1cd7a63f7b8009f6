/*
 * The test messages. The size and every byte of a message follow from its number and its sender's
 * pattern, so the receiver knows what must come next, and even an empty message is a valid one.
 */
#pragma once

#include <stdbool.h>

#include "common/util.h"

/* From this size on, a message proves its own number. */
#define PATTERN_IDENTIFIABLE 16

struct pattern {
	uint64_t seed;
	uint32_t min_size;
	uint32_t max_size;
};

/* Each power of two between the limits is equally likely, so small sizes get their share. */
size_t pattern_size(const struct pattern *pattern, uint64_t number);

/* `buffer` has room for the pattern's largest message. */
struct bytes pattern_fill(const struct pattern *pattern, uint64_t number, uint8_t *buffer);

/* How many bytes at the start of `message` are right for that number. */
size_t pattern_agreement(const struct pattern *pattern, uint64_t number, struct bytes message);

bool pattern_matches(const struct pattern *pattern, uint64_t number, struct bytes message);

/* Whether `message` is an intact one of any number, and which. */
bool pattern_identify(const struct pattern *pattern, struct bytes message, uint64_t *number);
