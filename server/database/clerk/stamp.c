#include "server/database/clerk/stamp.h"

#include <assert.h>
#include <fcntl.h>
#include <unistd.h>

#include "server/database/clerk/files.h"
#include "server/membership/envelope.h"

#define ENVELOPE_STAMP "FerryStp"

static_assert(sizeof(struct stamp) == 160, "the format of the file");

int stamp_load(const char *path, struct stamp *stamp, struct error *error)
{
	struct envelope envelope;
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), ret;
	ssize_t size;

	if (fd < 0) {
		return error_system(error, "cannot open %s", path);
	}
	size = read(fd, &envelope, sizeof(envelope));
	if (size < 0) {
		ret = error_system(error, "cannot read %s", path);
	} else if ((ret = envelope_open(bytes_of(&envelope, size), ENVELOPE_STAMP, stamp,
					sizeof(*stamp), error)) != 0) {
		error_prefix(error, ret, "cannot use %s", path);
	}
	close(fd);
	return ret;
}

/* By name each time, so that a directory which is lost or replaced does not go unnoticed. */
int stamp_save(const char *path, const struct stamp *stamp, bool durable, struct error *error)
{
	const struct envelope envelope = envelope_seal(ENVELOPE_STAMP, stamp, sizeof(*stamp));
	int fd = open(path, O_WRONLY | O_CLOEXEC), ret = 0;
	const bool is_new = fd < 0 && errno == ENOENT;

	if (is_new) {
		fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	}
	if (fd < 0) {
		return error_system(error, "cannot open %s", path);
	}
	if (!file_write(fd, bytes_of(&envelope, sizeof(envelope))) ||
	    ((durable || is_new) && fdatasync(fd) != 0) || (is_new && !file_sync_name(path))) {
		ret = error_system(error, "cannot write %s", path);
	}
	if (ret != 0 && is_new) {
		unlink(path);
	}
	close(fd);
	return ret;
}
