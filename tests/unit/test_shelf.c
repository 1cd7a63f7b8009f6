/* The TDB shelf against libtdb in other processes. A call that blocked would hang its case. */
#include "tests/support/processes.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <tdb.h>
#include <unistd.h>

#include "server/database/shelf/porters.h"
#include "server/database/shelf/tdb_shelf.h"

#define CHAINS 1009
#define HEADER sizeof(struct ctdb_record_header)
#define CHURN_KEYS 50

enum verb {
	OPEN, /* With the flags in `size`. */
	LOCK,
	TRY_LOCK,
	UNLOCK,
	LOCK_ALL,
	LOCK_ALL_TO_READ,
	UNLOCK_ALL,
	STORE, /* `size` bytes, header included. */
	DELETE,
	STORED_SIZE,
	SEQNUM,
	CHECK,
	STOP_IN_ALLOCATION,
	STOP_IN_TRAVERSE, /* At the key. Answers with the number of records seen. */
	CHURN,		  /* `size` times. */
};

struct order {
	enum verb verb;
	uint32_t key;
	uint32_t size;
};

struct client {
	pid_t pid;
	int fd;
};

struct rig {
	struct tdb_shelf_settings settings;
	struct timers *timers;
	struct shelf *shelf;
	struct client a, b;
	unsigned served[CHAINS], served_count;
	void (*when_ready)(struct rig *rig, uint32_t chain);
};

static uint8_t filler[MIB];

static struct bytes key_of(const uint32_t *key)
{
	return bytes_of(key, sizeof(*key));
}

static void stop_self(UNUSED int signal)
{
	raise(SIGSTOP);
}

static void limit_file_size(rlim_t size)
{
	struct rlimit limit = { size, RLIM_INFINITY };

	setrlimit(RLIMIT_FSIZE, &limit);
}

static int stop_at_key(UNUSED struct tdb_context *tdb, TDB_DATA key, UNUSED TDB_DATA data,
		       void *arg)
{
	if (memcmp(key.dptr, arg, key.dsize) == 0) {
		raise(SIGSTOP);
	}
	return 0;
}

static int size_of_stored(UNUSED TDB_DATA key, TDB_DATA data, UNUSED void *arg)
{
	return (int)data.dsize;
}

/* Counts in the rsn, and changes the record's size each time. */
static int churn(struct tdb_context *tdb, uint32_t rounds)
{
	for (uint32_t i = 0; i < rounds; i++) {
		uint32_t number = i % CHURN_KEYS;
		TDB_DATA key = { (uint8_t *)&number, sizeof(number) }, old;
		struct ctdb_record_header header = { 0 };
		TDB_DATA parts[] = { { (uint8_t *)&header, HEADER },
				     { filler, hash_u64(i) % 900 } };

		tdb_chainlock(tdb, key);
		old = tdb_fetch(tdb, key);
		if (old.dptr != NULL) {
			memcpy(&header, old.dptr, HEADER);
			free(old.dptr);
			tdb_delete(tdb, key);
		}
		header.rsn++;
		if (tdb_storev(tdb, key, parts, 2, TDB_INSERT) != 0) {
			return -1;
		}
		tdb_chainunlock(tdb, key);
	}
	return 0;
}

static int obey(const char *path, struct order order)
{
	static struct tdb_context *tdb;
	TDB_DATA key = { (uint8_t *)&order.key, sizeof(order.key) };

	switch (order.verb) {
	case OPEN:
		tdb = tdb_open(path, 0, (int)order.size, O_RDWR, 0);
		return tdb != NULL ? 0 : -1;
	case LOCK:
		return tdb_chainlock(tdb, key);
	case TRY_LOCK:
		return tdb_chainlock_nonblock(tdb, key) == 0 ? tdb_chainunlock(tdb, key) : -1;
	case UNLOCK:
		return tdb_chainunlock(tdb, key);
	case LOCK_ALL:
		return tdb_lockall(tdb);
	case LOCK_ALL_TO_READ:
		return tdb_lockall_read(tdb);
	case UNLOCK_ALL:
		return tdb_unlockall(tdb);
	case STORE:
		return tdb_store(tdb, key, (TDB_DATA){ filler, order.size }, TDB_REPLACE);
	case DELETE:
		return tdb_delete(tdb, key);
	case STORED_SIZE:
		return tdb_parse_record(tdb, key, size_of_stored, NULL);
	case SEQNUM:
		return tdb_get_seqnum(tdb);
	case CHECK:
		return tdb_check(tdb, NULL, NULL);
	case STOP_IN_ALLOCATION: /* libtdb holds the free list while it extends the file. */
		signal(SIGXFSZ, stop_self);
		limit_file_size(1);
		return tdb_store(tdb, key, (TDB_DATA){ filler, sizeof(filler) }, TDB_REPLACE);
	case STOP_IN_TRAVERSE:
		return tdb_traverse_read(tdb, stop_at_key, &order.key);
	case CHURN:
		return churn(tdb, order.size);
	}
	return -1;
}

