/* Scans take turns with all other work, and leave a locked chain for later. */
#include "server/database/records/private.h"

#define SLICE_COST 4096
#define RECORD_COST 8
#define REST_NS (100 * US_IN_NS)
#define CONGESTED_REST_NS MS_IN_NS

/* Beyond either, a scan waits for what it has begun. */
#define MAX_PARKED 1024
#define MAX_COPIES_OUT 4096

struct scan {
	struct list link;
	struct scan_settings settings;
	uint32_t next;
	unsigned cost;
	unsigned parked;
	uint64_t give_up_ns; /* Once it has nothing to do but wait. */
};

static int scan_destructor(struct scan *scan)
{
	list_remove(&scan->link);
	return 0;
}

void scan_start(struct records *r, TALLOC_CTX *owner, const struct scan_settings *settings)
{
	struct scan *scan = talloc(owner, struct scan);

	if (!lacks_memory(r, scan)) {
		*scan = (struct scan){ .settings = *settings, .next = settings->first };
		list_append(&r->scans, &scan->link);
		talloc_set_destructor(scan, scan_destructor);
		wake_by(r, now_ns(r));
	}
}

static void on_record(void *arg, const struct ctdb_record *record)
{
	struct scan *scan = arg;

	scan->cost += RECORD_COST + record->value.size / KIB;
	scan->settings.record(scan->settings.arg, record);
}

static void flush(const struct scan *scan)
{
	if (scan->settings.flush != NULL) {
		scan->settings.flush(scan->settings.arg);
	}
}

static int read_chain(struct records *r, struct scan *scan, uint32_t chain)
{
	int ret = r->shelf->ops->each(r->shelf, chain, on_record, scan);
	int after = scan->settings.after_chain != NULL
			    ? scan->settings.after_chain(scan->settings.arg)
			    : 0;

	return ret != 0 ? ret : after;
}

static int visit_late(struct records *r, const struct errand *errand)
{
	struct scan *scan = errand->arg;
	int ret = read_chain(r, scan, errand->chain);

	flush(scan);
	if (ret == 0) {
		scan->parked--;
		scan->give_up_ns = 0;
		wake_by(r, now_ns(r));
	}
	return ret;
}

static void visit(struct records *r, struct scan *scan, uint32_t chain)
{
	if (chain_try_lock(r, chain)) {
		int ret = read_chain(r, scan, chain);

		chain_unlock(r, chain);
		if (ret == 0) {
			return;
		}
	}
	scan->parked++;
	errand_start(r, scan, &(struct errand){ .chain = chain, .run = visit_late, .arg = scan });
}

static bool can_advance(const struct scan *scan)
{
	return scan->next < scan->settings.end && scan->parked < MAX_PARKED;
}

static bool is_over(struct records *r, struct scan *scan)
{
	if (scan->parked == 0) {
		return true;
	}
	if (scan->settings.patience_ns == 0) {
		return false;
	}
	if (scan->give_up_ns == 0) {
		scan->give_up_ns = now_ns(r) + scan->settings.patience_ns;
	}
	if (now_ns(r) < scan->give_up_ns) {
		wake_by(r, scan->give_up_ns);
		return false;
	}
	return true;
}

static void finish(struct scan *scan)
{
	struct scan_settings settings = scan->settings;
	unsigned missed = scan->parked + (settings.end - scan->next);

	talloc_free(scan);
	settings.done(settings.arg, missed);
}

static void run_slice(struct records *r, struct scan *scan)
{
	uint64_t began_ns = now_ns(r);
	unsigned chains = 0;

	for (scan->cost = 0;
	     can_advance(scan) && scan->cost < SLICE_COST && !slice_is_over(r, began_ns, chains++);
	     scan->cost++) {
		visit(r, scan, scan->next++);
	}
	flush(scan);
}

/* The scans take turns, one slice in each. */
static void run_next_slice(struct records *r)
{
	list_for_each(link, &r->scans) {
		if (can_advance(list_entry(link, struct scan, link))) {
			list_remove(link);
			list_append(&r->scans, link);
			run_slice(r, list_entry(link, struct scan, link));
			return;
		}
	}
}

void scans_tick(struct records *r)
{
	if (!list_is_empty(&r->scans) && now_ns(r) >= r->next_slice_ns) {
		bool congested = r->term->copies_out > MAX_COPIES_OUT ||
				 r->settings.io->is_congested(r->settings.arg);

		if (!congested) {
			run_next_slice(r);
		}
		r->next_slice_ns = now_ns(r) + (congested ? CONGESTED_REST_NS : REST_NS);
	}
	list_for_each(link, &r->scans) {
		struct scan *scan = list_entry(link, struct scan, link);

		if (can_advance(scan)) {
			wake_by(r, r->next_slice_ns);
		} else if (is_over(r, scan)) {
			finish(scan);
		}
	}
}
