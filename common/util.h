/* Small things that every folder needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define UNUSED __attribute__((unused))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* A view of memory that someone else owns. */
struct bytes {
	const uint8_t *data;
	size_t size;
};

static inline struct bytes bytes_of(const void *data, size_t size)
{
	return (struct bytes){ .data = data, .size = size };
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline struct iovec iov_of(const void *data, size_t size)
{
	return (struct iovec){ .iov_base = (void *)data, .iov_len = size };
}

static inline size_t iov_size(const struct iovec *iov, int count)
{
	size_t size = 0;

	for (int i = 0; i < count; i++) {
		size += iov[i].iov_len;
	}
	return size;
}

/* Spreads every bit of `x` over the result. Not for secrets. */
static inline uint64_t hash_u64(uint64_t x)
{
	x = (x ^ (x >> 32)) * 0x9E3779B97F4A7C15;
	x = (x ^ (x >> 29)) * 0x9E3779B97F4A7C15;
	return x ^ (x >> 32);
}