static struct client start_client(const char *path)
{
	struct order order;
	int ends[2];
	pid_t pid;

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
	pid = fork_bare(ends[1]);
	if (pid == 0) {
		while (read(ends[1], &order, sizeof(order)) == sizeof(order)) {
			int answer = obey(path, order);

			send(ends[1], &answer, sizeof(answer), 0);
		}
		_exit(0);
	}
	close(ends[1]);
	return (struct client){ pid, ends[0] };
}

static void tell(struct client client, enum verb verb, uint32_t key, uint32_t size)
{
	struct order order = { verb, key, size };

	assert_int_equal(write(client.fd, &order, sizeof(order)), sizeof(order));
}

static bool has_answered(struct client client)
{
	int answer;

	return recv(client.fd, &answer, sizeof(answer), MSG_PEEK | MSG_DONTWAIT) > 0;
}

static int answer_of(struct client client)
{
	int answer;

	assert_int_equal(read(client.fd, &answer, sizeof(answer)), sizeof(answer));
	return answer;
}

static int ask(struct client client, enum verb verb, uint32_t key, uint32_t size)
{
	tell(client, verb, key, size);
	return answer_of(client);
}

#define must(client, verb, key, size) assert_int_equal(ask(client, verb, key, size), 0)

static void have_stopped(struct client client, enum verb verb, uint32_t key)
{
	tell(client, verb, key, 0);
	run_until(NULL, state_of(client.pid) == 'T');
}

static void kill_client(struct client *client)
{
	if (client->pid != 0) {
		kill(client->pid, SIGKILL);
		waitpid(client->pid, NULL, 0);
		close(client->fd);
		client->pid = 0;
	}
}

static void on_ready(void *arg, uint32_t chain)
{
	struct rig *rig = arg;

	rig->served[chain]++;
	rig->served_count++;
	if (rig->when_ready != NULL) {
		rig->when_ready(rig, chain);
	}
}

static void make_shelf(struct rig *rig)
{
	struct error error;

	if (tdb_shelf_new(rig, &rig->settings, &rig->shelf, &error) != 0) {
		fail_msg("%s", error.text);
	}
	rig->shelf->ready = on_ready;
	rig->shelf->arg = rig;
}

/* The clients are forked first, as libtdb refuses a file that the process has open. */
static int set_up(void **state, bool mutexes)
{
	struct rig *rig = talloc_zero(NULL, struct rig);

	rig->timers = timers_new(rig, tevent_context_init(rig));
	rig->settings = (struct tdb_shelf_settings){
		.timers = rig->timers,
		.path = talloc_asprintf(rig, "%s/test.tdb.0", scratch_directory(rig)),
		.chain_count = CHAINS,
		.mutexes = mutexes,
	};
	rig->a = start_client(rig->settings.path);
	rig->b = start_client(rig->settings.path);
	make_shelf(rig);
	must(rig->a, OPEN, 0, tdb_shelf_open_flags(rig->shelf));
	*state = rig;
	return 0;
}

static int with_mutexes(void **state)
{
	return set_up(state, true);
}

static int with_fcntl(void **state)
{
	return set_up(state, false);
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	TALLOC_FREE(rig->shelf);
	kill_client(&rig->a);
	kill_client(&rig->b);
	return talloc_free(rig);
}

static void open_second_client(struct rig *rig)
{
	must(rig->b, OPEN, 0, tdb_shelf_open_flags(rig->shelf));
}

