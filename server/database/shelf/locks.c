#include "server/database/shelf/locks.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/lock_waits.h"

#define TO_THE_END 0
#define FREE_LIST_SPIN_NS 5000
#define NS_PER_SECOND 1000000000

/* A released mutex wakes one waiter. If that one is stopped just then, nobody wakes the others. */
#define WAIT_SLICE_NS 50000000

/* Bounds the walk along a chain that damage has made a circle. */
#define MAX_CHAIN_WALK 10000

static bool set_range(const struct shelf_file *file, int command, short type, uint64_t start,
		      uint64_t size)
{
	struct flock range = { .l_type = type, .l_start = (off_t)start, .l_len = (off_t)size };

	return fcntl(file->fd, command, &range) == 0;
}

static bool try_range(const struct shelf_file *file, uint64_t start, uint64_t size)
{
	return set_range(file, F_OFD_SETLK, F_WRLCK, start, size);
}

static void release_range(const struct shelf_file *file, uint64_t start, uint64_t size)
{
	set_range(file, F_OFD_SETLK, F_UNLCK, start, size);
}

static bool range_is_locked(const struct shelf_file *file, uint64_t start, uint64_t size)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = (off_t)start, .l_len = (off_t)size };

	return fcntl(file->fd, F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

/* Only tries if there is no deadline. A dead holder's mutex counts as free. */
static bool take_mutex(pthread_mutex_t *mutex, const struct timespec *deadline)
{
	int ret = deadline != NULL ? pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, deadline)
				   : pthread_mutex_trylock(mutex);

	if (ret == EOWNERDEAD) {
		ret = pthread_mutex_consistent(mutex);
	}
	return ret == 0;
}

/*
 * Whoever takes the all-record lock announces it, and then passes through every chain's mutex. So
 * a chain's mutex counts only if no announcement is seen while it is held.
 */
static bool take_chain_mutex(struct layout_mutex_area *area, uint32_t chain,
			     const struct timespec *deadline)
{
	while (take_mutex(&area->chains[chain], deadline)) {
		if (__atomic_load_n(&area->all_type, __ATOMIC_ACQUIRE) == F_UNLCK) {
			return true;
		}
		pthread_mutex_unlock(&area->chains[chain]);
		if (!take_mutex(&area->all, deadline)) {
			break;
		}
		area->all_type = F_UNLCK; /* It is already, unless the holder has died. */
		pthread_mutex_unlock(&area->all);
	}
	return false;
}

bool locks_try_chain(struct shelf_file *file, uint32_t chain)
{
	if (file->mutexes != NULL) {
		return take_chain_mutex(file->mutexes, chain, NULL);
	}
	return try_range(file, layout_chain_byte(chain), 1);
}

static struct timespec end_of_slice(void)
{
	struct timespec end;

	clock_gettime(CLOCK_MONOTONIC, &end);
	end.tv_nsec += WAIT_SLICE_NS;
	end.tv_sec += end.tv_nsec / NS_PER_SECOND;
	end.tv_nsec %= NS_PER_SECOND;
	return end;
}

bool locks_wait_for_chain(struct shelf_file *file, uint32_t chain)
{
	struct timespec deadline = end_of_slice();

	if (file->mutexes != NULL
		    ? take_chain_mutex(file->mutexes, chain, &deadline)
		    : set_range(file, F_OFD_SETLKW, F_WRLCK, layout_chain_byte(chain), 1)) {
		return true;
	}

	/* An error must not make the caller spin. */
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
	return false;
}

void locks_release_chain(struct shelf_file *file, uint32_t chain)
{
	if (file->mutexes != NULL) {
		pthread_mutex_unlock(&file->mutexes->chains[chain]);
	} else {
		release_range(file, layout_chain_byte(chain), 1);
	}
}

static bool try_free_list_once(struct shelf_file *file)
{
	if (file->mutexes != NULL) {
		return take_mutex(&file->mutexes->free_list, NULL);
	}
	return try_range(file, LAYOUT_FREE_LIST_BYTE, 1);
}

bool locks_try_free_list(struct shelf_file *file)
{
	uint64_t give_up_ns = 0;

	while (!try_free_list_once(file)) {
		if (give_up_ns == 0) {
			give_up_ns = clock_now_ns() + FREE_LIST_SPIN_NS;
		} else if (clock_now_ns() > give_up_ns) {
			return false;
		}
	}
	return true;
}

