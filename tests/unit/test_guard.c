/* What the guard does to processes. */
#include <errno.h>
#include <gnutls/crypto.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/guard_rig.h"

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
