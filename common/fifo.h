/* A queue of bytes in a chain of blocks. Its memory follows its size, and is none when empty. */
#pragma once

#include <talloc.h>

#include "common/blob.h"

struct fifo {
	TALLOC_CTX *mem_ctx; /* Owns the blocks. */
	struct fifo_block *first;
	struct fifo_block *last;
	size_t size;
};

static inline struct fifo fifo_of(TALLOC_CTX *mem_ctx)
{
	return (struct fifo){ .mem_ctx = mem_ctx };
}

/* Appends all of `iov` but its first `skip` bytes. After ENOMEM a part may have been added. */
int fifo_append(struct fifo *fifo, const struct iovec *iov, int count, size_t skip);

/* Likewise for a blob, of which it keeps a share instead of a copy. */
int fifo_append_shared(struct fifo *fifo, const struct blob *blob, size_t skip);

/* Describes up to `limit` bytes from `offset` on, in up to `count` pieces. Returns how many. */
int fifo_peek(const struct fifo *fifo, size_t offset, size_t limit, struct iovec *iov, int count);

/* Removes `size` bytes from the front. */
void fifo_drop(struct fifo *fifo, size_t size);
