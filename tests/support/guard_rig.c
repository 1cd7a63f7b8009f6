#include "tests/support/guard_rig.h"

#include <fcntl.h>
#include <gnutls/crypto.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/protocol.h"
#include "common/random.h"

static void on_paused(void *arg, bool paused, unsigned process_count)
{
	struct rig *rig = arg;

	rig->paused = paused;
	rig->pauses += paused;
	rig->paused_count = process_count;
}

static void on_excluded(void *arg, unsigned killed_count)
{
	struct rig *rig = arg;

	rig->exclusions++;
	rig->killed += killed_count;
	if (!rig->holds) {
		guard_release(rig->guard);
	}
}

static void on_word(void *arg, const uint8_t hash[GUARD_HASH_SIZE])
{
	struct rig *rig = arg;

	rig->words++;
	memcpy(rig->hash, hash, GUARD_HASH_SIZE);
}

static void on_lost(void *arg, UNUSED const char *reason)
{
	((struct rig *)arg)->lost = true;
}

static void on_withdrawn(void *arg)
{
	struct rig *rig = arg;

	rig->withdrawals = guard_withdrawals(rig->guard);
}

void on_admitted(void *arg, int code)
{
	struct rig *rig = arg;

	rig->admitted += code == 0;
	rig->refused += code != 0;
}

static void make_nodes(struct rig *rig)
{
	uint32_t network = 0x7F800000 | (random_id() & 0x7FFF00);

	rig->nodes = node_map_new(rig, 3);
	rig->nodes->nodes[2].flags = CTDB_NODE_DELETED;
	for (unsigned pnn = 0; pnn < 3; pnn++) {
		struct sockaddr_in *v4 = &rig->nodes->nodes[pnn].address.v4;

		v4->sin_family = AF_INET;
		v4->sin_addr.s_addr = htonl(network + 1 + pnn);
		v4->sin_port = htons(CTDB_PORT);
		if (pnn > 0) {
			rig->node_fds[pnn] = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
			assert_int_equal(bind(rig->node_fds[pnn], v4, sizeof(*v4)), 0);
		}
	}
}

struct rig *rig_without_guard(void **state)
{
	static const struct guard_handlers handlers = { on_paused, on_excluded, on_word, on_lost,
							on_withdrawn };
	struct rig *rig = talloc_zero(*state, struct rig);

	rig->directory = scratch_directory(rig);
	make_nodes(rig);
	rig->settings = (struct guard_settings){
		.run_directory = rig->directory,
		.address = rig->nodes->nodes[0].address,
		.handlers = &handlers,
		.arg = rig,
	};
	rig->socket_name.sun_family = AF_UNIX;
	sprintf(rig->socket_name.sun_path, "%s/socket", rig->directory);
	rig->listener = socket(AF_UNIX, SOCK_STREAM, 0);
	assert_int_equal(bind(rig->listener, &rig->socket_name, sizeof(rig->socket_name)), 0);
	assert_int_equal(listen(rig->listener, 8), 0);
	return rig;
}

int try_guard(struct rig *rig, struct error *error)
{
	if (rig->timers == NULL) {
		rig->settings.timers = rig->timers = timers_new(rig, tevent_context_init(rig));
	}
	return guard_new(rig, &rig->settings, &rig->guard, error);
}

void start_guard(struct rig *rig)
{
	struct error error;

	if (try_guard(rig, &error) != 0) {
		fail_msg("%s", error.text);
	}
	guard_set_peers(rig->guard, rig->nodes);
	rig->guard_pid = child_named(getpid(), "ctdbd-guard");
	assert_true(rig->guard_pid > 0);
}

struct rig *rig_new(void **state)
{
	struct rig *rig = rig_without_guard(state);

	start_guard(rig);
	return rig;
}

static void lock_byte(const struct rig *rig, const char *name, short type, off_t offset)
{
	const struct flock lock = { .l_type = type, .l_start = offset, .l_len = 1 };
	char path[128];

	sprintf(path, "%s/%d-%s", rig->directory, getpid(), name);
	assert_int_equal(fcntl(open(path, O_RDWR | O_CREAT, 0600), F_SETLK, &lock), 0);
}

static pthread_barrier_t mutex_used;

static void *use_mutex(void *keep)
{
	static pthread_mutex_t mutex;
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&mutex, &attributes);
	pthread_mutex_lock(&mutex);
	if (keep == NULL) {
		pthread_mutex_unlock(&mutex);
	}
	pthread_barrier_wait(&mutex_used);
	pause();
	return NULL;
}

