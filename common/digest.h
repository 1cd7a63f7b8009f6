/* Names for content: the first half of its SHA-256, so that no two are equal in practice. */
#pragma once

#include <stdbool.h>

#include "common/util.h"

struct digest {
	uint64_t words[2];
};

/* Of the parts one after the other. */
struct digest digest_of_parts(const struct iovec *iov, int count);

static inline struct digest digest_of(struct bytes bytes)
{
	const struct iovec iov = iov_of(bytes.data, bytes.size);

	return digest_of_parts(&iov, 1);
}

static inline bool digest_equal(struct digest a, struct digest b)
{
	return a.words[0] == b.words[0] && a.words[1] == b.words[1];
}
