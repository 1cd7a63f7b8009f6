/* The conversation with one other harness, over a channel that should be reliable and ordered. */
#pragma once

#include <tevent.h>

#include "tests/harness/checker.h"
#include "tests/harness/note.h"
#include "tests/harness/sender.h"

#define PEER_TICK_MS 100

struct channel {
	/* Returns 0, EAGAIN until the next peer_on_writable(), or another errno if it is down. */
	int (*send)(void *arg, struct bytes message);
	void *arg;
};

enum peer_state {
	PEER_AWAITED,
	PEER_PRESENT,
	PEER_LEAVING, /* The verdict is in, but the peer may not have it yet. */
	PEER_GONE,
};

/* Others only read it, except that the run sets `changed`. */
struct peer {
	const struct options *options;
	union address address;
	struct channel channel;
	struct tevent_context *ev;
	struct tevent_immediate *pump;
	bool awake; /* The pump is scheduled. */

	/* Called from the event loop when the state, a stage or the sender's phase may be new. */
	void (*changed)(void *arg);
	void *changed_arg;

	enum peer_state state;
	enum stage stage, their_stage;
	struct sender *sender;
	struct checker checker;
	struct fault fault;
	struct error obstacle; /* Why the channel was last down, while the peer is awaited. */

	bool hello_due, status_due, goodbye_due;
	uint64_t notes_sent;
	uint64_t silent_ms;
};

/* Returns NULL with errno set. */
struct peer *peer_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev, const struct options *options,
		      const union address *address, struct channel channel);

/* From the channel. It may go down and come up again while the peer is awaited. */
void peer_on_writable(struct peer *peer);
void peer_on_message(struct peer *peer, struct bytes message);
void peer_on_closed(struct peer *peer, const char *reason);

/* The channel is down for good. */
void peer_on_unreachable(struct peer *peer, const char *reason);

/* From the run. Stages are entered in order, up to STAGE_FLOODING, with an idle sender. */
void peer_enter(struct peer *peer, enum stage stage);
void peer_tick(struct peer *peer);
void peer_interrupt(struct peer *peer);