static uint32_t chain_of(const struct rig *rig, uint32_t key)
{
	return shelf_chain(rig->shelf, key_of(&key));
}

static uint32_t key_in(const struct rig *rig, uint32_t chain, uint32_t from)
{
	while (chain_of(rig, from) != chain) {
		from++;
	}
	return from;
}

static bool is_free(struct rig *rig, uint32_t key)
{
	bool locked = rig->shelf->ops->try_lock(rig->shelf, chain_of(rig, key));

	if (locked) {
		rig->shelf->ops->unlock(rig->shelf, chain_of(rig, key));
	}
	return locked;
}

static struct shelf *lock(struct rig *rig, uint32_t key)
{
	assert_true(rig->shelf->ops->try_lock(rig->shelf, chain_of(rig, key)));
	return rig->shelf;
}

static int unlock_with(struct rig *rig, uint32_t key, int ret)
{
	rig->shelf->ops->unlock(rig->shelf, chain_of(rig, key));
	return ret;
}

static int put(struct rig *rig, uint32_t key, size_t size)
{
	struct ctdb_record record = { key_of(&key), { .rsn = key }, bytes_of(filler, size) };

	return unlock_with(rig, key, rig->shelf->ops->write(lock(rig, key), &record));
}

static int get(struct rig *rig, uint32_t key, struct ctdb_record *record)
{
	return unlock_with(rig, key, rig->shelf->ops->read(lock(rig, key), key_of(&key), record));
}

static int drop(struct rig *rig, uint32_t key)
{
	return unlock_with(rig, key, rig->shelf->ops->erase(lock(rig, key), key_of(&key)));
}

/* Or -1 if the key is absent. */
static int value_size(struct rig *rig, uint32_t key)
{
	struct ctdb_record record;
	int ret = get(rig, key, &record);

	assert_true(ret == 0 || ret == ENOENT);
	return ret == 0 ? (int)record.value.size : -1;
}

static void count_record(void *arg, UNUSED const struct ctdb_record *record)
{
	++*(unsigned *)arg;
}

static unsigned count_records(struct rig *rig)
{
	struct shelf *shelf = rig->shelf;
	unsigned count = 0;

	for (uint32_t chain = 0; chain < CHAINS; chain++) {
		run_until(NULL, shelf->ops->try_lock(shelf, chain));
		assert_int_equal(shelf->ops->each(shelf, chain, count_record, &count), 0);
		shelf->ops->unlock(shelf, chain);
	}
	return count;
}

static off_t file_size(const struct rig *rig)
{
	struct stat status;

	assert_int_equal(stat(rig->settings.path, &status), 0);
	return status.st_size;
}

static unsigned thread_count(void)
{
	struct stat status;

	assert_int_equal(stat("/proc/self/task", &status), 0);
	return status.st_nlink - 2;
}

static void run_a_while(struct rig *rig)
{
	for (int i = 0; i < 20; i++) {
		run_briefly(rig->timers);
	}
}

static void shares_records(void **state)
{
	struct rig *rig = *state;
	struct ctdb_record record;

	assert_int_equal(tdb_shelf_open_flags(rig->shelf), rig->settings.mutexes ? 0x1C41 : 0xC41);
	for (size_t i = 0; i < sizeof(filler); i++) {
		filler[i] = hash_u64(i);
	}
	assert_int_equal(put(rig, 7, 100000), 0);
	assert_int_equal(put(rig, 8, 0), 0);
	assert_int_equal(get(rig, 7, &record), 0);
	assert_int_equal(put(rig, 7, 5), 0);
	assert_int_equal(record.header.rsn, 7);
	assert_true(bytes_equal(record.value, bytes_of(filler, 100000)));
	assert_int_equal(rig->shelf->ops->read(lock(rig, 7), record.key, &record), 0);
	assert_int_equal(unlock_with(rig, 7, (int)record.value.size), 5);
	assert_int_equal(ask(rig->a, STORED_SIZE, 8, 0), HEADER);

	must(rig->a, STORE, 9, MIB);
	must(rig->a, STORE, 10, HEADER - 1);
	assert_int_equal(value_size(rig, 9), MIB - HEADER);
	assert_int_equal(value_size(rig, 10), -1);
	assert_int_equal(count_records(rig), 3);
	assert_int_equal(put(rig, 10, 0), 0);
	assert_int_equal(value_size(rig, 10), 0);

	assert_int_equal(drop(rig, 9), 0);
	assert_int_equal(drop(rig, 9), 0);
	assert_int_equal(ask(rig->a, STORED_SIZE, 9, 0), -1);
	must(rig->a, CHECK, 0, 0);
}

