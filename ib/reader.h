/* Finds the messages in the slices that frames carry. It knows nothing of verbs. */
#pragma once

#include <stdbool.h>

#include "ib/ibwrapper.h"

struct ibw_reader {
	TALLOC_CTX *memory;
	uint32_t max_length;
	uint8_t *slice; /* What is left of the current one. */
	uint32_t slice_size;

	/* Reassembly of a message that spans slices. */
	uint8_t *buffer;
	uint32_t capacity;
	uint32_t length;
	uint32_t missing; /* Bytes to come, padding included. 0 between messages. */
	bool stale;	  /* The buffer has not been needed since the last trim. */
};

struct ibw_message {
	uint8_t *data;
	uint32_t length;
	bool copied;
};

void ibw_reader_init(struct ibw_reader *reader, TALLOC_CTX *memory, uint32_t max_length);

/* size is a multiple of 8, and the previous slice has been read to its end. */
void ibw_reader_feed(struct ibw_reader *reader, uint8_t *slice, uint32_t size);

/*
 * Returns 0 with a message that lasts until the next call, or EAGAIN at the end of the slice.
 * EPROTO, EMSGSIZE and ENOMEM are final.
 */
int ibw_reader_next(struct ibw_reader *reader, struct ibw_message *message);

/* Frees the reassembly buffer unless it was needed since the previous call. */
void ibw_reader_trim(struct ibw_reader *reader);
