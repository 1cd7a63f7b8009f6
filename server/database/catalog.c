/*
 * In each epoch every member names each database to all others, before it says anything else about
 * it. One that is new to the receiver is created there, and so named in turn.
 *
 * Two definitions may clash, if they are made at once or a node brings a file. One that clients may
 * know stays; otherwise all nodes pick the same by kind and name.
 */
#include "server/database/private.h"

struct database *databases_find(const struct databases *dbs, uint32_t id)
{
	return map_object(map_find(dbs->by_id, id), struct database, entry);
}

struct database *databases_next(const struct databases *dbs, const struct database *db)
{
	struct list *link = db != NULL ? db->link.next : dbs->all.next;

	return link != &dbs->all ? database_of(link) : NULL;
}

/* The machines go before the files that they work on. */
static int database_destructor(struct database *db)
{
	talloc_free(db->records);
	talloc_free(db->commits);
	return 0;
}

int catalog_add(struct databases *dbs, const char *name, enum database_kind kind,
		struct error *error)
{
	struct database *db;
	int ret;

	db = talloc_zero(dbs, struct database);
	if (db == NULL || (db->name = talloc_strdup(db, name)) == NULL) {
		talloc_free(db);
		return error_no_memory(error);
	}
	db->dbs = dbs;
	db->id = database_id(name);
	db->kind = kind;
	list_init(&db->jobs);
	list_init(&db->tenant_jobs);
	talloc_set_destructor(db, database_destructor);
	ret = kind == DB_VOLATILE ? volatile_open(db, error) : copied_open(db, error);
	if (ret != 0) {
		talloc_free(db);
		return ret;
	}
	log_info("Attached the database %s", name);
	map_insert(dbs->by_id, &db->entry, db->id);
	list_append(&dbs->all, &db->link);
	dbs->count++;
	epochs_include(db);
	return 0;
}

void catalog_remove(struct database *db, const char *reason)
{
	jobs_fail_all(&db->jobs, ENOENT, reason);
	jobs_fail_all(&db->tenant_jobs, ECANCELED, reason);
	map_remove(&db->entry);
	list_remove(&db->link);
	db->dbs->count--;
	talloc_free(db);
}

int catalog_load(struct databases *dbs, struct error *error)
{
	char **names;
	int ret = clerk_list(dbs->clerk, dbs, &names, error);

	if (ret != 0) {
		return ret;
	}
	for (size_t i = 0; ret == 0 && i < talloc_array_length(names); i++) {
		const struct database *twin = databases_find(dbs, database_id(names[i]));

		ret = twin == NULL
			      ? catalog_add(dbs, names[i], DB_PERSISTENT, error)
			      : error_set(error, EEXIST,
					  "the persistent databases %s and %s have the same id",
					  names[i], twin->name);
	}
	talloc_free(names);
	return ret;
}

static void note_definition(struct database *db, uint32_t pnn)
{
	nodeset_put(&db->defined_by, pnn, true);
	db->confirmed |= nodeset_within(db->dbs->roster.members, db->defined_by);
}

void catalog_announce(struct database *db)
{
	uint8_t buffer[2 * sizeof(uint32_t) + CTDB_MAX_DB_NAME + 1];
	struct writer out = writer_of(buffer, sizeof(buffer));

	write_u32(&out, db->kind);
	write_u32(&out, db->confirmed);
	write_bytes(&out, db->name, strlen(db->name) + 1);
	databases_tell(db->dbs, db->dbs->roster.members,
		       (struct post_address){
			       .lane = lane_of(db->kind), .topic = TOPIC_DEFINE, .db_id = db->id },
		       writer_bytes(&out));
	db->defined_by = NO_NODES;
	note_definition(db, db->dbs->pnn);
}

/* Negative if ours comes first. */
static int compare(const struct database *ours, enum database_kind kind, const char *name)
{
	return ours->kind != kind ? (int)ours->kind - (int)kind : strcmp(ours->name, name);
}

/* What the other nodes have said about the winner so far is lost, so they have to start over. */
static void give_way(struct database *db, uint32_t pnn, const char *name)
{
	log_warning("Closing the database %s: node %u has %s with the same id, or of another kind",
		    db->name, pnn, name);
	members_replace_view(db->dbs->settings.members);
	if (db->kind == DB_VOLATILE) {
		detach_here(db);
	} else {
		catalog_remove(db, "the database has given way to another with the same id");
	}
}

int catalog_on_define(struct databases *dbs, uint32_t from, struct bytes message)
{
	struct reader in = reader_of(message);
	uint32_t kind = read_u32(&in);
	bool confirmed = read_u32(&in) != 0;
	const char *name = (const char *)in.rest.data;
	struct database *db;
	struct error error;

	if (kind > DB_VOLATILE || in.rest.size == 0 || name[in.rest.size - 1] != '\0' ||
	    database_check_name(name, &error) != 0) {
		return EPROTO;
	}
	db = databases_find(dbs, database_id(name));
	if (db != NULL && compare(db, kind, name) != 0) {
		if (db->confirmed != confirmed ? db->confirmed : compare(db, kind, name) < 0) {
			return 0;
		}
		give_way(db, from, name);
		db = NULL;
	}
	if (db == NULL && catalog_add(dbs, name, kind, &error) != 0) {
		dbs->incomplete = true;
		trouble_raise(dbs, error.text);
		return 0;
	}
	db = databases_find(dbs, database_id(name));
	db->confirmed |= confirmed;
	note_definition(db, from);
	return 0;
}
