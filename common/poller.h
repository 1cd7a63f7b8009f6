/*
 * Serves all descriptors that have input in one turn of the event loop. tevent takes one at a time
 * and runs the immediates in between, so the output that each causes would go out by itself.
 */
#pragma once

#include <stdbool.h>
#include <talloc.h>
#include <tevent.h>

struct poller;

/* Inside its user's object, and zeroed but for the first three. */
struct poller_input {
	int fd;
	void (*readable)(void *arg); /* Also for an error or the end. */
	void *arg;
	bool watched;
};

/* It has to outlive all that it watches. Returns NULL with errno set. */
struct poller *poller_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev);

/* Only switching on can fail. An input is switched off before it is closed or freed. */
int poller_watch(struct poller *poller, struct poller_input *input, bool on);
