#include "common/stream.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fifo.h"
#include "common/wire.h"

/* The input buffer follows the traffic between these sizes, and always fits the next packet. */
#define SMALLEST_INPUT KIB
#define LARGEST_INPUT (256 * KIB)

/* From this size on, a write that finds the queue empty is worth a system call of its own. */
#define DIRECT_WRITE (16 * KIB)
#define PIECES_PER_WRITE 32

struct stream {
	struct tevent_context *ev;
	int fd;
	struct tevent_fd *fde;
	struct poller *poller; /* If not NULL, it watches for input in tevent's place. */
	struct poller_input polled;
	struct tevent_immediate *later;
	const struct stream_handlers *handlers;
	void *arg;
	bool *freed; /* Set while a handler runs. */

	size_t max_packet;
	uint8_t *input;
	size_t input_start, input_end, input_capacity;
	size_t last_read;
	bool held;    /* The handler has declined the packet at input_start. */
	bool resumed; /* That packet is to be offered again. */

	struct fifo output;
	bool scheduled;
	bool socket_full;
	bool deaf;    /* The other side takes no more; output is discarded. */
	bool drained; /* The handler of that name is due. */

	bool ended;
	int end_code;
	const char *end_reason;
};

static void on_later(struct tevent_context *ev, struct tevent_immediate *immediate, void *arg);

static void schedule(struct stream *stream)
{
	if (!stream->scheduled) {
		stream->scheduled = true;
		tevent_schedule_immediate(stream->later, stream->ev, on_later, stream);
	}
}

static void leave_poller(struct stream *stream)
{
	if (stream->poller != NULL) {
		poller_watch(stream->poller, &stream->polled, false);
		stream->poller = NULL;
	}
}

static void watch(struct stream *stream)
{
	if (stream->ended) {
		return;
	}
	if (stream->poller != NULL &&
	    poller_watch(stream->poller, &stream->polled, !stream->held) != 0) {
		leave_poller(stream);
	}
	tevent_fd_set_flags(stream->fde,
			    (stream->held || stream->poller != NULL ? 0 : TEVENT_FD_READ) |
				    (stream->socket_full ? TEVENT_FD_WRITE : 0));
}

void stream_abort(struct stream *stream, int code, const char *reason)
{
	if (stream->ended) {
		return;
	}
	stream->ended = true;
	stream->end_code = code;
	stream->end_reason = talloc_strdup(stream, reason);
	leave_poller(stream);
	tevent_fd_set_flags(stream->fde, 0);
	fifo_drop(&stream->output, stream->output.size);
	schedule(stream);
}

/* Returns how much the socket took. */
static size_t send_some(struct stream *stream, const struct iovec *iov, int count)
{
	struct msghdr message = { .msg_iov = (struct iovec *)iov, .msg_iovlen = count };
	ssize_t sent = sendmsg(stream->fd, &message, MSG_NOSIGNAL);

	if (sent < 0 && errno != EAGAIN && errno != EINTR) {
		/* The reading side reports the end, once it has seen all that came before. */
		stream->deaf = true;
		shutdown(stream->fd, SHUT_RD);
	}
	stream->socket_full = !stream->deaf && sent != (ssize_t)iov_size(iov, count);
	return MAX(sent, 0);
}

size_t stream_flush(struct stream *stream)
{
	size_t before = stream->output.size;

	stream->socket_full = false;
	while (stream->output.size > 0 && !stream->socket_full) {
		struct iovec iov[PIECES_PER_WRITE];
		int count = fifo_peek(&stream->output, 0, SIZE_MAX, iov, PIECES_PER_WRITE);
		size_t sent = send_some(stream, iov, count);

		fifo_drop(&stream->output, stream->deaf ? stream->output.size : sent);
	}
	watch(stream);
	if (stream->output.size < before && stream->handlers->drained != NULL) {
		stream->drained = true;
		schedule(stream);
	}
	return before - stream->output.size;
}

