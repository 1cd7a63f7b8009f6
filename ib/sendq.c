/*
 * The queue is a list of chunks, and the caller writes each message straight into the end of the
 * last one. That is how messages share a SEND without being copied. When no slot is free, or the
 * message is larger than a slot, the chunk is an overflow buffer: plain memory whose bytes move to
 * slots as those come free. So nothing is ever registered for a message.
 *
 * One slot is never lent. Whatever the caller holds on to, it can carry overflow and credits.
 *
 * A loan does not hold back the records before it. If its chunk is posted or another is queued
 * behind it, the loan is displaced, and is copied to the end of the queue when it is sent. A chunk
 * is reused once it is neither on a list nor lent.
 */
#include "ib/sendq.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "ib/error.h"
#include "ib/wire.h"

static struct ibw_chunk *chunk_of(struct list *link)
{
	return list_entry(link, struct ibw_chunk, link);
}

static void recycle_if_unused(struct ibw_sendq *q, struct ibw_chunk *chunk)
{
	if (chunk->lent || list_is_linked(&chunk->link)) {
		return;
	}
	chunk->used = 0;
	chunk->moved = 0;
	chunk->stale = false;
	if (chunk->is_slot) {
		list_append(&q->free_slots, &chunk->link);
		q->free_count++;
	} else {
		list_append(&q->spares, &chunk->link);
		q->overflow_bytes -= chunk->capacity;
		q->spare_bytes += chunk->capacity;
	}
}

int ibw_sendq_init(struct ibw_sendq *q, TALLOC_CTX *memory, const struct ibw_sendq_layout *layout)
{
	*q = (struct ibw_sendq){
		.memory = memory,
		.slots = talloc_array(memory, struct ibw_chunk, layout->slot_count),
		.slice_size = layout->frame_size - IBW_FRAME_HEADER,
		.overflow_limit = layout->overflow_limit,
	};
	list_init(&q->free_slots);
	list_init(&q->queue);
	list_init(&q->posted);
	list_init(&q->spares);
	if (q->slots == NULL) {
		return ibw_error_memory();
	}
	for (size_t i = 0; i < layout->slot_count; i++) {
		q->slots[i] = (struct ibw_chunk){
			.owner = q,
			.data = layout->frames + i * layout->frame_size + IBW_FRAME_HEADER,
			.capacity = q->slice_size,
			.is_slot = true,
		};
		recycle_if_unused(q, &q->slots[i]);
	}
	return 0;
}

/* The slot that was used last is the likeliest to be in the cache. */
static struct ibw_chunk *take_slot(struct ibw_sendq *q)
{
	struct ibw_chunk *slot = chunk_of(q->free_slots.prev);

	list_remove(&slot->link);
	q->free_count--;
	return slot;
}

static uint32_t overflow_capacity(const struct ibw_sendq *q, uint32_t size)
{
	return roundup(size, q->slice_size);
}

/* One buffer is always allowed, or a message above the limit could never be sent. */
static bool within_limit(const struct ibw_sendq *q, uint32_t capacity)
{
	return q->overflow_bytes == 0 || q->overflow_bytes + capacity <= q->overflow_limit;
}

static struct ibw_chunk *take_spare(struct ibw_sendq *q, struct ibw_chunk *spare)
{
	list_remove(&spare->link);
	q->spare_bytes -= spare->capacity;
	return spare;
}

/* Newest first, so that those not needed grow stale. */
static struct ibw_chunk *find_spare(struct ibw_sendq *q, uint32_t capacity)
{
	for (struct list *link = q->spares.prev; link != &q->spares; link = link->prev) {
		struct ibw_chunk *spare = chunk_of(link);

		if (spare->capacity >= capacity && spare->capacity / 2 < capacity &&
		    within_limit(q, spare->capacity)) {
			return take_spare(q, spare);
		}
	}
	return NULL;
}

static struct ibw_chunk *new_overflow(struct ibw_sendq *q, uint32_t capacity,
				      struct ibw_stats *stats)
{
	size_t header_size = ibw_padded(sizeof(struct ibw_chunk));
	struct ibw_chunk *chunk;

	/* Spares of the wrong size count against the limit too, and make way. */
	list_for_each(link, &q->spares) {
		if (q->overflow_bytes + q->spare_bytes + capacity <= q->overflow_limit) {
			break;
		}
		talloc_free(take_spare(q, chunk_of(link)));
	}
	chunk = talloc_named_const(q->memory, header_size + capacity, "overflow buffer");
	if (chunk != NULL) {
		*chunk = (struct ibw_chunk){
			.owner = q,
			.data = (uint8_t *)chunk + header_size,
			.capacity = capacity,
		};
		stats->overflow_allocations++;
	}
	return chunk;
}

static struct ibw_chunk *take_overflow(struct ibw_sendq *q, uint32_t size, struct ibw_stats *stats)
{
	uint32_t capacity = overflow_capacity(q, size);
	struct ibw_chunk *chunk = find_spare(q, capacity);

	if (chunk == NULL) {
		chunk = new_overflow(q, capacity, stats);
	}
	if (chunk != NULL) {
		q->overflow_bytes += chunk->capacity;
	}
	return chunk;
}

/* Finds room without a new overflow buffer, or returns NULL. */
static struct ibw_chunk *take_ready_room(struct ibw_sendq *q, uint32_t size)
{
	if (!list_is_empty(&q->queue)) {
		struct ibw_chunk *last = chunk_of(q->queue.prev);

		if (!last->lent && size <= last->capacity - last->used) {
			return last;
		}
	}
	/* A slot queued behind overflow would be missing to the bytes ahead of it. */
	if (size <= q->slice_size && q->free_count > 1 && q->queued_overflows == 0) {
		return take_slot(q);
	}
	return NULL;
}

