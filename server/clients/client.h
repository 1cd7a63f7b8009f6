/* One connection to the client socket. All that belongs to a client is its talloc child. */
#pragma once

#include "common/blob.h"
#include "common/packet.h"
#include "common/poller.h"
#include "server/clients/load.h"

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
	struct budget *budget;
	struct gate output;   /* Closed while it has much to read. */
	struct load requests; /* That wait for their answers. */
	struct gate pushes;   /* Closed while records that it has pushed are on their way. */
	unsigned push_count, traverse_count;
	uint32_t last_key_hash; /* Of its last call. */
	unsigned repeats;
	bool guarded;
	bool stalled; /* It has stopped reading. */
	struct list registrations;
	unsigned registration_count;
	size_t registered; /* Its part of the budget's. */
	struct list notifications;
	struct tickle_owner *tickles; /* NULL until it reports a TCP connection. */
	uint32_t held_for; /* The highest pnn whose gate its next packet has waited at, or 0. */
	bool hung_up;	   /* Others wait to learn that it is gone, so its last packets overdraw. */

	/* The rest is for client.c, outbox.c and intake.c. */
	struct list link; /* In the budget. */
	bool has_waited;  /* At a limit on requests, and the log has said so. */
	struct stream *stream;
	const struct client_handlers *handlers;
	void *arg;
	struct gate_waiter waiter;
	struct timer *hang_up_check;

	size_t queued; /* As the budget has counted it. */
	size_t mark;   /* `output` closes when more than this is queued. */
	struct timer *stall;
	bool looked;
	uint32_t unread; /* At that look. */

	size_t input_size; /* As the budget has counted it. */
	struct list holder, hungry;
	size_t input_needed;   /* While it is among the hungry. */
	unsigned idle_reviews; /* Since its last packet. */
};

static inline struct client *client_of(struct list *link)
{
	return list_entry(link, struct client, link);
}

/* The budget must outlive its clients, and so must what this allocates on `mem_ctx`. */
int client_start_budget(TALLOC_CTX *mem_ctx, struct timers *timers, const struct limits *limits,
			struct budget *budget);

/* Takes over `fd`, also on failure. */
struct client *client_new(TALLOC_CTX *mem_ctx, struct timers *timers, struct poller *poller,
			  struct budget *budget, int fd, const struct client_handlers *handlers,
			  void *arg);

/*
 * Never frees a client or calls a handler. `shared` is NULL, or has the bytes of a packet that
 * goes to several clients.
 */
void client_send(struct client *client, const struct encoded_packet *packet,
		 const struct blob *shared);

/* Logs the reason and stops all traffic. `gone` follows from the event loop. */
void client_drop(struct client *client, const char *reason);
