#include "common/chronicle.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/log.h"
#include "common/text.h"

#define VERSION 1
#define HEAD_SIZE (2 * sizeof(uint32_t))
#define ENTRY_OVERHEAD (2 * sizeof(uint64_t) + 2 * sizeof(uint32_t))

struct entry {
	uint64_t serial; /* Gives the order, as the clock may be set back. */
	uint64_t time_us, duration_ms;
	char text[512];
};

static struct ring {
	uint64_t added;
	struct entry entries[CHANGES_PER_KIND];
} rings[CHANGE_KINDS];

static uint64_t last_serial;

void chronicle_add(enum change_kind kind, uint64_t duration_ms, const char *format, ...)
{
	struct entry *entry = &rings[kind].entries[rings[kind].added++ % CHANGES_PER_KIND];
	struct timeval now;
	va_list args;

	gettimeofday(&now, NULL);
	entry->serial = ++last_serial;
	entry->time_us = now.tv_sec * UINT64_C(1000000) + now.tv_usec;
	entry->duration_ms = duration_ms;
	va_start(args, format);
	vsnprintf(entry->text, sizeof(entry->text), format, args);
	va_end(args);
	if (duration_ms == CHANGE_NO_DURATION) {
		log_notice("%s", entry->text);
	} else {
		log_notice("%s [%" PRIu64 " ms]", entry->text, duration_ms);
	}
}

/* The oldest of that kind after the first `skipped` that are kept, or NULL. */
static const struct entry *peek(enum change_kind kind, unsigned skipped)
{
	const struct ring *ring = &rings[kind];
	uint64_t index = ring->added - MIN(ring->added, CHANGES_PER_KIND) + skipped;

	return index < ring->added ? &ring->entries[index % CHANGES_PER_KIND] : NULL;
}

static enum change_kind kind_of_oldest(const unsigned skipped[CHANGE_KINDS])
{
	enum change_kind oldest = CHANGE_VIEW;
	uint64_t serial = UINT64_MAX;

	for (enum change_kind kind = 0; kind < CHANGE_KINDS; kind++) {
		const struct entry *entry = peek(kind, skipped[kind]);

		if (entry != NULL && entry->serial < serial) {
			oldest = kind;
			serial = entry->serial;
		}
	}
	return oldest;
}

struct bytes chronicle_encode(TALLOC_CTX *mem_ctx)
{
	unsigned skipped[CHANGE_KINDS] = { 0 }, count = 0;
	struct writer out;

	for (enum change_kind kind = 0; kind < CHANGE_KINDS; kind++) {
		count += MIN(rings[kind].added, CHANGES_PER_KIND);
	}
	out = payload_writer(mem_ctx, HEAD_SIZE + count * sizeof(struct entry));
	if (out.data == NULL) {
		return writer_bytes(&out);
	}
	write_u32(&out, VERSION);
	write_u32(&out, count);
	while (count-- > 0) {
		enum change_kind kind = kind_of_oldest(skipped);
		const struct entry *entry = peek(kind, skipped[kind]++);

		write_u64(&out, entry->time_us);
		write_u64(&out, entry->duration_ms);
		write_u32(&out, kind);
		write_u32(&out, strlen(entry->text));
		write_bytes(&out, entry->text, strlen(entry->text));
	}
	return writer_bytes(&out);
}

static int read_change(TALLOC_CTX *mem_ctx, struct reader *in, struct past_change *change)
{
	struct bytes text;

	change->time_us = read_u64(in);
	change->duration_ms = read_u64(in);
	change->kind = read_u32(in);
	text = read_bytes(in, read_u32(in));
	if (in->overrun) {
		return EBADMSG;
	}
	change->text = talloc_strndup(mem_ctx, (const char *)text.data, text.size);
	if (change->text == NULL) {
		return ENOMEM;
	}
	text_make_printable(change->text);
	return 0;
}

int chronicle_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct past_change **changes)
{
	struct reader in = reader_of(bytes);
	uint32_t version = read_u32(&in);
	uint32_t count = read_u32(&in);
	int ret = 0;

	if (in.overrun || version != VERSION || count > in.rest.size / ENTRY_OVERHEAD) {
		return EBADMSG;
	}
	*changes = talloc_array(mem_ctx, struct past_change, count);
	if (*changes == NULL) {
		return ENOMEM;
	}
	for (uint32_t i = 0; i < count && ret == 0; i++) {
		ret = read_change(*changes, &in, &(*changes)[i]);
	}
	if (ret != 0) {
		TALLOC_FREE(*changes);
	}
	return ret;
}
