/*
 * A backup is a header and blocks of records. CTDB reads one byte of the header's flags and
 * nothing after the last block. The other seven bytes hold our mark and the version of the seal,
 * and the seal follows the blocks: the database's whole name with its NUL, then the digest of
 * everything before. The mark is at the front so that it outlasts any truncation. A file without
 * it may end in anything, because CTDB writes over an older file without shortening it.
 */
#include "common/backup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/blob.h"
#include "common/digest.h"
#include "common/random.h"
#include "common/record.h"
#include "common/storage.h"

#define BACKUP_VERSION 3
#define BLOCK_SIZE 100000
#define SEAL_MARK UINT64_C(0x797272654600) /* "Ferry" */
#define SEAL_MARK_MASK UINT64_C(0xFFFFFFFFFF00)
#define SEAL_VERSION UINT64_C(1)
#define SEAL_VERSION_SHIFT 48
#define DB_FLAGS_MASK UINT64_C(0xFF)

struct header {
	uint64_t version;
	int64_t time;
	uint64_t flags;
	uint64_t block_count, record_count;
	char name[64];
};

struct block_header {
	uint32_t unused;
	uint32_t count;
	uint64_t size;
};

/* A file to be written, as parts that point into itself and into the caller's records. */
struct image {
	struct header header;
	struct block_header *blocks;
	struct digest digest;
	struct iovec *parts;
	int count;
};

struct bytes backup_next_block(struct bytes *in, uint32_t *count)
{
	struct reader reader = reader_of(*in);
	struct bytes block = bytes_of(in->data, 0);
	struct ctdb_record record;

	/* A large record goes alone, so that a block fits a packet if the record does. */
	for (*count = 0; record_read(&reader, &record); ++*count) {
		if (*count > 0 && block.size + record_size(&record) > BLOCK_SIZE) {
			break;
		}
		block.size += record_size(&record);
		*in = reader.rest;
	}
	return block;
}

/*
 * A name that is merely cut off could be that of another database. With a slash in it, CTDB's
 * tool can restore the file only when it is told where to.
 */
static void set_name(struct header *header, const char *name)
{
	if (strlen(name) < sizeof(header->name)) {
		memcpy(header->name, name, strlen(name) + 1);
	} else {
		snprintf(header->name, sizeof(header->name), "%.59s/...", name);
	}
}

static int image_add_blocks(struct image *image, struct bytes records, struct error *error)
{
	while (records.size > 0) {
		struct block_header *head = &image->blocks[image->header.block_count++];
		struct bytes block = backup_next_block(&records, &head->count);

		if (head->count == 0) {
			return error_set(error, EINVAL, "a record to be backed up is malformed");
		}
		head->size = block.size;
		image->header.record_count += head->count;
		image->parts[image->count++] = iov_of(head, sizeof(*head));
		image->parts[image->count++] = iov_of(block.data, block.size);
	}
	return 0;
}

static int image_fill(struct image *image, const char *db_name, uint32_t db_flags,
		      struct bytes records, struct error *error)
{
	/* Any two neighbours are more than BLOCK_SIZE together. */
	size_t most_blocks = 2 * (records.size / BLOCK_SIZE + 1);
	int ret;

	image->blocks = talloc_zero_array(image, struct block_header, most_blocks);
	image->parts = talloc_array(image, struct iovec, 2 * most_blocks + 3);
	if (image->blocks == NULL || image->parts == NULL) {
		return error_no_memory(error);
	}
	image->header.version = BACKUP_VERSION;
	image->header.time = time(NULL);
	image->header.flags =
		(db_flags & DB_FLAGS_MASK) | SEAL_MARK | SEAL_VERSION << SEAL_VERSION_SHIFT;
	set_name(&image->header, db_name);
	image->parts[image->count++] = iov_of(&image->header, sizeof(image->header));
	ret = image_add_blocks(image, records, error);
	if (ret != 0) {
		return ret;
	}
	image->parts[image->count++] = iov_of(db_name, strlen(db_name) + 1);
	image->digest = digest_of_parts(image->parts, image->count);
	image->parts[image->count++] = iov_of(&image->digest, sizeof(image->digest));
	return 0;
}

