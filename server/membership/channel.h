/* Messages between the daemon and one of its children, over a SOCK_SEQPACKET socket. */
#pragma once

#include <stdbool.h>
#include <talloc.h>
#include <tevent.h>

#include "common/util.h"

#define CHANNEL_MAX_DATA (8 * KIB)

/* Both ends are the same program, so the layout needs no version. */
struct channel_message {
	uint32_t kind;
	int32_t code;
	uint64_t number;
	struct bytes data;
	const int *fd; /* NULL for none. The sender keeps it; the receiver has to close its copy. */
};

/* What a received message points into. A NUL follows the data, which may thus be used as text. */
struct channel_buffer {
	uint8_t data[CHANNEL_MAX_DATA + 1];
	int fd;
};

/* For those without an event loop. Neither waits: they give EAGAIN, or EPIPE at the end. */
int channel_write(int fd, const struct channel_message *message);
int channel_read(int fd, struct channel_buffer *buffer, struct channel_message *message);

struct channel;

/* Either may free the channel. */
struct channel_handlers {
	void (*message)(void *arg, const struct channel_message *message);

	/* The last call, after all that the other side had sent. */
	void (*closed)(void *arg);
};

/* Takes over `fd`, also on failure. */
struct channel *channel_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev, int fd,
			    const struct channel_handlers *handlers, void *arg);

/*
 * Sends at once if the socket has room, and queues otherwise. Fails only for want of a descriptor
 * with which to queue `message->fd`. Any other trouble ends the channel for both sides.
 */
int channel_send(struct channel *channel, const struct channel_message *message);

/* Hands over what has arrived, without waiting. Returns false if a handler freed the channel. */
bool channel_drain(struct channel *channel);
