/* The metrics of the databases. */
#include "server/database/private.h"

static void measure_each(const struct databases *dbs, struct metrics *m)
{
	struct error ignored;

	metrics_family(m, "database_healthy", "0 while the database is unhealthy.");
	list_for_each(link, &dbs->all) {
		metrics_label(m, "database", "%s", database_of(link)->name);
		metrics_value(m, database_is_healthy(database_of(link), &ignored));
	}
	metrics_family(m, "hot_key_calls_total", "Calls for one of a database's ten hottest keys.");
	list_for_each(link, &dbs->all) {
		hot_keys_measure(database_of(link)->hot_keys, database_of(link)->name, m);
	}
}

void databases_measure(const struct databases *dbs, struct metrics *m)
{
	const struct ctdb_statistics *counters = dbs->settings.counters;

	metrics_single(m, "pending_calls", "Calls that wait for a record.",
		       counters->pending_calls);
	metrics_single(m, "pending_commits", "Commits that are under way.",
		       counters->pending_childwrite_calls);
	metrics_single(m, "lock_waits", "Hash chains that the daemon waits for.",
		       counters->locks.num_current);
	metrics_histogram(m, "call_seconds", "From a call until its record is here.",
			  &dbs->call_times);
	metrics_histogram(m, "commit_seconds", "From a commit until all members have it.",
			  &dbs->commit_times);
	metrics_histogram(m, "lock_wait_seconds", "The daemon's waits for a hash chain.",
			  &dbs->lock_times);
	measure_each(dbs, m);
}
