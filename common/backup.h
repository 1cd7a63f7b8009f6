/* Backup files: CTDB's format, with a seal in places that CTDB ignores. */
#pragma once

#include "common/error.h"
#include "common/util.h"

/*
 * Writes `records`, a run of `rec_data`, to a new file of mode 0600 and renames that to `path`
 * once it is on disk. `db_flags` are those of enum ctdb_db_flag.
 */
int backup_write(const char *path, const char *db_name, uint32_t db_flags, struct bytes records,
		 struct error *error);