static void a_later_client_wipes_nothing(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(put(rig, 1, 10), 0);
	kill_client(&rig->a);
	assert_int_equal(tdb_shelf_empty(rig->shelf), 0);
	assert_int_equal(put(rig, 1, 10), 0);
	open_second_client(rig);
	assert_int_equal(ask(rig->b, STORED_SIZE, 1, 0), HEADER + 10);
}

static void a_leftover_client_keeps_the_old_file(void **state)
{
	struct rig *rig = *state;

	must(rig->a, STORE, 1, 100);
	must(rig->a, LOCK, 1, 0);
	TALLOC_FREE(rig->shelf);
	make_shelf(rig);
	assert_int_equal(value_size(rig, 1), -1);
}

static void expect_client_locked_out(struct rig *rig, uint32_t chain)
{
	assert_int_equal(ask(rig->a, TRY_LOCK, key_in(rig, chain, 0), 0), -1);
	assert_false(rig->shelf->ops->try_lock(rig->shelf, chain));
	if (rig->served[chain] < 3) {
		rig->shelf->ops->await(rig->shelf, chain);
	}
}

static void awaits_a_chain(void **state)
{
	struct rig *rig = *state;
	uint32_t chain = chain_of(rig, 1);

	must(rig->a, LOCK, 1, 0);
	assert_false(is_free(rig, 1));
	assert_int_equal(put(rig, 2, 10), 0);
	rig->when_ready = expect_client_locked_out;
	rig->shelf->ops->await(rig->shelf, chain);
	run_a_while(rig);
	assert_int_equal(rig->served_count, 0);

	must(rig->a, UNLOCK, 1, 0);
	assert_false(is_free(rig, 1));
	run_until(rig->timers, rig->served[chain] == 3);
	must(rig->a, LOCK, 1, 0);
	must(rig->a, UNLOCK, 1, 0);
	assert_int_equal(thread_count(), 2);

	lock(rig, 1)->ops->await(rig->shelf, chain);
	run_a_while(rig);
	assert_int_equal(ask(rig->a, TRY_LOCK, 1, 0), -1);
	assert_int_equal(unlock_with(rig, 1, rig->served_count), 3);
	run_until(rig->timers, rig->served[chain] == 4);
}

static void outlives_a_holder(void **state)
{
	struct rig *rig = *state;

	open_second_client(rig);
	must(rig->a, LOCK, 1, 0);
	must(rig->a, LOCK, 2, 0);
	rig->shelf->ops->await(rig->shelf, chain_of(rig, 1));
	run_a_while(rig);
	kill_client(&rig->a);
	run_until(rig->timers, rig->served_count == 1);
	assert_true(is_free(rig, 2));
	must(rig->b, LOCK, 1, 0);
	must(rig->b, LOCK, 2, 0);
}

static void respects_the_all_record_lock(void **state)
{
	struct rig *rig = *state;

	must(rig->a, LOCK_ALL, 0, 0);
	assert_false(is_free(rig, 1));
	assert_int_equal(tdb_shelf_empty(rig->shelf), EAGAIN);
	rig->shelf->ops->await(rig->shelf, 5);
	run_a_while(rig);
	assert_int_equal(rig->served_count, 0);
	must(rig->a, UNLOCK_ALL, 0, 0);
	run_until(rig->timers, rig->served_count == 1);

	must(rig->a, LOCK_ALL_TO_READ, 0, 0);
	assert_false(is_free(rig, 1));
	kill_client(&rig->a);
	assert_true(is_free(rig, 1));
}

