/*
 * A porter's bell rings once for each order, and with mutexes once more when the chain is to be
 * released, which only the thread that took it can do. The loop counts the porter as idle from that
 * ring on, so a busy chain keeps one thread busy and no more.
 */
#include "server/database/shelf/porters.h"

#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/list.h"
#include "server/database/shelf/locks.h"

#define STACK_SIZE (128 * KIB)
#define IDLE_SECONDS 5

struct porter {
	struct list link;
	sem_t bell;
	bool idle;
	struct porters *customer; /* NULL once the order is called off. */
	struct shelf_file *file;  /* Each order brings a reference, which the thread drops. */
	uint32_t chain;
};

struct porters {
	struct shelf_file *file;
	struct porters_callbacks callbacks;
	int event_fd;
	struct tevent_fd *event;
	struct list waiting, holding;
};

/* The mutex also guards each porter's link, `idle` and `customer`. Nobody sleeps with it. */
static struct {
	pthread_mutex_t mutex;
	struct list idle;
	unsigned count;
} pool = { .mutex = PTHREAD_MUTEX_INITIALIZER, .idle = { &pool.idle, &pool.idle } };

static void move_to(struct list *list, struct porter *porter)
{
	list_remove(&porter->link);
	list_append(list, &porter->link);
	porter->idle = list == &pool.idle;
}

static void make_idle(struct porter *porter)
{
	pthread_mutex_lock(&pool.mutex);
	move_to(&pool.idle, porter);
	pthread_mutex_unlock(&pool.mutex);
}

/* Returns false when the porter has left the pool for lack of work. */
static bool wait_for_order(struct porter *porter)
{
	bool retired = false;

	while (!retired) {
		struct timespec deadline;

		clock_gettime(CLOCK_MONOTONIC, &deadline);
		deadline.tv_sec += IDLE_SECONDS;
		if (sem_clockwait(&porter->bell, CLOCK_MONOTONIC, &deadline) == 0) {
			return true;
		}
		pthread_mutex_lock(&pool.mutex);
		retired = porter->idle;
		if (retired) {
			list_remove(&porter->link);
			pool.count--;
		}
		pthread_mutex_unlock(&pool.mutex);
	}
	return false;
}

/* Returns false if the order has been called off. */
static bool report(struct porter *porter, bool held)
{
	struct porters *customer;

	pthread_mutex_lock(&pool.mutex);
	customer = porter->customer;
	if (customer != NULL && held) {
		move_to(&customer->holding, porter);
		eventfd_write(customer->event_fd, 1);
	}
	pthread_mutex_unlock(&pool.mutex);
	return customer != NULL;
}

static void carry_out(struct porter *porter, struct shelf_file *file, uint32_t chain)
{
	bool held, wanted;

	do {
		held = locks_wait_for_chain(file, chain);
		wanted = report(porter, held);
	} while (wanted && !held);

	if (!wanted) {
		if (held) {
			locks_release_chain(file, chain);
		}
		make_idle(porter);
	} else if (file->mutexes != NULL) {
		while (sem_wait(&porter->bell) != 0) {
		}
		locks_release_chain(file, chain);
	}
	shelf_file_unref(file);
}

static void *run_porter(void *arg)
{
	struct porter *porter = arg;

	pthread_setname_np(pthread_self(), "ctdbd-porter");
	while (wait_for_order(porter)) {
		carry_out(porter, porter->file, porter->chain);
	}
	sem_destroy(&porter->bell);
	free(porter);
	return NULL;
}

static bool start_thread(struct porter *porter)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	bool started;

	if (pthread_attr_init(&attributes) != 0) {
		return false;
	}
	sigfillset(&all);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	started = pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED) == 0 &&
		  pthread_attr_setsigmask_np(&attributes, &all) == 0 &&
		  pthread_create(&thread, &attributes, run_porter, porter) == 0;
	pthread_attr_destroy(&attributes);
	return started;
}

/* Prefers the porter that has worked last, so that the others can retire. Needs the mutex. */
static struct porter *hire(void)
{
	struct porter *porter;

	if (!list_is_empty(&pool.idle)) {
		return list_entry(pool.idle.prev, struct porter, link);
	}
	porter = pool.count < PORTERS_MAX ? calloc(1, sizeof(*porter)) : NULL;
	if (porter == NULL || sem_init(&porter->bell, 0, 0) != 0 || !start_thread(porter)) {
		free(porter);
		return NULL;
	}
	pool.count++;
	return porter;
}

bool porters_send(struct porters *porters, uint32_t chain)
{
	struct porter *porter;

	pthread_mutex_lock(&pool.mutex);
	porter = hire();
	if (porter != NULL) {
		porter->customer = porters;
		porter->file = shelf_file_ref(porters->file);
		porter->chain = chain;
		move_to(&porters->waiting, porter);
	}
	pthread_mutex_unlock(&pool.mutex);
	if (porter != NULL) {
		sem_post(&porter->bell);
	}
	return porter != NULL;
}

/* The loop releases an fcntl lock itself, since a late release could undo its next hold. */
static void dismiss(struct porter *porter)
{
	if (porter->file->mutexes != NULL) {
		sem_post(&porter->bell);
	} else {
		locks_release_chain(porter->file, porter->chain);
	}
	make_idle(porter);
}

static void take_holders(struct porters *porters, struct list *holders)
{
	list_init(holders);
	pthread_mutex_lock(&pool.mutex);
	list_for_each(link, &porters->holding) {
		move_to(holders, list_entry(link, struct porter, link));
	}
	pthread_mutex_unlock(&pool.mutex);
}

static void on_report(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *event,
		      UNUSED uint16_t flags, void *arg)
{
	struct porters *porters = arg;
	const struct porters_callbacks *callbacks = &porters->callbacks;
	struct list holders;
	eventfd_t count;

	eventfd_read(porters->event_fd, &count);
	take_holders(porters, &holders);
	list_for_each(link, &holders) {
		struct porter *porter = list_entry(link, struct porter, link);
		uint32_t chain = porter->chain;

		callbacks->held(callbacks->arg, chain);
		dismiss(porter);
		callbacks->released(callbacks->arg, chain);
	}
}

static int porters_destructor(struct porters *porters)
{
	struct list holders;

	pthread_mutex_lock(&pool.mutex);
	list_for_each(link, &porters->waiting) {
		list_entry(link, struct porter, link)->customer = NULL;
		list_remove(link);
	}
	pthread_mutex_unlock(&pool.mutex);
	take_holders(porters, &holders);
	list_for_each(link, &holders) {
		dismiss(list_entry(link, struct porter, link));
	}
	talloc_free(porters->event);
	close(porters->event_fd);
	shelf_file_unref(porters->file);
	return 0;
}

struct porters *porters_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev, struct shelf_file *file,
			    const struct porters_callbacks *callbacks)
{
	struct porters *porters = talloc_zero(mem_ctx, struct porters);

	if (porters == NULL) {
		return NULL;
	}
	porters->event_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (porters->event_fd < 0) {
		talloc_free(porters);
		return NULL;
	}
	porters->file = shelf_file_ref(file);
	porters->callbacks = *callbacks;
	list_init(&porters->waiting);
	list_init(&porters->holding);
	talloc_set_destructor(porters, porters_destructor);
	porters->event =
		tevent_add_fd(ev, porters, porters->event_fd, TEVENT_FD_READ, on_report, porters);
	if (porters->event == NULL) {
		talloc_free(porters);
		errno = ENOMEM;
		return NULL;
	}
	return porters;
}
