#include "common/fifo.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#define SMALLEST_BLOCK 768
#define LARGEST_BLOCK (64 * KIB)

struct fifo_block {
	struct fifo_block *next;
	size_t start, end, capacity;
	uint8_t *data; /* Follows the block, or is a blob's. */
};

static void link_block(struct fifo *fifo, struct fifo_block *block)
{
	*(fifo->last != NULL ? &fifo->last->next : &fifo->first) = block;
	fifo->last = block;
}

/* Blocks grow with the queue, so that a lone reply is cheap and a flood has few pieces. */
static int add_block(struct fifo *fifo, size_t wanted)
{
	size_t grown = fifo->last != NULL ? MIN(fifo->size, 2 * talloc_get_size(fifo->last)) : 0;
	size_t capacity = MIN(MAX(MAX(wanted, grown), SMALLEST_BLOCK), LARGEST_BLOCK);
	struct fifo_block *block = talloc_size(fifo->mem_ctx, sizeof(*block) + capacity);

	if (block == NULL) {
		return ENOMEM;
	}
	*block = (struct fifo_block){ .capacity = capacity, .data = (uint8_t *)(block + 1) };
	link_block(fifo, block);
	return 0;
}

static int append_piece(struct fifo *fifo, const uint8_t *data, size_t size)
{
	while (size > 0) {
		struct fifo_block *block = fifo->last;
		size_t taken;

		if (block == NULL || block->end == block->capacity) {
			if (add_block(fifo, size) != 0) {
				return ENOMEM;
			}
			block = fifo->last;
		}
		taken = MIN(size, block->capacity - block->end);
		memcpy(block->data + block->end, data, taken);
		block->end += taken;
		fifo->size += taken;
		data += taken;
		size -= taken;
	}
	return 0;
}

int fifo_append(struct fifo *fifo, const struct iovec *iov, int count, size_t skip)
{
	for (int i = 0; i < count; i++) {
		const uint8_t *data = iov[i].iov_base;

		if (skip >= iov[i].iov_len) {
			skip -= iov[i].iov_len;
			continue;
		}
		if (append_piece(fifo, data + skip, iov[i].iov_len - skip) != 0) {
			return ENOMEM;
		}
		skip = 0;
	}
	return 0;
}

int fifo_append_shared(struct fifo *fifo, const struct blob *blob, size_t skip)
{
	const struct bytes bytes = blob_bytes(blob);
	struct fifo_block *block;

	if (skip == bytes.size) {
		return 0;
	}
	block = talloc(fifo->mem_ctx, struct fifo_block);
	if (block == NULL || blob_share(block, blob) == NULL) {
		talloc_free(block);
		return ENOMEM;
	}
	*block = (struct fifo_block){
		.start = skip,
		.end = bytes.size,
		.capacity = bytes.size,
		.data = (uint8_t *)bytes.data,
	};
	link_block(fifo, block);
	fifo->size += bytes.size - skip;
	return 0;
}

int fifo_peek(const struct fifo *fifo, size_t offset, size_t limit, struct iovec *iov, int count)
{
	struct fifo_block *block = fifo->first;
	int used = 0;

	for (; block != NULL && limit > 0 && used < count; block = block->next) {
		size_t size = block->end - block->start;

		if (offset >= size) {
			offset -= size;
			continue;
		}
		size = MIN(size - offset, limit);
		iov[used++] = iov_of(block->data + block->start + offset, size);
		limit -= size;
		offset = 0;
	}
	return used;
}

void fifo_drop(struct fifo *fifo, size_t size)
{
	assert(size <= fifo->size);
	fifo->size -= size;
	while (size > 0) {
		struct fifo_block *block = fifo->first;
		size_t taken = MIN(size, block->end - block->start);

		block->start += taken;
		size -= taken;
		if (block->start == block->end) {
			fifo->first = block->next;
			talloc_free(block);
		}
	}
	if (fifo->first == NULL) {
		fifo->last = NULL;
	}
}
