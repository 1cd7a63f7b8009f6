/*
 * A client that reads more slowly than it is sent to closes its gate, and so slows those who send
 * to it. One that has stopped reading opens the gate again, and is disconnected when its queue is
 * full.
 *
 * While too much is queued for all clients together, large packets wait, no reader's queue may
 * grow, and the fullest of those who have stopped are disconnected.
 */
#include "server/clients/outbox.h"

#include "common/stream.h"
#include "server/clients/unread.h"

/* The gate closes above the client's mark, as a rule HIGH_WATER, and opens a STEP below it. */
#define HIGH_WATER MIB
#define STEP (512 * KIB)

/* A client that reads nothing for STALL_MS after a first look has stopped reading. */
#define FIRST_LOOK_MS 200
#define STALL_MS 1000

/* Senders overshoot a closed gate only by what is in flight, so a reader never gets this far. */
#define HARD_EXCESS (448 * MIB)

/* The budget is one full queue and this much. Its gate opens again half of this below. */
#define BUDGET_EXCESS (8 * MIB)

static size_t budget_limit(const struct budget *budget)
{
	return budget->limits->client_queue + BUDGET_EXCESS;
}

static void count(struct client *client, size_t queued, bool stalled)
{
	struct budget *budget = client->budget;

	budget->queued += queued - client->queued;
	budget->queued_for_stalled -= client->stalled ? client->queued : 0;
	budget->queued_for_stalled += stalled ? queued : 0;
	client->queued = queued;
	client->stalled = stalled;

	if (!budget->output.closed && budget->queued > budget_limit(budget)) {
		budget->output.closed = true;
		timer_start(budget->output_review, 0);
	} else if (budget->queued <= budget_limit(budget) - BUDGET_EXCESS / 2) {
		gate_open(&budget->output);
	}
}

static void drop(struct client *client, const char *reason)
{
	client_drop(client, reason);
	count(client, 0, false);
}

/* No event tells of a client that takes up reading slowly, so ask before it is dropped. */
static bool is_still_stalled(struct client *client)
{
	if (client->stalled && unread_bytes(client->budget->unread, client->fd) != client->unread) {
		outbox_on_drained(client);
	}
	return client->stalled;
}

static void drop_fullest_stalled(struct budget *budget)
{
	size_t stalled_count = 0, mean;
	struct error reason;

	list_for_each(link, &budget->clients) {
		stalled_count += client_of(link)->stalled;
	}
	mean = budget->queued_for_stalled / MAX(stalled_count, 1);
	error_format(&reason,
		     "it has stopped reading, and more than %zu MiB wait for all clients together",
		     budget_limit(budget) / MIB);
	list_for_each(link, &budget->clients) {
		struct client *client = client_of(link);

		if (budget->output.closed && client->queued >= mean && is_still_stalled(client)) {
			drop(client, reason.text);
		}
	}
}

/* If those who have stopped hold little, it is the readers who have to make room. */
static void relieve(struct budget *budget)
{
	while (budget->output.closed && budget->queued_for_stalled > BUDGET_EXCESS / 2) {
		drop_fullest_stalled(budget);
	}
}

static void watch_for_stall(struct client *client)
{
	client->looked = false;
	timer_start(client->stall, FIRST_LOOK_MS);
}

static void close_gate(struct client *client)
{
	if (!client->stalled && !client->output.closed) {
		client->output.closed = true;
		watch_for_stall(client);
	}
}

/* Also finds out those who have stopped with a short queue, and get nothing more. */
static void on_review(void *arg)
{
	struct budget *budget = arg;

	if (!budget->output.closed) {
		return;
	}
	list_for_each(link, &budget->clients) {
		struct client *client = client_of(link);

		if (client->queued > 0) {
			client->mark = MIN(client->mark, client->queued);
			close_gate(client);
		}
	}
	timer_start(budget->output_review, BUDGET_REVIEW_MS);
}

void outbox_on_drained(void *arg)
{
	struct client *client = arg;
	size_t queued = stream_queued(client->stream);

	if (client->stalled) {
		/* Senders are not to wait for all that has piled up meanwhile. */
		client->mark = MAX(queued, HIGH_WATER);
	}
	count(client, queued, false);
	if (queued + STEP <= client->mark || queued == 0) {
		client->mark = MAX(queued + STEP, HIGH_WATER);
		timer_stop(client->stall);
		gate_open(&client->output);
	} else if (client->output.closed) {
		watch_for_stall(client);
	}
}

static void on_stall(void *arg)
{
	struct client *client = arg;
	uint32_t unread;

	/* The kernel calls a socket writable only when it is nearly empty, so ask it directly. */
	if (stream_flush(client->stream) > 0) {
		return;
	}
	unread = unread_bytes(client->budget->unread, client->fd);
	if (!client->looked || unread != client->unread) {
		client->looked = true;
		client->unread = unread;
		timer_start(client->stall, STALL_MS);
		return;
	}
	count(client, stream_queued(client->stream), true);
	gate_open(&client->output);
	relieve(client->budget);
}

static void check_limit(struct client *client, size_t queued)
{
	size_t limit = client->budget->limits->client_queue;
	struct error reason;

	if (queued > limit && is_still_stalled(client)) {
		error_format(
			&reason,
			"it has stopped reading, and more than the \"client queue\" of %zu MiB "
			"wait for it",
			limit / MIB);
		drop(client, reason.text);
	} else if (queued > limit + HARD_EXCESS) {
		error_format(&reason, "%zu MiB wait for it", queued / MIB);
		drop(client, reason.text);
	}
}

void client_send(struct client *client, const struct encoded_packet *packet,
		 const struct blob *shared)
{
	struct budget *budget = client->budget;
	size_t before = stream_queued(client->stream);

	check_limit(client, before + packet->size);
	if (shared != NULL) {
		stream_write_shared(client->stream, shared);
	} else {
		stream_write(client->stream, packet->iov, packet->count);
	}
	count(client, stream_queued(client->stream), client->stalled);
	if (budget->output.closed) {
		client->mark = MIN(client->mark, MAX(before, SMALL_PACKET));
		relieve(budget);
	}
	if (client->queued > client->mark) {
		close_gate(client);
	}
}

int outbox_open(struct client *client, struct timers *timers)
{
	gate_init(&client->output);
	client->mark = HIGH_WATER;
	client->stall = timer_new(client, timers, on_stall, client);
	return client->stall != NULL ? 0 : ENOMEM;
}

void outbox_close(struct client *client)
{
	count(client, 0, false);
	gate_open(&client->output);
}

int outbox_start_budget(TALLOC_CTX *mem_ctx, struct timers *timers, struct budget *budget)
{
	gate_init(&budget->output);
	budget->output_review = timer_new(mem_ctx, timers, on_review, budget);
	budget->unread = unread_new(mem_ctx);
	return budget->output_review != NULL && budget->unread != NULL ? 0 : ENOMEM;
}
