/*
 * Work on a chain that is busy waits in a queue of that chain alone, and is done in order. A queue
 * outlives the errands that are cancelled, since the shelf cannot call a wait off.
 */
#include "server/database/records/private.h"

#define RETRY_NS MS_IN_NS
#define RETRY_AFTER_FAILURE_NS (200 * MS_IN_NS)

struct queue {
	struct map_entry entry; /* By chain. */
	struct list link;
	struct list errands;
	uint64_t since_ns;

	struct list stalled; /* It had the chain, but could not go on. */
	uint64_t retry_ns;
};

struct parked {
	struct list link;
	struct errand errand;
	uint8_t data[];
};

static struct queue *find_queue(const struct records *r, uint32_t chain)
{
	return map_object(map_find(r->queues, chain), struct queue, entry);
}

bool chain_try_lock(struct records *r, uint32_t chain)
{
	return find_queue(r, chain) == NULL && r->shelf->ops->try_lock(r->shelf, chain);
}

void chain_unlock(struct records *r, uint32_t chain)
{
	r->shelf->ops->unlock(r->shelf, chain);
}

void note_failure(struct records *r, int code)
{
	if (code != 0 && code != EAGAIN) {
		r->settings.io->trouble(r->settings.arg, r->shelf->error.text);
	}
}

static int queue_destructor(struct queue *queue)
{
	list_for_each(link, &queue->errands) {
		list_remove(link);
	}
	map_remove(&queue->entry);
	list_remove(&queue->link);
	list_remove(&queue->stalled);
	return 0;
}

static struct queue *open_queue(struct records *r, uint32_t chain)
{
	struct queue *queue = talloc_zero(r, struct queue);

	if (lacks_memory(r, queue)) {
		return NULL;
	}
	list_init(&queue->errands);
	queue->since_ns = now_ns(r);
	map_insert(r->queues, &queue->entry, chain);
	list_append(&r->awaited, &queue->link);
	talloc_set_destructor(queue, queue_destructor);
	lock_wait_begin(&r->settings.counters->locks);
	lock_wait_begin(&r->settings.db_counters->locks);
	r->shelf->ops->await(r->shelf, chain);
	return queue;
}

static void close_queue(struct records *r, struct queue *queue)
{
	uint64_t waited_ns = now_ns(r) - queue->since_ns;

	lock_wait_end(&r->settings.counters->locks, waited_ns);
	lock_wait_end(&r->settings.db_counters->locks, waited_ns);
	histogram_add(r->settings.lock_times, waited_ns);
	talloc_free(queue);
}

static int parked_destructor(struct parked *parked)
{
	list_remove(&parked->link);
	return 0;
}

static void park(struct records *r, TALLOC_CTX *owner, const struct errand *errand)
{
	struct queue *queue = find_queue(r, errand->chain);
	struct parked *parked;
	struct writer out;

	if (queue == NULL && (queue = open_queue(r, errand->chain)) == NULL) {
		return;
	}
	parked = talloc_size(owner, sizeof(*parked) + errand->data.size);
	if (lacks_memory(r, parked)) {
		return;
	}
	out = writer_of(parked->data, errand->data.size);
	write_bytes(&out, errand->data.data, errand->data.size);
	parked->errand = *errand;
	parked->errand.data = writer_bytes(&out);
	list_append(&queue->errands, &parked->link);
	talloc_set_destructor(parked, parked_destructor);
}

bool errand_start(struct records *r, TALLOC_CTX *owner, const struct errand *errand)
{
	if (chain_try_lock(r, errand->chain)) {
		int ret = errand->run(r, errand);

		chain_unlock(r, errand->chain);
		if (ret == 0) {
			return true;
		}
	}
	park(r, owner, errand);
	return false;
}

void errands_on_ready(void *arg, uint32_t chain)
{
	struct records *r = arg;
	struct queue *queue = find_queue(r, chain);

	while (is_running(r) && !list_is_empty(&queue->errands)) {
		struct parked *parked = list_entry(queue->errands.next, struct parked, link);
		int ret = parked->errand.run(r, &parked->errand);

		if (ret != 0) {
			note_failure(r, ret);
			queue->retry_ns =
				now_ns(r) + (ret == EAGAIN ? RETRY_NS : RETRY_AFTER_FAILURE_NS);
			list_append(&r->stalled, &queue->stalled);
			wake_by(r, queue->retry_ns);
			break;
		}
		talloc_free(parked);
	}
	if (!list_is_linked(&queue->stalled)) {
		close_queue(r, queue);
	}
	/* Not now, as this chain is still locked. */
	if (is_running(r) && !list_is_empty(&r->term->inbox)) {
		wake_by(r, now_ns(r));
	}
}

void errands_tick(struct records *r)
{
	list_for_each(link, &r->stalled) {
		struct queue *queue = list_entry(link, struct queue, stalled);

		if (now_ns(r) >= queue->retry_ns) {
			list_remove(link);
			r->shelf->ops->await(r->shelf, queue->entry.key);
		} else {
			wake_by(r, queue->retry_ns);
		}
	}
}

static void call_roll(const struct records *r, const struct queue *queue, chain_wait_fn fn,
		      void *arg)
{
	list_for_each(link, &queue->errands) {
		const struct errand *errand = &list_entry(link, struct parked, link)->errand;
		struct roll_call roll = { { .chain = errand->chain, .since_ns = queue->since_ns },
					  fn,
					  arg };

		if (errand->data.size > 0) {
			name_waiters(r, errand->from, errand->data, &roll);
		} else {
			roll_call_answer(&roll, WAITER_SCAN, 0);
		}
	}
}

void records_each_wait(const struct records *r, chain_wait_fn fn, void *arg)
{
	list_for_each(link, &r->awaited) {
		call_roll(r, list_entry(link, struct queue, link), fn, arg);
	}
}
