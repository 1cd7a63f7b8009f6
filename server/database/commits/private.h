/* The state of the commit machine, shared by the files that commits.h lists. */
#pragma once

#include "common/list.h"
#include "server/database/commits/commits.h"
#include "server/database/commits/election.h"

enum memo_kind {
	MEMO_OFFER,   /* To all. code: the offer's flags; the version */
	MEMO_PULL,    /* To the winner. */
	MEMO_CONTENT, /* Its answer, with the records. */
	MEMO_READY,   /* To the leader: caught up. */

	MEMO_SUBMIT,   /* To the leader. id: the write; code: its kind; with the records */
	MEMO_APPLY,    /* To all. code: the task; with the records */
	MEMO_APPLIED,  /* To the leader. code: the outcome; the version */
	MEMO_RESULT,   /* To the writer's node. id; code: the result */
	MEMO_STEP_OUT, /* To a member that has failed where others have not. */

	MEMO_KINDS,
};

#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wpadded"

/* How each message begins. */
struct memo {
	uint32_t kind, code;
	uint64_t id;
	struct copy_version version;
};

#pragma GCC diagnostic pop

struct letter {
	struct list link;
	uint32_t from;
	struct memo memo;
	const struct blob *records; /* Its talloc child. */
	bool kept;		    /* By its handler, which then frees it. */
};

enum stage {
	STAGE_REVIEWING,
	STAGE_OFFERED,
	STAGE_PULLING,
	STAGE_STAMPING,
	STAGE_CAUGHT_UP,
};

/* All that belongs to one epoch. */
struct term {
	struct roster roster;
	struct list inbox;
	bool halted; /* It waits for the next view. */

	/* sync.c */
	enum stage stage;
	struct offer offers[MAX_NODES];
	struct nodeset offered;
	struct nodeset to_serve, pullers,
		served; /* Need this node's content; have asked; have it. */
	struct election election;
	struct letter *content;

	/* ordering.c: a member's part */
	struct letter *to_apply;
	struct error failure;

	/* The leader's. */
	struct nodeset ready;
	struct list submitted; /* The first is under way if any answer is awaited. */
	struct nodeset awaited, failed;
	struct memo first_answer;
	bool has_answer, answers_differ, rechecking;
};

/* Takes the report of an order that was given in the present epoch. */
typedef void report_fn(struct commits *c, const struct copy_report *report);

struct commits {
	const struct commits_io *io;
	void *arg;
	uint32_t self;
	struct term *term; /* NULL between epochs. */

	struct copy_version version;
	bool busy;
	bool content_changed; /* By the last order. */
	report_fn *on_report;
	bool unhealthy, make_do;

	struct list writes, reads;
	uint64_t last_id, local_id;
};

/* Returns false for a message that makes no sense. */
typedef bool memo_fn(struct commits *c, struct letter *letter);

/* commits.c */
void send_memo(struct commits *c, uint32_t pnn, struct memo memo, const struct blob *records);
void give_order(struct commits *c, struct copy_order order, report_fn *on_report);

/* Does all that has become possible. The last thing that each call from outside does. */
void advance(struct commits *c);

void halt_for_new_view(struct commits *c);
void halt_in_trouble(struct commits *c, const char *reason);

/* sync.c */
memo_fn on_offer, on_pull, on_content;
void sync_next_order(struct commits *c);

/* ordering.c */
memo_fn on_ready, on_submit, on_apply, on_applied, on_step_out;
void ordering_next_order(struct commits *c);

/* writes.c */
memo_fn on_result;
void writes_submit_all(struct commits *c);
void writes_next_order(struct commits *c);

/* reads.c */
void reads_next_order(struct commits *c);
