/* Backup files: CTDB's format, with a seal in places that CTDB ignores. */
#pragma once

#include <talloc.h>
#include <time.h>

#include "common/error.h"
#include "common/util.h"

/*
 * Writes `records`, a run of `rec_data`, to a new file of mode 0600 and renames that to `path`
 * once it is on disk. A pipe or a device is written to as it is. `db_flags` are those of enum
 * ctdb_db_flag.
 */
int backup_write(const char *path, const char *db_name, uint32_t db_flags, struct bytes records,
		 struct error *error);

struct backup {
	const char *db_name; /* As the file has it: check it before use. */
	uint32_t db_flags;
	time_t time;
	uint64_t count;
	struct bytes records; /* A run of `count` well-formed `rec_data`. */
};

/* Reads and checks the whole file. EBADMSG: it is no backup, cut short or damaged. */
int backup_read(TALLOC_CTX *mem_ctx, const char *path, struct backup **backup, struct error *error);

/* Takes the records for one block of a file or of a restore off the front of the run `in`. */
struct bytes backup_next_block(struct bytes *in, uint32_t *count);
