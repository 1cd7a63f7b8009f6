#include "server/membership/keeper/keeper_storage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/random.h"

#define DRAFT_INFIX ".draft-"

static const struct flock first_byte = { .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1 };

int lock_file_take(const char *path, int *fd, struct error *error)
{
	int ret;

	*fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
	if (*fd < 0) {
		return error_system(error, "cannot open the cluster lock %s", path);
	}
	if (fcntl(*fd, F_SETLK, &first_byte) == 0) {
		return 0;
	}
	ret = error_system(error, "cannot lock %s", path);
	close(*fd);
	*fd = -1;
	return ret == EACCES ? EAGAIN : ret;
}

/* The path is not opened again, as closing that descriptor would drop the lock. */
int lock_file_check(const char *path, int fd, struct error *error)
{
	const unsigned wanted = STATX_INO | STATX_NLINK;
	struct flock rival = first_byte;
	struct statx named, held;

	if (statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC, wanted, &named) != 0 ||
	    statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, wanted, &held) != 0 ||
	    fcntl(fd, F_GETLK, &rival) != 0) {
		return error_system(error, "cannot check the cluster lock %s", path);
	}
	if (held.stx_nlink == 0 || named.stx_ino != held.stx_ino ||
	    named.stx_dev_major != held.stx_dev_major ||
	    named.stx_dev_minor != held.stx_dev_minor) {
		return error_set(error, ESTALE, "the cluster lock %s has been replaced", path);
	}
	if (rival.l_type != F_UNLCK) {
		return error_set(error, ENOLCK, "the storage has given the cluster lock %s away",
				 path);
	}
	return 0;
}

/* On a network file system this also makes the client forget what it knew of the names there. */
static int open_directory_of(const char *path, int *fd, struct error *error)
{
	char copy[PATH_MAX];

	snprintf(copy, sizeof(copy), "%s", path);
	*fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return *fd >= 0 ? 0 : error_system(error, "cannot open the directory of the note %s", path);
}

static int read_all(int fd, const char *path, struct stored_note *note, struct error *error)
{
	struct stat info;
	ssize_t size;

	if (fstat(fd, &info) == 0 && !S_ISREG(info.st_mode)) {
		return error_set(error, EINVAL, "the note %s is not a regular file", path);
	}
	while ((size = read(fd, note->data + note->size, sizeof(note->data) - note->size)) > 0) {
		note->size += size;
		if (note->size > KEEPER_MAX_NOTE) {
			return error_set(error, EFBIG, "the note %s is larger than %d bytes", path,
					 KEEPER_MAX_NOTE);
		}
	}
	return size == 0 ? 0 : error_system(error, "cannot read the note %s", path);
}

/* A former holder that stalled just before its rename must find nothing left to rename. */
static int remove_drafts(int directory, const char *path, struct error *error)
{
	const char *name = strrchr(path, '/') != NULL ? strrchr(path, '/') + 1 : path;
	size_t length = strlen(name);
	DIR *listing = fdopendir(directory);
	const struct dirent *entry;
	int ret = 0;

	if (listing == NULL) {
		ret = error_system(error, "cannot list the directory of the note %s", path);
		close(directory);
		return ret;
	}
	while (ret == 0 && (entry = readdir(listing)) != NULL) {
		if (strncmp(entry->d_name, name, length) == 0 &&
		    strncmp(entry->d_name + length, DRAFT_INFIX, strlen(DRAFT_INFIX)) == 0 &&
		    unlinkat(directory, entry->d_name, 0) != 0 && errno != ENOENT) {
			ret = error_system(error, "cannot remove the old draft %s", entry->d_name);
		}
	}
	closedir(listing);
	return ret;
}

int note_file_read(const char *path, struct stored_note *note, struct error *error)
{
	int fd, ret = open_directory_of(path, &fd, error);

	note->size = 0;
	if (ret != 0 || (ret = remove_drafts(fd, path, error)) != 0) {
		return ret;
	}
	fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
	if (fd < 0) {
		return errno == ENOENT ? 0 : error_system(error, "cannot open the note %s", path);
	}
	ret = read_all(fd, path, note, error);
	close(fd);
	return ret;
}

static bool write_all(int fd, struct bytes bytes)
{
	for (size_t done = 0; done < bytes.size;) {
		ssize_t size = write(fd, bytes.data + done, bytes.size - done);

		if (size < 0) {
			return false;
		}
		done += size;
	}
	return true;
}

static int write_draft(const char *draft, struct bytes note, struct error *error)
{
	int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int ret = 0;

	if (fd < 0) {
		return error_system(error, "cannot create the note %s", draft);
	}
	if (!write_all(fd, note) || fsync(fd) != 0) {
		ret = error_system(error, "cannot write the note %s", draft);
	}
	close(fd);
	return ret;
}

int note_file_replace(const char *path, struct bytes note,
		      int (*confirm)(void *arg, struct error *error), void *arg,
		      struct error *error)
{
	char draft[PATH_MAX + 32];
	int directory, ret = open_directory_of(path, &directory, error);

	if (ret != 0) {
		return ret;
	}
	/* A name of its own, since a former holder may still be writing its draft. */
	snprintf(draft, sizeof(draft), "%s" DRAFT_INFIX "%016" PRIx64, path, random_id());
	if ((ret = write_draft(draft, note, error)) == 0 && (ret = confirm(arg, error)) == 0) {
		/* EINVAL comes from file systems that have nothing to flush for a directory. */
		if (rename(draft, path) != 0 || (fsync(directory) != 0 && errno != EINVAL)) {
			ret = error_system(error, "cannot replace the note %s", path);
		}
	}
	if (ret != 0) {
		unlink(draft);
	}
	close(directory);
	return ret;
}
