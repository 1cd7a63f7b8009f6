#include "server/database/clerk/files.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static bool write_at(int fd, struct bytes bytes, off_t offset)
{
	for (size_t done = 0; done < bytes.size;) {
		ssize_t size =
			pwrite(fd, bytes.data + done, bytes.size - done, offset + (off_t)done);

		if (size < 0) {
			return false;
		}
		done += size;
	}
	return true;
}

bool file_write(int fd, struct bytes bytes)
{
	return write_at(fd, bytes, 0);
}

bool file_copy(int from, int to)
{
	uint8_t buffer[64 * KIB];
	off_t offset = 0;
	ssize_t size;

	while ((size = pread(from, buffer, sizeof(buffer), offset)) > 0) {
		if (!write_at(to, bytes_of(buffer, size), offset)) {
			return false;
		}
		offset += size;
	}
	return size == 0 && ftruncate(to, offset) == 0;
}

bool file_sync_name(const char *path)
{
	char copy[PATH_MAX];
	bool synced;
	int fd;

	snprintf(copy, sizeof(copy), "%s", path);
	fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0) {
		return false;
	}
	/* EINVAL comes from file systems that have nothing to flush for a directory. */
	synced = fsync(fd) == 0 || errno == EINVAL;
	close(fd);
	return synced;
}

int file_clone(int from, const char *path, bool durable, struct error *error)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), ret = 0;

	if (fd < 0) {
		return error_system(error, "cannot create %s", path);
	}
	if (!file_copy(from, fd) || (durable && fsync(fd) != 0)) {
		ret = error_system(error, "cannot write %s", path);
		unlink(path);
	}
	close(fd);
	return ret;
}

struct file_alias file_alias(int fd)
{
	struct file_alias alias;

	snprintf(alias.path, sizeof(alias.path), "/proc/self/fd/%d", fd);
	return alias;
}
