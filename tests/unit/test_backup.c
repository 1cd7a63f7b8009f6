#include "tests/support/unit.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/backup.h"
#include "common/record.h"
#include "tests/support/processes.h"

#define FLAGS_AT 16
#define HEADER_SIZE 104

static struct error error;

static struct bytes make_records(TALLOC_CTX *mem_ctx, uint32_t count, size_t value_size)
{
	struct ctdb_record record = {
		.value = bytes_of(talloc_zero_size(mem_ctx, value_size), value_size),
	};
	struct writer out =
		payload_writer(mem_ctx, count * (RECORD_OVERHEAD + sizeof(count) + value_size));

	for (uint32_t i = 0; i < count; i++) {
		record.key = bytes_of(&i, sizeof(i));
		record.header.rsn = i + 1;
		record_write(&out, 0, &record);
	}
	return writer_bytes(&out);
}

static char *scratch_file(TALLOC_CTX *mem_ctx)
{
	return talloc_asprintf(mem_ctx, "%s/backup", scratch_directory(mem_ctx));
}

static size_t slurp(const char *path, uint8_t *buffer, size_t capacity)
{
	FILE *file = fopen(path, "r");
	size_t size = fread(buffer, 1, capacity, file);

	fclose(file);
	assert_in_range(size, 1, capacity - 1);
	return size;
}

/* Reads `size` bytes as a backup file. */
static int read_as_file(uint8_t *content, size_t size)
{
	struct backup *backup = NULL;
	char path[32];
	int ends[2], ret;

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], content, size), size);
	close(ends[1]);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", ends[0]);
	ret = backup_read(NULL, path, &backup, &error);
	close(ends[0]);
	talloc_free(backup);
	return ret;
}

static void comes_back_as_it_was_written(void **state)
{
	static const size_t shapes[][2] = {
		{ 0, 0 }, { 1, 0 }, { 5000, 61 }, { 7, 50000 }, { 3, 300000 }
	};
	const char *path = scratch_file(*state);
	struct backup *backup;
	struct stat status;

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		struct bytes records = make_records(*state, shapes[i][0], shapes[i][1]);

		assert_int_equal(backup_write(path, "a.tdb", 9, records, &error), 0);
		assert_int_equal(backup_read(*state, path, &backup, &error), 0);
		assert_string_equal(backup->db_name, "a.tdb");
		assert_int_equal(backup->db_flags, 9);
		assert_int_equal(backup->count, shapes[i][0]);
		assert_true(bytes_equal(backup->records, records));
	}
	assert_int_equal(stat(path, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
}

static void a_long_name_is_kept_and_misleads_nobody(void **state)
{
	const char *path = scratch_file(*state);
	char name[CTDB_MAX_DB_NAME + 1] = "";
	struct backup *backup;
	uint8_t content[512];

	for (size_t length = 1; length <= CTDB_MAX_DB_NAME; length += length < 66 ? 1 : 67) {
		const char *in_header = (char *)content + HEADER_SIZE - 64;

		memset(name, 'n', length);
		assert_int_equal(backup_write(path, name, 1, bytes_of(NULL, 0), &error), 0);
		assert_int_equal(backup_read(*state, path, &backup, &error), 0);
		assert_string_equal(backup->db_name, name);
		slurp(path, content, sizeof(content));
		if (length < 64) {
			assert_string_equal(in_header, name);
		} else {
			assert_int_equal(database_check_name(in_header, &error), EINVAL);
		}
	}
}

static void check_every_damage(TALLOC_CTX *mem_ctx, uint32_t record_count)
{
	const char *path = scratch_file(mem_ctx);
	struct bytes records = make_records(mem_ctx, record_count, 3);
	uint8_t content[512] = { 0 };
	size_t size;

	assert_int_equal(backup_write(path, "a.tdb", 1, records, &error), 0);
	size = slurp(path, content, sizeof(content));
	for (size_t length = 0; length <= size + 1; length++) {
		assert_int_equal(read_as_file(content, length), length == size ? 0 : EBADMSG);
	}
	for (size_t at = 0; at < size; at++) {
		for (int step = 1; step < 256; step++) {
			content[at]++;
			assert_int_equal(read_as_file(content, size), EBADMSG);
		}
		content[at]++;
	}
	assert_int_equal(read_as_file(content, size), 0);
}

static void every_cut_and_every_changed_byte_is_noticed(void **state)
{
	check_every_damage(*state, 0);
	check_every_damage(*state, 2);
}

static void a_file_without_a_seal_is_checked_for_its_form(void **state)
{
	const char *path = scratch_file(*state);
	struct bytes records = make_records(*state, 2, 3);
	size_t size, end = HEADER_SIZE + 16 + records.size;
	uint8_t content[512];

	assert_int_equal(backup_write(path, "a.tdb", 1, records, &error), 0);
	size = slurp(path, content, sizeof(content));
	memset(content + FLAGS_AT, 0, sizeof(uint64_t));
	for (size_t length = 0; length <= size; length++) {
		assert_int_equal(read_as_file(content, length), length >= end ? 0 : EBADMSG);
	}
	/* The counts and sizes of the file, of its block and of its first record. */
	for (const size_t *at = (size_t[]){ 24, 32, 108, 112, 119, 120, 128, 132, 0 }; *at; at++) {
		content[*at]++;
		assert_int_equal(read_as_file(content, end), EBADMSG);
		content[*at]--;
	}
}

static void a_failed_write_leaves_the_old_file_and_nothing_else(void **state)
{
	const char *directory = scratch_directory(*state);
	const char *path = talloc_asprintf(*state, "%s/backup", directory);
	struct bytes large = make_records(*state, 100, 1000);
	struct rlimit usual, tight;
	struct backup *backup;
	int ret;

	assert_int_equal(backup_write(path, "old.tdb", 1, bytes_of(NULL, 0), &error), 0);
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	tight = (struct rlimit){ .rlim_cur = large.size, .rlim_max = usual.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &tight), 0);
	ret = backup_write(path, "new.tdb", 1, large, &error);
	setrlimit(RLIMIT_FSIZE, &usual);
	assert_int_equal(ret, EFBIG);
	large.size--;
	assert_int_equal(backup_write(path, "new.tdb", 1, large, &error), EINVAL);

	assert_int_equal(backup_read(*state, path, &backup, &error), 0);
	assert_string_equal(backup->db_name, "old.tdb");
	assert_int_equal(unlink(path), 0);
	assert_int_equal(rmdir(directory), 0);
	assert_int_equal(mkdir(directory, 0700), 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(comes_back_as_it_was_written),
		unit_case(a_long_name_is_kept_and_misleads_nobody),
		unit_case(every_cut_and_every_changed_byte_is_noticed),
		unit_case(a_file_without_a_seal_is_checked_for_its_form),
		unit_case(a_failed_write_leaves_the_old_file_and_nothing_else),
	};

	return unit_main(argc, argv, tests);
}
