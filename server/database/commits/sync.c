/*
 * Each member tells all others the version of its copy, once nothing of an earlier epoch can change
 * that. It elects the winner, fetches that if its own copy differs, and stamps the epoch. The
 * winner stamps after it has been read, lest it turn out damaged and leave a claim that none meets.
 */
#include "server/database/commits/private.h"

/* Returns false, having given the node up, if the order has failed. */
static bool went_well(struct commits *c, const struct copy_report *report)
{
	if (report->outcome != COPY_DONE) {
		halt_in_trouble(c, report->reason);
	}
	return report->outcome == COPY_DONE;
}

static bool has_content_of(const struct commits *c, uint32_t pnn)
{
	return digest_equal(c->version.digest, c->term->offers[pnn].version.digest);
}

static void on_reviewed(struct commits *c, const struct copy_report *report)
{
	const struct roster *roster = &c->term->roster;
	const struct memo offer = {
		.kind = MEMO_OFFER,
		.code = (nodeset_within(roster->listed, roster->members) ? OFFER_SEES_EVERYBODY
									 : 0) |
			(c->make_do ? OFFER_MAKE_DO : 0),
		.version = c->version,
	};

	if (went_well(c, report)) {
		c->term->stage = STAGE_OFFERED;
		nodeset_for_each(pnn, roster->members) {
			send_memo(c, pnn, offer, NULL);
		}
	}
}

bool on_offer(struct commits *c, struct letter *letter)
{
	struct term *term = c->term;

	if (nodeset_has(term->offered, letter->from)) {
		return false;
	}
	term->offers[letter->from] = (struct offer){ letter->memo.version, letter->memo.code };
	nodeset_put(&term->offered, letter->from, true);
	if (!nodeset_equal(term->offered, term->roster.members)) {
		return true;
	}
	term->election = election_hold(&term->roster, term->offers, c->self);
	nodeset_for_each(pnn, term->election.winner == c->self ? term->roster.members : NO_NODES) {
		nodeset_put(&term->to_serve, pnn, !has_content_of(c, pnn));
	}
	if (term->election.winner == NO_NODE || has_content_of(c, term->election.winner)) {
		term->stage = STAGE_STAMPING;
	} else {
		term->stage = STAGE_PULLING;
		send_memo(c, term->election.winner, (struct memo){ .kind = MEMO_PULL }, NULL);
	}
	return true;
}

bool on_pull(struct commits *c, struct letter *letter)
{
	nodeset_put(&c->term->pullers, letter->from, true);
	return c->term->stage != STAGE_REVIEWING;
}

/* What has changed since the offer must not be spread. */
static void on_dumped(struct commits *c, const struct copy_report *report)
{
	if (!went_well(c, report)) {
		return;
	}
	if (!has_content_of(c, c->self)) {
		halt_for_new_view(c);
		return;
	}
	nodeset_for_each(pnn, c->term->pullers) {
		send_memo(c, pnn, (struct memo){ .kind = MEMO_CONTENT }, report->records);
	}
	c->term->served = nodeset_or(c->term->served, c->term->pullers);
	c->term->pullers = NO_NODES;
}

bool on_content(struct commits *c, struct letter *letter)
{
	struct term *term = c->term;

	if (term->stage != STAGE_PULLING || letter->from != term->election.winner) {
		return false;
	}
	letter->kept = true;
	term->content = letter;
	term->stage = STAGE_STAMPING;
	return true;
}

static void on_stamped(struct commits *c, const struct copy_report *report)
{
	struct term *term = c->term;

	if (!went_well(c, report)) {
		return;
	}
	term->stage = STAGE_CAUGHT_UP;
	c->unhealthy = term->election.winner == NO_NODE;
	c->make_do &= c->unhealthy;
	send_memo(c, term->roster.leader, (struct memo){ .kind = MEMO_READY }, NULL);
}

void sync_next_order(struct commits *c)
{
	struct term *term = c->term;
	struct copy_order order = { .standing = term->election.standing };

	if (term->stage == STAGE_REVIEWING) {
		give_order(c, (struct copy_order){ .task = COPY_REVIEW }, on_reviewed);
	} else if (term->stage == STAGE_STAMPING && nodeset_within(term->to_serve, term->served)) {
		order.task = term->content != NULL ? COPY_CATCH_UP : COPY_STAMP;
		order.records = term->content != NULL ? term->content->records : NULL;
		give_order(c, order, on_stamped);
		TALLOC_FREE(term->content);
	} else if (!nodeset_is_empty(term->pullers)) {
		give_order(c, (struct copy_order){ .task = COPY_DUMP }, on_dumped);
	}
}

bool commits_have_caught_up(const struct commits *c)
{
	return c->term != NULL && c->term->stage == STAGE_CAUGHT_UP;
}

bool commits_are_healthy(const struct commits *c, struct error *reason)
{
	static const char *const copies[] = {
		[COPY_INTACT] = "may be out of date",
		[COPY_ALTERED] = "has been changed from outside",
		[COPY_MISSING] = "was missing",
		[COPY_DAMAGED] = "was damaged, and has been set aside",
	};

	if (c->unhealthy) {
		error_format(
			reason,
			"this node's copy %s, and no member has a sound one with the latest "
			"commits. Start a node that has, restore a backup, or make do with what "
			"is left: `ctdb setdbhealthy`",
			copies[MIN(c->version.standing.condition, COPY_DAMAGED)]);
	}
	return !c->unhealthy;
}

void commits_make_do(struct commits *c)
{
	if (c->unhealthy) {
		c->make_do = true;
		c->io->replace_view(c->arg);
	}
}
