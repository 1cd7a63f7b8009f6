#include "server/database/shelf/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t mutex_area_size(uint32_t chain_count)
{
	size_t size = sizeof(struct layout_mutex_area) + chain_count * sizeof(pthread_mutex_t);

	return roundup(size, (size_t)getpagesize());
}

static size_t map_size(const struct shelf_file *file)
{
	return file->mutex_area_size + layout_table_size(file->chain_count);
}

/* A store into a hole of a mapped file raises SIGBUS if the disk is full. */
static int fill_holes(const struct shelf_file *file, size_t size, struct error *error)
{
	errno = posix_fallocate(file->fd, 0, (off_t)size);
	return errno != 0 ? error_system(error, "cannot get %zu bytes of disk space", size) : 0;
}

int shelf_file_create(const char *path, uint32_t chain_count, bool mutexes,
		      struct shelf_file **file, struct error *error)
{
	int fd;

	if (unlink(path) != 0 && errno != ENOENT) {
		return error_system(error, "cannot remove the old file");
	}
	fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0) {
		return error_system(error, "cannot create the file");
	}
	*file = malloc(sizeof(**file));
	if (*file == NULL) {
		close(fd);
		return error_no_memory(error);
	}
	**file = (struct shelf_file){
		.references = 1,
		.fd = fd,
		.chain_count = chain_count,
		.mutex_area_size = mutexes ? mutex_area_size(chain_count) : 0,
	};

	/* libtdb gives the space back, and then sets the mutexes up in a hole. */
	return fill_holes(*file, map_size(*file), error);
}

int shelf_file_map(struct shelf_file *file, struct error *error)
{
	struct layout_header header;
	void *map;
	int ret;

	if (pread(file->fd, &header, sizeof(header), 0) != sizeof(header) ||
	    header.chain_count != file->chain_count ||
	    header.mutex_area_size != file->mutex_area_size) {
		return error_set(error, ENOTSUP,
				 "this libtdb lays its files out in an unknown way");
	}
	ret = fill_holes(file, map_size(file), error);
	if (ret != 0) {
		return ret;
	}
	map = mmap(NULL, map_size(file), PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, 0);
	if (map == MAP_FAILED) {
		return error_system(error, "cannot map the file");
	}
	file->map = map;
	file->mutexes = file->mutex_area_size > 0 ? map : NULL;
	file->table = (void *)((char *)map + file->mutex_area_size);
	return 0;
}

struct shelf_file *shelf_file_ref(struct shelf_file *file)
{
	file->references++;
	return file;
}

void shelf_file_unref(struct shelf_file *file)
{
	if (file == NULL || --file->references > 0) {
		return;
	}
	if (file->map != NULL) {
		munmap(file->map, map_size(file));
	}
	close(file->fd);
	free(file);
}

bool shelf_file_read_record(const struct shelf_file *file, uint32_t offset,
			    struct layout_record *record)
{
	return pread(file->fd, record, sizeof(*record), (off_t)(file->mutex_area_size + offset)) ==
	       sizeof(*record);
}

static bool write_at(const struct shelf_file *file, uint32_t offset, const void *data, size_t size)
{
	return pwrite(file->fd, data, size, (off_t)(file->mutex_area_size + offset)) ==
	       (ssize_t)size;
}

static int free_region(struct shelf_file *file, uint32_t offset, uint32_t size, struct error *error)
{
	struct layout_record record = { .room = size - sizeof(record), .state = LAYOUT_FREE };

	if (!write_at(file, offset, &record, sizeof(record)) ||
	    !write_at(file, offset + size - sizeof(size), &size, sizeof(size))) {
		return error_system(error, "cannot write");
	}
	file->table->free_list = offset;
	return 0;
}

/* tdb_wipe_all() would lose the space that clients have added since the handle last looked. */
int shelf_file_wipe(struct shelf_file *file, struct error *error)
{
	uint32_t start = layout_table_size(file->chain_count), end;
	struct stat status;

	if (fstat(file->fd, &status) != 0) {
		return error_system(error, "cannot find the size");
	}
	if ((size_t)status.st_size < map_size(file)) {
		return error_set(error, EIO, "the file has been cut short");
	}
	end = MIN(status.st_size - file->mutex_area_size, UINT32_MAX) & ~(sizeof(uint32_t) - 1);

	memset(file->table->chains, 0, file->chain_count * sizeof(uint32_t));
	file->table->free_list = 0;
	file->table->header.recovery_area = 0;
	if (end - start <= sizeof(struct layout_record)) {
		return 0;
	}
	return free_region(file, start, end - start, error);
}
