/*
 * A persistent file and its stamp, and a clerk that treats them as the real one does. It writes the
 * data first and the stamp later, so that a crash can come between the two.
 */
#include "tests/sim/database/database.h"

#include <inttypes.h>

#include "server/database/clerk/verdict.h"

struct stamp {
	bool exists;
	struct standing standing;
	struct tally tally;

	/* Announced before all content is replaced. */
	bool has_intent;
	struct content intended;
	struct standing intended_standing;
};

struct disk {
	struct content content;
	struct tally tally;
	bool missing;
	bool damaged; /* And not yet put right. */
	struct stamp stamp;
	struct stamp synced; /* What a power failure may leave. */
};

struct clerk {
	struct daemon *d;
	struct disk *disk;
	struct alarm *data_alarm, *stamp_alarm, *report_alarm;
	bool busy, needs_review;
	bool moved_on; /* The last stamp was a commit's. */

	struct copy_order order;
	enum copy_outcome outcome;
	bool must_stamp, must_sync;
};

/* A record together with what it points to. */
struct held {
	const struct world *w;
	const struct content *content;
	struct value value;
	uint64_t seqnum;
};

static const struct bytes seqnum_key = { (const uint8_t *)CTDB_SEQNUM_KEY,
					 sizeof(CTDB_SEQNUM_KEY) };

static struct ctdb_record record_at(struct held *held, uint32_t place)
{
	const struct slot *slot = &held->content->slots[place];

	if (place == SEQNUM_SLOT) {
		held->seqnum = slot->value;
		return (struct ctdb_record){ seqnum_key, slot->header,
					     bytes_of(&held->seqnum, sizeof(held->seqnum)) };
	}
	held->value = value_of(slot->value);
	return (struct ctdb_record){ key_bytes(held->w, place), slot->header,
				     value_bytes(&held->value) };
}

struct blob *content_encode(TALLOC_CTX *mem_ctx, const struct world *w,
			    const struct content *content)
{
	struct held held = { .w = w, .content = content };
	struct blob *blob = blob_new(mem_ctx);

	for (uint32_t place = 0; place <= SEQNUM_SLOT; place++) {
		const struct ctdb_record record = record_at(&held, place);

		if (content->slots[place].present) {
			record_append(blob, &record);
		}
	}
	return blob;
}

static void content_apply(struct world *w, struct content *content, const struct blob *records)
{
	struct reader in = reader_of(blob_bytes(records));
	struct ctdb_record record;

	while (record_read(&in, &record)) {
		if (record_is_seqnum(&record)) {
			content->slots[SEQNUM_SLOT] =
				(struct slot){ true, record.header, record_seqnum(&record) };
		} else {
			content->slots[key_of(w, record.key) % FILE_KEYS] =
				(struct slot){ true, record.header, number_of(w, record.value) };
		}
	}
}

bool content_equal(const struct content *a, const struct content *b)
{
	for (uint32_t place = 0; place <= SEQNUM_SLOT; place++) {
		const struct slot *x = &a->slots[place], *y = &b->slots[place];

		if (x->present != y->present || x->value != y->value ||
		    memcmp(&x->header, &y->header, sizeof(x->header)) != 0) {
			return false;
		}
	}
	return true;
}

static void put_content(const struct world *w, struct disk *disk, const struct content *content)
{
	struct held held = { .w = w, .content = content };

	disk->content = *content;
	disk->tally = (struct tally){ 0 };
	for (uint32_t place = 0; place <= SEQNUM_SLOT; place++) {
		const struct ctdb_record record = record_at(&held, place);

		if (content->slots[place].present) {
			tally_add(&disk->tally, &record);
		}
	}
}

struct disk *disk_new(struct world *w)
{
	return talloc_zero(w, struct disk);
}

const struct content *disk_content(const struct disk *disk)
{
	return &disk->content;
}

bool disk_is_damaged(const struct disk *disk)
{
	return disk->damaged;
}

uint64_t disk_epoch(const struct disk *disk)
{
	const struct stamp *stamp = &disk->stamp;

	return MAX(MAX(stamp->standing.stamp, stamp->standing.wanted),
		   stamp->has_intent ? stamp->intended_standing.stamp : 0);
}