static void never_waits_for_the_free_list(void **state)
{
	struct rig *rig = *state;

	open_second_client(rig);
	assert_int_equal(put(rig, 1, 100), 0);
	have_stopped(rig->a, STOP_IN_ALLOCATION, 99);
	assert_int_equal(put(rig, 1, 100), 0);
	assert_int_equal(put(rig, 1, 50), 0);
	assert_int_equal(put(rig, 1, 5000), EAGAIN);
	assert_int_equal(put(rig, 2, 0), EAGAIN);
	assert_int_equal(drop(rig, 1), EAGAIN);
	assert_int_equal(tdb_shelf_empty(rig->shelf), EAGAIN);
	assert_int_equal(value_size(rig, 1), 50);
	assert_int_equal(value_size(rig, 2), -1);

	kill_client(&rig->a);
	assert_int_equal(put(rig, 1, 5000), 0);
	must(rig->b, STORE, 3, 100);
	must(rig->b, CHECK, 0, 0);
}

static void frees_nothing_under_a_traverse(void **state)
{
	struct rig *rig = *state;
	uint32_t chain = chain_of(rig, 1), second = key_in(rig, chain, 2);
	uint32_t third = key_in(rig, chain, second + 1);

	open_second_client(rig);
	assert_int_equal(put(rig, third, 10), 0);
	assert_int_equal(put(rig, second, 10), 0);
	assert_int_equal(put(rig, 1, 10), 0);
	have_stopped(rig->a, STOP_IN_TRAVERSE, 1);
	assert_int_equal(drop(rig, 1), EAGAIN);
	assert_int_equal(put(rig, 1, 5000), EAGAIN);
	assert_int_equal(tdb_shelf_empty(rig->shelf), EAGAIN);
	assert_int_equal(put(rig, 1, 10), 0);
	assert_int_equal(drop(rig, second), 0);

	must(rig->b, DELETE, 1, 0);
	assert_int_equal(put(rig, second, 10), EAGAIN);
	kill(rig->a.pid, SIGCONT);
	assert_int_equal(answer_of(rig->a), 2);
	assert_int_equal(put(rig, second, 10), 0);
	must(rig->a, CHECK, 0, 0);
}

static void polls_beyond_the_threads(void **state)
{
	struct rig *rig = *state;
	uint32_t last = key_in(rig, CHAINS - 1, 0);

	for (uint32_t chain = 0; chain < CHAINS; chain++) {
		must(rig->a, LOCK, key_in(rig, chain, 0), 0);
		rig->shelf->ops->await(rig->shelf, chain);
	}
	assert_int_equal(thread_count(), 1 + PORTERS_MAX);
	must(rig->a, UNLOCK, last, 0);
	run_until(rig->timers, rig->served[CHAINS - 1] == 1);
	assert_int_equal(rig->served_count, 1);

	kill_client(&rig->a);
	run_until(rig->timers, rig->served_count == CHAINS);
	run_a_while(rig);
	for (uint32_t chain = 0; chain < CHAINS; chain++) {
		assert_int_equal(rig->served[chain], 1);
	}
	if (rig->settings.mutexes) { /* Once is enough, as it takes seconds. */
		run_until(NULL, thread_count() == 1);
	}
}

static void may_be_freed_while_it_waits(void **state)
{
	struct rig *rig = *state;
	unsigned descriptors;

	must(rig->a, LOCK, 1, 0);
	rig->shelf->ops->await(rig->shelf, chain_of(rig, 1));
	rig->shelf->ops->await(rig->shelf, chain_of(rig, 2));
	run_until(NULL, ask(rig->a, TRY_LOCK, 2, 0) == -1);
	lock(rig, 3);
	descriptors = descriptors_of(getpid());
	TALLOC_FREE(rig->shelf);
	must(rig->a, LOCK, 2, 0);
	must(rig->a, LOCK, 3, 0);
	must(rig->a, UNLOCK, 1, 0);
	run_until(rig->timers, descriptors_of(getpid()) == descriptors - 3);
	must(rig->a, LOCK, 1, 0);
	assert_int_equal(rig->served_count, 0);
}

/* The leak checker has the last word here. */
static void may_still_wait_at_exit(void **state)
{
	struct rig *rig = *state;

	must(rig->a, LOCK, 1, 0);
	rig->shelf->ops->await(rig->shelf, chain_of(rig, 1));
	run_a_while(rig);
	assert_int_equal(thread_count(), 2);
	have_stopped(rig->a, STOP_IN_ALLOCATION, 2);
	rig->a.pid = 0; /* It dies with this process. */
}

