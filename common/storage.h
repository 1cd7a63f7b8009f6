/* The file system that a path is on. */
#pragma once

#include "common/error.h"

struct storage {
	enum {
		STORAGE_UNKNOWN,
		STORAGE_MEMORY,
		STORAGE_DISK,
		STORAGE_SHARED,
	} kind;
	const char *name;
};

/* Blocks for as long as the file system does. */
struct storage storage_of(const char *path);

/* Makes the names in a directory durable. */
int storage_sync_directory(const char *directory, struct error *error);
