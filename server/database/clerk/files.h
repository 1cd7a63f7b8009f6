/* Plain file operations. Those without a `struct error` return false with errno set. */
#pragma once

#include "common/error.h"
#include "common/util.h"

/* Both begin at offset 0. */
bool file_write(int fd, struct bytes bytes);
bool file_copy(int from, int to);

/* Makes it durable that `path` exists. */
bool file_sync_name(const char *path);

/* Creates `path` with the bytes of `from`. On failure there is no such file. */
int file_clone(int from, const char *path, bool durable, struct error *error);

/* A name for the very file that `fd` has open, whatever has become of its own. */
struct file_alias {
	char path[32];
};

struct file_alias file_alias(int fd);