/* `shared` is NULL, or has the same bytes as `iov`. */
static void put(struct stream *stream, const struct iovec *iov, int count,
		const struct blob *shared)
{
	size_t sent = 0;

	if (stream->ended) {
		return;
	}
	if (stream->output.size == 0 && !stream->deaf && iov_size(iov, count) >= DIRECT_WRITE) {
		sent = send_some(stream, iov, count);
		watch(stream);
	}
	if (stream->deaf) {
		return;
	}
	if ((shared != NULL ? fifo_append_shared(&stream->output, shared, sent)
			    : fifo_append(&stream->output, iov, count, sent)) != 0) {
		stream_abort(stream, ENOMEM, "out of memory");
	} else if (stream->output.size > 0 && !stream->socket_full) {
		schedule(stream);
	}
}

void stream_write(struct stream *stream, const struct iovec *iov, int count)
{
	put(stream, iov, count, NULL);
}

void stream_write_shared(struct stream *stream, const struct blob *blob)
{
	const struct iovec iov = iov_of(blob_bytes(blob).data, blob_bytes(blob).size);

	put(stream, &iov, 1, blob);
}

size_t stream_queued(const struct stream *stream)
{
	return stream->output.size;
}

void stream_resume(struct stream *stream)
{
	if (stream->held) {
		stream->resumed = true;
		schedule(stream);
	}
}

bool stream_hung_up(const struct stream *stream)
{
	struct pollfd query = { .fd = stream->fd };

	return poll(&query, 1, 0) == 1 && (query.revents & POLLHUP);
}

/* The length of the next packet, or 0 while it is unknown or if it ends the stream. */
static size_t next_length(struct stream *stream)
{
	size_t size = stream->input_end - stream->input_start;
	struct error error;
	struct reader in;
	uint32_t length;

	if (size < sizeof(length)) {
		return 0;
	}
	in = reader_of(bytes_of(stream->input + stream->input_start, size));
	length = read_u32(&in);
	if (length < sizeof(length)) {
		error_format(&error, "packet has the impossible length %u", length);
		stream_abort(stream, EBADMSG, error.text);
		return 0;
	}
	if (length > stream->max_packet) {
		error_format(&error, "packet of %u bytes exceeds the limit of %zu", length,
			     stream->max_packet);
		stream_abort(stream, EMSGSIZE, error.text);
		return 0;
	}
	return length;
}

static size_t ask_for_room(const struct stream *stream, size_t needed, size_t wanted)
{
	return stream->handlers->room != NULL ? stream->handlers->room(stream->arg, needed, wanted)
					      : wanted;
}

bool stream_trim(struct stream *stream)
{
	if (stream->input_start != stream->input_end) {
		return false;
	}
	TALLOC_FREE(stream->input);
	stream->input_start = stream->input_end = stream->input_capacity = 0;
	return true;
}

static void release_input(struct stream *stream)
{
	size_t wanted = stream->input_capacity <= LARGEST_INPUT ? stream->input_capacity : 0;

	if (stream->input_start == stream->input_end &&
	    ask_for_room(stream, 0, wanted) != stream->input_capacity) {
		stream_trim(stream);
	}
}

/* Hands over the whole packets in the buffer. Returns false if a handler freed the stream. */
static bool deliver(struct stream *stream)
{
	bool freed = false;

	stream->freed = &freed;
	while (!stream->held && !stream->ended) {
		size_t length = next_length(stream);
		bool taken;

		if (length == 0 || length > stream->input_end - stream->input_start) {
			break;
		}
		taken = stream->handlers->packet(
			stream->arg, bytes_of(stream->input + stream->input_start, length));
		if (freed) {
			return false; /* NOLINT(clang-analyzer-core.StackAddressEscape): it is gone.
				       */
		}
		stream->input_start += taken ? length : 0;
		stream->held = !taken;
	}
	stream->freed = NULL;
	release_input(stream);
	watch(stream);
	return true;
}

