#include "server/link/greeting.h"

#include <errno.h>

#include "common/text.h"
#include "common/wire.h"

#define GREETING_MAGIC 0x59524546 /* "FERY" on a little-endian host. */

struct bytes greeting_encode(const struct greeting *greeting, uint8_t buffer[GREETING_MAX_SIZE])
{
	struct writer out = writer_of(buffer, GREETING_MAX_SIZE);
	size_t reason_size = strlen(greeting->reason.text);

	write_u32(&out, GREETING_MAGIC);
	write_u32(&out, greeting->type);
	write_u32(&out, greeting->min_version);
	write_u32(&out, greeting->max_version);
	write_u32(&out, greeting->from_pnn);
	write_u32(&out, greeting->to_pnn);
	write_u64(&out, greeting->incarnation);
	write_u64(&out, greeting->serial);
	write_u64(&out, greeting->session);
	write_u32(&out, LANE_COUNT);
	write_bytes(&out, greeting->received, sizeof(greeting->received));
	write_u32(&out, reason_size);
	write_bytes(&out, greeting->reason.text, reason_size);
	write_u32(&out, greeting->terms.size);
	write_bytes(&out, greeting->terms.data, greeting->terms.size);
	return writer_bytes(&out);
}

int greeting_decode(struct bytes bytes, struct greeting *greeting, struct error *error)
{
	struct reader in = reader_of(bytes), lanes, reason;
	uint32_t magic = read_u32(&in);

	if (magic != GREETING_MAGIC) {
		return error_set(error, EPROTO, "it does not speak Ferry's protocol");
	}
	*greeting = (struct greeting){ .type = read_u32(&in) };
	greeting->min_version = read_u32(&in);
	greeting->max_version = read_u32(&in);
	greeting->from_pnn = read_u32(&in);
	greeting->to_pnn = read_u32(&in);
	greeting->incarnation = read_u64(&in);
	greeting->serial = read_u64(&in);
	greeting->session = read_u64(&in);

	lanes = reader_of(read_bytes(&in, read_u32(&in) * sizeof(uint64_t)));
	for (int lane = 0; lane < LANE_COUNT; lane++) {
		greeting->received[lane] = read_u64(&lanes);
	}
	reason = reader_of(read_bytes(&in, read_u32(&in)));
	read_into(&reason, greeting->reason.text,
		  MIN(reason.rest.size, sizeof(greeting->reason.text) - 1));
	text_make_printable(greeting->reason.text);
	greeting->terms = read_bytes(&in, read_u32(&in));

	return in.overrun ? error_set(error, EPROTO, "its greeting is cut short") : 0;
}
