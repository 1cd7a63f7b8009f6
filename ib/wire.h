/*
 * The wire format; doc/ibwrapper.md has the layouts. Numbers are little-endian.
 *
 * Each side says hello in the connection manager's private data. After that each SEND is a frame:
 * a header, and the next slice of a stream of records. A record is a header and one message,
 * padded to 8 bytes. Slices are multiples of 8 as well, so no header is ever split.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define IBW_WIRE_VERSION 1
#define IBW_HELLO_SIZE 12
#define IBW_REFUSAL_SIZE 6
#define IBW_FRAME_HEADER 8
#define IBW_RECORD_HEADER 8
#define IBW_ALIGNMENT 8

#define IBW_MIN_FRAME 256
#define IBW_MAX_FRAME (1 << 20)
#define IBW_MIN_WINDOW 4
#define IBW_MAX_WINDOW 4096

struct ibw_hello {
	uint16_t window;     /* Receives posted: the other side's first credits. */
	uint32_t frame_size; /* The size of each. */
};

/* Why a listener rejects. */
enum ibw_refusal {
	IBW_REFUSAL_DECLINED = 1,
	IBW_REFUSAL_BAD_HELLO = 2,
	IBW_REFUSAL_RESOURCES = 3,
};

#define IBW_FRAME_PROBE 1 /* Asks for any frame in reply. */

struct ibw_frame_header {
	uint32_t sequence;
	uint16_t credits; /* Receives posted anew since the previous frame. */
	uint16_t flags;
};

void ibw_hello_encode(uint8_t out[IBW_HELLO_SIZE], const struct ibw_hello *hello);

/* Returns 0 or EPROTO. Padding after the hello is ignored. */
int ibw_hello_decode(struct ibw_hello *hello, const uint8_t *data, size_t size);

void ibw_refusal_encode(uint8_t out[IBW_REFUSAL_SIZE], enum ibw_refusal refusal);

/* Returns the error that the refusal stands for, or 0 if the data is not a refusal. */
int ibw_refusal_decode(const uint8_t *data, size_t size);

void ibw_frame_encode(uint8_t out[IBW_FRAME_HEADER], const struct ibw_frame_header *header);

/* Takes a whole frame. Returns 0 or EPROTO. */
int ibw_frame_decode(struct ibw_frame_header *header, const uint8_t *frame, size_t size);

/* Puts the header and the padding around a message at record + IBW_RECORD_HEADER. */
void ibw_record_seal(uint8_t *record, uint32_t length);

/* Returns 0 or EPROTO. */
int ibw_record_decode(uint32_t *length, const uint8_t header[IBW_RECORD_HEADER]);

static inline uint32_t ibw_padded(uint32_t length)
{
	return (length + IBW_ALIGNMENT - 1) & ~(uint32_t)(IBW_ALIGNMENT - 1);
}

static inline uint32_t ibw_record_size(uint32_t length)
{
	return IBW_RECORD_HEADER + ibw_padded(length);
}
