/*
 * Packets over a stream socket. Each begins with a u32 length that counts the whole packet.
 * Writes are gathered and go out together before the event loop next sleeps.
 */
#pragma once

#include <stdbool.h>
#include <talloc.h>
#include <tevent.h>

#include "common/blob.h"
#include "common/poller.h"
#include "common/util.h"

struct stream;

/* Called from the event loop only. Any of them may free the stream. */
struct stream_handlers {
	/*
	 * `packet` includes its length and lasts until the handler returns or frees the stream.
	 * Returning false stops all reading; after stream_resume() the packet is offered again.
	 */
	bool (*packet)(void *arg, struct bytes packet);

	/* Optional: the socket has taken some of the queued output. */
	void (*drained)(void *arg);

	/*
	 * Optional, and must not free the stream: gives the size of the input buffer, from `needed`
	 * to `wanted`, or 0 to stop reading until stream_resume(). If nothing is needed, the buffer
	 * is empty, and is kept only if the answer is what it wants.
	 */
	size_t (*room)(void *arg, size_t needed, size_t wanted);

	/* The last call. `code` is 0 for end of file between packets, else a positive errno. */
	void (*closed)(void *arg, int code, const char *reason);
};

/* Takes over `fd`, which must be non-blocking, also on failure. */
struct stream *stream_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev, int fd, size_t max_packet,
			  const struct stream_handlers *handlers, void *arg);

/* For a new stream that is one of many. `poller` may be NULL. */
void stream_use_poller(struct stream *stream, struct poller *poller);

/*
 * Queues bytes, without limit: the caller watches stream_queued(). A failure shows as `closed`,
 * but only after whatever the other side had sent has been handed over.
 */
void stream_write(struct stream *stream, const struct iovec *iov, int count);

/* The same without a copy, for bytes that go to many streams. */
void stream_write_shared(struct stream *stream, const struct blob *blob);

/* Frees the input buffer if it is empty, and returns whether it was. Not for a `packet` handler. */
bool stream_trim(struct stream *stream);

/* Writes what the socket takes now, without calling a handler. Returns how much that was. */
size_t stream_flush(struct stream *stream);

size_t stream_queued(const struct stream *stream);
void stream_resume(struct stream *stream);

/* Whether the other side has closed its end, though some of its input may remain to be read. */
bool stream_hung_up(const struct stream *stream);

/* Stops all traffic at once, and has `closed` called from the event loop. */
void stream_abort(struct stream *stream, int code, const char *reason);
