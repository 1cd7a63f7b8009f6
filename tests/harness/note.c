/* In every version a note is the magic, the version, a body, and a checksum over these. */
#include "tests/harness/note.h"

#include "common/text.h"
#include "common/wire.h"

/* A test message has its number here, and never counts this far. */
#define MAGIC UINT64_C(0xFE4859BA4E5353FE)

static uint64_t checksum(struct bytes bytes)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < bytes.size; i++) {
		sum = hash_u64(sum + bytes.data[i]);
	}
	return sum;
}

struct bytes note_encode(const struct note *note, uint8_t buffer[NOTE_MAX_SIZE])
{
	struct writer out = writer_of(buffer, NOTE_MAX_SIZE);

	write_u64(&out, MAGIC);
	write_u32(&out, note->version);
	write_u32(&out, note->kind);
	if (note->kind == NOTE_HELLO) {
		write_u64(&out, note->pattern.seed);
		write_u32(&out, note->pattern.min_size);
		write_u32(&out, note->pattern.max_size);
	} else {
		write_u32(&out, note->stage);
		write_u64(&out, note->sent);
		write_u64(&out, note->received);
	}
	if (note->kind == NOTE_GOODBYE) {
		write_u32(&out, note->fault.kind);
		write_bytes(&out, note->fault.detail.text, strlen(note->fault.detail.text));
	}
	write_u64(&out, checksum(writer_bytes(&out)));
	return writer_bytes(&out);
}

static bool decode_body(struct reader *in, struct note *note)
{
	note->kind = read_u32(in);
	if (note->kind == NOTE_HELLO) {
		note->pattern.seed = read_u64(in);
		note->pattern.min_size = read_u32(in);
		note->pattern.max_size = read_u32(in);
	} else {
		note->stage = read_u32(in);
		note->sent = read_u64(in);
		note->received = read_u64(in);
	}
	if (note->kind == NOTE_GOODBYE) {
		char *text = note->fault.detail.text;

		note->fault.kind = read_u32(in);
		read_into(in, text, MIN(in->rest.size, sizeof(note->fault.detail.text) - 1));
		text_make_printable(text);
	}
	return !in->overrun && note->kind <= NOTE_GOODBYE && note->stage <= STAGE_DONE &&
	       note->fault.kind < FAULT_KINDS && note->pattern.min_size <= note->pattern.max_size;
}

bool note_decode(struct bytes bytes, struct note *note)
{
	struct reader whole = reader_of(bytes);
	struct bytes summed = read_bytes(&whole, bytes.size - MIN(bytes.size, sizeof(uint64_t)));
	struct reader in = reader_of(summed);

	if (read_u64(&in) != MAGIC || read_u64(&whole) != checksum(summed)) {
		return false;
	}
	*note = (struct note){ .version = read_u32(&in) };
	return note->version != NOTE_VERSION || decode_body(&in, note);
}
