/* The state of the membership machine, shared by the files that machine.h lists. */
#pragma once

#include "server/membership/machine/machine.h"

#define HEARTBEATS_PER_TIMEOUT 8

/* What is known of one node. This node has such an entry too, holding its own status. */
struct contact {
	struct status status;
	struct heartbeat heard;
	uint64_t heard_ms;
	struct heartbeat sent;
	uint64_t granted_until_ms; /* No lease that rests on our word outlasts this. */
	bool fenced;		   /* Its guard has given its word for this incarnation. */
};

enum verdict {
	VERDICT_MAY_FORM,
	VERDICT_NO_MAJORITY,
	VERDICT_NO_DATA,      /* No member is sure to hold all persistent data. */
	VERDICT_CANNOT_FOUND, /* None has a view, but some other node has. */
	VERDICT_BAD_NOTE,     /* It is lost, damaged, out of date or another cluster's. */
};

/* What a group of nodes knows, taken together. */
struct survey {
	struct nodeset group;
	const struct view *base; /* The view to build on; epoch 0 to found a cluster. */
	bool base_committed;
	bool forced;
	bool rescue; /* It cannot rule out later views, and forms only if all are there or by force.
		      */
	struct nodeset voting;
	struct nodeset current;
	bool guessed; /* All are there and none is current, so `current` are the least stale. */
	enum verdict verdict;
};

struct lock_state {
	enum lock_order order; /* Awaiting its answer. */
	uint64_t ordered_ms;
	uint64_t next_try_ms, pause_ms;
	bool outlived; /* Without a note: others have held it since this node was cut off. */
	bool was_held; /* Since another last led, so `note` says something. */
	bool probed;   /* It has been seen to exclude. */

	bool held;
	uint64_t held_since_ms, checked_ms;
	uint64_t rival_seen_ms;
	bool reigning;	  /* A view has been committed since it was taken. */
	struct view note; /* The last committed view of all, if `held` and its epoch is not 0. */
	struct view noting;
};

struct machine {
	struct machine_settings settings;
	uint32_t self;
	uint64_t now_ms;
	struct effects *out; /* During a step. */

	struct status own; /* As it is to be published. */
	struct nodeset heard;
	struct nodeset send_due;
	uint64_t next_heartbeat_ms;

	/* Changes go to `record` at once, and show in the status when they are on disk. */
	struct record record, saving;
	bool is_saving, record_trouble;
	uint64_t saving_since_ms, save_again_ms;

	bool regroup;
	struct nodeset group;
	uint64_t group_since_ms;
	uint32_t leader;
	uint64_t outgrown_since_ms; /* If a larger group has no holder of the lock; else 0. */

	uint64_t last_proposed, proposed_ms;
	uint64_t vain_proposals; /* Since the last commit. */
	uint64_t outage_epoch;	 /* The view in which the lease ran out, until all are back. */
	uint64_t outage_ms;	 /* The last moment without a lease. */
	uint64_t forced_until_ms;

	uint64_t following;
	struct nodeset following_members;
	uint64_t accepted; /* By this incarnation. */
	struct view view;  /* Committed. */
	uint64_t tenancy;  /* The view in which the clients were last let in. */
	bool excluding;
	struct nodeset heirs;
	uint64_t excluding_since_ms;

	uint64_t lease_until_ms, guard_until_ms;
	uint64_t old_grants_end_ms;

	struct lock_state lock;
	struct contact nodes[MAX_NODES];
};

static inline const struct status *status_of(const struct machine *m, uint32_t pnn)
{
	return &m->nodes[pnn].status;
}

static inline bool has_flag(const struct machine *m, enum status_flag flag)
{
	return (m->own.flags & flag) != 0;
}

static inline void set_flag(struct machine *m, enum status_flag flag, bool on)
{
	m->own.flags = (m->own.flags & ~(uint64_t)flag) | (on ? flag : 0);
}

/* Whether the time has come. If not, the machine is stepped again when it has. */
static inline bool is_due(const struct machine *m, uint64_t when_ms)
{
	if (m->now_ms < when_ms && m->out != NULL) {
		m->out->wake_ms = MIN(m->out->wake_ms, when_ms);
	}
	return m->now_ms >= when_ms;
}

static inline uint64_t heartbeat_ms(const struct machine *m)
{
	return m->settings.timeout_ms / HEARTBEATS_PER_TIMEOUT;
}

/* machine.c */
struct nodeset nodes_flagged(const struct machine *m, struct nodeset among, uint64_t flags);
struct nodeset nodes_fenced(const struct machine *m, struct nodeset among);

/* group.c */
void group_choose(struct machine *m);

/* plan.c. `note` is NULL unless this node holds the lock, and has epoch 0 if none was found. */
void plan_survey(const struct machine *m, struct nodeset group, const struct view *note,
		 struct survey *survey);
void plan_view(const struct machine *m, const struct survey *survey, struct view *view);

/* leader.c */
void leader_step(struct machine *m);

/* When the group's leader may propose it; later if an absent node deserves a wait. */
uint64_t leader_patience_ms(const struct machine *m, const struct survey *survey);

/* follower.c */
void follower_step(struct machine *m);
void follower_show_progress(struct machine *m);
void follower_commit(struct machine *m);

/* lease.c */
uint64_t lease_wait_ms(uint64_t lease_ms);
void lease_start(struct machine *m);
void lease_heard(struct machine *m, uint32_t pnn);
void lease_grant(struct machine *m, uint32_t pnn, struct heartbeat *heartbeat);
void lease_committed(struct machine *m);
uint64_t lease_end_ms(const struct machine *m);

/* The nodes outside `members` that may still hold a lease of our granting. */
struct nodeset lease_holders_outside(const struct machine *m, struct nodeset members);

/* locking.c */
void locking_step(struct machine *m);
const struct view *locking_note(const struct machine *m);
uint64_t locking_lease_end_ms(const struct machine *m);
bool locking_may_follow(const struct machine *m);
bool locking_wait_is_over(const struct machine *m, struct nodeset members);

/* Returns true once the note names `view`, or if there is no note to write. */
bool locking_publish(struct machine *m, const struct view *view);
