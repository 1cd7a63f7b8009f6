/* A second way into a TDB file, beside libtdb's. It is counted, since threads outlive the shelf. */
#pragma once

#include <stdatomic.h>

#include "common/error.h"
#include "common/util.h"
#include "server/database/shelf/layout.h"

struct shelf_file {
	atomic_uint references;
	int fd; /* Closing it drops libtdb's mark that the file is open (I1). */
	uint32_t chain_count;
	size_t mutex_area_size;
	void *map;
	struct layout_mutex_area *mutexes; /* NULL if fcntl does the locking. */
	struct layout_table *table;
};

/* Replaces `path` by a blank file, if the disk has room for what libtdb is to make of it. */
int shelf_file_create(const char *path, uint32_t chain_count, bool mutexes,
		      struct shelf_file **file, struct error *error);

/* To be called once libtdb has set the file up. */
int shelf_file_map(struct shelf_file *file, struct error *error);

struct shelf_file *shelf_file_ref(struct shelf_file *file);
void shelf_file_unref(struct shelf_file *file);

bool shelf_file_read_record(const struct shelf_file *file, uint32_t offset,
			    struct layout_record *record);

/* Frees all records without reading any, so damage is no obstacle. Needs all locks. */
int shelf_file_wipe(struct shelf_file *file, struct error *error);
