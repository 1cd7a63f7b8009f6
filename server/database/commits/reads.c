#include "server/database/commits/private.h"

struct read {
	struct list link;
	void (*done)(void *arg, const struct blob *records);
	void *arg;
};

static int read_destructor(struct read *read)
{
	list_remove(&read->link);
	return 0;
}

int commits_read(struct commits *c, TALLOC_CTX *owner,
		 void (*done)(void *arg, const struct blob *records), void *arg)
{
	struct read *read = talloc(owner, struct read);

	if (read == NULL) {
		return ENOMEM;
	}
	*read = (struct read){ .done = done, .arg = arg };
	list_append(&c->reads, &read->link);
	talloc_set_destructor(read, read_destructor);
	advance(c);
	return 0;
}

/* Those who have come meanwhile share it: no commit can have been acknowledged in between. */
static void on_dumped(struct commits *c, const struct copy_report *report)
{
	if (report->outcome != COPY_DONE) {
		halt_in_trouble(c, report->reason);
		return;
	}
	while (!list_is_empty(&c->reads)) {
		struct read *first = list_entry(c->reads.next, struct read, link);
		struct read read = *first;

		talloc_free(first);
		read.done(read.arg, report->records);
	}
}

void reads_next_order(struct commits *c)
{
	if (!list_is_empty(&c->reads) && commits_have_caught_up(c)) {
		give_order(c, (struct copy_order){ .task = COPY_DUMP }, on_dumped);
	}
}