int ibw_sendq_lend(struct ibw_sendq *q, uint32_t length, struct ibw_chunk **chunk,
		   struct ibw_stats *stats)
{
	uint32_t size = ibw_record_size(length);
	struct ibw_chunk *room = take_ready_room(q, size);

	if (room == NULL) {
		if (!within_limit(q, overflow_capacity(q, size))) {
			q->refused_size = size;
			return ibw_error(EAGAIN, "the send queue is full");
		}
		room = take_overflow(q, size, stats);
	}
	if (room == NULL) {
		return ibw_error_memory();
	}
	room->lent = true;
	room->loan_length = length;
	*chunk = room;
	return 0;
}

void *ibw_chunk_loan(const struct ibw_chunk *chunk)
{
	return chunk->data + chunk->used + IBW_RECORD_HEADER;
}

void ibw_sendq_cancel(struct ibw_sendq *q, struct ibw_chunk *chunk)
{
	chunk->lent = false;
	recycle_if_unused(q, chunk);
}

static void append_record(struct ibw_sendq *q, struct ibw_chunk *chunk, uint32_t length,
			  struct ibw_stats *stats)
{
	ibw_record_seal(chunk->data + chunk->used, length);
	chunk->used += ibw_record_size(length);
	if (!chunk->queued) {
		list_append(&q->queue, &chunk->link);
		chunk->queued = true;
		q->queued_overflows += !chunk->is_slot;
	}
	stats->messages_sent++;
	stats->bytes_sent += length;
	stats->copies += !chunk->is_slot;
}

/* The message had been granted room, so the limit does not apply to it again. */
static int commit_displaced(struct ibw_sendq *q, const void *message, uint32_t length,
			    struct ibw_stats *stats)
{
	struct ibw_chunk *room = take_ready_room(q, ibw_record_size(length));

	if (room == NULL) {
		room = take_overflow(q, ibw_record_size(length), stats);
	}
	if (room == NULL) {
		return ibw_error_memory();
	}
	memcpy(ibw_chunk_loan(room), message, length);
	stats->copies++;
	append_record(q, room, length, stats);
	return 0;
}

int ibw_sendq_commit(struct ibw_sendq *q, struct ibw_chunk *chunk, uint32_t length,
		     struct ibw_stats *stats)
{
	int err = 0;

	assert(chunk->lent && length <= chunk->loan_length);
	if (chunk->used == 0 || q->queue.prev == &chunk->link) {
		append_record(q, chunk, length, stats);
	} else {
		err = commit_displaced(q, ibw_chunk_loan(chunk), length, stats);
	}
	ibw_sendq_cancel(q, chunk);
	return err;
}

static void dequeue(struct ibw_sendq *q, struct ibw_chunk *chunk)
{
	list_remove(&chunk->link);
	chunk->queued = false;
	q->queued_overflows -= !chunk->is_slot;
}

static void move_to_slot(struct ibw_sendq *q, struct ibw_chunk *overflow, struct ibw_chunk *slot)
{
	uint32_t size = MIN(overflow->used - overflow->moved, slot->capacity - slot->used);

	memcpy(slot->data + slot->used, overflow->data + overflow->moved, size);
	slot->used += size;
	overflow->moved += size;
	if (overflow->moved == overflow->used) {
		dequeue(q, overflow);
		recycle_if_unused(q, overflow);
	}
}

static struct ibw_chunk *first_queued(struct ibw_sendq *q)
{
	return list_is_empty(&q->queue) ? NULL : chunk_of(q->queue.next);
}

/* What has to span frames anyway starts in the room that the previous buffer leaves. */
static void fill_slot(struct ibw_sendq *q, struct ibw_chunk *overflow, struct ibw_chunk *slot)
{
	move_to_slot(q, overflow, slot);
	overflow = first_queued(q);
	if (overflow != NULL && overflow->used > slot->capacity) {
		move_to_slot(q, overflow, slot);
	}
}

struct ibw_chunk *ibw_sendq_next(struct ibw_sendq *q, bool even_empty)
{
	struct ibw_chunk *first = first_queued(q);
	struct ibw_chunk *slot;

	if (first != NULL && first->is_slot) {
		slot = first;
		dequeue(q, slot);
	} else if (q->free_count > 0 && (first != NULL || even_empty)) {
		slot = take_slot(q);
		if (first != NULL) {
			fill_slot(q, first, slot);
		}
	} else {
		return NULL;
	}
	list_append(&q->posted, &slot->link);
	q->unconfirmed += slot->used > 0;
	return slot;
}

void ibw_sendq_complete(struct ibw_sendq *q, uint32_t index)
{
	struct ibw_chunk *slot;

	do {
		assert(!list_is_empty(&q->posted));
		slot = chunk_of(q->posted.next);
		list_remove(&slot->link);
		q->unconfirmed -= slot->used > 0;
		recycle_if_unused(q, slot);
	} while (slot != &q->slots[index]);
}

/* Waiting until half the limit is free lets the caller write in bursts. */
bool ibw_sendq_take_room(struct ibw_sendq *q)
{
	if (q->refused_size == 0 || q->overflow_bytes > q->overflow_limit / 2 ||
	    !within_limit(q, overflow_capacity(q, q->refused_size))) {
		return false;
	}
	q->refused_size = 0;
	return true;
}

void ibw_sendq_trim(struct ibw_sendq *q)
{
	list_for_each(link, &q->spares) {
		struct ibw_chunk *spare = chunk_of(link);

		if (spare->stale) {
			talloc_free(take_spare(q, spare));
		} else {
			spare->stale = true;
		}
	}
}
