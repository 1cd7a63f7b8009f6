/* What the guard does to public addresses. Each case has a network namespace of its own. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/public_addresses.h"
#include "server/membership/guard/kernel.h"
#include "tests/support/guard_rig.h"

#define PUBLIC "10.1.0.1"
#define PUBLIC_V6 "fd00::1"
#define NEIGHBOUR "10.1.0.2"

/* For what must not happen: long enough for several sweeps. */
#define WATCH_MS 100

static void ip(const char *commands)
{
	FILE *input = popen("ip -batch -", "we"); /* NOLINT(cert-env33-c) */

	assert_non_null(input);
	fprintf(input, "%s\n", commands);
	assert_int_equal(pclose(input), 0);
}

static union address parsed(const char *text)
{
	union address address;

	assert_int_equal(address_parse(text, 0, &address), 0);
	return address;
}

static bool is_up(const char *text)
{
	union address address = parsed(text);

	return address_is_local(&address);
}

static void add_public(void)
{
	ip("address replace " PUBLIC "/24 dev one\n"
	   "address replace " PUBLIC_V6 "/64 dev one nodad");
}

static bool public_is_gone(void)
{
	return !is_up(PUBLIC) && !is_up(PUBLIC_V6);
}

/* PUBLIC is the primary address of its subnet, and secondaries are not promoted. */
static void enter_network(void)
{
	static const char *const ifaces[] = { "all", "default" };

	if (unshare(CLONE_NEWNET) != 0) {
		skip();
	}
	for (size_t i = 0; i < ARRAY_SIZE(ifaces); i++) {
		char path[64];
		int fd;

		sprintf(path, "/proc/sys/net/ipv4/conf/%s/promote_secondaries", ifaces[i]);
		fd = open(path, O_WRONLY);
		assert_int_equal(write(fd, "0", 1), 1);
		close(fd);
	}
	ip("link add one type veth peer name two\n"
	   "link set lo up\nlink set one up\nlink set two up");
	add_public();
	ip("address add " NEIGHBOUR "/24 dev one");
}

static void claim(struct rig *rig, const char *text, bool claimed)
{
	union address address = parsed(text);

	guard_claim(rig->guard, &address, claimed);
}

static void claim_public(struct rig *rig)
{
	claim(rig, PUBLIC_V6, true);
	claim(rig, PUBLIC, true);
}

static void renew(struct rig *rig)
{
	guard_lease(rig->guard, clock_now_ms() + LONG_MS);
}

static struct rig *hosting_rig(void **state)
{
	struct rig *rig;

	enter_network();
	rig = rig_new(state);
	claim_public(rig);
	renew(rig);
	return rig;
}

static void pause_and_resume(struct rig *rig)
{
	guard_lease(rig->guard, 0);
	run_until(rig->timers, rig->paused);
	renew(rig);
	run_until(rig->timers, !rig->paused);
}

static void watch(struct timers *timers)
{
	uint64_t until_ms = clock_now_ms() + WATCH_MS;

	run_until(timers, clock_now_ms() > until_ms);
}

/* Its processes are children of the test, so only the guard can end them. */
struct script {
	pid_t shell, helper;
};

static pid_t join_group(pid_t group)
{
	pid_t pid = fork_bare(0);

	if (pid == 0) {
		pause();
		_exit(1);
	}
	assert_int_equal(setpgid(pid, group), 0);
	return pid;
}

static struct script start_script(void)
{
	pid_t shell = join_group(0);

	return (struct script){ shell, join_group(shell) };
}

/* Killed, its helper lingers until let_go(), as one does that is in the midst of a system call. */
static struct script start_slow_script(void)
{
	struct script script = start_script();

	assert_int_equal(syscall(SYS_ptrace, PTRACE_SEIZE, script.helper, 0, PTRACE_O_TRACEEXIT),
			 0);
	return script;
}

static void await_kill(struct script script)
{
	run_until(NULL, has_ended(script.shell) && state_of(script.helper) == 't');
}

/* The helper's last act is to add the addresses. Nobody reaps it. */
static void let_go(struct script script)
{
	add_public();
	assert_int_equal(ptrace(PTRACE_DETACH, script.helper, NULL, NULL), 0);
}

/* Returns the script's end of the gate. */
static int launch(struct rig *rig, struct script script)
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(guard_launch(rig->guard, script.shell, ends[1]), 0);
	close(ends[1]);
	return ends[0];
}

static bool opens(int gate)
{
	char line[2];
	ssize_t size;

	assert_true(wait_readable(gate, 60000));
	size = read(gate, line, sizeof(line));
	close(gate);
	return size == 1 && line[0] == '\n';
}

