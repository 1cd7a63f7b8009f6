/* A message is a row of 64-bit words, cut to its size: its number, then a series of its own. */
#include "tests/harness/pattern.h"

#include "common/wire.h"

#define WORD sizeof(uint64_t)
#define STRIDE UINT64_C(0xD1342543DE82EF95)

static uint64_t key_of(const struct pattern *pattern, uint64_t number)
{
	return hash_u64(pattern->seed + number);
}

static uint64_t word_at(uint64_t key, uint64_t number, size_t offset)
{
	return offset == 0 ? number : key + offset / WORD * STRIDE;
}

static unsigned bit_length(uint32_t value)
{
	return value == 0 ? 0 : 32 - __builtin_clz(value);
}

size_t pattern_size(const struct pattern *pattern, uint64_t number)
{
	unsigned fewest = bit_length(pattern->min_size), most = bit_length(pattern->max_size);
	uint64_t random, limit, low, high;

	if (pattern->min_size == pattern->max_size) {
		return pattern->min_size;
	}
	random = hash_u64(~key_of(pattern, number));
	limit = UINT64_C(1) << (fewest + (random >> 32) % (most - fewest + 1));
	low = MAX(limit / 2, pattern->min_size);
	high = MIN(limit - 1, pattern->max_size);
	return low + (uint32_t)random % (high - low + 1);
}

struct bytes pattern_fill(const struct pattern *pattern, uint64_t number, uint8_t *buffer)
{
	size_t size = pattern_size(pattern, number), offset = 0;
	uint64_t key = key_of(pattern, number), word;

	for (; offset + WORD <= size; offset += WORD) {
		word = word_at(key, number, offset);
		memcpy(buffer + offset, &word, WORD);
	}
	word = word_at(key, number, offset);
	memcpy(buffer + offset, &word, size - offset);
	return bytes_of(buffer, size);
}

size_t pattern_agreement(const struct pattern *pattern, uint64_t number, struct bytes message)
{
	uint64_t key = key_of(pattern, number), word;
	uint8_t expected[WORD];
	size_t offset = 0;

	for (; offset + WORD <= message.size; offset += WORD) {
		memcpy(&word, message.data + offset, WORD);
		if (word != word_at(key, number, offset)) {
			break;
		}
	}
	word = word_at(key, number, offset);
	memcpy(expected, &word, WORD);
	while (offset < message.size && message.data[offset] == expected[offset % WORD]) {
		offset++;
	}
	return offset;
}

bool pattern_matches(const struct pattern *pattern, uint64_t number, struct bytes message)
{
	return message.size == pattern_size(pattern, number) &&
	       pattern_agreement(pattern, number, message) == message.size;
}

bool pattern_identify(const struct pattern *pattern, struct bytes message, uint64_t *number)
{
	struct reader in = reader_of(message);

	*number = read_u64(&in);
	return message.size >= PATTERN_IDENTIFIABLE && pattern_matches(pattern, *number, message);
}
