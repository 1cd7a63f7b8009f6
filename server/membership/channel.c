#include "server/membership/channel.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/list.h"

#define HEADER_SIZE offsetof(struct channel_message, data)

/* More than a socket holds, yet a sender that never rests cannot starve the timers. */
#define MESSAGES_PER_DRAIN 1024

struct channel {
	int fd;
	struct tevent_fd *fde; /* NULL once closed. */
	const struct channel_handlers *handlers;
	void *arg;
	struct list queue;
	bool *freed; /* Set while a handler runs. */
};

struct queued {
	struct list link;
	struct channel_message message;
	int fd;
	uint8_t data[];
};

union one_descriptor {
	struct cmsghdr header;
	uint8_t space[CMSG_SPACE(sizeof(int))];
};

int channel_write(int fd, const struct channel_message *message)
{
	struct iovec iov[] = { iov_of(message, HEADER_SIZE),
			       iov_of(message->data.data, message->data.size) };
	struct msghdr packet = { .msg_iov = iov, .msg_iovlen = ARRAY_SIZE(iov) };
	union one_descriptor control = { .space = { 0 } };

	assert(message->data.size <= CHANNEL_MAX_DATA);
	if (message->fd != NULL) {
		control.header.cmsg_len = CMSG_LEN(sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.space + CMSG_LEN(0), message->fd, sizeof(int));
		packet.msg_control = &control;
		packet.msg_controllen = sizeof(control);
	}
	if (sendmsg(fd, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
		return errno == EAGAIN ? EAGAIN : EPIPE;
	}
	return 0;
}

int channel_read(int fd, struct channel_buffer *buffer, struct channel_message *message)
{
	struct iovec iov[] = { iov_of(message, HEADER_SIZE),
			       iov_of(buffer->data, CHANNEL_MAX_DATA) };
	union one_descriptor control = { .space = { 0 } };
	struct msghdr packet = {
		.msg_iov = iov,
		.msg_iovlen = ARRAY_SIZE(iov),
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t size;

	/* A reset is reported once, ahead of the messages that are still to be read. */
	do {
		size = recvmsg(fd, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	} while (size < 0 && errno == ECONNRESET);
	if (size < (ssize_t)HEADER_SIZE) {
		return size < 0 && errno == EAGAIN ? EAGAIN : EPIPE;
	}
	message->data = bytes_of(buffer->data, size - HEADER_SIZE);
	buffer->data[message->data.size] = '\0';
	message->fd = NULL;
	if (control.header.cmsg_len == CMSG_LEN(sizeof(int))) {
		memcpy(&buffer->fd, control.space + CMSG_LEN(0), sizeof(int));
		message->fd = &buffer->fd;
	}
	return 0;
}

/* Returns false if the socket is full. */
static bool write_or_end(struct channel *channel, const struct channel_message *message)
{
	int ret = channel_write(channel->fd, message);

	if (ret == EPIPE) {
		shutdown(channel->fd, SHUT_RDWR);
	}
	return ret != EAGAIN;
}

static void flush(struct channel *channel)
{
	list_for_each(link, &channel->queue) {
		struct queued *queued = list_entry(link, struct queued, link);

		if (!write_or_end(channel, &queued->message)) {
			return;
		}
		talloc_free(queued);
	}
	TEVENT_FD_NOT_WRITEABLE(channel->fde);
}

static int queued_destructor(struct queued *queued)
{
	list_remove(&queued->link);
	if (queued->fd >= 0) {
		close(queued->fd);
	}
	return 0;
}

static int enqueue(struct channel *channel, const struct channel_message *message)
{
	struct queued *queued = talloc_size(channel, sizeof(*queued) + message->data.size);

	if (queued == NULL) {
		shutdown(channel->fd, SHUT_RDWR);
		return 0;
	}
	*queued = (struct queued){ .message = *message, .fd = -1 };
	if (message->fd != NULL) {
		queued->fd = fcntl(*message->fd, F_DUPFD_CLOEXEC, 0);
		if (queued->fd < 0) {
			talloc_free(queued);
			return EMFILE;
		}
		queued->message.fd = &queued->fd;
	}
	if (message->data.size > 0) {
		queued->message.data.data =
			memcpy(queued->data, message->data.data, message->data.size);
	}
	list_append(&channel->queue, &queued->link);
	talloc_set_destructor(queued, queued_destructor);
	TEVENT_FD_WRITEABLE(channel->fde);
	return 0;
}

int channel_send(struct channel *channel, const struct channel_message *message)
{
	if (channel->fde == NULL) {
		return 0;
	}
	flush(channel);
	if (list_is_empty(&channel->queue) && write_or_end(channel, message)) {
		return 0;
	}
	return enqueue(channel, message);
}

bool channel_drain(struct channel *channel)
{
	struct channel_buffer buffer;
	struct channel_message message;
	bool freed = false;

	channel->freed = &freed;
	for (unsigned i = 0; i < MESSAGES_PER_DRAIN && channel->fde != NULL; i++) {
		int ret = channel_read(channel->fd, &buffer, &message);

		if (ret == EAGAIN) {
			break;
		}
		if (ret == 0) {
			channel->handlers->message(channel->arg, &message);
		} else {
			TALLOC_FREE(channel->fde);
			channel->handlers->closed(channel->arg);
		}
		if (freed) {
			return false; /* NOLINT(clang-analyzer-core.StackAddressEscape) */
		}
	}
	channel->freed = NULL;
	return true;
}

static void on_socket(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		      UNUSED uint16_t flags, void *arg)
{
	flush(arg);
	channel_drain(arg);
}

static int channel_destructor(struct channel *channel)
{
	if (channel->freed != NULL) {
		*channel->freed = true;
	}
	TALLOC_FREE(channel->fde);
	/* The other side must see the end even if a forked process has a copy of the socket. */
	shutdown(channel->fd, SHUT_RDWR);
	close(channel->fd);
	return 0;
}

struct channel *channel_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev, int fd,
			    const struct channel_handlers *handlers, void *arg)
{
	struct channel *channel = talloc(mem_ctx, struct channel);

	if (channel == NULL) {
		close(fd);
		return NULL;
	}
	*channel = (struct channel){ .fd = fd, .handlers = handlers, .arg = arg };
	list_init(&channel->queue);
	talloc_set_destructor(channel, channel_destructor);
	channel->fde = tevent_add_fd(ev, channel, fd, TEVENT_FD_READ, on_socket, channel);
	if (channel->fde == NULL) {
		TALLOC_FREE(channel);
	}
	return channel;
}