static void counts_changes(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(put(rig, 1, 10), 0);
	assert_int_equal(tdb_shelf_seqnum(rig->shelf), 0);
	tdb_shelf_enable_seqnum(rig->shelf);
	open_second_client(rig);
	assert_int_equal(put(rig, 1, 10), 0);
	assert_int_equal(put(rig, 1, 1000), 0);
	assert_int_equal(drop(rig, 1), 0);
	tdb_shelf_raise_seqnum(rig->shelf);
	assert_int_equal(tdb_shelf_empty(rig->shelf), 0);
	assert_int_equal(ask(rig->b, SEQNUM, 0, 0), 5);
	must(rig->b, STORE, 2, 100);
	assert_int_equal(tdb_shelf_seqnum(rig->shelf), 6);
}

static void reuses_space(void **state)
{
	struct rig *rig = *state;
	const uint32_t batch = 4096;
	off_t early_size = 0;

	for (uint32_t round = 0; round < 25; round++) {
		for (uint32_t i = round * batch; i < (round + 1) * batch; i++) {
			assert_int_equal(put(rig, i, hash_u64(i) % 300), 0);
		}
		for (uint32_t i = 0; i < batch; i++) {
			assert_int_equal(drop(rig, round * batch + i * 1237 % batch), 0);
		}
		early_size = round == 2 ? file_size(rig) : early_size;
	}
	assert_int_equal(file_size(rig), early_size);
	assert_int_equal(count_records(rig), 0);
	must(rig->a, CHECK, 0, 0);
}

static void count_in_rsn(struct rig *rig, uint32_t key, uint32_t size, uint64_t *counted)
{
	struct shelf *shelf = rig->shelf;
	struct ctdb_record record = { .key = key_of(&key) };
	int ret = shelf->ops->read(shelf, record.key, &record);

	assert_true(ret == 0 || ret == ENOENT);
	record.header.rsn++;
	record.value = bytes_of(filler, size);
	ret = shelf->ops->write(shelf, &record);
	assert_true(ret == 0 || ret == EAGAIN);
	*counted += ret == 0;
}

static uint64_t counted_here;

static void count_when_ready(struct rig *rig, uint32_t chain)
{
	count_in_rsn(rig, key_in(rig, chain, 0), 700, &counted_here);
}

static void loses_no_update_among_busy_clients(void **state)
{
	struct rig *rig = *state;
	const uint32_t rounds = 30000;
	struct ctdb_record record;
	uint64_t total = 0;

	open_second_client(rig);
	counted_here = 0;
	rig->when_ready = count_when_ready;
	tell(rig->a, CHURN, 0, rounds);
	tell(rig->b, CHURN, 0, rounds);
	for (uint32_t i = 0; !has_answered(rig->a) || !has_answered(rig->b); i++) {
		uint32_t key = i % CHURN_KEYS, chain = chain_of(rig, key);
		unsigned served = rig->served_count;

		if (rig->shelf->ops->try_lock(rig->shelf, chain)) {
			count_in_rsn(rig, key, hash_u64(i) % 2000, &counted_here);
			rig->shelf->ops->unlock(rig->shelf, chain);
		} else {
			rig->shelf->ops->await(rig->shelf, chain);
			run_until(rig->timers, rig->served_count > served);
		}
	}
	assert_int_equal(answer_of(rig->a) | answer_of(rig->b), 0);
	assert_int_equal(count_records(rig), CHURN_KEYS);
	for (uint32_t key = 0; key < CHURN_KEYS; key++) {
		assert_int_equal(get(rig, key, &record), 0);
		total += record.header.rsn;
	}
	assert_int_equal(total, 2 * rounds + counted_here);
	must(rig->a, CHECK, 0, 0);
}

/* Overwrites the end of the file, where the first records go. */
static void scribble(const struct rig *rig)
{
	off_t size = file_size(rig);
	pid_t pid = fork_bare(STDERR_FILENO + 1);
	int status;

	if (pid == 0) {
		memset(filler, 0x5A, 2000);
		_exit(pwrite(open(rig->settings.path, O_WRONLY), filler, 2000, size - 2000) !=
		      2000);
	}
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
}

