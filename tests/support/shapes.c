#include "tests/support/shapes.h"

#include <stdlib.h>

#include "common/record.h"
#include "common/text.h"

#define MAX_SHAPE (16 * KIB)
#define MAX_DATA 24
#define MAX_COUNT 4

struct maker {
	struct writer out;
	uint64_t *seed;
	uint32_t sizes[2]; /* Whose data is yet to come, oldest first. */
	unsigned size_count;
};

uint32_t shape_random(uint64_t *seed, uint32_t limit)
{
	return hash_u64(++*seed) % limit;
}

/* The extremes are as likely as the rest. */
static void put_random(struct maker *m, size_t size)
{
	const uint32_t style = shape_random(m->seed, 4);

	for (size_t i = 0; i < size; i++) {
		uint8_t byte = style == 0 ? 0 : style == 1 ? UINT8_MAX : shape_random(m->seed, 256);

		write_bytes(&m->out, &byte, 1);
	}
}

static void put_name(struct maker *m, size_t length, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		uint8_t byte = i < length ? '!' + shape_random(m->seed, '~' - '!') : 0;

		write_bytes(&m->out, &byte, 1);
	}
}

static void put_address(struct maker *m, const char *text, uint16_t port)
{
	union address address;

	if (address_parse(text, port, &address) != 0) {
		abort();
	}
	write_bytes(&m->out, &address, sizeof(address));
}

static void put_random_address(struct maker *m)
{
	char text[40];

	snprintf(text, sizeof(text), shape_random(m->seed, 2) ? "10.1.2.%u" : "fd00::%u",
		 shape_random(m->seed, 256));
	put_address(m, text, shape_random(m->seed, UINT16_MAX + 1));
}

static void put_record(struct maker *m, uint32_t key_size, uint32_t value_size)
{
	const uint32_t stored_size = sizeof(struct ctdb_record_header) + value_size;

	write_u32(&m->out, RECORD_OVERHEAD + key_size + value_size);
	write_u32(&m->out, 0);
	write_u32(&m->out, key_size);
	write_u32(&m->out, stored_size);
	put_random(m, key_size);
	put_random(m, stored_size);
}

/* Returns false if the word is of another kind. */
static bool put_literal(struct maker *m, const char *word)
{
	uint64_t number;

	if (text_to_number(word, UINT32_MAX, &number)) {
		write_u32(&m->out, number);
	} else if (word[0] == '@') {
		put_address(m, word + 1, 0);
	} else if (word[0] == '%') {
		write_u32(&m->out, database_id(word + 1));
	} else if (word[0] == '\'') {
		write_bytes(&m->out, word + 1, strlen(word));
	} else if (word[0] == '"') {
		write_u32(&m->out, strlen(word));
		write_bytes(&m->out, word + 1, strlen(word));
	} else {
		return false;
	}
	return true;
}

static void put_word(struct maker *m, const char *word)
{
	uint32_t size = shape_random(m->seed, MAX_DATA);

	if (strcmp(word, "byte") == 0) {
		put_random(m, 1);
	} else if (strcmp(word, "u32") == 0 || strcmp(word, "length") == 0) {
		put_random(m, sizeof(uint32_t));
	} else if (strcmp(word, "u64") == 0) {
		put_random(m, sizeof(uint64_t));
	} else if (strcmp(word, "pad") == 0) {
		put_name(m, 0, -m->out.size % 8);
	} else if (strcmp(word, "bytes") == 0) {
		write_u32(&m->out, size);
		put_random(m, size);
	} else if (strcmp(word, "text") == 0) {
		write_u32(&m->out, size + 2);
		put_name(m, size + 1, size + 2);
	} else if (strcmp(word, "size") == 0) {
		write_u32(&m->out, m->sizes[m->size_count++] = size);
	} else if (strcmp(word, "data") == 0) {
		put_random(m, m->sizes[0]);
		m->sizes[0] = m->sizes[1];
		m->size_count--;
	} else if (strcmp(word, "address") == 0) {
		put_random_address(m);
	} else if (strcmp(word, "record") == 0) {
		put_record(m, 1 + shape_random(m->seed, 3), size);
	} else if (strncmp(word, "name:", 5) == 0) {
		size = strtoul(word + 5, NULL, 10);
		put_name(m, shape_random(m->seed, size), size);
	} else if (!put_literal(m, word)) {
		abort();
	}
}

static void patch_u32(struct maker *m, size_t offset, uint32_t value)
{
	memcpy(m->out.data + offset, &value, sizeof(value));
}

/* Goes up to the closing bracket or the end, and returns where that is. */
static char **put_words(struct maker *m, char **word)
{
	for (; *word != NULL && strchr("])", **word) == NULL; word++) {
		const size_t start = m->out.size;
		char **inner = word + 1;

		if (**word == '(') {
			write_u32(&m->out, 0);
			word = put_words(m, inner);
			patch_u32(m, start, m->out.size - start - sizeof(uint32_t));
		} else if (**word == '[') {
			const uint32_t count = shape_random(m->seed, MAX_COUNT);

			/* Once for nothing, to find the end. */
			word = put_words(m, inner);
			m->out.size = start;
			write_u32(&m->out, count);
			for (uint32_t i = 0; i < count; i++) {
				put_words(m, inner);
			}
		} else {
			put_word(m, *word);
		}
	}
	return word;
}

struct bytes shape_make(TALLOC_CTX *mem_ctx, const char *shape, uint64_t *seed)
{
	uint8_t buffer[MAX_SHAPE];
	struct maker m = { .out = writer_of(buffer, sizeof(buffer)), .seed = seed };
	char *copy = talloc_strdup(NULL, shape);

	put_words(&m, text_split_words(copy, copy));
	talloc_free(copy);
	if (strncmp(shape, "length", strlen("length")) == 0) {
		patch_u32(&m, 0, m.out.size);
	}
	return bytes_of(talloc_memdup(mem_ctx, buffer, m.out.size), m.out.size);
}
