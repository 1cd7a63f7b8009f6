/* The guard with real processes. The test is the daemon, or forks one in order to harm it. */
#include <errno.h>
#include <fcntl.h>
#include <gnutls/crypto.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/protocol.h"
#include "common/random.h"
#include "server/membership/child.h"
#include "server/membership/guard/guard.h"
#include "tests/support/processes.h"

#define LONG_MS 600000
#define WORD_SIZE 40

struct rig {
	bool holds; /* An exclusion is not released. */
	char *directory;
	struct timers *timers;
	struct guard_settings settings;
	struct guard *guard;
	pid_t guard_pid;

	struct sockaddr_un socket_name;
	int listener;
	struct ctdb_node_map *nodes; /* This one, a peer and a deleted node. */
	int node_fds[3];

	bool paused, lost;
	unsigned pauses, paused_count, exclusions, killed, words, admitted, refused;
	uint8_t hash[GUARD_HASH_SIZE];
};

struct client {
	pid_t pid;
	int fd;
};

/* What a client does before it connects. */
enum habit {
	LISTENS_TCP = 1 << 0,
	LISTENS_UNIX = 1 << 1,
	OPENS_TDB = 1 << 2,
	LOCKS_CHAIN = 1 << 3,
	LOCKS_OTHER_FILE = 1 << 4,
	HOLDS_MUTEX = 1 << 5,
	HELD_MUTEX = 1 << 6,
	OWN_NETWORK = 1 << 7,
};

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

static void on_admitted(void *arg, int code)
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

static struct rig *rig_without_guard(void **state)
{
	static const struct guard_handlers handlers = { on_paused, on_excluded, on_word, on_lost,
							NULL };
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

static int try_guard(struct rig *rig, struct error *error)
{
	if (rig->timers == NULL) {
		rig->settings.timers = rig->timers = timers_new(rig, tevent_context_init(rig));
	}
	return guard_new(rig, &rig->settings, &rig->guard, error);
}

static void start_guard(struct rig *rig)
{
	struct error error;

	if (try_guard(rig, &error) != 0) {
		fail_msg("%s", error.text);
	}
	guard_set_peers(rig->guard, rig->nodes);
	rig->guard_pid = child_named(getpid(), "ctdbd-guard");
	assert_true(rig->guard_pid > 0);
}

static struct rig *rig_new(void **state)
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

static struct client connect_client(struct rig *rig, unsigned habits)
{
	pid_t pid = start_client(rig, habits);

	return (struct client){ .pid = pid, .fd = accept(rig->listener, NULL, NULL) };
}

static int ask_admission(struct rig *rig, struct client client)
{
	return guard_admit(rig->guard, rig, client.fd, client.pid, on_admitted, rig);
}

/* Also shows that the guard has dealt with all earlier orders. */
static struct client admit(struct rig *rig, struct client client)
{
	unsigned before = rig->admitted;

	assert_int_equal(ask_admission(rig, client), 0);
	run_until(rig->timers, rig->admitted > before);
	return client;
}

static pid_t guarded_client(struct rig *rig, unsigned habits)
{
	return admit(rig, connect_client(rig, habits)).pid;
}

static void stop(pid_t pid)
{
	kill(pid, SIGSTOP);
	run_until(NULL, state_of(pid) == 'T');
}

struct daemon_notes {
	uint8_t hash[GUARD_HASH_SIZE];
	volatile bool ready, lost;
	volatile unsigned rounds;
	pid_t pid, guard_pid, client;
};

/* A daemon in a process of its own, with one client and a lease. */
static struct daemon_notes *fork_daemon(struct rig *rig, uint64_t lease_ms)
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
	memcpy(notes->hash, guard_hash(rig->guard), GUARD_HASH_SIZE);
	notes->pid = getpid();
	notes->guard_pid = rig->guard_pid;
	notes->client = client;
	for (notes->ready = true;; notes->rounds++) {
		run_briefly(rig->timers);
		notes->lost = rig->lost;
	}
}

static void expect_word(struct rig *rig, const uint8_t *expected_hash)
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

