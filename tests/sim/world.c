#include "tests/sim/sim.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define MILLION 1000000

/* The longest that a guard takes to stop or kill the clients. */
#define FENCE_MS 40

#define MAX_EVENTS_PER_MS 100000
#define MAX_EVENTS_PER_MS_AND_LINK 100

void world_populate(struct world *w, uint32_t count)
{
	w->count = count;
	w->lock_holder = NO_NODE;
	w->nodes = talloc_zero_array(w, struct node, count);
	w->links = talloc_array(w, struct link *, count);
	for (uint32_t pnn = 0; pnn < count; pnn++) {
		w->links[pnn] = talloc_zero_array(w, struct link, count);
	}
}

uint64_t roll(struct world *w, uint64_t sides)
{
	return hash_u64(++w->random_state) % sides;
}

void trace(const struct world *w, const char *format, ...)
{
	va_list args;

	if (w->verbose) {
		printf("%7" PRIu64 "  ", w->now_ms);
		va_start(args, format);
		vprintf(format, args);
		va_end(args);
		putchar('\n');
	}
}

uint64_t local_ms(const struct world *w, const struct node *node)
{
	return node->clock_offset_ms + w->now_ms * (MILLION + node->drift_ppm) / MILLION;
}

/* When the node's clock will first show `time_ms`. */
static uint64_t true_ms(const struct node *node, uint64_t time_ms)
{
	uint64_t rate = MILLION + node->drift_ppm;

	return ((time_ms - node->clock_offset_ms) * MILLION + rate - 1) / rate;
}

static bool is_earlier(const struct event *a, const struct event *b)
{
	return a->at_ms != b->at_ms ? a->at_ms < b->at_ms : a->serial < b->serial;
}

static void enqueue(struct world *w, struct event *event)
{
	size_t place = w->queued++;

	if (w->queued > talloc_array_length(w->queue)) {
		w->queue = talloc_realloc(w, w->queue, struct event *, 2 * w->queued);
	}
	for (; place > 0 && is_earlier(event, w->queue[(place - 1) / 2]); place = (place - 1) / 2) {
		w->queue[place] = w->queue[(place - 1) / 2];
	}
	w->queue[place] = event;
}

static struct event *dequeue(struct world *w)
{
	struct event *first = w->queue[0], *last = w->queue[--w->queued];
	size_t place = 0;

	for (size_t child = 1; child < w->queued; place = child, child = 2 * child + 1) {
		child += child + 1 < w->queued && is_earlier(w->queue[child + 1], w->queue[child]);
		if (!is_earlier(w->queue[child], last)) {
			break;
		}
		w->queue[place] = w->queue[child];
	}
	w->queue[place] = last;
	return first;
}

struct event *schedule(struct world *w, const struct node *node, enum event_kind kind,
		       uint64_t at_ms)
{
	struct event *event =
		w->free_events != NULL ? w->free_events : talloc_zero(w, struct event);

	w->free_events = event->next_free;
	event->at_ms = at_ms;
	event->serial = ++w->serial;
	event->kind = kind;
	event->pnn = node->pnn;
	event->incarnation = node->incarnation;
	enqueue(w, event);
	return event;
}

/* Returns NULL if the network loses it. */
static struct event *transmit(struct world *w, const struct node *from, uint32_t to,
			      enum event_kind kind, uint64_t leaves_ms)
{
	struct link *link = &w->links[from->pnn][to];
	uint64_t arrives_ms = leaves_ms + roll(w, w->delay_ms + 1);
	struct event *event;

	if (link->cut || w->nodes[to].machine == NULL || roll(w, 100) < w->loss_percent) {
		return NULL;
	}
	link->busy_until_ms = MAX(link->busy_until_ms, arrives_ms);
	event = schedule(w, &w->nodes[to], kind, link->busy_until_ms);
	event->from = from->pnn;
	return event;
}

bool node_runs_clients(const struct world *w, const struct node *node)
{
	return w->now_ms < MIN(node->clients_run_until_ms, node->clients_killed_ms);
}

static uint64_t kill_clients(struct world *w, struct node *node, uint64_t delay_ms)
{
	node->clients_killed_ms = MIN(node->clients_killed_ms, w->now_ms + delay_ms);
	node->has_clients = false;
	return w->now_ms + delay_ms;
}

void node_start(struct world *w, struct node *node)
{
	const struct machine_settings settings = {
		.pnn = node->pnn,
		.incarnation = hash_u64(++w->random_state) | 1,
		.listed = w->listed,
		.timeout_ms = w->timeout_ms,
		.has_lock = w->arbiter != ARBITER_MAJORITY,
		.has_note = w->arbiter == ARBITER_LOCK,
	};

	trace(w, "node %u starts", node->pnn);
	kill_clients(w, node, 0); /* It waits for the old guard. */
	node->incarnation = settings.incarnation;
	node->listed = w->listed;
	node->machine = machine_new(w, &settings, &node->disk, local_ms(w, node));
	node->wake_ms = node->hung_until_ms = node->leave_by_ms = node->steps_to_live = 0;
	node->view = (struct view){ 0 };
	if (w->with_databases) {
		databases_start(w, node);
	}
	node_step(w, node);
}

