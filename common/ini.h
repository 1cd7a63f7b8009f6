/*
 * The syntax of ctdb.conf and the tunables files: [section], key = value, comment lines that
 * start with # or ;, and a trailing backslash to continue a line. Runs of blanks collapse.
 */
#pragma once

#include "common/findings.h"

struct ini_entry {
	struct place place;
	const char *section; /* Empty before the first. */
	const char *key;     /* NULL for the heading of a section. */
	char *value;	     /* The callback may change it in place. */
};

typedef void (*ini_entry_fn)(void *arg, const struct ini_entry *entry);

/* A file that does not exist counts as empty. A bad line is noted and skipped. */
void ini_read(const char *path, struct findings *findings, ini_entry_fn fn, void *arg);