static void a_lease_that_runs_out_stops_and_a_new_one_continues(void **state)
{
	struct rig *rig = rig_new(state);
	pid_t first = guarded_client(rig, 0), second;
	uint64_t end_ms;

	run_until(rig->timers, state_of(first) == 'S');
	end_ms = clock_now_ms() + 100;
	guard_lease(rig->guard, end_ms);
	run_until(rig->timers, rig->paused);
	assert_true(clock_now_ms() >= end_ms);
	assert_int_equal(rig->paused_count, 1);
	second = guarded_client(rig, 0);
	run_until(rig->timers, state_of(first) == 'T' && state_of(second) == 'T');

	guard_lease(rig->guard, end_ms);
	guarded_client(rig, 0);
	assert_int_equal(state_of(first), 'T');

	guard_lease(rig->guard, clock_now_ms() + LONG_MS);
	run_until(rig->timers, !rig->paused && state_of(first) == 'S' && state_of(second) == 'S');
	assert_int_equal(rig->paused_count, 3);
	assert_int_equal(rig->pauses, 1);
}

static void a_waiting_renewal_is_read_before_an_expiry_counts(void **state)
{
	struct rig *rig = rig_new(state);
	struct client client = connect_client(rig, 0);
	uint64_t end_ms = clock_now_ms() + 1000;

	guard_lease(rig->guard, end_ms);
	admit(rig, client);
	stop(rig->guard_pid);
	run_until(NULL, clock_now_ms() > end_ms + 10);
	guard_lease(rig->guard, end_ms + 1);
	guard_lease(rig->guard, end_ms + LONG_MS);
	kill(rig->guard_pid, SIGCONT);
	admit(rig, admit(rig, client));
	assert_int_equal(rig->pauses, 0);
}

static void a_process_has_one_entry_until_it_ends(void **state)
{
	struct rig *rig = rig_new(state);
	unsigned before = descriptors_of(rig->guard_pid);
	struct client client = admit(rig, admit(rig, connect_client(rig, 0)));

	assert_int_equal(descriptors_of(rig->guard_pid), before + 1);
	kill(client.pid, SIGKILL);
	run_until(rig->timers, descriptors_of(rig->guard_pid) == before);
	guard_lease(rig->guard, 0);
	run_until(rig->timers, rig->paused);
	assert_int_equal(rig->paused_count, 0);
}

static void a_burst_outlasts_a_full_socket(void **state)
{
	struct rig *rig = rig_new(state);
	struct client clients[1100];
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		clients[i] = connect_client(rig, 0);
	}
	stop(rig->guard_pid);
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		assert_int_equal(ask_admission(rig, clients[i]), 0);
	}
	guard_exclude(rig->guard);
	kill(rig->guard_pid, SIGCONT);
	run_until(rig->timers, rig->exclusions == 1);
	assert_int_equal(rig->admitted, ARRAY_SIZE(clients));
	assert_int_equal(rig->killed, ARRAY_SIZE(clients));
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		assert_int_equal(waitpid(clients[i].pid, NULL, WNOHANG), clients[i].pid);
	}
}

static void some_pids_are_never_admitted(void **state)
{
	struct rig *rig = rig_new(state);
	struct client client = connect_client(rig, 0), other = connect_client(rig, 0);
	const pid_t pids[] = { -1, 0, 1, getpid(), rig->guard_pid };

	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		assert_int_equal(ask_admission(rig, (struct client){ pids[i], client.fd }), EPERM);
	}
	assert_int_equal(ask_admission(rig, (struct client){ other.pid, client.fd }), EINVAL);
}

static void freeing_the_owner_cancels_only_the_answer(void **state)
{
	struct rig *rig = rig_new(state);
	struct client client = connect_client(rig, 0);
	TALLOC_CTX *owner = talloc_new(rig);

	assert_int_equal(guard_admit(rig->guard, owner, client.fd, client.pid, on_admitted, rig),
			 0);
	talloc_free(owner);
	close(client.fd);
	guarded_client(rig, 0);
	guard_exclude(rig->guard);
	run_until(rig->timers, rig->exclusions == 1);
	assert_int_equal(rig->admitted, 1);
	assert_true(has_ended(client.pid));
}

