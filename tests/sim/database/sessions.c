/* A session delays its messages, holds them over a cut link, and loses the last when it ends. */
#include "tests/sim/database/database.h"

#define RESEND_MS 20

struct message {
	struct list link;
	uint64_t due_ms, epoch;
	uint32_t from;
	enum addressee addressee;
	size_t size;
	uint8_t data[];
};

/* One lane in one direction between two nodes. */
struct line {
	struct world *w;
	uint32_t from, to;
	struct list messages;
	struct alarm *alarm;
	uint64_t broken_epoch; /* Has lost a message, and so gets no other through. */
};

struct sessions {
	struct line lines[SIM_MAX_NODES][SIM_MAX_NODES][ADDRESSEES];
};

static struct message *first_of(const struct list *list)
{
	return list_is_empty(list) ? NULL : list_entry(list->next, struct message, link);
}

static void drop(struct message *message)
{
	list_remove(&message->link);
	talloc_free(message);
}

static void arrive(struct daemon *d, struct message *message)
{
	list_remove(&message->link);
	if (message->epoch > d->roster.epoch) {
		list_append(&d->early, &talloc_steal(d, message)->link);
		return;
	}
	if (message->epoch == d->seen_epoch) {
		daemon_receive(d, message->from, message->addressee,
			       bytes_of(message->data, message->size));
	}
	talloc_free(message);
}

void sessions_release_early(struct daemon *d)
{
	list_for_each(link, &d->early) {
		struct message *message = list_entry(link, struct message, link);

		if (message->epoch <= d->roster.epoch) {
			arrive(d, message);
		}
	}
}

static void carry(void *arg)
{
	struct line *line = arg;
	struct world *w = line->w;
	struct message *message = first_of(&line->messages);

	if (message == NULL) {
		return;
	}
	if (w->links[line->from][line->to].cut) {
		alarm_set(line->alarm, 1 + roll(w, w->timeout_ms / 4));
		return;
	}
	if (message->due_ms <= w->now_ms) {
		arrive(w->databases->daemons[line->to], message);
		message = first_of(&line->messages);
	}
	if (message != NULL) {
		alarm_set(line->alarm, MAX(message->due_ms, w->now_ms) - w->now_ms);
	}
}

static struct line *lanes_of(const struct world *w, uint32_t from, uint32_t to)
{
	return w->databases->sessions->lines[from][to];
}

struct sessions *sessions_new(struct world *w)
{
	struct sessions *sessions = talloc(w->databases, struct sessions);

	for (uint32_t pair = 0; pair < w->count * w->count; pair++) {
		uint32_t from = pair / w->count, to = pair % w->count;

		for (int lane = 0; lane < ADDRESSEES; lane++) {
			struct line *line = &sessions->lines[from][to][lane];

			*line = (struct line){ .w = w, .from = from, .to = to };
			line->alarm = alarm_new(sessions, w, &w->nodes[to], carry, line);
			list_init(&line->messages);
		}
	}
	return sessions;
}

void sessions_send(struct daemon *d, uint32_t pnn, enum addressee addressee,
		   const struct iovec *iov, int count)
{
	struct world *w = d->w;
	struct line *line = &lanes_of(w, d->node->pnn, pnn)[addressee];
	size_t size = iov_size(iov, count);
	struct message *message;
	struct writer out;

	if (d->seen_epoch != d->roster.epoch) {
		return;
	}
	if (w->nodes[pnn].machine == NULL || line->broken_epoch == d->roster.epoch) {
		line->broken_epoch = d->roster.epoch;
		return;
	}
	message = talloc_size(w->databases->sessions, sizeof(*message) + size);
	*message = (struct message){
		.due_ms = MAX(w->now_ms + roll(w, w->delay_ms + 1),
			      w->links[line->from][pnn].busy_until_ms),
		.epoch = d->roster.epoch,
		.from = line->from,
		.addressee = addressee,
		.size = size,
	};
	message->due_ms += roll(w, 100) < w->loss_percent ? RESEND_MS : 0;
	out = writer_of(message->data, size);
	for (int i = 0; i < count; i++) {
		write_bytes(&out, iov[i].iov_base, iov[i].iov_len);
	}
	if (list_is_empty(&line->messages)) {
		alarm_set(line->alarm, message->due_ms - w->now_ms);
	}
	list_append(&line->messages, &message->link);
}

static void lose_tails(struct world *w, uint32_t from, uint32_t to, bool all)
{
	const struct daemon *sender = w->databases->daemons[from];

	for (int lane = 0; lane < ADDRESSEES; lane++) {
		struct line *line = &lanes_of(w, from, to)[lane];

		while (!list_is_empty(&line->messages) && (all || roll(w, 4) > 0)) {
			drop(list_entry(line->messages.prev, struct message, link));
		}
		line->broken_epoch = w->nodes[from].machine != NULL ? sender->roster.epoch : 0;
	}
}

void sessions_end_all(struct daemon *d)
{
	for (uint32_t pnn = 0; pnn < d->w->count; pnn++) {
		lose_tails(d->w, d->node->pnn, pnn, false);
		lose_tails(d->w, pnn, d->node->pnn, true);
	}
}

void sessions_end(struct world *w, uint32_t a, uint32_t b)
{
	lose_tails(w, a, b, false);
	lose_tails(w, b, a, false);
}

bool sessions_are_quiet(const struct daemon *d, struct nodeset senders)
{
	nodeset_for_each(pnn, senders) {
		for (int lane = 0; lane < ADDRESSEES; lane++) {
			if (!list_is_empty(&lanes_of(d->w, pnn, d->node->pnn)[lane].messages)) {
				return false;
			}
		}
	}
	return true;
}
