/* The waits for locks on this node's files: listed on request, and logged when they drag on. */
#include "server/database/private.h"

#include <stdio.h>
#include <tdb.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/program.h"
#include "common/script_environment.h"
#include "server/database/shelf/tdb_shelf.h"

#define DRAGGING_MS 10000
#define LONGEST_QUIET_MS 600000
#define SCRIPT_LIMIT_S 120

struct blockage {
	struct lock_wait wait;	   /* Its holder is looked for only when it is shown. */
	const struct shelf *shelf; /* NULL for a wait of the clerk. */
	const char *path;	   /* NULL if the file has none any more. */
};

struct visit {
	void (*fn)(void *arg, struct blockage *blockage);
	void *arg;
	const struct database *db;
};

static struct lock_wait wait_of(const char *db_name, enum lock_waiter waiter, uint64_t since_ms)
{
	struct lock_wait wait = {
		.waited_ms = clock_now_ms() - since_ms,
		.chain = LOCK_WHOLE_FILE,
		.waiter = waiter,
	};

	snprintf(wait.db_name, sizeof(wait.db_name), "%s", db_name);
	return wait;
}

static void visit_chain(void *arg, const struct chain_wait *found)
{
	const struct visit *visit = arg;
	const struct database *db = visit->db;
	struct blockage blockage = { wait_of(db->name, found->waiter, found->since_ns / 1000000),
				     db->shelf, db->path };
	struct writer key = writer_of(blockage.wait.key, LOCK_KEY_SHOWN);

	blockage.wait.chain = found->chain;
	blockage.wait.waiter_id = found->waiter_id;
	blockage.wait.key_size = found->key.size;
	write_bytes(&key, found->key.data, MIN(found->key.size, LOCK_KEY_SHOWN));
	visit->fn(visit->arg, &blockage);
}

static void visit_emptying(const struct visit *visit, const char *db_name, uint64_t since_ms,
			   const struct shelf *shelf, const char *path)
{
	visit->fn(visit->arg,
		  &(struct blockage){ wait_of(db_name, WAITER_EMPTYING, since_ms), shelf, path });
}

static void visit_clerk(const struct databases *dbs, const struct visit *visit)
{
	const struct clerk_work work = clerk_work(dbs->clerk);
	const struct database *db =
		work.blocker != 0 ? databases_find(dbs, database_id(work.db_name)) : NULL;

	if (db != NULL) {
		visit->fn(visit->arg,
			  &(struct blockage){ wait_of(db->name, WAITER_COMMIT, work.since_ms), NULL,
					      database_info(db).path });
	}
}

static void visit_all(const struct databases *dbs, struct visit visit)
{
	visit_clerk(dbs, &visit);
	list_for_each(link, &dbs->disposals) {
		const struct disposal *disposal = list_entry(link, struct disposal, link);

		visit_emptying(&visit, disposal->name, disposal->since_ms, disposal->shelf, NULL);
	}
	list_for_each(link, &dbs->all) {
		const struct database *db = visit.db = database_of(link);

		if (db->resists_emptying && timer_is_running(dbs->chores)) {
			visit_emptying(&visit, db->name, dbs->chore_since_ms, db->shelf, db->path);
		}
		if (db->kind == DB_VOLATILE) {
			records_each_wait(db->records, visit_chain, &visit);
		}
	}
}

static const struct lock_wait *with_holder(const struct databases *dbs, struct blockage *blockage)
{
	blockage->wait.holder = lock_holder_of(
		blockage->shelf != NULL ? tdb_shelf_blocker(blockage->shelf, blockage->wait.chain)
					: clerk_work(dbs->clerk).blocker);
	return &blockage->wait;
}

struct listing {
	const struct databases *dbs;
	struct lock_waits *list;
};

static void add_to_list(void *arg, struct blockage *blockage)
{
	const struct listing *listing = arg;
	struct lock_waits *list = listing->list;

	if (list->count < LOCK_WAITS_SHOWN) {
		list->waits[list->count++] = *with_holder(listing->dbs, blockage);
	} else {
		list->omitted++;
	}
}

struct bytes databases_lock_waits(TALLOC_CTX *mem_ctx, const struct databases *dbs)
{
	struct listing listing = { dbs, lock_waits_new(mem_ctx) };

