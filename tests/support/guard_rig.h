/* The guard with real processes. The test is the daemon, or forks one in order to harm it. */
#pragma once

#include <sys/un.h>

#include "server/membership/child.h"
#include "server/membership/guard/guard.h"
#include "tests/support/processes.h"

#define LONG_MS 600000
#define WORD_SIZE 40

struct rig {
	bool holds;				/* An exclusion is not released. */
	void (*daemon_begins)(struct rig *rig); /* Optional: the first act of a forked daemon. */
	void *arg;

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
	uint64_t withdrawals;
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

struct daemon_notes {
	uint8_t hash[GUARD_HASH_SIZE];
	volatile bool ready, lost;
	volatile unsigned rounds;
	pid_t pid, guard_pid, client;
};

struct rig *rig_without_guard(void **state);
int try_guard(struct rig *rig, struct error *error);
void start_guard(struct rig *rig);
struct rig *rig_new(void **state);

struct client connect_client(struct rig *rig, unsigned habits);
void on_admitted(void *arg, int code);
int ask_admission(struct rig *rig, struct client client);

/* Both also show that the guard has dealt with all earlier orders. */
struct client admit(struct rig *rig, struct client client);
pid_t guarded_client(struct rig *rig, unsigned habits);

void stop(pid_t pid);

/* A daemon in a process of its own, with one client and a lease. */
struct daemon_notes *fork_daemon(struct rig *rig, uint64_t lease_ms);

void expect_word(struct rig *rig, const uint8_t *expected_hash);