void node_crash(struct world *w, struct node *node, bool guard_survives)
{
	uint64_t fenced_ms = kill_clients(w, node, guard_survives ? roll(w, FENCE_MS) : 0);

	trace(w, "node %u %s", node->pnn, guard_survives ? "loses its daemon" : "loses power");
	TALLOC_FREE(node->machine);
	if (w->with_databases) {
		databases_crash(w, node, guard_survives);
	}
	if (w->lock_holder == node->pnn) {
		w->lock_holder = NO_NODE;
	}
	for (uint32_t to = 0; guard_survives && to < w->count; to++) {
		struct event *word = transmit(w, node, to, EVENT_WORD, fenced_ms);

		if (word != NULL) {
			word->heartbeat.incarnation = node->incarnation;
		}
	}
}

static void tend_guard(struct world *w, struct node *node, const struct effects *effects)
{
	if (effects->exclude) {
		uint64_t killed_ms = kill_clients(w, node, roll(w, FENCE_MS));

		schedule(w, node, EVENT_EXCLUDED, MAX(killed_ms, node->client_stuck_until_ms));
	}
	if (effects->lease_until_ms != 0) {
		node->has_clients = true;
		node->clients_killed_ms = UINT64_MAX;
		node->clients_run_until_ms =
			true_ms(node, effects->lease_until_ms) + roll(w, FENCE_MS);
	}
}

static void tend_storage(struct world *w, struct node *node, const struct effects *effects)
{
	uint64_t done_ms = w->now_ms + roll(w, w->disk_ms + 1);
	uint64_t saved_ms = MAX(done_ms + node->disk_lag_ms, node->disk_hangs_until_ms);

	if (effects->save != NULL) {
		schedule(w, node, EVENT_SAVED, saved_ms)->record = *effects->save;
		/* It may reach the disk long before the node hears of that, or ever does. */
		if (w->now_ms >= node->disk_fails_until_ms && roll(w, 2)) {
			node->disk = *effects->save;
		}
	}
	if (effects->release_lock && w->lock_holder == node->pnn) {
		w->lock_holder = NO_NODE;
	}
	if (effects->lock_order != LOCK_NO_ORDER) {
		struct event *order = schedule(w, node, EVENT_LOCK_ORDER, done_ms);

		order->code = effects->lock_order;
		order->view = effects->note != NULL ? *effects->note : (struct view){ 0 };
		node->last_lock_order_ms = w->now_ms;
	}
}

static void trace_status(const struct world *w, const struct node *node, const struct status *s)
{
	trace(w,
	      "node %u: flags %04" PRIx64 " reach %03" PRIx64 " promised %" PRIx64
	      " following %" PRIx64 " joined %" PRIx64 " committed %" PRIx64 " proposes %" PRIx64
	      " to %03" PRIx64 "%s",
	      node->pnn, s->flags, s->reach.words[0], s->record.promised, s->following, s->joined,
	      s->committed, s->proposal.view.epoch, s->proposal.view.members.words[0],
	      s->proposal.ready ? ", ready" : "");
}

void node_step(struct world *w, struct node *node)
{
	const struct status *status = machine_status(node->machine);
	bool dying = node->steps_to_live > 0 && --node->steps_to_live == 0;
	bool compares = w->verbose || w->counts_traffic, changed;
	struct effects effects;
	struct status before;

	if (compares) {
		before = *status;
	}
	machine_step(node->machine, local_ms(w, node), &effects);
	changed = compares && memcmp(&before, status, sizeof(before)) != 0;
	if (w->verbose && changed) {
		trace_status(w, node, status);
	}
	w->steps++;
	w->digest = hash_u64(w->digest ^ w->now_ms ^ status->flags << 32 ^ status->record.promised);
	if (!w->with_databases && machine_view(node->machine)->epoch != node->view.epoch) {
		schedule(w, node, EVENT_CAUGHT_UP, w->now_ms + roll(w, 2 * w->disk_ms + 1))->view =
			*machine_view(node->machine);
	}
	check_step(w, node, &effects);
	tend_guard(w, node, &effects);
	tend_storage(w, node, &effects);
	if (w->with_databases) {
		databases_follow(w, node, &effects);
	}
	nodeset_for_each(to, effects.send) {
		struct event *event =
			dying && roll(w, 2) ? NULL : transmit(w, node, to, EVENT_STATUS, w->now_ms);

		if (event != NULL) {
			event->heartbeat = *machine_heartbeat(node->machine, to);
			event->status = *status;
			w->updates += changed;
			w->heartbeats += !changed;
		}
	}
	if (node->wake_ms <= w->now_ms || true_ms(node, effects.wake_ms) < node->wake_ms) {
		node->wake_ms = true_ms(node, effects.wake_ms);
		schedule(w, node, EVENT_WAKE, node->wake_ms);
	}
	if (dying) {
		node_crash(w, node, roll(w, 2));
	} else if (node->leave_by_ms != 0 &&
		   (machine_has_left(node->machine) || w->now_ms >= node->leave_by_ms)) {
		node_crash(w, node, true);
	}
}

