#include "server/database/private.h"

#include <sys/stat.h>
#include <tdb.h>

#include "server/database/shelf/tdb_shelf.h"

/* A write to a persistent file that takes longer than both takes the node out. */
#define PATIENCE_TIMEOUTS 3
#define SHORTEST_PATIENCE_MS 5000

void databases_tell(struct databases *dbs, struct nodeset nodes, struct post_address to,
		    struct bytes message)
{
	const struct iovec iov = iov_of(message.data, message.size);

	nodeset_for_each(pnn, nodeset_without(nodes, dbs->pnn)) {
		to.pnn = pnn;
		post_send(dbs->post, &to, &iov, 1, NULL);
	}
}

static bool shares_seqnum(const struct database *db)
{
	return db->wants_seqnum && db->kind == DB_VOLATILE;
}

/* A message for a database that is not here is one that has crossed its detach. */
static int on_message(void *arg, const struct post_address *from, struct bytes message)
{
	struct databases *dbs = arg;
	struct database *db = databases_find(dbs, from->db_id);
	int ret = 0;

	if (!nodeset_has(dbs->roster.members, from->pnn)) {
		return 0;
	}
	switch (from->topic) {
	case TOPIC_RECORDS:
		return db != NULL && db->records != NULL
			       ? records_receive(db->records, from->pnn, message)
			       : 0;
	case TOPIC_COMMITS:
		if (db != NULL && db->commits != NULL) {
			ret = commits_receive(db->commits, from->pnn, message);
		}
		break;
	case TOPIC_SEQNUM:
		if (db != NULL && shares_seqnum(db)) {
			volatile_on_seqnum(db);
		}
		break;
	case TOPIC_DEFINE:
		ret = catalog_on_define(dbs, from->pnn, message);
		break;
	case TOPIC_ALL_DEFINED:
		nodeset_put(&dbs->all_defined_by, from->pnn, true);
		break;
	case TOPIC_DETACH:
		detach_on_order(dbs, from);
		break;
	case TOPIC_DETACHED:
		detach_on_answer(dbs, from);
		break;
	default:
		return EPROTO;
	}
	epochs_review(dbs);
	return ret;
}

static void on_lost(void *arg)
{
	members_replace_view(((struct databases *)arg)->settings.members);
}

static void on_clerk_lost(void *arg, const char *reason)
{
	trouble_raise(arg, reason);
	checkup_on_clerk_lost(arg);
}

static void on_clerk_overdue(void *arg, const char *reason)
{
	trouble_on_overdue(arg, reason);
	checkup_on_overdue(arg);
}

static void on_vacuum_tick(void *arg)
{
	struct databases *dbs = arg;
	uint32_t full_every = tunable(dbs, TUNABLE_VACUUM_FAST_PATH_COUNT);
	bool full = full_every != 0 && ++dbs->vacuum_ticks % full_every == 0;

	timer_start(dbs->vacuum_tick, dbs->vacuum_ms);
	list_for_each(link, &dbs->all) {
		if (database_of(link)->records != NULL) {
			records_vacuum(database_of(link)->records, NULL, full, NULL, NULL);
		}
	}
}

static void on_seqnum_tick(void *arg)
{
	struct databases *dbs = arg;

	timer_start(dbs->seqnum_tick, dbs->seqnum_ms);
	list_for_each(link, &dbs->all) {
		if (shares_seqnum(database_of(link))) {
			volatile_announce_seqnum(database_of(link));
		}
	}
}

static void set_period(struct timer *timer, uint64_t *period_ms, uint64_t wanted_ms)
{
	if (*period_ms != wanted_ms) {
		*period_ms = wanted_ms;
		timer_start(timer, wanted_ms);
	}
}

void databases_retune(struct databases *dbs)
{
	set_period(dbs->vacuum_tick, &dbs->vacuum_ms,
		   MAX(tunable(dbs, TUNABLE_VACUUM_INTERVAL), 1) * UINT64_C(1000));
	set_period(dbs->seqnum_tick, &dbs->seqnum_ms,
		   MAX(tunable(dbs, TUNABLE_SEQNUM_INTERVAL), 1));
}

