/* What sort of file system a path is on. */
#pragma once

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
