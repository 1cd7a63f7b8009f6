/* Epochs, the way from a message to its handler, and the turns at the copy. */
#include "server/database/commits/private.h"

#include "common/record.h"

static memo_fn *const handlers[MEMO_KINDS] = {
	[MEMO_OFFER] = on_offer,     [MEMO_PULL] = on_pull,	[MEMO_CONTENT] = on_content,
	[MEMO_READY] = on_ready,     [MEMO_SUBMIT] = on_submit, [MEMO_APPLY] = on_apply,
	[MEMO_APPLIED] = on_applied, [MEMO_RESULT] = on_result, [MEMO_STEP_OUT] = on_step_out,
};

struct commits *commits_new(TALLOC_CTX *mem_ctx, uint32_t pnn, const struct commits_io *io,
			    void *arg)
{
	struct commits *c = talloc(mem_ctx, struct commits);

	if (c != NULL) {
		*c = (struct commits){ .io = io, .arg = arg, .self = pnn };
		list_init(&c->writes);
		list_init(&c->reads);
	}
	return c;
}

static bool is_running(const struct commits *c)
{
	return c->term != NULL && !c->term->halted;
}

void halt_for_new_view(struct commits *c)
{
	c->term->halted = true;
	c->io->replace_view(c->arg);
}

void halt_in_trouble(struct commits *c, const char *reason)
{
	if (c->term != NULL) {
		c->term->halted = true;
	}
	c->io->trouble(c->arg, reason);
}

void send_memo(struct commits *c, uint32_t pnn, struct memo memo, const struct blob *records)
{
	struct letter *letter;

	if (pnn != c->self) {
		c->io->send(c->arg, pnn, bytes_of(&memo, sizeof(memo)), records);
		return;
	}
	letter = talloc_zero(c->term, struct letter);
	if (letter == NULL ||
	    (records != NULL && (letter->records = blob_share(letter, records)) == NULL)) {
		halt_in_trouble(c, "out of memory");
		return;
	}
	letter->from = pnn;
	letter->memo = memo;
	list_append(&c->term->inbox, &letter->link);
}

static bool open_letter(struct commits *c, struct letter *letter)
{
	bool sense = letter->memo.kind < MEMO_KINDS && handlers[letter->memo.kind](c, letter);

	if (!letter->kept) {
		talloc_free(letter);
	}
	return sense;
}

void give_order(struct commits *c, struct copy_order order, report_fn *on_report)
{
	c->busy = true;
	c->on_report = on_report;
	c->io->order(c->arg, &order);
}

void advance(struct commits *c)
{
	static void (*const parts[])(struct commits * c) = { sync_next_order, ordering_next_order,
							     writes_next_order, reads_next_order };

	while (is_running(c) && !list_is_empty(&c->term->inbox)) {
		struct letter *letter = list_entry(c->term->inbox.next, struct letter, link);

		list_remove(&letter->link);
		open_letter(c, letter);
	}
	for (size_t i = 0; i < ARRAY_SIZE(parts) && is_running(c) && !c->busy; i++) {
		parts[i](c);
	}
}

static bool is_run_of_records(struct bytes bytes)
{
	struct reader in = reader_of(bytes);
	struct ctdb_record record;

	while (record_read(&in, &record)) {
	}
	return !in.overrun;
}

int commits_receive(struct commits *c, uint32_t from, struct bytes message)
{
	struct reader in = reader_of(message);
	struct letter *letter;
	struct memo memo;
	bool sense;

	if (!is_running(c) || !nodeset_has(c->term->roster.members, from)) {
		return 0;
	}
	read_into(&in, &memo, sizeof(memo));
	if (in.overrun || (memo.kind != MEMO_CONTENT && !is_run_of_records(in.rest))) {
		return EPROTO;
	}
	letter = talloc_zero(c->term, struct letter);
	if (letter == NULL || (letter->records = blob_copy(letter, in.rest)) == NULL) {
		halt_in_trouble(c, "out of memory");
		return 0;
	}
	letter->from = from;
	letter->memo = memo;
	sense = open_letter(c, letter);
	advance(c);
	return sense ? 0 : EPROTO;
}

void commits_reported(struct commits *c, const struct copy_report *report)
{
	c->busy = false;
	if (report->outcome != COPY_FAILED) {
		c->content_changed = !digest_equal(c->version.digest, report->version.digest);
		c->version = report->version;
	}
	/* A copy that is found unsound in the middle of an epoch needs an election. */
	if (is_running(c) && commits_have_caught_up(c) && !c->unhealthy &&
	    c->version.standing.condition != COPY_INTACT) {
		halt_for_new_view(c);
	}
	if (c->on_report != NULL && is_running(c)) {
		c->on_report(c, report);
	} else if (report->outcome == COPY_FAILED) {
		halt_in_trouble(c, report->reason);
	}
	advance(c);
}

void commits_open(struct commits *c)
{
	if (!c->busy) {
		give_order(c, (struct copy_order){ .task = COPY_REVIEW }, NULL);
	}
}

void commits_begin(struct commits *c, const struct roster *roster)
{
	struct term *term;

	TALLOC_FREE(c->term);
	c->on_report = NULL;
	if (roster == NULL) {
		return;
	}
	term = talloc_zero(c, struct term);
	if (term == NULL) {
		halt_in_trouble(c, "out of memory");
		return;
	}
	term->roster = *roster;
	list_init(&term->inbox);
	list_init(&term->submitted);
	c->term = term;
	writes_submit_all(c);
	advance(c);
}

const struct copy_version *commits_version(const struct commits *c)
{
	return &c->version;
}