/* Moves what is unfinished to the front of a buffer that suits recent reads, or gives EAGAIN. */
static int prepare_input(struct stream *stream)
{
	size_t kept = stream->input_end - stream->input_start;
	size_t capacity = MIN(MAX(2 * stream->last_read, SMALLEST_INPUT), LARGEST_INPUT);
	size_t needed = MAX(next_length(stream), SMALLEST_INPUT);
	uint8_t *input = stream->input;

	capacity = MAX(capacity, needed);
	if (capacity > stream->input_capacity || capacity < stream->input_capacity / 8) {
		capacity = ask_for_room(stream, needed, capacity);
	} else {
		capacity = stream->input_capacity;
	}
	if (capacity == 0) {
		return EAGAIN;
	}
	if (capacity != stream->input_capacity) {
		input = talloc_size(stream, capacity);
		if (input == NULL) {
			return ENOMEM;
		}
		stream->input_capacity = capacity;
	}
	if (kept > 0 && input != stream->input + stream->input_start) {
		memmove(input, stream->input + stream->input_start, kept);
	}
	if (input != stream->input) {
		talloc_free(stream->input);
		stream->input = input;
	}
	stream->input_start = 0;
	stream->input_end = kept;
	return 0;
}

static void receive(struct stream *stream)
{
	int ret = prepare_input(stream);
	ssize_t size;

	if (ret == EAGAIN) {
		stream->held = true;
		watch(stream);
		return;
	}
	if (ret != 0) {
		stream_abort(stream, ENOMEM, "out of memory");
		return;
	}
	size = read(stream->fd, stream->input + stream->input_end,
		    stream->input_capacity - stream->input_end);
	if (size > 0) {
		stream->input_end += size;
		stream->last_read = MAX((size_t)size, stream->last_read / 2);
		deliver(stream);
	} else if (size == 0 && stream->input_end == 0) {
		stream_abort(stream, 0, "closed by the other side");
	} else if (size == 0) {
		stream_abort(stream, EBADMSG, "closed by the other side in the middle of a packet");
	} else if (errno != EAGAIN && errno != EINTR) {
		stream_abort(stream, errno, strerror(errno));
	}
}

static void on_socket(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		      uint16_t flags, void *arg)
{
	struct stream *stream = arg;

	if (flags & TEVENT_FD_WRITE) {
		stream_flush(stream);
	}
	if ((flags & TEVENT_FD_READ) && !stream->held && !stream->ended) {
		receive(stream);
	}
}

static void on_polled(void *arg)
{
	on_socket(NULL, NULL, TEVENT_FD_READ, arg);
}

void stream_use_poller(struct stream *stream, struct poller *poller)
{
	stream->poller = poller;
	stream->polled =
		(struct poller_input){ .fd = stream->fd, .readable = on_polled, .arg = stream };
	watch(stream);
}

static void on_later(UNUSED struct tevent_context *ev, UNUSED struct tevent_immediate *immediate,
		     void *arg)
{
	struct stream *stream = arg;

	if (stream->resumed) {
		stream->resumed = stream->held = false;
		if (!deliver(stream)) {
			return;
		}
	}
	if (!stream->ended && !stream->socket_full) {
		stream_flush(stream);
	}
	stream->scheduled = stream->ended; /* An ended stream is never scheduled again. */

	if (stream->ended) {
		TALLOC_FREE(stream->fde);
		stream->handlers->closed(stream->arg, stream->end_code,
					 stream->end_reason != NULL ? stream->end_reason
								    : "out of memory");
		return;
	}
	if (stream->resumed) {
		schedule(stream);
	}
	if (stream->drained) {
		stream->drained = false;
		stream->handlers->drained(stream->arg);
	}
}

static int stream_destructor(struct stream *stream)
{
	leave_poller(stream);
	if (stream->freed != NULL) {
		*stream->freed = true;
	}
	return 0;
}

struct stream *stream_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev, int fd, size_t max_packet,
			  const struct stream_handlers *handlers, void *arg)
{
	struct stream *stream = talloc(mem_ctx, struct stream);

	if (stream == NULL) {
		close(fd);
		return NULL;
	}
	*stream = (struct stream){
		.ev = ev,
		.fd = fd,
		.handlers = handlers,
		.arg = arg,
		.max_packet = max_packet,
		.output = fifo_of(stream),
	};
	stream->later = tevent_create_immediate(stream);
	stream->fde = tevent_add_fd(ev, stream, fd, TEVENT_FD_READ, on_socket, stream);
	if (stream->later == NULL || stream->fde == NULL) {
		talloc_free(stream);
		close(fd);
		return NULL;
	}
	tevent_fd_set_auto_close(stream->fde);
	talloc_set_destructor(stream, stream_destructor);
	return stream;
}