static void listen_on(const void *address, socklen_t size)
{
	int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);

	assert_int_equal(bind(fd, address, size) | listen(fd, 1), 0);
}

static void take_up(struct rig *rig, unsigned habits)
{
	const union address any_port = address_with_port(&rig->settings.address, 0);
	const sa_family_t any_name = AF_UNIX;
	pthread_t thread;

	/* Where that is not allowed, this is one more ordinary client. */
	if (habits & OWN_NETWORK) {
		unshare(CLONE_NEWNET);
	}
	if (habits & LISTENS_TCP) {
		listen_on(&any_port, address_size(&any_port));
	}
	if (habits & LISTENS_UNIX) {
		listen_on(&any_name, sizeof(any_name));
	}
	if (habits & OPENS_TDB) {
		lock_byte(rig, "locking.tdb.0", F_RDLCK, 4);
	}
	if (habits & LOCKS_CHAIN) {
		lock_byte(rig, "locking.tdb.0", F_RDLCK, 168);
	}
	if (habits & LOCKS_OTHER_FILE) {
		lock_byte(rig, "smbd.pid", F_WRLCK, 0);
	}
	if (habits & (HOLDS_MUTEX | HELD_MUTEX)) {
		pthread_barrier_init(&mutex_used, NULL, 2);
		pthread_create(&thread, NULL, use_mutex, habits & HOLDS_MUTEX ? rig : NULL);
		pthread_barrier_wait(&mutex_used);
	}
}

/* Its connection waits to be accepted. */
static pid_t start_client(struct rig *rig, unsigned habits)
{
	pid_t pid = fork_bare(0);

	if (pid == 0) {
		take_up(rig, habits);
		if (connect(socket(AF_UNIX, SOCK_STREAM, 0), &rig->socket_name,
			    sizeof(rig->socket_name)) == 0) {
			pause();
		}
		_exit(1);
	}
	return pid;
}

struct client connect_client(struct rig *rig, unsigned habits)
{
	pid_t pid = start_client(rig, habits);

	return (struct client){ .pid = pid, .fd = accept(rig->listener, NULL, NULL) };
}

int ask_admission(struct rig *rig, struct client client)
{
	return guard_admit(rig->guard, rig, client.fd, client.pid, on_admitted, rig);
}

struct client admit(struct rig *rig, struct client client)
{
	unsigned before = rig->admitted;

	assert_int_equal(ask_admission(rig, client), 0);
	run_until(rig->timers, rig->admitted > before);
	return client;
}

pid_t guarded_client(struct rig *rig, unsigned habits)
{
	return admit(rig, connect_client(rig, habits)).pid;
}

void stop(pid_t pid)
{
	kill(pid, SIGSTOP);
	run_until(NULL, state_of(pid) == 'T');
}

struct daemon_notes *fork_daemon(struct rig *rig, uint64_t lease_ms)
{
	struct daemon_notes *notes = mmap(NULL, sizeof(*notes), PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t client = start_client(rig, LISTENS_TCP), pid = fork_bare(rig->listener);

	if (pid != 0) {
		run_until(NULL, notes->ready);
		return notes;
	}
	start_guard(rig);
	admit(rig, (struct client){ .pid = client, .fd = accept(rig->listener, NULL, NULL) });
	guard_lease(rig->guard, clock_now_ms() + lease_ms);
	if (rig->daemon_begins != NULL) {
		rig->daemon_begins(rig);
	}
	memcpy(notes->hash, guard_hash(rig->guard), GUARD_HASH_SIZE);
	notes->pid = getpid();
	notes->guard_pid = rig->guard_pid;
	notes->client = client;
	for (notes->ready = true;; notes->rounds++) {
		run_briefly(rig->timers);
		notes->lost = rig->lost;
	}
}

void expect_word(struct rig *rig, const uint8_t *expected_hash)
{
	uint8_t word[WORD_SIZE + 1], hash[GUARD_HASH_SIZE];
	union address from;
	socklen_t size = sizeof(from);

	assert_true(wait_readable(rig->node_fds[1], 60000));
	assert_int_equal(recvfrom(rig->node_fds[1], word, sizeof(word), 0, &from.any, &size),
			 WORD_SIZE);
	assert_true(address_same_host(&from, &rig->settings.address));
	assert_memory_equal(word, "FERRYWD\1", 8);
	gnutls_hash_fast(GNUTLS_DIG_SHA256, word + 8, 32, hash);
	assert_memory_equal(hash, expected_hash, sizeof(hash));
}
