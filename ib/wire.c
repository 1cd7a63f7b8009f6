#include "ib/wire.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "ib/error.h"
#include "ib/ibwrapper.h"

/* A hello and a refusal start with this and a version byte, in every version. */
static const uint8_t magic[4] = { 'I', 'B', 'W', 'R' };

static uint16_t get16(const uint8_t *p)
{
	return (uint16_t)(p[0] | p[1] << 8);
}

static uint32_t get32(const uint8_t *p)
{
	return get16(p) | (uint32_t)get16(p + 2) << 16;
}

static void put16(uint8_t *p, uint16_t value)
{
	p[0] = (uint8_t)value;
	p[1] = (uint8_t)(value >> 8);
}

static void put32(uint8_t *p, uint32_t value)
{
	put16(p, (uint16_t)value);
	put16(p + 2, (uint16_t)(value >> 16));
}

static bool has_magic(const uint8_t *data, size_t size)
{
	return size >= IBW_REFUSAL_SIZE && memcmp(data, magic, sizeof(magic)) == 0;
}

static int version_mismatch(unsigned version)
{
	return ibw_error(EPROTO,
			 "the peer speaks ibwrapper wire version %u, and this side version %u",
			 version, IBW_WIRE_VERSION);
}

void ibw_hello_encode(uint8_t out[IBW_HELLO_SIZE], const struct ibw_hello *hello)
{
	memcpy(out, magic, sizeof(magic));
	out[4] = IBW_WIRE_VERSION;
	out[5] = IBW_HELLO_SIZE;
	put16(out + 6, hello->window);
	put32(out + 8, hello->frame_size);
}

int ibw_hello_decode(struct ibw_hello *hello, const uint8_t *data, size_t size)
{
	if (!has_magic(data, size)) {
		return ibw_error(EPROTO, "the peer does not speak the ibwrapper protocol");
	}
	if (data[4] != IBW_WIRE_VERSION) {
		return version_mismatch(data[4]);
	}
	if (data[5] < IBW_HELLO_SIZE || data[5] > size) {
		return ibw_error(EPROTO, "the peer's hello is cut short");
	}
	hello->window = get16(data + 6);
	hello->frame_size = get32(data + 8);
	if (hello->window < IBW_MIN_WINDOW || hello->window > IBW_MAX_WINDOW ||
	    hello->frame_size < IBW_MIN_FRAME || hello->frame_size > IBW_MAX_FRAME ||
	    hello->frame_size % IBW_ALIGNMENT != 0) {
		return ibw_error(EPROTO, "the peer offers an unusable %u buffers of %u bytes",
				 hello->window, hello->frame_size);
	}
	return 0;
}

void ibw_refusal_encode(uint8_t out[IBW_REFUSAL_SIZE], enum ibw_refusal refusal)
{
	memcpy(out, magic, sizeof(magic));
	out[4] = IBW_WIRE_VERSION;
	out[5] = (uint8_t)refusal;
}

int ibw_refusal_decode(const uint8_t *data, size_t size)
{
	if (!has_magic(data, size)) {
		return 0;
	}
	if (data[4] != IBW_WIRE_VERSION) {
		return version_mismatch(data[4]);
	}
	switch (data[5]) {
	case IBW_REFUSAL_BAD_HELLO:
		return ibw_error(EPROTO, "the listener cannot use this side's hello");
	case IBW_REFUSAL_RESOURCES:
		return ibw_error(ENOBUFS, "the listener lacks the resources for a connection; "
					  "check its locked-memory limit");
	default:
		return ibw_error(EACCES, "the listener did not accept the connection");
	}
}

void ibw_frame_encode(uint8_t out[IBW_FRAME_HEADER], const struct ibw_frame_header *header)
{
	put32(out, header->sequence);
	put16(out + 4, header->credits);
	put16(out + 6, header->flags);
}

int ibw_frame_decode(struct ibw_frame_header *header, const uint8_t *frame, size_t size)
{
	if (size < IBW_FRAME_HEADER || size % IBW_ALIGNMENT != 0) {
		return ibw_error(EPROTO, "the peer sent a frame of an impossible %zu bytes", size);
	}
	header->sequence = get32(frame);
	header->credits = get16(frame + 4);
	header->flags = get16(frame + 6);
	if ((header->flags & ~IBW_FRAME_PROBE) != 0) {
		return ibw_error(EPROTO, "the peer sent the unknown flags %#x", header->flags);
	}
	return 0;
}

void ibw_record_seal(uint8_t *record, uint32_t length)
{
	put32(record, length);
	put32(record + 4, 0);
	memset(record + IBW_RECORD_HEADER + length, 0, ibw_padded(length) - length);
}

int ibw_record_decode(uint32_t *length, const uint8_t header[IBW_RECORD_HEADER])
{
	*length = get32(header);
	if (*length > IBW_MAX_MESSAGE) {
		return ibw_error(EPROTO,
				 "the peer announced a message of %u bytes; the limit is %u",
				 *length, IBW_MAX_MESSAGE);
	}
	if (get32(header + 4) != 0) {
		return ibw_error(EPROTO, "the peer sent a damaged record header");
	}
	return 0;
}