void locks_release_free_list(struct shelf_file *file)
{
	if (file->mutexes != NULL) {
		pthread_mutex_unlock(&file->mutexes->free_list);
	} else {
		release_range(file, LAYOUT_FREE_LIST_BYTE, 1);
	}
}

static bool pass_through_chains(struct shelf_file *file)
{
	for (uint32_t chain = 0; chain < file->chain_count; chain++) {
		if (!take_mutex(&file->mutexes->chains[chain], NULL)) {
			return false;
		}
		pthread_mutex_unlock(&file->mutexes->chains[chain]);
	}
	return true;
}

static bool traverse_is_anywhere(const struct shelf_file *file)
{
	return range_is_locked(file, layout_table_size(file->chain_count), TO_THE_END);
}

static void release_all_chains(struct layout_mutex_area *area)
{
	area->all_type = F_UNLCK;
	pthread_mutex_unlock(&area->all);
}

bool locks_try_everything(struct shelf_file *file)
{
	if (file->mutexes == NULL) {
		return try_range(file, LAYOUT_FREE_LIST_BYTE, TO_THE_END);
	}
	if (!take_mutex(&file->mutexes->all, NULL)) {
		return false;
	}
	file->mutexes->all_type = F_WRLCK;
	if (pass_through_chains(file) && !traverse_is_anywhere(file) && try_free_list_once(file)) {
		return true;
	}
	release_all_chains(file->mutexes);
	return false;
}

void locks_release_everything(struct shelf_file *file)
{
	if (file->mutexes == NULL) {
		release_range(file, LAYOUT_FREE_LIST_BYTE, TO_THE_END);
	} else {
		locks_release_free_list(file);
		release_all_chains(file->mutexes);
	}
}

bool locks_traverse_is_at(struct shelf_file *file, uint32_t hash)
{
	uint32_t offset = file->table->chains[hash % file->chain_count];
	struct layout_record record;

	if (offset == 0 || !traverse_is_anywhere(file)) {
		return false;
	}
	for (unsigned steps = 0; offset != 0; steps++, offset = record.next) {
		if (steps == MAX_CHAIN_WALK || !shelf_file_read_record(file, offset, &record)) {
			return true;
		}

		/* libtdb takes the occasion to free the chain's dead records. */
		if ((record.hash == hash || record.state == LAYOUT_DEAD) &&
		    range_is_locked(file, offset, 1)) {
			return true;
		}
	}
	return false;
}

static pid_t range_holder(const struct shelf_file *file, uint64_t start, uint64_t size)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = (off_t)start, .l_len = (off_t)size };

	return fcntl(file->fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK
		       ? MAX(range.l_pid, 0)
		       : 0;
}

/* The kernel needs a robust mutex to name its owner in the futex word. */
static pid_t mutex_holder(const pthread_mutex_t *mutex)
{
	pid_t thread = __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) & FUTEX_TID_MASK;

	return thread != 0 && tgkill(getpid(), thread, 0) != 0 ? thread : 0;
}

static pid_t find_mutex_holder(const struct layout_mutex_area *area, uint32_t first, uint32_t count)
{
	pid_t thread = 0;

	for (uint32_t i = 0; i < count && thread == 0; i++) {
		thread = mutex_holder(&area->chains[first + i]);
	}
	thread = thread != 0 ? thread : mutex_holder(&area->all);
	return thread != 0 ? thread : mutex_holder(&area->free_list);
}

static pid_t find_range_holder(const struct shelf_file *file, uint32_t first, uint32_t count)
{
	pid_t pid = range_holder(file, layout_chain_byte(first), count * sizeof(uint32_t));

	return pid != 0 ? pid : range_holder(file, LAYOUT_FREE_LIST_BYTE, 1);
}

pid_t locks_find_blocker(const struct shelf_file *file, uint32_t chain)
{
	const uint32_t first = chain == LOCK_WHOLE_FILE ? 0 : chain;
	const uint32_t count = chain == LOCK_WHOLE_FILE ? file->chain_count : 1;
	pid_t thread = file->mutexes != NULL ? find_mutex_holder(file->mutexes, first, count)
					     : find_range_holder(file, first, count);

	/* A traverse locks the record that it rests on. */
	return thread != 0 ? thread
			   : range_holder(file, layout_table_size(file->chain_count), TO_THE_END);
}
