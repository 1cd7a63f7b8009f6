#include "tests/harness/sender.h"

#include <assert.h>

#include "common/clock.h"

/* Enough to fill a fast link, and little enough for a daemon to queue for a client. */
#define WINDOW_MESSAGES 4096
#define WINDOW_BYTES (2 * MIB)

struct sender *sender_new(TALLOC_CTX *mem_ctx, const struct options *options, uint64_t seed)
{
	struct sender *sender = talloc(mem_ctx, struct sender);

	if (sender == NULL) {
		return NULL;
	}
	*sender = (struct sender){
		.options = options,
		.pattern = { seed, options->min_size, options->max_size },
		.buffer = talloc_size(sender, options->max_size),
		.round_trips_ns = talloc_array(sender, uint64_t, options->pings),
	};
	if (sender->buffer == NULL || sender->round_trips_ns == NULL) {
		TALLOC_FREE(sender);
	}
	return sender;
}

void sender_start(struct sender *sender, enum sender_phase phase, uint64_t now_ns)
{
	assert(sender->phase == SENDER_IDLE);
	sender->remaining = phase == SENDER_PINGS ? sender->options->pings : sender->options->flood;
	sender->phase = sender->remaining > 0 ? phase : SENDER_IDLE;
	sender->started_ns = now_ns;
}

bool sender_peek(struct sender *sender, struct bytes *message)
{
	uint64_t window = sender->phase == SENDER_PINGS ? 1 : WINDOW_MESSAGES;

	if (sender->remaining == 0 ||
	    sender->sent.messages - sender->acknowledged.messages >= window ||
	    sender->sent.bytes - sender->acknowledged.bytes >= WINDOW_BYTES) {
		return false;
	}
	if (sender->next.data == NULL) {
		sender->next =
			pattern_fill(&sender->pattern, sender->sent.messages, sender->buffer);
	}
	if (sender->phase == SENDER_PINGS) {
		sender->ping_sent_ns = clock_now_ns();
	}
	*message = sender->next;
	return true;
}

void sender_sent(struct sender *sender)
{
	sender->remaining--;
	sender->sent.messages++;
	sender->sent.bytes += sender->next.size;
	sender->next = bytes_of(NULL, 0);
}

static void end_phase_if_due(struct sender *sender, uint64_t now_ns)
{
	const struct options *options = sender->options;
	uint64_t limit_ms = sender->phase == SENDER_PINGS ? options->pings_ms : options->flood_ms;

	if ((now_ns - sender->started_ns) / 1000000 >= limit_ms) {
		sender->remaining = 0;
	}
	if (sender->remaining == 0 && sender->acknowledged.messages == sender->sent.messages) {
		sender->phase = SENDER_IDLE;
	}
}

bool sender_acknowledge(struct sender *sender, uint64_t count, uint64_t now_ns)
{
	struct volume before = sender->acknowledged, *after = &sender->acknowledged;

	if (count <= before.messages || count > sender->sent.messages) {
		return count == before.messages;
	}
	for (; after->messages < count; after->messages++) {
		after->bytes += pattern_size(&sender->pattern, after->messages);
	}
	if (sender->phase == SENDER_PINGS) {
		sender->round_trips_ns[sender->round_trips++] = now_ns - sender->ping_sent_ns;
	} else {
		sender->flood.messages += after->messages - before.messages;
		sender->flood.bytes += after->bytes - before.bytes;
		sender->flood_ns = now_ns - sender->started_ns;
	}
	end_phase_if_due(sender, now_ns);
	return true;
}
