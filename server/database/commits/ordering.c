/*
 * The copies are equal, so each member comes to the same verdict on a write, and one round is
 * enough. smbd reads its own node's file, so the leader waits for every member (I29). If one fails
 * it has to leave, and the write is submitted again in the next view.
 */
#include "server/database/commits/private.h"

static struct letter *first_submitted(const struct term *term)
{
	return list_entry(term->submitted.next, struct letter, link);
}

static void start_round(struct commits *c, enum copy_task task, const struct blob *records)
{
	struct term *term = c->term;

	term->awaited = term->roster.members;
	term->failed = NO_NODES;
	term->has_answer = term->answers_differ = false;
	term->rechecking = task == COPY_REVIEW;
	nodeset_for_each(pnn, term->roster.members) {
		send_memo(c, pnn, (struct memo){ .kind = MEMO_APPLY, .code = task }, records);
	}
}

static void conclude(struct commits *c, enum write_result result)
{
	struct letter *write = first_submitted(c->term);

	send_memo(c, write->from,
		  (struct memo){ .kind = MEMO_RESULT, .id = write->memo.id, .code = result }, NULL);
	list_remove(&write->link);
	talloc_free(write);
}

static void start_next(struct commits *c)
{
	struct term *term = c->term;

	while (nodeset_equal(term->ready, term->roster.members) &&
	       nodeset_is_empty(term->awaited) && !list_is_empty(&term->submitted)) {
		const struct letter *write = first_submitted(term);

		if (write->memo.code == WRITE_COMMIT && c->unhealthy) {
			conclude(c, WRITE_UNHEALTHY);
		} else {
			start_round(c,
				    write->memo.code == WRITE_COMMIT ? COPY_COMMIT : COPY_RESTORE,
				    write->records);
		}
	}
}

bool on_ready(struct commits *c, struct letter *letter)
{
	nodeset_put(&c->term->ready, letter->from, true);
	start_next(c);
	return c->term->roster.leader == c->self;
}

bool on_submit(struct commits *c, struct letter *letter)
{
	struct letter *write;

	if (c->term->roster.leader != c->self || letter->memo.code > WRITE_RESTORE) {
		return false;
	}
	/* Not the letter itself, which its turn may come to free at once. */
	write = talloc_memdup(c->term, letter, sizeof(*letter));
	if (write == NULL) {
		halt_in_trouble(c, "out of memory");
		return true;
	}
	talloc_steal(write, write->records);
	list_append(&c->term->submitted, &write->link);
	start_next(c);
	return true;
}

bool on_apply(struct commits *c, struct letter *letter)
{
	struct term *term = c->term;
	uint32_t task = letter->memo.code;

	if (letter->from != term->roster.leader || term->stage != STAGE_CAUGHT_UP ||
	    term->to_apply != NULL ||
	    (task != COPY_COMMIT && task != COPY_RESTORE && task != COPY_REVIEW)) {
		return false;
	}
	letter->kept = true;
	term->to_apply = letter;
	return true;
}

static void on_done(struct commits *c, const struct copy_report *report)
{
	struct term *term = c->term;

	if (report->outcome == COPY_FAILED) {
		error_format(&term->failure, "%s", report->reason);
	}
	c->unhealthy &= c->version.standing.stamp != term->roster.epoch;
	send_memo(c, term->roster.leader,
		  (struct memo){
			  .kind = MEMO_APPLIED, .code = report->outcome, .version = c->version },
		  NULL);
}

/* A write that has failed may have taken effect all the same. */
static void on_rechecked(struct commits *c, const struct copy_report *report)
{
	if (report->outcome == COPY_DONE && c->content_changed) {
		halt_for_new_view(c);
	} else {
		on_done(c, report);
	}
}

void ordering_next_order(struct commits *c)
{
	struct term *term = c->term;
	const struct standing restored = {
		.cluster = term->roster.cluster,
		.stamp = term->roster.epoch,
		.written = true,
	};

	if (term->to_apply != NULL) {
		give_order(c,
			   (struct copy_order){ term->to_apply->memo.code, restored,
						term->to_apply->records },
			   term->to_apply->memo.code == COPY_REVIEW ? on_rechecked : on_done);
		TALLOC_FREE(term->to_apply);
	}
}

/* A write that no disk can take is at fault itself, and fails once it is sure to be nowhere. */
static void judge_round(struct commits *c)
{
	struct term *term = c->term;
	const struct memo *answer = &term->first_answer;

	if (!term->has_answer && !term->rechecking) {
		start_round(c, COPY_REVIEW, NULL);
	} else if (!nodeset_is_empty(term->failed)) {
		term->ready = NO_NODES;
		nodeset_for_each(pnn, term->failed) {
			send_memo(c, pnn, (struct memo){ .kind = MEMO_STEP_OUT }, NULL);
		}
	} else if (term->answers_differ) {
		halt_for_new_view(c);
	} else {
		conclude(c, term->rechecking		 ? WRITE_FAILED
			    : answer->code == COPY_STALE ? WRITE_STALE
							 : WRITE_DONE);
		start_next(c);
	}
}

bool on_applied(struct commits *c, struct letter *letter)
{
	struct term *term = c->term;
	const struct memo *answer = &letter->memo;

	if (!nodeset_has(term->awaited, letter->from)) {
		return false;
	}
	if (answer->code == COPY_FAILED) {
		nodeset_put(&term->failed, letter->from, true);
	} else if (!term->has_answer) {
		term->first_answer = *answer;
		term->has_answer = true;
	} else {
		term->answers_differ |=
			answer->code != term->first_answer.code ||
			(!c->unhealthy &&
			 !digest_equal(answer->version.digest, term->first_answer.version.digest));
	}
	nodeset_put(&term->awaited, letter->from, false);
	if (nodeset_is_empty(term->awaited)) {
		judge_round(c);
	}
	return true;
}

bool on_step_out(struct commits *c, struct letter *letter)
{
	if (letter->from != c->term->roster.leader || c->term->failure.text[0] == '\0') {
		return false;
	}
	halt_in_trouble(c, c->term->failure.text);
	return true;
}