static void claim_and_launch(struct rig *rig)
{
	claim_public(rig);
	assert_true(opens(launch(rig, *(struct script *)rig->arg)));
}

static const struct daemon_notes *fork_taking_daemon(struct rig *rig, struct script *script,
						     uint64_t lease_ms)
{
	*script = start_slow_script();
	rig->daemon_begins = claim_and_launch;
	rig->arg = script;
	return fork_daemon(rig, lease_ms);
}

static void the_kernel_is_read_and_only_what_is_named_goes(void **state)
{
	static const char *const kept[] = { NEIGHBOUR, "10.3.0.2", "127.0.0.1", "fd00::2" };
	const union address named[] = { parsed(PUBLIC),	    parsed("10.2.0.1"), parsed("10.3.0.1"),
					parsed("10.3.0.3"), parsed(PUBLIC_V6),	parsed("fd01::1") };
	union address *before, *after;
	struct error error;

	enter_network();
	ip("address add " PUBLIC "/16 dev one\n"
	   "address add " PUBLIC "/32 dev two\n"
	   "address add 10.3.0.1 peer 10.3.0.9 dev two\n"
	   "address add 10.3.0.2 peer 10.3.0.3 dev two\n"
	   "address add fd00::2/64 dev one\n"
	   "address add " PUBLIC_V6 "/48 dev two\n"
	   "address add fd01::1 peer fd01::9 dev two");
	assert_int_equal(kernel_addresses(*state, &before, &error), 0);
	assert_int_equal(kernel_withdraw(named, ARRAY_SIZE(named), &error), 0);
	assert_int_equal(kernel_addresses(*state, &after, &error), 0);
	for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
		assert_int_equal(kernel_addresses_include(before, &named[i]), i != 1 && i != 3);
		assert_false(kernel_addresses_include(after, &named[i]));
		assert_false(address_is_local(&named[i]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
		union address address = parsed(kept[i]);

		assert_true(kernel_addresses_include(after, &address));
	}
}

static void each_pause_withdraws_what_is_claimed_then(void **state)
{
	struct rig *rig = hosting_rig(state);

	claim(rig, NEIGHBOUR, true);
	claim(rig, NEIGHBOUR, true);
	claim(rig, NEIGHBOUR, false);
	guarded_client(rig, 0);
	assert_true(is_up(PUBLIC) && is_up(PUBLIC_V6));
	pause_and_resume(rig);
	assert_true(public_is_gone() && is_up(NEIGHBOUR));
	assert_true(rig->withdrawals > 0);

	add_public();
	claim(rig, PUBLIC_V6, false);
	pause_and_resume(rig);
	assert_true(!is_up(PUBLIC) && is_up(PUBLIC_V6));
}

static void an_exclusion_withdraws_first_and_ends_after_the_script(void **state)
{
	struct rig *rig = hosting_rig(state);
	struct script script = start_slow_script();

	assert_true(opens(launch(rig, script)));
	guard_exclude(rig->guard);
	await_kill(script);
	run_until(rig->timers, rig->withdrawals > 0);
	assert_true(public_is_gone());
	watch(rig->timers);
	assert_int_equal(rig->exclusions, 0);
	let_go(script);
	run_until(rig->timers, rig->exclusions == 1);
	assert_true(public_is_gone());
}

static void after_a_crash_the_word_waits_for_the_script(void **state)
{
	const struct daemon_notes *daemon;
	struct script script;
	struct rig *rig;

	enter_network();
	rig = rig_without_guard(state);
	daemon = fork_taking_daemon(rig, &script, LONG_MS);
	kill(daemon->pid, SIGKILL);
	await_kill(script);
	run_until(NULL, public_is_gone());
	assert_false(wait_readable(rig->node_fds[1], WATCH_MS));
	let_go(script);
	expect_word(rig, daemon->hash);
	assert_true(public_is_gone() && is_up(NEIGHBOUR));
}

static void a_hung_daemon_loses_its_addresses_and_its_script(void **state)
{
	const struct daemon_notes *daemon;
	struct script script;
	struct rig *rig;

	enter_network();
	rig = rig_without_guard(state);
	daemon = fork_taking_daemon(rig, &script, 1500);
	stop(daemon->pid);
	await_kill(script);
	run_until(NULL, public_is_gone());
	let_go(script);
	run_until(NULL, public_is_gone());
	kill(daemon->pid, SIGKILL);
	expect_word(rig, daemon->hash);
}

static void a_script_that_the_daemon_has_killed_is_waited_for_too(void **state)
{
	struct rig *rig = hosting_rig(state);
	struct script script = start_slow_script();

	assert_true(opens(launch(rig, script)));
	killpg(script.shell, SIGKILL);
	await_kill(script);
	guard_land(rig->guard);
	guard_exclude(rig->guard);
	watch(rig->timers);
	let_go(script);
	run_until(rig->timers, rig->exclusions == 1);
	assert_true(public_is_gone());
}

static void what_a_finished_script_has_started_lives_on(void **state)
{
	struct rig *rig = rig_new(state);
	struct script script = start_script();

	renew(rig);
	assert_true(opens(launch(rig, script)));
	kill(script.shell, SIGKILL);
	guard_land(rig->guard);
	assert_int_equal(guard_withdrawals(rig->guard), 0);
	guard_exclude(rig->guard);
	run_until(rig->timers, rig->exclusions == 1);
	assert_false(has_ended(script.helper));
}

/* Without the event loop, so that no report is read. */
static void expect_refusal(struct rig *rig)
{
	uint64_t before = guard_withdrawals(rig->guard);

	assert_false(opens(launch(rig, start_script())));
	guard_land(rig->guard);
	assert_true(guard_withdrawals(rig->guard) > before);
}

static void a_script_runs_only_under_a_lease_and_with_no_withdrawal_unseen(void **state)
{
	struct rig *rig = rig_new(state);
	pid_t client = guarded_client(rig, 0);

	expect_refusal(rig);
	guard_lease(rig->guard, 0);
	run_until(rig->timers, rig->paused);
	expect_refusal(rig);

	renew(rig);
	run_until(NULL, state_of(client) == 'S');
	guard_lease(rig->guard, 0);
	run_until(NULL, state_of(client) == 'T');
	renew(rig);
	run_until(NULL, state_of(client) == 'S');
	expect_refusal(rig);

	assert_true(opens(launch(rig, start_script())));
	guard_land(rig->guard);
	guard_exclude(rig->guard);
	expect_refusal(rig);
}

static void an_unfinished_withdrawal_spares_what_is_taken_anew(void **state)
{
	struct rig *rig = hosting_rig(state);
	struct script script = start_slow_script();

	assert_true(opens(launch(rig, script)));
	pause_and_resume(rig);
	await_kill(script);
	guard_land(rig->guard);
	assert_true(opens(launch(rig, start_script())));
	let_go(script);
	watch(rig->timers);
	assert_true(is_up(PUBLIC) && is_up(PUBLIC_V6));
}

static void the_daemon_withdraws_for_a_guard_that_is_late(void **state)
{
	struct rig *rig = hosting_rig(state);
	struct script script = start_slow_script();

	assert_true(opens(launch(rig, script)));
	stop(rig->guard_pid);
	guard_lease(rig->guard, 0);
	run_until(rig->timers, rig->withdrawals > 0);
	assert_true(public_is_gone());
	await_kill(script);
	let_go(script);
	run_until(rig->timers, public_is_gone());
	assert_false(rig->lost);
	kill(rig->guard_pid, SIGCONT);
}

static void the_daemon_withdraws_for_a_guard_that_is_lost(void **state)
{
	struct rig *rig = hosting_rig(state);
	struct script script = start_script();

	assert_true(opens(launch(rig, script)));
	kill(rig->guard_pid, SIGKILL);
	run_until(rig->timers, rig->lost);
	assert_true(rig->withdrawals > 0);
	assert_true(public_is_gone() && has_ended(script.helper));
	guard_land(rig->guard);
	assert_int_equal(guard_launch(rig->guard, script.shell, STDIN_FILENO), EPIPE);

	claim(rig, NEIGHBOUR, true);
	TALLOC_FREE(rig->guard);
	assert_false(is_up(NEIGHBOUR));
}

static void claim_while_paused(struct rig *rig)
{
	run_until(rig->timers, rig->paused);
	claim_public(rig);
}

static void a_claim_in_a_pause_is_withdrawn_at_the_end(void **state)
{
	const struct daemon_notes *daemon;
	struct rig *rig;

	enter_network();
	rig = rig_without_guard(state);
	rig->daemon_begins = claim_while_paused;
	daemon = fork_daemon(rig, 0);
	kill(daemon->pid, SIGKILL);
	expect_word(rig, daemon->hash);
	assert_true(public_is_gone());
}

static void an_address_that_cannot_be_removed_holds_back_the_word(void **state)
{
	const union address both[] = { parsed(PUBLIC), parsed(PUBLIC_V6) };
	const struct daemon_notes *daemon;
	struct error error;
	struct rig *rig;

	enter_network();
	rig = rig_without_guard(state);
	/* The test keeps the privilege, but no program that it starts gets it. */
	assert_int_equal(prctl(PR_CAPBSET_DROP, CAP_NET_ADMIN), 0);
	rig->daemon_begins = claim_public;
	daemon = fork_daemon(rig, LONG_MS);
	kill(daemon->pid, SIGKILL);
	run_until(NULL, has_ended(daemon->client));
	watch(NULL);
	assert_true(is_up(PUBLIC) && !wait_readable(rig->node_fds[1], 0));

	/* Claims that are not in the kernel need no privilege. */
	assert_int_equal(kernel_withdraw(both, ARRAY_SIZE(both), &error), 0);
	expect_word(rig, daemon->hash);
}

static void a_refusal_names_the_address(void **state)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct had[2], none[2];
	const union address address = parsed(PUBLIC);
	struct error *error = talloc(*state, struct error);

	enter_network();
	assert_int_equal(syscall(SYS_capget, &header, had), 0);
	memcpy(none, had, sizeof(none));
	none[0].effective = 0;
	assert_int_equal(syscall(SYS_capset, &header, none), 0);
	assert_int_equal(kernel_withdraw(&address, 1, error), EPERM);
	assert_int_equal(syscall(SYS_capset, &header, had), 0);
	assert_string_equal(error->text,
			    "cannot remove the address " PUBLIC ": Operation not permitted");
}

