/* Transactions as clients run them: most under a lock that all share, some racing; and restores. */
#include "tests/sim/database/database.h"

static void end_transaction(struct client *client)
{
	struct databases *all = client->d->w->databases;

	if (all->transaction_holder == client) {
		all->transaction_holder = NULL;
	}
	client_finish(client);
}

static void on_result(void *arg, enum write_result result)
{
	struct client *client = arg;

	lineage_answered(client->d, client->write, result);
	client_then(client, 0, end_transaction);
}

static void submit(struct client *client)
{
	struct blob *records = content_encode(NULL, client->d->w, &client->changes);

	commits_write(client->d->commits, client->request, client->kind, records, on_result,
		      client);
	talloc_free(records);
}

static void change(struct client *client, uint32_t key, uint64_t old_rsn, uint32_t value)
{
	client->changes.slots[key] = (struct slot){
		.present = true,
		.header = { .rsn = old_rsn + 1, .dmaster = client->d->node->pnn },
		.value = value,
	};
}

static void send_write(struct client *client, enum write_kind kind)
{
	struct slot *seqnum = &client->changes.slots[SEQNUM_SLOT];

	client->kind = kind;
	client->write = seqnum->header.reserved = lineage_begin(client->d, kind, seqnum->value);
	if (client->write == 0) {
		end_transaction(client);
	} else {
		client_ask(client, submit);
	}
}

static void transact(struct client *client)
{
	struct world *w = client->d->w;
	const struct slot *old = disk_content(w->databases->disks[client->d->node->pnn])->slots;
	uint32_t key = roll(w, FILE_KEYS), other = roll(w, FILE_KEYS);

	client->changes = (struct content){ 0 };
	if (roll(w, 3) == 0) {
		change(client, other, old[other].header.rsn, EMPTY);
	} else if (roll(w, 2)) {
		client->changes.slots[other] =
			old[other]; /* CTDB's library sends what it has read. */
	}
	change(client, key, old[key].header.rsn, ++w->databases->last_value);
	change(client, SEQNUM_SLOT, old[SEQNUM_SLOT].header.rsn, old[SEQNUM_SLOT].value + 1);
	send_write(client, WRITE_COMMIT);
}

static void transact_under_lock(struct client *client)
{
	struct world *w = client->d->w;

	if (w->databases->transaction_holder != NULL) {
		client_finish(client);
		return;
	}
	w->databases->transaction_holder = client;
	client_then(client, roll(w, 3), transact);
}

/* A backup may have any sequence number. */
void writer_begin_restoring(struct client *client)
{
	struct world *w = client->d->w;

	client->task = "to restore";
	client->changes = (struct content){ 0 };
	change(client, roll(w, FILE_KEYS), roll(w, 5), ++w->databases->last_value);
	change(client, SEQNUM_SLOT, roll(w, 5), 1 + roll(w, 20));
	send_write(client, WRITE_RESTORE);
}

static void on_read(void *arg, UNUSED const struct blob *records)
{
	struct client *client = arg;

	lineage_check_copy(client->d);
	client_then(client, 0, client_finish);
}

static void ask_to_read(struct client *client)
{
	commits_read(client->d->commits, client->request, on_read, client);
}

void writer_begin(struct client *client)
{
	uint64_t choice = roll(client->d->w, 30);

	client->task = "to commit";
	if (choice == 0) {
		writer_begin_restoring(client);
	} else if (choice < 3) {
		client->task = "to read all records";
		client_ask(client, ask_to_read);
	} else if (choice < 12) {
		transact(client);
	} else {
		transact_under_lock(client);
	}
}
