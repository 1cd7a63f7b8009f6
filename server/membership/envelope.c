#include "server/membership/envelope.h"

#include <errno.h>

#include "common/wire.h"

#define ENVELOPE_VERSION 1
#define KIND_SIZE 8
#define CHECKED_SIZE (ENVELOPE_SIZE - sizeof(uint64_t))

/* Part of the format, so it does not share the hash tables' function. */
static uint64_t fnv1a(const uint8_t *bytes, size_t size)
{
	uint64_t hash = 0xCBF29CE484222325;

	for (size_t i = 0; i < size; i++) {
		hash = (hash ^ bytes[i]) * 0x100000001B3;
	}
	return hash;
}

struct envelope envelope_seal(const char *kind, const void *content, size_t size)
{
	struct envelope envelope = { { 0 } };
	struct writer out = writer_of(envelope.bytes, CHECKED_SIZE);
	uint64_t checksum;

	write_bytes(&out, kind, KIND_SIZE);
	write_u32(&out, ENVELOPE_VERSION);
	write_u32(&out, size);
	write_bytes(&out, content, size);
	checksum = fnv1a(envelope.bytes, CHECKED_SIZE);
	memcpy(envelope.bytes + CHECKED_SIZE, &checksum, sizeof(checksum));
	return envelope;
}

int envelope_open(struct bytes bytes, const char *kind, void *content, size_t size,
		  struct error *error)
{
	struct reader whole = reader_of(bytes);
	struct reader in = reader_of(read_bytes(&whole, CHECKED_SIZE));
	uint64_t checksum = read_u64(&whole);
	uint32_t version;

	if (whole.overrun || checksum != fnv1a(bytes.data, CHECKED_SIZE) ||
	    memcmp(read_bytes(&in, KIND_SIZE).data, kind, KIND_SIZE) != 0) {
		return error_set(error, EBADMSG, "it is damaged");
	}
	version = read_u32(&in);
	if (version != ENVELOPE_VERSION || read_u32(&in) != size) {
		return error_set(error, EPROTO, "it has the format %u of a later release", version);
	}
	read_into(&in, content, size);
	return 0;
}
