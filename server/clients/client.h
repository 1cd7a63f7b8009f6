/*
 * One connection to the client socket. All that belongs to a client is its talloc child.
 *
 * A client that reads more slowly than it is sent to closes its gate, and so slows those who
 * send to it. One that has stopped reading opens the gate again, and is disconnected when its
 * queue is full.
 */
#pragma once

#include "common/packet.h"
#include "common/poller.h"
#include "common/timer.h"
#include "server/clients/gate.h"

struct client;

struct client_handlers {
	/* Returns NULL once it has dealt with the packet, or the gate that this must wait at. */
	struct gate *(*packet)(void *arg, struct client *client, const struct packet *packet);

	/* The client is freed afterwards. */
	void (*gone)(void *arg, struct client *client);
};

struct client {
	pid_t pid;
	int fd;
	struct gate output;   /* Closed while it has much to read. */
	struct gate requests; /* Closed while many of its requests wait for their answers. */
	struct gate pushes;   /* Closed while records that it has pushed are on their way. */
	unsigned request_count, push_count, traverse_count;
	uint32_t last_key_hash; /* Of its last call. */
	unsigned repeats;
	bool guarded;
	bool stalled; /* It has stopped reading. */
	unsigned registration_count;
	struct list notifications;
	struct tickle_owner *tickles; /* NULL until it reports a TCP connection. */
	uint32_t held_for; /* The highest pnn whose gate its next packet has waited at, or 0. */
	bool hung_up;	   /* Others wait to learn that it is gone, so its last packets overdraw. */

	/* The rest is private. */
	struct stream *stream;
	const struct client_handlers *handlers;
	void *arg;
	struct gate_waiter waiter;
	struct timer *hang_up_check;
	size_t mark; /* `output` closes when more than this is queued. */
	struct timer *stall;
};

/* Takes over `fd`, also on failure. */
struct client *client_new(TALLOC_CTX *mem_ctx, struct timers *timers, struct poller *poller, int fd,
			  const struct client_handlers *handlers, void *arg);

/* Never frees the client or calls a handler. */
void client_send(struct client *client, const struct encoded_packet *packet);

/* Around each request that is answered later. */
void client_begin_request(struct client *client);
void client_end_request(struct client *client);

/* Logs the reason and stops all traffic. `gone` follows from the event loop. */
void client_drop(struct client *client, const char *reason);