static int databases_destructor(struct databases *dbs)
{
	members_on_eviction(dbs->settings.members, NULL, NULL);
	list_for_each(link, &dbs->all) {
		catalog_remove(database_of(link), "the daemon is ending");
	}
	return 0;
}

static int assemble(struct databases *dbs)
{
	static const struct post_handlers handlers = { .message = on_message, .lost = on_lost };
	const struct databases_settings *settings = &dbs->settings;
	const struct clerk_settings clerk = {
		.timers = settings->timers,
		.config = settings->config,
		.pnn = dbs->pnn,
		.patience_ms = MAX(PATIENCE_TIMEOUTS * settings->config->failure_timeout_ms,
				   SHORTEST_PATIENCE_MS),
		.overdue = on_clerk_overdue,
		.lost = on_clerk_lost,
		.arg = dbs,
	};

	dbs->by_id = map_new(dbs);
	dbs->post = post_new(dbs, settings->links, &handlers, dbs);
	dbs->clerk = clerk_new(dbs, &clerk);
	dbs->vacuum_tick = timer_new(dbs, settings->timers, on_vacuum_tick, dbs);
	dbs->seqnum_tick = timer_new(dbs, settings->timers, on_seqnum_tick, dbs);
	if (dbs->by_id == NULL || dbs->post == NULL || dbs->clerk == NULL ||
	    dbs->vacuum_tick == NULL || dbs->seqnum_tick == NULL || trouble_start(dbs) != 0 ||
	    checkup_start(dbs) != 0 || blockage_start(dbs) != 0) {
		return ENOMEM;
	}
	databases_retune(dbs);
	return epochs_start(dbs);
}

int databases_new(TALLOC_CTX *mem_ctx, const struct databases_settings *settings,
		  struct databases **databases, struct error *error)
{
	struct databases *dbs = talloc_zero(mem_ctx, struct databases);
	int ret;

	if (dbs == NULL) {
		return error_no_memory(error);
	}
	dbs->settings = *settings;
	dbs->pnn = links_self(settings->links);
	list_init(&dbs->all);
	list_init(&dbs->attaches);
	list_init(&dbs->detaches);
	list_init(&dbs->disposals);
	talloc_set_destructor(dbs, databases_destructor);
	ret = assemble(dbs) == 0 ? catalog_load(dbs, error) : error_no_memory(error);
	if (ret != 0) {
		talloc_free(dbs);
		return ret;
	}
	*databases = dbs;
	return 0;
}

struct database_info database_info(const struct database *db)
{
	struct database_info info = { db->id, db->name, db->kind, .flags = db->flags };

	if (db->kind == DB_VOLATILE) {
		info.path = db->path;
		info.open_flags = tdb_shelf_open_flags(db->shelf);
	} else {
		info.flags |= db->kind == DB_PERSISTENT ? CTDB_DB_PERSISTENT : CTDB_DB_REPLICATED;
		info.path = replica_path(db->replica);
		info.open_flags =
			replica_open_flags(db->replica) | (db->wants_seqnum ? TDB_SEQNUM : 0);
		info.seqnum = commits_version(db->commits)->seqnum;
	}
	return info;
}

bool database_is_healthy(const struct database *db, struct error *reason)
{
	return db->kind == DB_VOLATILE || commits_are_healthy(db->commits, reason);
}

struct bytes database_statistics(TALLOC_CTX *mem_ctx, const struct database *db)
{
	return hot_keys_encode(mem_ctx, db->hot_keys, db->counters);
}

void database_reset_statistics(struct database *db)
{
	uint32_t waiting = db->counters.locks.num_current;

	memset(&db->counters, 0, sizeof(db->counters));
	db->counters.locks.num_current = waiting;
	if (db->hot_keys != NULL) {
		hot_keys_reset(db->hot_keys);
	}
}

void database_restore(struct database *db, const struct blob *records, struct asker asker)
{
	struct job *job = job_new(&db->tenant_jobs, asker, sizeof(*job));

	if (job == NULL) {
		return;
	}
	if (!db->dbs->serving) {
		job_fail(job, EBUSY, "this node does not serve");
		return;
	}
	log_notice("Replacing the content of %s, by order of a client", db->name);
	if (db->kind == DB_VOLATILE) {
		refill_start(db, records, job);
	} else {
		copied_restore(db, records, job);
	}
}