void disk_lose_power(struct world *w, struct disk *disk)
{
	disk->stamp = disk->synced = roll(w, 2) ? disk->stamp : disk->synced;
}

void disk_lose_file(struct world *w, struct disk *disk)
{
	put_content(w, disk, &(struct content){ 0 });
	disk->missing = disk->damaged = true;
}

static void save_stamp(struct disk *disk, struct standing standing, bool durable)
{
	disk->stamp = (struct stamp){ .exists = true, .standing = standing, .tally = disk->tally };
	if (durable) {
		disk->synced = disk->stamp;
	}
}

static void demote(struct disk *disk, enum copy_condition condition)
{
	struct standing standing = disk->stamp.standing;

	if (standing.stamp > standing.wanted) {
		standing.wanted = standing.stamp;
		standing.wanted_digest = disk->stamp.tally.digest;
	}
	standing.stamp = 0;
	standing.condition = condition;
	save_stamp(disk, standing, true);
}

static bool is_past_stamp(const struct disk *disk)
{
	return disk->tally.seqnum > disk->stamp.tally.seqnum &&
	       !digest_equal(disk->tally.others, disk->stamp.tally.others);
}

static void review(struct disk *disk)
{
	bool missing = disk->missing;

	disk->missing = false;
	if (!disk->stamp.exists) {
		return;
	}
	if (missing) {
		demote(disk, COPY_MISSING);
	} else if (disk->stamp.has_intent && content_equal(&disk->content, &disk->stamp.intended)) {
		save_stamp(disk, disk->stamp.intended_standing, true);
	} else if (disk->stamp.standing.condition == COPY_INTACT && is_past_stamp(disk)) {
		save_stamp(disk, disk->stamp.standing, true);
	} else if (!digest_equal(disk->tally.digest, disk->stamp.tally.digest)) {
		demote(disk, COPY_ALTERED);
	}
}

static int look_up(void *arg, struct bytes key, struct ctdb_record *stored)
{
	struct held *held = arg;

	for (uint32_t place = 0; place <= SEQNUM_SLOT; place++) {
		*stored = record_at(held, place);
		if (held->content->slots[place].present && bytes_equal(stored->key, key)) {
			return 0;
		}
	}
	return ENOENT;
}

static void store(struct clerk *clerk, struct content content)
{
	struct world *w = clerk->d->w;
	uint32_t write;

	content_apply(w, &content, clerk->order.records);
	write = content.slots[SEQNUM_SLOT].header.reserved;
	trace(w, "node %u %s write %u", clerk->d->node->pnn,
	      clerk->order.task == COPY_CATCH_UP ? "catches up to" : "stores", write);
	if (clerk->order.task != COPY_CATCH_UP) {
		lineage_applied(clerk->d, write, &clerk->disk->content, &content);
	}
	put_content(w, clerk->disk, &content);
	lineage_check_copy(clerk->d);
}

static void commit(struct clerk *clerk)
{
	struct disk *disk = clerk->disk;
	struct held held = { .w = clerk->d->w, .content = &disk->content };
	enum verdict verdict;

	verdict_on_commit(blob_bytes(clerk->order.records), look_up, &held, &verdict);
	clerk->must_stamp = verdict == VERDICT_STORE;
	if (disk->stamp.standing.condition != COPY_INTACT) {
		clerk->outcome = COPY_FAILED;
	} else if (verdict == VERDICT_STALE) {
		clerk->outcome = COPY_STALE;
	} else if (verdict == VERDICT_STORE) {
		store(clerk, disk->content);
		clerk->must_sync = !clerk->moved_on || !is_past_stamp(disk);
		clerk->order.standing = disk->stamp.standing;
		clerk->order.standing.written = true;
	}
}

static void replace(struct clerk *clerk)
{
	struct disk *disk = clerk->disk;
	const struct content old = disk->content;

	save_stamp(disk, disk->stamp.standing, true);
	store(clerk, (struct content){ 0 });
	disk->stamp.has_intent = !content_equal(&old, &disk->content);
	disk->stamp.intended = disk->content;
	disk->stamp.intended_standing = clerk->order.standing;
	disk->synced = disk->stamp;
}

