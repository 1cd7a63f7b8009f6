/*
 * The writes of this node's clients. One without a result is submitted again in each new epoch,
 * which does no harm: a copy that has it already says so (I31).
 */
#include "server/database/commits/private.h"

struct write {
	struct list link;
	uint64_t id;
	enum write_kind kind;
	unsigned submissions;
	const struct blob *records;
	write_done_fn done;
	void *arg;
};

static int write_destructor(struct write *write)
{
	list_remove(&write->link);
	return 0;
}

static void submit(struct commits *c, struct write *write)
{
	if (write->kind != WRITE_LOCAL && c->term != NULL) {
		write->submissions++;
		send_memo(
			c, c->term->roster.leader,
			(struct memo){ .kind = MEMO_SUBMIT, .id = write->id, .code = write->kind },
			write->records);
	}
}

void writes_submit_all(struct commits *c)
{
	list_for_each(link, &c->writes) {
		submit(c, list_entry(link, struct write, link));
	}
}

int commits_write(struct commits *c, TALLOC_CTX *owner, enum write_kind kind,
		  const struct blob *records, write_done_fn done, void *arg)
{
	struct write *write = talloc(owner, struct write);

	if (write == NULL) {
		return ENOMEM;
	}
	*write = (struct write){
		.id = ++c->last_id,
		.kind = kind,
		.records = blob_share(write, records),
		.done = done,
		.arg = arg,
	};
	if (write->records == NULL) {
		talloc_free(write);
		return ENOMEM;
	}
	list_append(&c->writes, &write->link);
	talloc_set_destructor(write, write_destructor);
	submit(c, write);
	advance(c);
	return 0;
}

static void finish(struct commits *c, uint64_t id, enum write_result result)
{
	list_for_each(link, &c->writes) {
		struct write *write = list_entry(link, struct write, link);

		if (write->id == id) {
			struct write last = *write;

			talloc_free(write);
			last.done(last.arg, result >= WRITE_UNHEALTHY && last.submissions > 1
						    ? WRITE_UNKNOWN
						    : result);
			return;
		}
	}
}

bool on_result(struct commits *c, struct letter *letter)
{
	if (letter->from != c->term->roster.leader || letter->memo.code > WRITE_FAILED) {
		return false;
	}
	finish(c, letter->memo.id, letter->memo.code);
	return true;
}

static void on_written_here(struct commits *c, const struct copy_report *report)
{
	if (report->outcome == COPY_FAILED) {
		halt_in_trouble(c, report->reason);
	} else {
		finish(c, c->local_id, report->outcome == COPY_DONE ? WRITE_DONE : WRITE_STALE);
	}
}

void writes_next_order(struct commits *c)
{
	list_for_each(link, &c->writes) {
		const struct write *write = list_entry(link, struct write, link);

		if (write->kind == WRITE_LOCAL && commits_have_caught_up(c)) {
			c->local_id = write->id;
			give_order(c,
				   (struct copy_order){ .task = COPY_COMMIT,
							.records = write->records },
				   on_written_here);
			return;
		}
	}
}