static void exclusion_spares_only_listeners_without_a_lock(void **state)
{
	static const struct {
		unsigned habits;
		bool spared;
	} cases[] = {
		{ LISTENS_TCP, true },
		{ LISTENS_UNIX, true },
		{ LISTENS_UNIX | OWN_NETWORK, true },
		{ LISTENS_TCP | OPENS_TDB | LOCKS_OTHER_FILE, true },
		{ LISTENS_TCP | OPENS_TDB | HELD_MUTEX, true },
		{ 0, false },
		{ OPENS_TDB, false },
		{ LISTENS_TCP | OPENS_TDB | LOCKS_CHAIN, false },
		{ LISTENS_TCP | OPENS_TDB | HOLDS_MUTEX, false },
	};
	struct rig *rig = rig_new(state);
	pid_t pids[ARRAY_SIZE(cases)];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		pids[i] = guarded_client(rig, cases[i].habits);
	}
	guard_lease(rig->guard, clock_now_ms() + LONG_MS);
	rig->holds = true;
	guard_exclude(rig->guard);
	run_until(rig->timers, rig->exclusions == 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		if (cases[i].spared ? state_of(pids[i]) != 'T' : !has_ended(pids[i])) {
			fail_msg("client %zu is in state %c", i, state_of(pids[i]));
		}
	}
	assert_int_equal(rig->killed, 4);
	guard_release(rig->guard);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		run_until(rig->timers, !cases[i].spared || state_of(pids[i]) == 'S');
	}

	guard_lease(rig->guard, 0);
	run_until(rig->timers, rig->paused && state_of(pids[0]) == 'T');
	assert_int_equal(rig->paused_count, 5);
}

static void exclusion_ends_a_pause_and_answers_every_call(void **state)
{
	struct rig *rig = rig_new(state);
	pid_t listener = guarded_client(rig, LISTENS_TCP);

	guarded_client(rig, 0);
	guard_lease(rig->guard, 0);
	run_until(rig->timers, rig->paused);
	guard_exclude(rig->guard);
	guard_exclude(rig->guard);
	run_until(rig->timers, rig->exclusions == 2 && state_of(listener) == 'S');
	assert_int_equal(rig->killed, 1);

	guard_exclude(rig->guard);
	guard_lease(rig->guard, 0);
	run_until(rig->timers, rig->exclusions == 3 && rig->pauses == 2);
	assert_int_equal(state_of(listener), 'T');
}

static void a_crash_kills_the_clients_and_then_gives_the_word(void **state)
{
	struct rig *rig = rig_without_guard(state);
	const struct daemon_notes *daemon = fork_daemon(rig, LONG_MS);
	uint64_t crash_ns;

	kill(daemon->guard_pid, SIGTERM);
	kill(daemon->guard_pid, SIGINT);
	kill(daemon->guard_pid, SIGHUP);
	assert_false(wait_readable(rig->node_fds[1], 0));
	crash_ns = clock_now_ns();
	kill(daemon->pid, SIGKILL);
	expect_word(rig, daemon->hash);
	print_message("crash to word: %.2f ms\n", (double)(clock_now_ns() - crash_ns) / 1e6);
	assert_true(has_ended(daemon->client));
	expect_word(rig, daemon->hash);
	run_until(NULL, has_ended(daemon->guard_pid));
	assert_false(wait_readable(rig->node_fds[2], 0));
}

static void a_hung_daemon_is_fenced_and_does_not_blame_the_guard(void **state)
{
	struct rig *rig = rig_without_guard(state);
	const struct daemon_notes *daemon = fork_daemon(rig, 1000);
	uint64_t past_all_patience_ms = clock_now_ms() + 6500;
	unsigned rounds;

	stop(daemon->pid);
	run_until(NULL, state_of(daemon->client) == 'T');
	run_until(NULL, clock_now_ms() > past_all_patience_ms);
	rounds = daemon->rounds;
	kill(daemon->pid, SIGCONT);
	run_until(NULL, daemon->rounds > rounds + 50);
	assert_false(daemon->lost);
	assert_false(wait_readable(rig->node_fds[1], 0));
	kill(daemon->pid, SIGKILL);
	expect_word(rig, daemon->hash);
}

static void freeing_counts_as_the_end(void **state)
{
	struct rig *rig = rig_new(state);
	pid_t client = guarded_client(rig, LISTENS_TCP);
	uint8_t hash[GUARD_HASH_SIZE];

	memcpy(hash, guard_hash(rig->guard), sizeof(hash));
	TALLOC_FREE(rig->guard);
	assert_true(has_ended(client));
	assert_int_equal(state_of(rig->guard_pid), 0);
	expect_word(rig, hash);
	start_guard(rig);
	assert_memory_not_equal(hash, guard_hash(rig->guard), sizeof(hash));
}

