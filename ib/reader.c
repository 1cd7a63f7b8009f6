#include "ib/reader.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "ib/error.h"
#include "ib/wire.h"

void ibw_reader_init(struct ibw_reader *reader, TALLOC_CTX *memory, uint32_t max_length)
{
	*reader = (struct ibw_reader){ .memory = memory, .max_length = max_length };
}

void ibw_reader_feed(struct ibw_reader *reader, uint8_t *slice, uint32_t size)
{
	reader->slice = slice;
	reader->slice_size = size;
}

static uint8_t *take(struct ibw_reader *reader, uint32_t size)
{
	uint8_t *start = reader->slice;

	reader->slice += size;
	reader->slice_size -= size;
	return start;
}

static void free_buffer(struct ibw_reader *reader)
{
	TALLOC_FREE(reader->buffer);
	reader->capacity = 0;
}

static int begin_reassembly(struct ibw_reader *reader, uint32_t length)
{
	uint32_t size = ibw_padded(length);

	if (size > reader->capacity) {
		free_buffer(reader);
		reader->buffer = talloc_size(reader->memory, size);
		if (reader->buffer == NULL) {
			return ibw_error_memory();
		}
		reader->capacity = size;
	}
	/* Much smaller messages are no reason to hold on to a large buffer. */
	if (size > reader->capacity / 4) {
		reader->stale = false;
	}
	reader->length = length;
	reader->missing = size;
	return 0;
}

static int continue_reassembly(struct ibw_reader *reader, struct ibw_message *message)
{
	uint32_t size = MIN(reader->missing, reader->slice_size);
	uint32_t filled = ibw_padded(reader->length) - reader->missing;

	memcpy(reader->buffer + filled, take(reader, size), size);
	reader->missing -= size;
	if (reader->missing > 0) {
		return EAGAIN;
	}
	*message = (struct ibw_message){ reader->buffer, reader->length, .copied = true };
	return 0;
}

int ibw_reader_next(struct ibw_reader *reader, struct ibw_message *message)
{
	uint32_t length;
	int err;

	if (reader->slice_size == 0) {
		return EAGAIN;
	}
	if (reader->missing > 0) {
		return continue_reassembly(reader, message);
	}
	err = ibw_record_decode(&length, take(reader, IBW_RECORD_HEADER));
	if (err != 0) {
		return err;
	}
	if (length > reader->max_length) {
		return ibw_error(EMSGSIZE, "message of %u bytes exceeds the limit of %u", length,
				 reader->max_length);
	}
	if (length <= reader->slice_size) {
		*message = (struct ibw_message){ take(reader, ibw_padded(length)), length,
						 .copied = false };
		return 0;
	}
	err = begin_reassembly(reader, length);
	return err != 0 ? err : continue_reassembly(reader, message);
}

void ibw_reader_trim(struct ibw_reader *reader)
{
	if (reader->stale && reader->missing == 0) {
		free_buffer(reader);
	}
	reader->stale = true;
}