	if (listing.list == NULL) {
		return bytes_of(NULL, 0);
	}
	visit_all(dbs, (struct visit){ .fn = add_to_list, .arg = &listing });
	return lock_waits_bytes(listing.list);
}

static void on_script_ended(void *arg, UNUSED int status)
{
	TALLOC_FREE(((struct databases *)arg)->blockage.script);
}

static void run_script(struct databases *dbs, const struct blockage *blockage)
{
	const bool mutexes = blockage->shelf != NULL &&
			     (tdb_shelf_open_flags(blockage->shelf) & TDB_MUTEX_LOCKING);
	char waiter[16];
	const char *const argv[] = {
		dbs->blockage.script_path,
		waiter,
		blockage->wait.chain == LOCK_WHOLE_FILE ? "DB" : "RECORD",
		blockage->path,
		mutexes ? "MUTEX" : "FCNTL",
		NULL,
	};
	const struct program_settings settings = {
		.timers = dbs->settings.timers,
		.name = dbs->settings.config->lock_debug_script,
		.argv = argv,
		.environment = dbs->blockage.environment,
		.log_level = LEVEL_WARNING,
		.limit_s = SCRIPT_LIMIT_S,
		.ended = on_script_ended,
		.arg = dbs,
	};
	struct error error;

	if (argv[0] == NULL || blockage->path == NULL || dbs->blockage.script != NULL) {
		return;
	}
	snprintf(waiter, sizeof(waiter), "%d",
		 blockage->shelf != NULL ? getpid() : clerk_work(dbs->clerk).pid);
	if (program_start(dbs, &settings, &dbs->blockage.script, &error) != 0) {
		log_error("No debugging of the lock wait: %s", error.text);
	}
}

struct census {
	unsigned dragging;
	struct blockage latest; /* The one that has begun to drag last. */
	uint64_t next_ms;	/* Until another may do so. */
};

static void count(void *arg, struct blockage *blockage)
{
	struct census *census = arg;
	const struct lock_wait *wait = &blockage->wait, *latest = &census->latest.wait;

	if (wait->waited_ms < DRAGGING_MS) {
		census->next_ms = MIN(census->next_ms, DRAGGING_MS - wait->waited_ms);
	} else if (census->dragging++ == 0 || wait->waited_ms < latest->waited_ms) {
		census->latest = *blockage;
	}
}

/* A wait that has been logged is logged again whenever it has become twice as long. */
static bool is_worth_telling(const struct databases *dbs, const struct lock_wait *wait)
{
	const uint64_t quiet_ms = clock_now_ms() - dbs->blockage.told_ms;

	return quiet_ms > wait->waited_ms - DRAGGING_MS ||
	       quiet_ms >= MIN(wait->waited_ms / 2, LONGEST_QUIET_MS);
}

static void on_patrol(void *arg)
{
	struct databases *dbs = arg;
	struct census census = { .next_ms = DRAGGING_MS };

	visit_all(dbs, (struct visit){ .fn = count, .arg = &census });
	if (census.dragging == 0 || !is_worth_telling(dbs, &census.latest.wait)) {
		timer_start(dbs->blockage.patrol, census.next_ms);
		return;
	}
	log_warning("A lock wait drags on: %s%s",
		    lock_wait_text(with_holder(dbs, &census.latest)).text,
		    census.dragging > 1 ? "; `ctdb locks` lists more" : "");
	run_script(dbs, &census.latest);
	dbs->blockage.told_ms = clock_now_ms();
	timer_start(dbs->blockage.patrol, DRAGGING_MS);
}

static int prepare_script(struct databases *dbs)
{
	const struct config *config = dbs->settings.config;
	const struct paths *paths = dbs->settings.paths;

	if (config->lock_debug_script == NULL) {
		return 0;
	}
	dbs->blockage.script_path = config_script_path(dbs, config, config->lock_debug_script);
	dbs->blockage.environment = script_environment(dbs, paths, config);
	return dbs->blockage.script_path != NULL && dbs->blockage.environment != NULL ? 0 : ENOMEM;
}

int blockage_start(struct databases *dbs)
{
	dbs->blockage.patrol = timer_new(dbs, dbs->settings.timers, on_patrol, dbs);
	if (dbs->blockage.patrol == NULL || prepare_script(dbs) != 0) {
		return ENOMEM;
	}
	timer_start(dbs->blockage.patrol, DRAGGING_MS);
	return 0;
}