static uint64_t disk_delay_ms(const struct clerk *clerk)
{
	struct world *w = clerk->d->w;
	const struct node *node = clerk->d->node;

	return MAX(w->now_ms + roll(w, w->disk_ms / 2 + 2), node->disk_hangs_until_ms) - w->now_ms;
}

static void handle_data(void *arg)
{
	struct clerk *clerk = arg;
	enum copy_task task = clerk->order.task;

	clerk->outcome = COPY_DONE;
	clerk->must_stamp = clerk->must_sync = task != COPY_REVIEW && task != COPY_DUMP;
	if ((clerk->needs_review && task != COPY_REVIEW) ||
	    (cannot_write(clerk->d) && roll(clerk->d->w, 4) < (clerk->must_stamp ? 3 : 1))) {
		clerk->outcome = COPY_FAILED;
	} else if (task == COPY_REVIEW) {
		review(clerk->disk);
	} else if (task == COPY_COMMIT) {
		commit(clerk);
	} else if (task == COPY_CATCH_UP || task == COPY_RESTORE) {
		replace(clerk);
	}
	if (clerk->outcome == COPY_DONE && clerk->must_stamp) {
		alarm_set(clerk->stamp_alarm, disk_delay_ms(clerk));
	} else {
		alarm_set(clerk->report_alarm, 0);
	}
}

static void handle_stamp(void *arg)
{
	struct clerk *clerk = arg;

	if (cannot_write(clerk->d)) {
		clerk->outcome = COPY_FAILED;
	} else {
		save_stamp(clerk->disk, clerk->order.standing, clerk->must_sync);
		clerk->moved_on = clerk->order.task == COPY_COMMIT;
		clerk->disk->damaged &= clerk->order.standing.stamp == 0;
	}
	alarm_set(clerk->report_alarm, 0);
}

static void report(void *arg)
{
	struct clerk *clerk = arg;
	const struct disk *disk = clerk->disk;
	const struct standing *standing = &disk->stamp.standing;
	struct blob *dump = clerk->order.task == COPY_DUMP
				    ? content_encode(clerk, clerk->d->w, &disk->content)
				    : NULL;

	trace(clerk->d->w,
	      "node %u ends task %d with %d: stamp %" PRIx64 ", wanted %" PRIx64
	      ", condition %u, number %" PRIu64,
	      clerk->d->node->pnn, clerk->order.task, clerk->outcome, standing->stamp,
	      standing->wanted, standing->condition, disk->tally.seqnum);
	talloc_free((struct blob *)clerk->order.records);
	clerk->needs_review = clerk->outcome == COPY_FAILED;
	clerk->busy = false;
	daemon_reported(clerk->d,
			&(struct copy_report){
				.outcome = clerk->outcome,
				.version = { *standing, disk->tally.seqnum,
					     disk->tally.record_count, disk->tally.digest },
				.records = dump,
				.reason = "the disk has failed",
			});
	talloc_free(dump);
}

struct clerk *clerk_start(struct daemon *d)
{
	struct clerk *clerk = talloc(d, struct clerk);

	*clerk = (struct clerk){
		.d = d,
		.disk = d->w->databases->disks[d->node->pnn],
		.data_alarm = alarm_new(clerk, d->w, NULL, handle_data, clerk),
		.stamp_alarm = alarm_new(clerk, d->w, NULL, handle_stamp, clerk),
		.report_alarm = alarm_new(clerk, d->w, d->node, report, clerk),
		.needs_review = true,
	};
	return clerk;
}

void clerk_order(struct clerk *clerk, const struct copy_order *order)
{
	if (clerk->busy) {
		fail(clerk->d->w, "node %u gives its clerk two orders at once",
		     clerk->d->node->pnn);
	}
	clerk->busy = true;
	clerk->order = *order;
	clerk->order.records = order->records != NULL ? blob_share(clerk, order->records) : NULL;
	alarm_set(clerk->data_alarm, disk_delay_ms(clerk));
}
