/*
 * Membership as a step function: no socket, clock or file in sight. The daemon and the simulator
 * report events, call machine_step() and carry out its effects.
 *
 * Nodes exchange nothing but their whole status, at each heartbeat and whenever it changes, and
 * every decision follows from the latest statuses. A lost message therefore only delays.
 *
 *   group.c     the largest group of nodes that all reach each other, and its leader
 *   plan.c      whether a group may form a view, and what that view would be
 *   leader.c    proposes a view, gathers promises, then acceptances, and commits it
 *   follower.c  promises, accepts, and lets this node's clients in or has them excluded
 *   lease.c     grants leases, works out this node's own, and waits others' out
 *   locking.c   takes, checks and lets go of the cluster lock
 *   explain.c   tells the operator what a node is waiting for
 */
#pragma once

#include "common/error.h"
#include "server/membership/machine/view.h"

struct machine;

struct machine_settings {
	uint32_t pnn;
	uint64_t incarnation; /* Random. Also the id of a cluster that this node founds. */
	struct nodeset listed;
	uint32_t timeout_ms; /* The length of a lease, and the silence that loses a node. */
	bool has_lock;
	bool has_note;
};

enum lock_order {
	LOCK_NO_ORDER,
	LOCK_TAKE,
	LOCK_CHECK,
	LOCK_WRITE_NOTE,
};

enum lock_result {
	LOCK_HELD,
	LOCK_BUSY,
	LOCK_FAILED,
};

/* The pointers are valid until the next call. */
struct effects {
	struct nodeset send;	   /* To get machine_status() and machine_heartbeat(). */
	const struct record *save; /* To be put on disk; then machine_saved(). */
	bool exclude;		   /* The clients are to be excluded; then machine_excluded(). */
	uint64_t lease_until_ms;   /* If not 0, the clients may run until then. */
	bool release_lock;
	enum lock_order lock_order; /* After the release; then machine_lock_answered(). */
	const struct view *note;    /* For LOCK_WRITE_NOTE. */
	uint64_t wake_ms;	    /* When to step again, at the latest. */
};

/* `saved` is zeroed for an empty state directory. */
struct machine *machine_new(TALLOC_CTX *mem_ctx, const struct machine_settings *settings,
			    const struct record *saved, uint64_t now_ms);

void machine_step(struct machine *m, uint64_t now_ms, struct effects *out);

/* Events. A node's statuses come in order, and only those that were sent to this incarnation. */
void machine_heard(struct machine *m, uint64_t now_ms, uint32_t pnn,
		   const struct heartbeat *heartbeat, const struct status *status);
void machine_connected(struct machine *m, uint32_t pnn);
void machine_fenced(struct machine *m, uint32_t pnn, uint64_t incarnation);
void machine_saved(struct machine *m, uint64_t now_ms, bool success);
void machine_excluded(struct machine *m);

/* This node has all persistent data of the view. Until then it lets no new clients in. */
void machine_caught_up(struct machine *m, uint64_t epoch);

/* A node that cannot keep its databases is left out, where the others can do without it. */
void machine_set_data_trouble(struct machine *m, bool trouble);

/* `note` is what LOCK_TAKE has found, if anything; one that is damaged has no cluster. */
void machine_lock_answered(struct machine *m, uint64_t now_ms, enum lock_result result,
			   const struct view *note);

/* The operator's orders. `flag` is one of the wishes in enum status_flag. */
void machine_wish(struct machine *m, enum status_flag flag, bool on);
bool machine_wishes(const struct machine *m, enum status_flag flag);
void machine_replace_view(struct machine *m);
void machine_force(struct machine *m, uint64_t now_ms);
void machine_set_listed(struct machine *m, struct nodeset listed);

/* As of the last step. */
const struct status *machine_status(const struct machine *m);
const struct heartbeat *machine_heartbeat(const struct machine *m, uint32_t pnn);

/* The last status of a node, this one included; zeroed if none has come. */
const struct status *machine_status_of(const struct machine *m, uint32_t pnn);

/* When that status came, or 0; and whether its guard has said that the daemon is gone since. */
uint64_t machine_heard_ms(const struct machine *m, uint32_t pnn);
bool machine_has_ended(const struct machine *m, uint32_t pnn);

/* Whether that node and this one have served in different clusters. */
bool machine_is_foreign(const struct machine *m, uint32_t pnn);

/* The last view that this incarnation has seen committed; epoch 0 if none. */
const struct view *machine_view(const struct machine *m);

/* Whether this node has a lease in machine_view(): if so, no view has gone on without it. */
bool machine_is_member(const struct machine *m, uint64_t now_ms);

/* When that lease ends; 0 without one. */
uint64_t machine_lease_until_ms(const struct machine *m);

/* Whether it is certain that the latest view goes on without that node. */
bool machine_leaves_out(const struct machine *m, uint64_t now_ms, uint32_t pnn);

/* Whether machine_view() is the last word: no later view has this node's promise. */
bool machine_is_settled(const struct machine *m);

/*
 * During an exclusion: the nodes that can take over this node's records, as they keep their own in
 * the next view. There are none unless it leaves in order, and the last view is still whole.
 */
struct nodeset machine_heirs(const struct machine *m);

/* For a node that is leaving: whether the others can go on without it. */
bool machine_has_left(const struct machine *m);

/* Why node `pnn` does not serve, as far as this node can tell. Returns false if it does. */
bool machine_explain(const struct machine *m, uint32_t pnn, struct error *reason);
