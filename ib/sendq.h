/* A connection's outgoing messages, from the loan of a buffer to its completion. No verbs. */
#pragma once

#include "common/list.h"
#include "ib/ibwrapper.h"

/* A run of records: either a slot, which is one registered frame, or an overflow buffer. */
struct ibw_chunk {
	struct list link;
	struct ibw_sendq *owner;
	uint8_t *data; /* In a slot, the frame header goes just before this. */
	uint32_t capacity;
	uint32_t used;
	uint32_t moved;	      /* Of an overflow buffer: bytes already copied to slots. */
	uint32_t loan_length; /* The loan is the record that would follow `used`. */
	bool lent;
	bool is_slot;
	bool queued;
	bool stale; /* A spare that has not been needed since the last trim. */
};

struct ibw_sendq {
	TALLOC_CTX *memory;
	struct ibw_chunk *slots;
	uint32_t slice_size; /* What a frame can carry. */
	uint32_t free_count;
	uint32_t unconfirmed; /* Posted slots that hold records. */

	struct list free_slots;
	struct list queue;
	struct list posted;
	struct list spares; /* Overflow buffers that wait to be reused. */

	uint32_t queued_overflows;
	size_t overflow_limit;
	size_t overflow_bytes; /* The capacity of those in use. */
	size_t spare_bytes;
	uint32_t refused_size; /* The record that got EAGAIN, or 0. */
};

struct ibw_sendq_layout {
	uint8_t *frames; /* slot_count times frame_size bytes. */
	uint32_t slot_count;
	uint32_t frame_size;
	size_t overflow_limit;
};

int ibw_sendq_init(struct ibw_sendq *q, TALLOC_CTX *memory, const struct ibw_sendq_layout *layout);

/* The three steps of a loan, behind ibw_alloc_send_buf(), ibw_send() and ibw_cancel_send_buf(). */
int ibw_sendq_lend(struct ibw_sendq *q, uint32_t length, struct ibw_chunk **chunk,
		   struct ibw_stats *stats);
int ibw_sendq_commit(struct ibw_sendq *q, struct ibw_chunk *chunk, uint32_t length,
		     struct ibw_stats *stats);
void ibw_sendq_cancel(struct ibw_sendq *q, struct ibw_chunk *chunk);

/* Where the borrower of a chunk writes. */
void *ibw_chunk_loan(const struct ibw_chunk *chunk);

/*
 * Gives the next slot to post, or NULL if there is none for now. With even_empty it gives one
 * without records if nothing is queued.
 */
struct ibw_chunk *ibw_sendq_next(struct ibw_sendq *q, bool even_empty);

/* Takes back the slot with this index, and all that were posted before it. */
void ibw_sendq_complete(struct ibw_sendq *q, uint32_t index);

/* True once after each EAGAIN, when the refused message would fit. */
bool ibw_sendq_take_room(struct ibw_sendq *q);

/* Frees the spares that were not needed since the previous call. */
void ibw_sendq_trim(struct ibw_sendq *q);
