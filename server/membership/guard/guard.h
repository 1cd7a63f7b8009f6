/*
 * The daemon's side of the guard: a child process that keeps this node's database clients from
 * running without a lease, also when the daemon hangs or dies.
 *
 * The guard starts out idle, and leaves the processes alone. From the first guard_lease() on it
 * stops them whenever the lease has run out, and continues them when a new one comes.
 * guard_exclude() makes it idle again. When the daemon ends, in whatever way, the guard kills
 * them all, sees them gone, gives each peer its word for that, and ends too. If the guard is late
 * in stopping them, the daemon does that in its stead.
 */
#pragma once

#include "common/error.h"
#include "common/payload.h"
#include "common/timer.h"

#define GUARD_HASH_SIZE 32

struct guard;

/* Called from the event loop only. None of them may free the guard. */
struct guard_handlers {
	/* The processes have been stopped, or continued. An exclusion ends a pause without this. */
	void (*paused)(void *arg, bool paused, unsigned process_count);

	/* guard_exclude() is complete: no process that it had to kill can run again. */
	void (*excluded)(void *arg, unsigned killed_count);

	/*
	 * A guard has given its word. Only the node that announced `hash` can have sent it. Words
	 * come several times, and anyone can cause a call with a hash that nobody has announced.
	 */
	void (*word)(void *arg, const uint8_t hash[GUARD_HASH_SIZE]);

	/*
	 * The guard has died or does not answer. Its processes have been killed in its stead. From
	 * now on admissions fail, and leases and exclusions are ignored.
	 */
	void (*lost)(void *arg, const char *reason);

	/* Optional. guard_withdrawals() has risen, by one or more. */
	void (*withdrawn)(void *arg);
};

struct guard_settings {
	struct timers *timers;
	const char *run_directory;
	union address address; /* This node's. Words come and go as UDP datagrams on its port. */
	const struct guard_handlers *handlers;
	void *arg;
};

/*
 * Returns once the guard runs, which is after an earlier daemon's guard has finished: a new
 * incarnation of a node thus proves that the last one is fenced. Freeing counts as the daemon's
 * end, and waits a moment for the guard to finish.
 */
int guard_new(TALLOC_CTX *mem_ctx, const struct guard_settings *settings, struct guard **guard,
	      struct error *error);

/* The SHA-256 of the secret that this guard's word will carry. */
const uint8_t *guard_hash(const struct guard *guard);

/* Who is to get the word. Deleted nodes and this one are skipped. */
void guard_set_peers(struct guard *guard, const struct ctdb_node_map *nodes);

/* The processes may run until clock_now_ms() reaches `until_ms`. The latest call counts. */
void guard_lease(struct guard *guard, uint64_t until_ms);

/*
 * Kills the processes, but for those that have a listening socket and hold no TDB lock. Each call
 * is answered by one `excluded`. Those that are spared stay stopped until guard_release() after
 * that.
 */
void guard_exclude(struct guard *guard);
void guard_release(struct guard *guard);

/* `code` is 0 once the guard holds the process, and has stopped it if the node is paused. */
typedef void (*guard_admitted_fn)(void *arg, int code);

/*
 * Puts the process behind the client socket `fd`, whose pid is `pid`, under guard for the rest of
 * its life. `fn` is called from the event loop, unless `owner` is freed first or an error is
 * returned: EPERM for init, the daemon, the guard, or the pid 0 of a foreign pid namespace.
 */
int guard_admit(struct guard *guard, TALLOC_CTX *owner, int fd, pid_t pid, guard_admitted_fn fn,
		void *arg);

/*
 * Public addresses. When the lease runs out, an exclusion begins or the daemon ends, the guard
 * kills the launched script and takes all claimed addresses out of the kernel. That is a
 * *withdrawal*, and it is complete before `excluded` and before the guard's word. It may still be
 * under way when it is reported.
 */

/*
 * An address is claimed before a script may add it, and until it is gone. There is room for
 * MAX_PUBLIC_ADDRESSES claims. Ports do not count, and saying the same twice changes nothing.
 */
void guard_claim(struct guard *guard, const union address *address, bool claimed);

/* How many withdrawals have been reported. Each is followed by a call of `withdrawn`. */
uint64_t guard_withdrawals(const struct guard *guard);

/*
 * For a script that may add an address. It leads the process group `group`, and waits for a line
 * from the pipe `gate`, which the caller closes afterwards. The guard writes that line only if the
 * lease holds and it has made no withdrawal beyond guard_withdrawals(). One script at a time.
 */
int guard_launch(struct guard *guard, pid_t group, int gate);

/*
 * That script has ended or been killed, and is not yet reaped. If the guard has refused or killed
 * it, guard_withdrawals() has risen when this returns. It calls no handler.
 */
void guard_land(struct guard *guard);
