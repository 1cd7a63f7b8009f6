/*
 * What is kept of content that has to go: files named `<database file>.<UTC time>.<kind>`.
 * None ends in a digit, as CTDB's event scripts take those for databases.
 */
#pragma once

#include <limits.h>

#include "common/error.h"
#include "common/util.h"

enum aside_kind {
	ASIDE_DAMAGED,	  /* The bytes of a file. The other kinds are backups. */
	ASIDE_REPLACED,	  /* By a restore or a wipe. */
	ASIDE_IMPORTED,	  /* It may hold what the cluster has never had. */
	ASIDE_SUPERSEDED, /* It has merely fallen behind. */
};

struct aside {
	enum aside_kind kind;
	char path[PATH_MAX]; /* Empty if nothing has been kept. */
};

/* Both are durable. `file` is the path of the database. */
int aside_keep_bytes(struct aside *aside, const char *file, int fd, struct error *error);
int aside_keep_records(struct aside *aside, enum aside_kind kind, const char *file,
		       const char *db_name, uint32_t db_flags, struct bytes records,
		       struct error *error);

/* Logs "<event> ... <path>", and removes the oldest of that kind if there are too many. */
void aside_confirm(const struct aside *aside, const char *event);

/* For content that has stayed after all. Attempts that fail must not push out older files. */
void aside_withdraw(const struct aside *aside);
