#include "common/storage.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/util.h"

/* The numbers are those that linux/magic.h lacks. */
static const struct {
	uint32_t magic;
	struct storage storage;
} known[] = {
	{ TMPFS_MAGIC, { STORAGE_MEMORY, "tmpfs" } },
	{ RAMFS_MAGIC, { STORAGE_MEMORY, "ramfs" } },
	{ EXT4_SUPER_MAGIC, { STORAGE_DISK, "ext4" } },
	{ XFS_SUPER_MAGIC, { STORAGE_DISK, "XFS" } },
	{ BTRFS_SUPER_MAGIC, { STORAGE_DISK, "Btrfs" } },
	{ F2FS_SUPER_MAGIC, { STORAGE_DISK, "F2FS" } },
	{ OVERLAYFS_SUPER_MAGIC, { STORAGE_DISK, "overlayfs" } },
	{ 0x2FC12FC1, { STORAGE_DISK, "ZFS" } },
	{ NFS_SUPER_MAGIC, { STORAGE_SHARED, "NFS" } },
	{ CEPH_SUPER_MAGIC, { STORAGE_SHARED, "CephFS" } },
	{ OCFS2_SUPER_MAGIC, { STORAGE_SHARED, "OCFS2" } },
	{ 0x01161970, { STORAGE_SHARED, "GFS2" } },
	{ 0x47504653, { STORAGE_SHARED, "GPFS" } },
	{ 0x0BD00BD0, { STORAGE_SHARED, "Lustre" } },
};

struct storage storage_of(const char *path)
{
	struct statfs info;

	if (statfs(path, &info) == 0) {
		for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
			if (known[i].magic == (uint32_t)info.f_type) {
				return known[i].storage;
			}
		}
	}
	return (struct storage){ STORAGE_UNKNOWN, "" };
}

int storage_sync_directory(const char *directory, struct error *error)
{
	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC), ret = 0;

	if (fd < 0) {
		return 0; /* One may be allowed to write there and not to read. */
	}
	if (fsync(fd) != 0 && errno != EINVAL) {
		ret = error_system(error, "cannot flush %s", directory);
	}
	close(fd);
	return ret;
}