/* Closes `fd` in any case. */
static int image_write(const struct image *image, int fd, const char *path, struct error *error)
{
	FILE *file = fdopen(fd, "w");
	bool ok = file != NULL;
	int ret;

	for (int i = 0; ok && i < image->count; i++) {
		ok = fwrite(image->parts[i].iov_base, image->parts[i].iov_len, 1, file) == 1;
	}
	/* EINVAL: a pipe or a device that has nothing to flush. */
	ok = ok && fflush(file) == 0 && (fsync(fd) == 0 || errno == EINVAL);
	ret = ok ? 0 : error_system(error, "cannot write %s", path);
	if ((file != NULL ? fclose(file) : close(fd)) != 0 && ok) {
		ret = error_system(error, "cannot write %s", path);
	}
	return ret;
}

/* A file without a name goes when its writer dies. Not every file system has them. */
static int open_nameless(const char *directory)
{
	return access("/proc/self/fd", F_OK) == 0
		       ? open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)
		       : -1;
}

static int name_draft(int nameless, const char *draft, const char *path, struct error *error)
{
	char link[sizeof("/proc/self/fd/2147483647")];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", nameless);
	if (linkat(AT_FDCWD, link, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) != 0) {
		return error_system(error, "cannot create %s", path);
	}
	return 0;
}

static int write_draft(const struct image *image, const char *draft, const char *path,
		       struct error *error)
{
	int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd >= 0 ? image_write(image, fd, path, error)
		       : error_system(error, "cannot create %s", path);
}

/* Signals wait for as long as the draft has a name. `nameless` has the image, or is -1. */
static int install(const struct image *image, int nameless, const char *draft, const char *path,
		   struct error *error)
{
	sigset_t all, before;
	int ret;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	ret = nameless >= 0 ? name_draft(nameless, draft, path, error)
			    : write_draft(image, draft, path, error);
	if (ret == 0 && rename(draft, path) != 0) {
		ret = error_system(error, "cannot create %s", path);
	}
	if (ret != 0) {
		unlink(draft);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return ret;
}

static int image_replace(struct image *image, const char *path, struct error *error)
{
	char *copy = talloc_strdup(image, path);
	const char *directory = copy != NULL ? dirname(copy) : NULL;
	char *draft =
		copy != NULL ? talloc_asprintf(image, "%s/.backup.%" PRIx64, directory, random_id())
			     : NULL;
	int nameless, ret = 0;

	if (draft == NULL) {
		return error_no_memory(error);
	}
	nameless = open_nameless(directory);
	if (nameless >= 0) {
		ret = image_write(image, fcntl(nameless, F_DUPFD_CLOEXEC, 0), path, error);
	}
	if (ret == 0) {
		ret = install(image, nameless, draft, path, error);
	}
	if (nameless >= 0) {
		close(nameless);
	}
	return ret != 0 ? ret : storage_sync_directory(directory, error);
}

static int image_store(struct image *image, const char *path, struct error *error)
{
	char target[PATH_MAX];
	struct stat status;
	int fd;

	if (stat(path, &status) != 0 || S_ISREG(status.st_mode)) {
		return image_replace(image, realpath(path, target) != NULL ? target : path, error);
	}
	fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0) {
		return error_system(error, "cannot open %s", path);
	}
	return image_write(image, fd, path, error);
}

int backup_write(const char *path, const char *db_name, uint32_t db_flags, struct bytes records,
		 struct error *error)
{
	struct image *image = talloc_zero(NULL, struct image);
	int ret = image != NULL ? image_fill(image, db_name, db_flags, records, error)
				: error_no_memory(error);

	if (ret == 0) {
		ret = image_store(image, path, error);
	}
	talloc_free(image);
	return ret;
}

/* Appends to `content` until that has `limit` bytes or the file ends. */
static int read_more(FILE *file, struct blob *content, size_t limit, struct error *error)
{
	uint8_t buffer[16 * KIB];
	size_t size;

	do {
		size = fread(buffer, 1, MIN(sizeof(buffer), limit - blob_bytes(content).size),
			     file);
		if (blob_append(content, bytes_of(buffer, size)) != 0) {
			return error_no_memory(error);
		}
	} while (size > 0);
	return ferror(file) ? error_system(error, "cannot read it") : 0;
}

static int read_content(FILE *file, struct blob *content, struct header *header,
			struct error *error)
{
	int ret = read_more(file, content, sizeof(*header), error);