/* The keeper is a process of its own, and goes on while its daemon hangs. */
static void obey_lock_order(struct world *w, struct node *node, const struct event *order)
{
	struct event *answer =
		schedule(w, node, EVENT_LOCK_ANSWER, w->now_ms + roll(w, w->disk_ms + 1));
	uint32_t *holder = &w->lock_holder;

	if (*holder != NO_NODE &&
	    w->now_ms > w->nodes[*holder].last_lock_order_ms + w->timeout_ms) {
		*holder = NO_NODE;
	}
	if (w->now_ms < node->lock_fails_until_ms) {
		*holder = *holder == node->pnn ? NO_NODE : *holder;
		answer->code = LOCK_FAILED;
		return;
	}
	if (order->code == LOCK_TAKE && *holder == NO_NODE) {
		trace(w, "node %u takes the lock", node->pnn);
		*holder = node->pnn;
	}
	if (*holder == node->pnn && order->code == LOCK_WRITE_NOTE) {
		w->note = order->view;
	}
	answer->code = *holder == node->pnn	  ? LOCK_HELD
		       : order->code == LOCK_TAKE ? LOCK_BUSY
						  : LOCK_FAILED;
	answer->view = w->note;
}

/* Returns whether the machine has anything to think about. */
static bool deliver(struct world *w, struct node *node, const struct event *event)
{
	uint64_t now_ms = local_ms(w, node);
	bool written = w->now_ms >= node->disk_fails_until_ms;

	switch (event->kind) {
	case EVENT_WAKE:
		return w->now_ms >= node->wake_ms;
	case EVENT_STATUS:
		machine_heard(node->machine, now_ms, event->from, &event->heartbeat,
			      &event->status);
		return true;
	case EVENT_WORD:
		machine_fenced(node->machine, event->from, event->heartbeat.incarnation);
		return true;
	case EVENT_SAVED:
		node->disk = written ? event->record : node->disk;
		machine_saved(node->machine, now_ms, written);
		return true;
	case EVENT_EXCLUDED:
		if (w->with_databases) {
			databases_clients_are_gone(w, node);
		} else {
			machine_excluded(node->machine);
		}
		return true;
	case EVENT_CAUGHT_UP:
		machine_caught_up(node->machine, event->view.epoch);
		check_caught_up(w, node, event->view.epoch);
		return true;
	case EVENT_LOCK_ORDER:
		obey_lock_order(w, node, event);
		return false;
	default:
		machine_lock_answered(node->machine, now_ms, event->code,
				      event->view.epoch != 0 ? &event->view : NULL);
		return true;
	}
}

/* Like the daemon, a node may take several events before it steps. */
static bool has_more_now(const struct world *w, const struct node *node)
{
	const struct event *next = w->queued > 0 ? w->queue[0] : NULL;

	return next != NULL && next->at_ms == w->now_ms && next->kind == EVENT_STATUS &&
	       next->pnn == node->pnn && next->incarnation == node->incarnation;
}

/* For counting, it takes all that has arrived, as the daemon reads all sockets before it steps. */
static void step_after(struct world *w, struct node *node, const struct event *event)
{
	if (w->counts_traffic && event->kind == EVENT_STATUS) {
		if (node->wake_ms > w->now_ms) {
			node->wake_ms = w->now_ms;
			schedule(w, node, EVENT_WAKE, w->now_ms);
		}
	} else if (w->counts_traffic || !has_more_now(w, node)) {
		node_step(w, node);
	}
}

static bool waits_for_daemon(const struct event *event)
{
	return event->kind == EVENT_ALARM ? alarm_needs_daemon(event)
					  : event->kind != EVENT_LOCK_ORDER;
}

void world_run(struct world *w, uint64_t duration_ms)
{
	uint64_t end_ms = w->now_ms + duration_ms, events_now = 0;
	uint64_t most_events =
		MAX(MAX_EVENTS_PER_MS, MAX_EVENTS_PER_MS_AND_LINK * w->count * w->count);

	while (w->queued > 0 && w->queue[0]->at_ms <= end_ms && !has_failed(w)) {
		struct event *event = dequeue(w);
		struct node *node = &w->nodes[event->pnn];
		bool is_for_it = node->machine != NULL && event->incarnation == node->incarnation;

		events_now = event->at_ms == w->now_ms ? events_now + 1 : 0;
		if (events_now == most_events) {
			fail(w, "node %u spins, and time stands still", node->pnn);
		}
		w->now_ms = event->at_ms;
		if (is_for_it && w->now_ms < node->hung_until_ms && waits_for_daemon(event)) {
			event->at_ms = node->hung_until_ms;
			enqueue(w, event);
			continue;
		}
		if (event->kind == EVENT_ALARM) {
			alarm_ring(event, is_for_it);
		} else if (is_for_it && deliver(w, node, event)) {
			step_after(w, node, event);
		}
		event->next_free = w->free_events;
		w->free_events = event;
	}
	w->now_ms = end_ms;
}