static void a_new_guard_waits_for_the_last(void **state)
{
	struct rig *rig = rig_without_guard(state);
	const struct daemon_notes *daemon = fork_daemon(rig, LONG_MS);
	struct error error;
	int ret;

	stop(daemon->guard_pid);
	kill(daemon->pid, SIGKILL);
	waitpid(daemon->pid, NULL, 0);
	ret = try_guard(rig, &error);
	kill(daemon->guard_pid, SIGCONT);
	assert_int_equal(ret, EBUSY);
	assert_non_null(strstr(error.text, "guard.lock"));
	start_guard(rig);
	assert_true(has_ended(daemon->client));
}

static void words_are_told_from_junk(void **state)
{
	struct rig *rig = rig_new(state);
	const union address *to = &rig->settings.address;
	const size_t wrong_sizes[] = { 0, 1, WORD_SIZE - 1, WORD_SIZE + 1, 9000 };
	uint8_t word[9000] = "FERRYWD\1", hash[GUARD_HASH_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(wrong_sizes); i++) {
		sendto(rig->node_fds[1], word, wrong_sizes[i], 0, &to->any, address_size(to));
	}
	sendto(rig->node_fds[1], word + 1, WORD_SIZE, 0, &to->any, address_size(to));
	word[7] = 2;
	sendto(rig->node_fds[1], word, WORD_SIZE, 0, &to->any, address_size(to));
	word[7] = 1;
	word[20] = 42;
	sendto(rig->node_fds[1], word, WORD_SIZE, 0, &to->any, address_size(to));
	run_until(rig->timers, rig->words > 0);
	gnutls_hash_fast(GNUTLS_DIG_SHA256, word + 8, 32, hash);
	assert_memory_equal(rig->hash, hash, sizeof(hash));
}

static void expect_loss_after(void **state, int signal_number)
{
	struct rig *rig = rig_new(state);
	pid_t client = guarded_client(rig, LISTENS_TCP);
	struct client late = connect_client(rig, 0);

	stop(rig->guard_pid);
	assert_int_equal(ask_admission(rig, late), 0);
	kill(rig->guard_pid, signal_number);
	run_until(rig->timers, rig->lost);
	assert_true(has_ended(client) && has_ended(late.pid));
	assert_int_equal(rig->refused, 1);
	assert_int_equal(ask_admission(rig, connect_client(rig, 0)), EPIPE);
	guard_lease(rig->guard, 0);
	run_until(rig->timers, state_of(rig->guard_pid) == 0);
}

static void a_dead_guard_is_stood_in_for(void **state)
{
	expect_loss_after(state, SIGKILL);
}

static void a_stopped_guard_is_stood_in_for(void **state)
{
	expect_loss_after(state, SIGSTOP);
}

static void the_guard_inherits_real_time_but_no_descriptor(void **state)
{
	struct sched_param param = { .sched_priority = 1 };
	struct rig *rig = rig_without_guard(state);
	bool realtime = sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &param) == 0;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	start_guard(rig);
	sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){ 0 });
	close(ends[1]);
	assert_true(wait_readable(ends[0], 0));
	assert_int_equal(sched_getscheduler(rig->guard_pid) & ~SCHED_RESET_ON_FORK,
			 realtime ? SCHED_FIFO : SCHED_OTHER);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(a_lease_that_runs_out_stops_and_a_new_one_continues),
		unit_case(a_waiting_renewal_is_read_before_an_expiry_counts),
		unit_case(a_process_has_one_entry_until_it_ends),
		unit_case(a_burst_outlasts_a_full_socket),
		unit_case(some_pids_are_never_admitted),
		unit_case(freeing_the_owner_cancels_only_the_answer),
		unit_case(exclusion_spares_only_listeners_without_a_lock),
		unit_case(exclusion_ends_a_pause_and_answers_every_call),
		unit_case(a_crash_kills_the_clients_and_then_gives_the_word),
		unit_case(a_hung_daemon_is_fenced_and_does_not_blame_the_guard),
		unit_case(freeing_counts_as_the_end),
		unit_case(a_new_guard_waits_for_the_last),
		unit_case(words_are_told_from_junk),
		unit_case(a_dead_guard_is_stood_in_for),
		unit_case(a_stopped_guard_is_stood_in_for),
		unit_case(the_guard_inherits_real_time_but_no_descriptor),
	};
	int status;

	if (child_main(argc, (const char *const *)argv, &status)) {
		return status;
	}
	return unit_main(argc, argv, tests);
}