	if (ret != 0) {
		return ret;
	}
	if (fixed_decode(blob_bytes(content), header, sizeof(*header)) != 0) {
		return error_set(error, EBADMSG, "it is too short to be a backup");
	}
	if (header->version != BACKUP_VERSION) {
		return error_set(error, EBADMSG,
				 "wrong version of backup file, expected %d, got %" PRIu64,
				 BACKUP_VERSION, header->version);
	}
	return read_more(file, content, SIZE_MAX, error);
}

/* Takes the digest off the end of `*content`. */
static int check_seal(const struct header *header, struct bytes *content, struct error *error)
{
	uint64_t version = header->flags >> SEAL_VERSION_SHIFT;
	struct digest digest;

	if ((header->flags & SEAL_MARK_MASK) != SEAL_MARK) {
		return error_set(error, EBADMSG, "the backup's header is damaged");
	}
	if (version != SEAL_VERSION) {
		return error_set(error, EBADMSG,
				 "the backup's seal has the unknown version %" PRIu64, version);
	}
	content->size -= sizeof(digest);
	memcpy(&digest, content->data + content->size, sizeof(digest));
	if (!digest_equal(digest, digest_of(*content))) {
		return error_set(error, EBADMSG,
				 "the backup is cut short or damaged: its checksum is wrong");
	}
	return 0;
}

static bool holds_records(struct bytes block, uint32_t count)
{
	struct reader in = reader_of(block);
	struct ctdb_record record;
	uint64_t found = 0;

	while (record_read(&in, &record)) {
		found++;
	}
	return !in.overrun && found == count;
}

/* Moves the blocks together where they are, so that they make one run. */
static int join_blocks(struct reader *in, const struct header *header, struct backup *backup,
		       struct error *error)
{
	uint8_t *run = (uint8_t *)in->rest.data;
	size_t size = 0;

	for (uint64_t i = 0; i < header->block_count; i++) {
		struct block_header head;
		struct bytes block;

		read_into(in, &head, sizeof(head));
		block = read_bytes(in, head.size);
		if (in->overrun || !holds_records(block, head.count)) {
			return error_set(error, EBADMSG, "block %" PRIu64 " of the backup is %s",
					 i + 1, in->overrun ? "cut short" : "damaged");
		}
		memmove(run + size, block.data, block.size);
		size += block.size;
		backup->count += head.count;
	}
	if (backup->count != header->record_count) {
		return error_set(error, EBADMSG,
				 "the backup should hold %" PRIu64 " records, and holds %" PRIu64,
				 header->record_count, backup->count);
	}
	backup->records = bytes_of(run, size);
	return 0;
}

static int parse(struct bytes content, const struct header *header, struct backup *backup,
		 struct error *error)
{
	bool sealed = (header->flags & ~DB_FLAGS_MASK) != 0;
	int ret = sealed ? check_seal(header, &content, error) : 0;
	struct reader in = reader_of(content);
	struct bytes name;

	if (ret != 0) {
		return ret;
	}
	read_bytes(&in, sizeof(*header));
	ret = join_blocks(&in, header, backup, error);
	if (ret != 0) {
		return ret;
	}
	name = sealed ? in.rest : bytes_of(header->name, sizeof(header->name) - 1);
	backup->db_name = talloc_strndup(backup, (const char *)name.data, name.size);
	backup->db_flags = header->flags & DB_FLAGS_MASK;
	backup->time = header->time;
	return backup->db_name != NULL ? 0 : error_no_memory(error);
}

static int load(FILE *file, struct backup *backup, struct error *error)
{
	struct blob *content = backup != NULL ? blob_new(backup) : NULL;
	struct header header;
	int ret = content != NULL ? read_content(file, content, &header, error)
				  : error_no_memory(error);

	return ret == 0 ? parse(blob_bytes(content), &header, backup, error) : ret;
}

int backup_read(TALLOC_CTX *mem_ctx, const char *path, struct backup **backup, struct error *error)
{
	FILE *file = fopen(path, "re");
	int ret;

	if (file == NULL) {
		return error_system(error, "cannot open %s", path);
	}
	*backup = talloc_zero(mem_ctx, struct backup);
	ret = load(file, *backup, error);
	fclose(file);
	if (ret != 0) {
		TALLOC_FREE(*backup);
		return error_prefix(error, ret, "%s", path);
	}
	return 0;
}
