/*
 * The syntax of ctdb.conf and the tunables files: [section], key = value, comment lines that
 * start with # or ;, and a trailing backslash to continue a line. Runs of blanks collapse.
 */
#pragma once

#include <talloc.h>

#include "common/error.h"

struct ini_entry {
	const char *path;
	unsigned line;
	const char *section; /* Empty before the first. */
	const char *key;
	char *value; /* The callback may change it in place. */
};

/* A callback that fails ends the reading; its error is given the file's name and the line. */
typedef int (*ini_entry_fn)(void *arg, const struct ini_entry *entry, struct error *error);

/* A file that does not exist counts as empty. */
int ini_read(const char *path, ini_entry_fn fn, void *arg, struct error *error);
