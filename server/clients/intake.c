/*
 * A packet gets room for all of its length before it is read, so any that has begun can finish.
 * If there is none, its sender waits in turn, and those who sit on half a packet are disconnected.
 * A busy client keeps its buffer between reads; a review takes it from one that has gone quiet.
 */
#include "server/clients/intake.h"

#include "common/stream.h"

/* Up to these totals: clients are read ahead; any packet may begin; a medium one may. */
#define READ_AHEAD_TOTAL (4 * MIB)
#define LARGE_TOTAL (24 * MIB)
#define MEDIUM_TOTAL (48 * MIB)
#define MEDIUM_PACKET (256 * KIB)

#define UNFINISHED_S 3

static void count(struct client *client, size_t size)
{
	struct budget *budget = client->budget;

	size = size > SMALL_PACKET ? size : 0;
	if (size == 0) {
		list_remove(&client->holder);
	} else if (client->input_size == 0) {
		list_append(&budget->holders, &client->holder);
		client->idle_reviews = 0;
		if (!timer_is_running(budget->input_review)) {
			timer_start(budget->input_review, BUDGET_REVIEW_MS);
		}
	}
	budget->input += size - client->input_size;
	client->input_size = size;
}

static bool fits(const struct client *client, size_t needed)
{
	return client->budget->input - client->input_size <
	       (needed > MEDIUM_PACKET ? LARGE_TOTAL : MEDIUM_TOTAL);
}

static void feed(struct client *client)
{
	list_remove(&client->hungry);
	count(client, client->input_needed);
	client->idle_reviews = 0;
	stream_resume(client->stream);
}

static void feed_hungry(struct budget *budget)
{
	list_for_each(link, &budget->hungry) {
		struct client *client = list_entry(link, struct client, hungry);

		if (fits(client, client->input_needed)) {
			feed(client);
		}
	}
}

static bool may_begin(const struct client *client, size_t needed)
{
	if (needed <= MAX(client->input_size, SMALL_PACKET)) {
		return true;
	}
	return fits(client, needed) &&
	       (needed <= MEDIUM_PACKET || list_is_empty(&client->budget->hungry));
}

size_t intake_on_room(void *arg, size_t needed, size_t wanted)
{
	struct client *client = arg;
	struct budget *budget = client->budget;

	if (!may_begin(client, needed)) {
		client->input_needed = needed;
		list_remove(&client->hungry);
		list_append(&budget->hungry, &client->hungry);
		return 0;
	}
	if (budget->input - client->input_size + wanted > READ_AHEAD_TOTAL) {
		wanted = MAX(needed, MIN(wanted, SMALL_PACKET));
	}
	count(client, wanted);
	feed_hungry(budget);
	return wanted;
}

static void review_holder(struct client *client)
{
	struct error reason;

	if (stream_trim(client->stream)) {
		count(client, 0);
	} else if (list_is_empty(&client->budget->hungry) || list_is_linked(&client->hungry) ||
		   list_is_linked(&client->waiter.link)) {
		client->idle_reviews = 0;
	} else if (++client->idle_reviews > UNFINISHED_S * 1000 / BUDGET_REVIEW_MS) {
		error_format(&reason,
			     "it has not finished its packet in %d s, while others wait for room",
			     UNFINISHED_S);
		client_drop(client, reason.text);
	}
}

static void on_review(void *arg)
{
	struct budget *budget = arg;

	list_for_each(link, &budget->holders) {
		review_holder(list_entry(link, struct client, holder));
	}
	list_for_each(link, &budget->hungry) {
		struct client *client = list_entry(link, struct client, hungry);

		/* Others wait to learn that it is gone, and it has little left to read. */
		if (stream_hung_up(client->stream)) {
			feed(client);
		}
	}
	feed_hungry(budget);
	if (!list_is_empty(&budget->holders)) {
		timer_start(budget->input_review, BUDGET_REVIEW_MS);
	}
}

void intake_close(struct client *client)
{
	list_remove(&client->hungry);
	count(client, 0);
	feed_hungry(client->budget);
}

int intake_start_budget(TALLOC_CTX *mem_ctx, struct timers *timers, struct budget *budget)
{
	list_init(&budget->holders);
	list_init(&budget->hungry);
	budget->input_review = timer_new(mem_ctx, timers, on_review, budget);
	return budget->input_review != NULL ? 0 : ENOMEM;
}