static void reports_damage_and_empties_it_away(void **state)
{
	struct rig *rig = *state;
	struct ctdb_record record;
	unsigned count = 0;

	assert_int_equal(put(rig, 1, 100), 0);
	scribble(rig);
	assert_int_equal(get(rig, 1, &record), EIO);
	assert_non_null(strstr(rig->shelf->error.text, "test.tdb.0"));
	assert_int_equal(put(rig, 1, 10), EIO);
	assert_int_equal(
		rig->shelf->ops->each(lock(rig, 1), chain_of(rig, 1), count_record, &count), EIO);
	unlock_with(rig, 1, 0);
	assert_int_equal(tdb_shelf_empty(rig->shelf), 0);
	assert_int_equal(put(rig, 1, 10), 0);
	must(rig->a, CHECK, 0, 0);
}

static void empties_after_a_killed_client(void **state)
{
	struct rig *rig = *state;
	off_t size;

	open_second_client(rig);
	must(rig->b, STORE, 1000, MIB);
	must(rig->b, LOCK, 1000, 0);
	assert_int_equal(tdb_shelf_empty(rig->shelf), EAGAIN);
	must(rig->b, UNLOCK, 1000, 0);
	tell(rig->a, CHURN, 0, UINT32_MAX);
	run_until(NULL, ask(rig->b, STORED_SIZE, CHURN_KEYS - 1, 0) > 0);
	kill_client(&rig->a);

	size = file_size(rig);
	assert_int_equal(tdb_shelf_empty(rig->shelf), 0);
	assert_int_equal(count_records(rig), 0);
	must(rig->b, CHECK, 0, 0);
	assert_int_equal(put(rig, 1, MIB), 0);
	assert_int_equal(file_size(rig), size);
	must(rig->b, CHECK, 0, 0);
}

static bool disk_is_full;

/* Takes the place of the C library's, which libtdb calls to extend the file. */
int posix_fallocate(int fd, off_t offset, off_t len)
{
	if (disk_is_full) {
		return ENOSPC;
	}
	return fallocate(fd, 0, offset, len) == 0 ? 0 : errno;
}

static void reports_a_lack_of_space(void **state)
{
	struct rig *rig = *state;
	struct error error;
	int written, made;

	assert_int_equal(put(rig, 1, 100), 0);
	disk_is_full = true;
	written = put(rig, 1, MIB);
	disk_is_full = false;
	assert_int_equal(written, ENOSPC);

	signal(SIGXFSZ, SIG_IGN);
	limit_file_size(file_size(rig));
	written = put(rig, 1, MIB);
	limit_file_size(RLIM_INFINITY);
	assert_int_equal(written, EFBIG);
	assert_non_null(strstr(rig->shelf->error.text, strerror(EFBIG)));
	assert_int_equal(value_size(rig, 1), 100);
	must(rig->a, CHECK, 0, 0);

	TALLOC_FREE(rig->shelf);
	limit_file_size(1000);
	made = tdb_shelf_new(rig, &rig->settings, &rig->shelf, &error);
	limit_file_size(RLIM_INFINITY);
	assert_int_equal(made, EFBIG);
	assert_non_null(strstr(error.text, "disk space"));
	assert_int_equal(access(rig->settings.path, F_OK), -1);
}

#define with(kind, f)                                  \
	{                                              \
#f "_" #kind, f, kind, tear_down, NULL \
	}
#define both_ways(f) with(with_mutexes, f), with(with_fcntl, f)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		both_ways(shares_records),
		both_ways(a_later_client_wipes_nothing),
		both_ways(a_leftover_client_keeps_the_old_file),
		both_ways(awaits_a_chain),
		both_ways(outlives_a_holder),
		both_ways(respects_the_all_record_lock),
		both_ways(never_waits_for_the_free_list),
		both_ways(frees_nothing_under_a_traverse),
		both_ways(may_be_freed_while_it_waits),
		both_ways(counts_changes),
		both_ways(reuses_space),
		both_ways(loses_no_update_among_busy_clients),
		both_ways(reports_damage_and_empties_it_away),
		both_ways(empties_after_a_killed_client),
		both_ways(reports_a_lack_of_space),
		both_ways(polls_beyond_the_threads),
		both_ways(may_still_wait_at_exit),
	};

	return unit_main(argc, argv, tests);
}
