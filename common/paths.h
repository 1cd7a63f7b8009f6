/* Where the daemon's files are: Debian's places, or below $CTDB_BASE in test mode. */
#pragma once

#include <stdbool.h>
#include <talloc.h>

#include "common/error.h"

struct paths {
	bool test_mode;
	const char *etc;
	const char *run;
	const char *var;
	const char *config;
	const char *socket;
	const char *pid_file;
	const char *event_socket;
	const char *events;	    /* It holds a directory of scripts for each component. */
	const char *shipped_events; /* Likewise: those that links in the former may point to. */
};

/* Reads CTDB_TEST_MODE, CTDB_BASE and CTDB_SOCKET. */
int paths_find(TALLOC_CTX *mem_ctx, struct paths **paths, struct error *error);

/* The real path of `relative`, from this program's directory. NULL if there is no such file. */
char *path_beside_program(TALLOC_CTX *mem_ctx, const char *relative);