/* Neighbouring numbers are far apart in the order of addresses. */
static union address numbered(unsigned number)
{
	union address address = parsed("10.8.0.0");

	address.v4.sin_addr.s_addr |= htonl(number * 7919 % 65536);
	return address;
}

static void claim_numbers(struct rig *rig, unsigned from, unsigned to, bool claimed)
{
	for (unsigned number = from; number < to; number++) {
		union address address = numbered(number);

		guard_claim(rig->guard, &address, claimed);
	}
}

static void the_most_claims_need_no_running_guard(void **state)
{
	const unsigned most = MAX_PUBLIC_ADDRESSES, dropped = 2000, step = 16;
	char *commands = talloc_strdup(*state, "");
	union address *left;
	struct error error;
	uint64_t start_ns;
	struct rig *rig;

	enter_network();
	rig = rig_new(state);
	for (unsigned number = 0; number < most + dropped; number += step) {
		union address address = numbered(number);

		commands = talloc_asprintf_append(commands, "address add %s/16 dev one\n",
						  address_host(&address).text);
	}
	ip(commands);
	stop(rig->guard_pid);
	claim_numbers(rig, 0, most, true);
	claim_numbers(rig, 0, dropped, false);
	claim_numbers(rig, most, most + dropped, true);
	kill(rig->guard_pid, SIGCONT);

	start_ns = clock_now_ns();
	guard_exclude(rig->guard);
	run_until(rig->timers, rig->exclusions == 1);
	print_message("%u addresses withdrawn: %.1f ms\n", most / step,
		      (double)(clock_now_ns() - start_ns) / 1e6);
	assert_int_equal(kernel_addresses(rig, &left, &error), 0);
	for (unsigned number = 0; number < most + dropped; number += step) {
		union address address = numbered(number);

		assert_int_equal(kernel_addresses_include(left, &address), number < dropped);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(the_kernel_is_read_and_only_what_is_named_goes),
		unit_case(a_refusal_names_the_address),
		unit_case(each_pause_withdraws_what_is_claimed_then),
		unit_case(an_exclusion_withdraws_first_and_ends_after_the_script),
		unit_case(after_a_crash_the_word_waits_for_the_script),
		unit_case(a_hung_daemon_loses_its_addresses_and_its_script),
		unit_case(a_script_that_the_daemon_has_killed_is_waited_for_too),
		unit_case(what_a_finished_script_has_started_lives_on),
		unit_case(a_script_runs_only_under_a_lease_and_with_no_withdrawal_unseen),
		unit_case(an_unfinished_withdrawal_spares_what_is_taken_anew),
		unit_case(the_daemon_withdraws_for_a_guard_that_is_late),
		unit_case(the_daemon_withdraws_for_a_guard_that_is_lost),
		unit_case(a_claim_in_a_pause_is_withdrawn_at_the_end),
		unit_case(the_most_claims_need_no_running_guard),
		/* Last, as no later case could add an address. */
		unit_case(an_address_that_cannot_be_removed_holds_back_the_word),
	};
	int status;

	if (child_main(argc, (const char *const *)argv, &status)) {
		return status;
	}
	return unit_main(argc, argv, tests);
}
