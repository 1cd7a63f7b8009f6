/*
 * The simulator: the real membership machines of 1 to 9 nodes, in a world of one seed.
 *
 *   world.c    time, the event queue, the network, disks, guards and the cluster lock
 *   faults.c   what goes wrong, what the operator does, and the healing at the end
 *   trials.c   single faults, which must not cost more than the promises allow
 *   checker.c  the promises, judged from outside
 *   traffic.c  instead of faults and trials, counts the packets of up to 256 nodes
 *   alarms.c   timers for the parts below
 *   database/  on request, databases and their clients on top of all that
 */
#pragma once

#include "server/membership/machine/machine.h"

#define SIM_MAX_NODES 9

enum arbiter {
	ARBITER_MAJORITY,
	ARBITER_LOCK,
	ARBITER_LOCK_WITHOUT_NOTE,
};

struct node {
	uint32_t pnn;
	int drift_ppm;
	uint64_t clock_offset_ms;

	struct machine *machine; /* NULL while the daemon is down. */
	uint64_t incarnation;
	struct nodeset listed;
	uint64_t wake_ms;
	uint64_t hung_until_ms;
	uint64_t leave_by_ms;	/* Of an orderly shutdown. */
	unsigned steps_to_live; /* If not 0, it crashes in the middle of that step. */

	struct record disk;
	uint64_t disk_fails_until_ms, disk_hangs_until_ms, disk_lag_ms;

	/* The guard: clients that have been let in run until the later of two moments. */
	bool has_clients;
	uint64_t clients_run_until_ms, clients_killed_ms, client_stuck_until_ms;
	uint64_t last_lock_order_ms;
	uint64_t lock_fails_until_ms;

	/* The checker's. */
	struct view view;
	uint64_t let_in_ms;
	bool doomed;
};

enum event_kind {
	EVENT_WAKE,
	EVENT_STATUS,
	EVENT_WORD,
	EVENT_SAVED,
	EVENT_EXCLUDED,
	EVENT_CAUGHT_UP,
	EVENT_LOCK_ORDER,
	EVENT_LOCK_ANSWER,
	EVENT_ALARM,
};

struct event {
	uint64_t at_ms, serial;
	enum event_kind kind;
	uint32_t pnn;
	uint64_t incarnation; /* Of `pnn`; a later one does not get the event. */
	uint32_t from;
	int code;
	struct alarm *alarm; /* NULL once that has been set anew or freed. */
	struct heartbeat heartbeat;
	union {
		struct status status;
		struct record record;
		struct view view;
	};
	struct event *next_free;
};

struct link {
	bool cut;
	uint64_t busy_until_ms; /* Keeps its messages in order. */
};

struct world {
	uint64_t seed, random_state;
	bool verbose, with_databases;
	uint64_t now_ms, serial, steps, digest;
	struct event **queue, *free_events;
	size_t queued;

	enum arbiter arbiter;
	uint32_t timeout_ms;
	uint32_t count;
	struct nodeset listed;
	struct node *nodes;
	struct link **links; /* By sender, then receiver. */
	unsigned loss_percent, delay_ms, disk_ms;

	bool counts_traffic;
	uint64_t heartbeats, updates; /* Packets with the same status as before, and a new one. */

	uint32_t lock_holder;
	struct view note;
	struct databases *databases;

	/* The checker's. */
	struct view latest;	  /* Committed. */
	struct nodeset has_data;  /* All that has been acknowledged. */
	bool forked;		  /* For want of a note, a view has gone on from an outdated one. */
	struct nodeset witnesses; /* Are current in the latest view, by their disks. */
	struct nodeset caught_up; /* With the latest view. */
	uint64_t views, reads, shared_reads, commits;
	struct error failure;
};

/* world.c */
void world_populate(struct world *w, uint32_t count);
uint64_t roll(struct world *w, uint64_t sides);
void trace(const struct world *w, const char *format, ...) __attribute__((format(printf, 2, 3)));
uint64_t local_ms(const struct world *w, const struct node *node);
struct event *schedule(struct world *w, const struct node *node, enum event_kind kind,
		       uint64_t at_ms);
void node_start(struct world *w, struct node *node);
void node_step(struct world *w, struct node *node);

/* With `guard_survives` the peers get its word; otherwise the machine has lost power. */
void node_crash(struct world *w, struct node *node, bool guard_survives);
bool node_runs_clients(const struct world *w, const struct node *node);

/* Stops early when a check has failed. */
void world_run(struct world *w, uint64_t duration_ms);

/* alarms.c: that of a node waits while its daemon hangs, and ends with it; `node` may be NULL. */
struct alarm *alarm_new(TALLOC_CTX *mem_ctx, struct world *w, struct node *node,
			void (*fn)(void *arg), void *arg);
void alarm_set(struct alarm *alarm, uint64_t delay_ms);
bool alarm_needs_daemon(const struct event *event);
void alarm_ring(struct event *event, bool daemon_lives);

/* database/: only for a world that has them. */
void databases_set_up(struct world *w);
void databases_start(struct world *w, struct node *node);
void databases_follow(struct world *w, struct node *node, const struct effects *effects);
void databases_clients_are_gone(struct world *w, struct node *node);
void databases_crash(struct world *w, struct node *node, bool guard_survives);
void databases_wipe(struct world *w, struct node *node);
void databases_inject(struct world *w);

/* For the end, when just these nodes serve. The second also reads every record. */
void databases_settle(struct world *w, struct nodeset nodes);
void databases_read_back(struct world *w, struct nodeset nodes);

/* faults.c */
void faults_set_up(struct world *w);
void faults_inject(struct world *w);
void node_shut_down(struct world *w, struct node *node);
void faults_relieve(struct world *w);
void faults_heal(struct world *w);

/* checker.c */
void check_step(struct world *w, struct node *node, const struct effects *effects);
void check_caught_up(struct world *w, const struct node *node, uint64_t epoch);
void check_wiped(struct world *w, struct node *node);

/* Whether just these nodes serve, in one settled view. */
bool check_serving(const struct world *w, struct nodeset nodes);
bool check_votes_are_home(const struct world *w);

/* trials.c: one last fault in a healthy cluster, with a deadline for getting over it. */
void trial_run(struct world *w);

/* traffic.c: prints a table. It takes three nodes or more. */
void traffic_count(struct world *w, uint32_t count);

static inline bool has_failed(const struct world *w)
{
	return w->failure.text[0] != '\0';
}

#define fail(w, ...) (has_failed(w) ? (void)0 : error_format(&(w)->failure, __VA_ARGS__))
