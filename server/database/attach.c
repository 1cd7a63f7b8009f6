#include "server/database/private.h"

#define MAX_DATABASES 512

struct attach {
	struct job job;
	struct databases *dbs;
	enum database_kind kind;
	char name[CTDB_MAX_DB_NAME + 1];
};

static int check_kind(const struct attach *attach, const struct database *db, struct error *error)
{
	static const char *const kinds[] = {
		[DB_PERSISTENT] = "persistent",
		[DB_REPLICATED] = "replicated",
		[DB_VOLATILE] = "volatile",
	};

	if (strcmp(db->name, attach->name) != 0) {
		return error_set(error, EEXIST, "%s has the same id as the database %s",
				 attach->name, db->name);
	}
	/* The `ctdb` command asks for a volatile database when it does not know better. */
	if (attach->kind != db->kind && attach->kind != DB_VOLATILE) {
		return error_set(error, EEXIST, "%s is a %s database, not a %s one", db->name,
				 kinds[db->kind], kinds[attach->kind]);
	}
	return 0;
}

/* Gives EAGAIN while it has to wait. */
static int try_attach(const struct attach *attach, struct error *error)
{
	struct databases *dbs = attach->dbs;
	struct database *db = databases_find(dbs, database_id(attach->name));
	int ret;

	if (members_wishes(dbs->settings.members, STATUS_INACTIVE)) {
		return error_set(error, EBUSY, "this node is stopped, banned or shutting down");
	}
	if (dbs->state == EPOCH_CLOSED) {
		return error_set(
			error, ENOTSUP,
			"there are no databases until most nodes are up, and run a release "
			"that has them");
	}
	if (!dbs->serving) {
		return EAGAIN;
	}
	if (db == NULL && dbs->count >= MAX_DATABASES) {
		return error_set(error, ENOSPC, "there are %d databases already", MAX_DATABASES);
	}
	if (db == NULL) {
		if ((ret = catalog_add(dbs, attach->name, attach->kind, error)) != 0) {
			return ret == EAGAIN ? EIO : ret;
		}
		db = databases_find(dbs, database_id(attach->name));
	}
	db->usable |=
		db->confirmed && (db->kind == DB_VOLATILE || commits_have_caught_up(db->commits));
	return db->usable ? check_kind(attach, db, error) : EAGAIN;
}

static void review(struct attach *attach)
{
	struct error error;
	int ret = try_attach(attach, &error);

	if (ret != EAGAIN) {
		job_finish(&attach->job, (struct outcome){ ret, database_id(attach->name),
							   .reason = error.text });
	}
}

void attaches_review(struct databases *dbs)
{
	list_for_each(link, &dbs->attaches) {
		review(list_entry(link, struct attach, job.link));
	}
}

static void on_timeout(void *arg)
{
	struct attach *attach = arg;
	struct error why = { "another node has not opened the database" }, reason;

	members_explain(attach->dbs->settings.members, attach->dbs->pnn, &why);
	error_format(&reason, "not attached within DeferredAttachTO: %s", why.text);
	job_fail(&attach->job, ETIMEDOUT, reason.text);
}

void databases_attach(struct databases *dbs, const char *name, enum database_kind kind,
		      struct asker asker)
{
	struct attach *attach = job_new(&dbs->attaches, asker, sizeof(*attach));
	struct timer *timer;
	struct error error;

	if (attach == NULL) {
		return;
	}
	if (database_check_name(name, &error) != 0) {
		job_fail(&attach->job, EINVAL, error.text);
		return;
	}
	timer = timer_new(attach, dbs->settings.timers, on_timeout, attach);
	if (timer == NULL) {
		job_fail(&attach->job, ENOMEM, "out of memory");
		return;
	}
	timer_start(timer, MAX(tunable(dbs, TUNABLE_DEFERRED_ATTACH_TIMEOUT), 1) * UINT64_C(1000));
	attach->dbs = dbs;
	attach->kind = kind;
	memcpy(attach->name, name, strlen(name) + 1);
	review(attach);
}
