/*
 * Bounds-checked cursors, through which every packet and payload is read and written.
 * Integers are unaligned and in host byte order, as CTDB's clients have them.
 */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <string.h>

#include "common/util.h"

/* Reading past the end yields zeros and sets `overrun`, so one check after a series is enough. */
struct reader {
	struct bytes rest;
	bool overrun;
};

static inline struct reader reader_of(struct bytes bytes)
{
	return (struct reader){ .rest = bytes };
}

static inline struct bytes read_bytes(struct reader *in, size_t size)
{
	struct bytes taken = bytes_of(in->rest.data, size);

	if (size > in->rest.size) {
		in->overrun = true;
		size = in->rest.size;
		taken.size = 0;
	}
	if (size > 0) {
		in->rest = bytes_of(in->rest.data + size, in->rest.size - size);
	}
	return taken;
}

static inline void read_into(struct reader *in, void *out, size_t size)
{
	struct bytes taken = read_bytes(in, size);

	if (taken.size > 0) {
		memcpy(out, taken.data, size);
	} else {
		memset(out, 0, size);
	}
}

static inline uint32_t read_u32(struct reader *in)
{
	uint32_t value;

	read_into(in, &value, sizeof(value));
	return value;
}

static inline uint64_t read_u64(struct reader *in)
{
	uint64_t value;

	read_into(in, &value, sizeof(value));
	return value;
}

/* The writer's caller knows the size beforehand, so running out of room is a bug. */
struct writer {
	uint8_t *data;
	size_t size;
	size_t capacity;
};

static inline struct writer writer_of(void *buffer, size_t capacity)
{
	return (struct writer){ .data = buffer, .capacity = capacity };
}

static inline void write_bytes(struct writer *out, const void *data, size_t size)
{
	assert(size <= out->capacity - out->size);
	if (size > 0) {
		memcpy(out->data + out->size, data, size);
		out->size += size;
	}
}

static inline void write_u32(struct writer *out, uint32_t value)
{
	write_bytes(out, &value, sizeof(value));
}

static inline void write_u64(struct writer *out, uint64_t value)
{
	write_bytes(out, &value, sizeof(value));
}

static inline struct bytes writer_bytes(const struct writer *out)
{
	return bytes_of(out->data, out->size);
}
