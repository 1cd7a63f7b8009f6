/* The clerk with its real process and real files. The test plays the daemon and the clients. */
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <tdb.h>
#include <unistd.h>

#include "common/backup.h"
#include "common/protocol.h"
#include "server/database/clerk/clerk.h"
#include "server/database/clerk/parcel.h"
#include "tests/support/processes.h"

#define CHAINS 101

/* The stamp file after start_with_a_commit(), and the checksum that it has as version 2. */
static const uint64_t stamp_fixture[64] = {
	0x7074537972726546,
	0xa000000001,
	0x77,
	0x5,
	0x3,
	0x0,
	0x0,
	0x100000000,
	0x1,
	0x69bec9be8b8df461,
	0xb646ae0b418b08e1,
	0x7f2a6fdf1ceb6262,
	0x446b3f4cb0755d60,
	[63] = 0x5badfd42a59a4d47,
};
#define LATER_CHECKSUM 0x9becfb30d3ff8110

static const struct standing current = { .cluster = 0x77, .stamp = 5, .wanted = 3 };

struct rig {
	struct config config;
	struct clerk_settings settings;
	struct timers *timers;
	struct clerk *clerk;
	struct replica *replica;
	bool persistent;
	const char *path, *stamp_path;

	unsigned reports, losses;
	bool overdue;
	enum copy_outcome outcome;
	struct copy_version version;
	struct blob *dump;
	struct error reason;
};

static void on_report(void *arg, const struct copy_report *report)
{
	struct rig *rig = arg;

	rig->reports++;
	rig->outcome = report->outcome;
	rig->version = report->version;
	rig->dump = report->records != NULL ? blob_share(rig, report->records) : NULL;
	error_format(&rig->reason, "%s", report->reason != NULL ? report->reason : "");
}

static void on_overdue(void *arg, const char *reason)
{
	((struct rig *)arg)->overdue = reason != NULL;
}

static void on_lost(void *arg, UNUSED const char *reason)
{
	((struct rig *)arg)->losses++;
}

static struct replica *replica_named(struct rig *rig, const char *name)
{
	const struct replica_settings settings = { name, rig->persistent, CHAINS, on_report, rig };

	return replica_new(rig, rig->clerk, &settings);
}

static pid_t clerk_pid(void)
{
	return child_named(getpid(), CLERK_NAME);
}

static void restart(struct rig *rig)
{
	talloc_free(rig->replica);
	talloc_free(rig->clerk);
	run_until(rig->timers, clerk_pid() == 0);
	rig->clerk = clerk_new(rig, &rig->settings);
	rig->replica = replica_named(rig, "a.tdb");
}

static struct rig *rig_new(void **state, bool persistent)
{
	struct rig *rig = talloc_zero(*state, struct rig);

	rig->config.persistent_directory = scratch_directory(rig);
	rig->config.volatile_directory = scratch_directory(rig);
	rig->config.state_directory = scratch_directory(rig);
	rig->timers = timers_new(rig, tevent_context_init(rig));
	rig->settings = (struct clerk_settings){ rig->timers, &rig->config, 2,	50,
						 on_overdue,  on_lost,	    rig };
	rig->persistent = persistent;
	restart(rig);
	rig->path = talloc_strdup(rig, replica_path(rig->replica));
	rig->stamp_path = talloc_asprintf(rig, "%s/a.tdb.2.stamp", rig->config.state_directory);
	return rig;
}

static void submit(struct rig *rig, enum copy_task task, const struct blob *records)
{
	rig->reports = 0;
	replica_order(rig->replica, &(struct copy_order){ task, current, records });
	assert_int_equal(rig->reports, 0);
}

static enum copy_outcome await(struct rig *rig)
{
	run_until(rig->timers, rig->reports > 0);
	return rig->outcome;
}

static enum copy_outcome order(struct rig *rig, enum copy_task task, const struct blob *records)
{
	submit(rig, task, records);
	return await(rig);
}

#define must(rig, task, records)                             \
	do {                                                 \
		order(rig, task, records);                   \
		assert_string_equal((rig)->reason.text, ""); \
		assert_int_equal((rig)->outcome, COPY_DONE); \
	} while (0)

#define must_fail(rig, task, records, words)                               \
	do {                                                               \
		assert_int_equal(order(rig, task, records), COPY_FAILED);  \
		if (strstr((rig)->reason.text, words) == NULL) {           \
			fail_msg("the reason is: %s", (rig)->reason.text); \
		}                                                          \
	} while (0)

static struct bytes text(const char *string)
{
	return bytes_of(string, strlen(string));
}

static struct blob *with_flags(struct blob *run, const char *key, uint64_t rsn, uint32_t flags,
			       struct bytes value)
{
	const struct ctdb_record record = { bytes_of(key, strlen(key) + 1),
					    { .rsn = rsn, .dmaster = 1, .flags = flags },
					    value };

	assert_int_equal(record_append(run, &record), 0);
	return run;
}

static struct blob *with(struct blob *run, const char *key, uint64_t rsn, const char *value)
{
	return with_flags(run, key, rsn, 0, text(value));
}

static struct blob *numbered(struct rig *rig, uint64_t seqnum)
{
	return with_flags(blob_new(rig), CTDB_SEQNUM_KEY, seqnum, 0,
			  bytes_of(&seqnum, sizeof(seqnum)));
}

/* Both the nth commit of a series, and all the content after it. */
static struct blob *nth(struct rig *rig, unsigned n)
{
	return with(numbered(rig, n), "key", n, talloc_asprintf(rig, "value-%u", n));
}

static struct blob *bulky(struct rig *rig, unsigned n, unsigned count)
{
	struct blob *run = nth(rig, n);
	char key[16], value[1000];

	memset(value, (int)n, sizeof(value));
	for (unsigned i = 0; i < count; i++) {
		snprintf(key, sizeof(key), "%u", i);
		with_flags(run, key, n, 0, bytes_of(value, sizeof(value)));
	}
	return run;
}

static struct rig *start_with_a_commit(void **state, bool persistent)
{
	struct rig *rig = rig_new(state, persistent);

	must(rig, COPY_REVIEW, NULL);
	must(rig, COPY_STAMP, NULL);
	must(rig, COPY_COMMIT, nth(rig, 1));
	return rig;
}

static void assert_standing(const struct rig *rig, enum copy_condition condition)
{
	const struct standing *standing = &rig->version.standing;

	assert_int_equal(standing->condition, condition);
	assert_int_equal(standing->cluster, current.cluster);
	assert_int_equal(standing->stamp, condition == COPY_INTACT ? current.stamp : 0);
	assert_int_equal(standing->wanted,
			 condition == COPY_INTACT ? current.wanted : current.stamp);
}

static void assert_after_restart(struct rig *rig, enum copy_condition condition)
{
	restart(rig);
	must(rig, COPY_REVIEW, NULL);
	assert_standing(rig, condition);
}

static struct tdb_context *open_as_client(const struct rig *rig)
{
	struct tdb_context *tdb =
		tdb_open(rig->path, 0, replica_open_flags(rig->replica), O_RDWR | O_CLOEXEC, 0);

	assert_non_null(tdb);
	return tdb;
}

static TDB_DATA key_of(const char *key)
{
	return (TDB_DATA){ (uint8_t *)key, strlen(key) + 1 };
}

static void assert_value(struct tdb_context *tdb, const char *key, const char *value)
{
	TDB_DATA stored = tdb_fetch(tdb, key_of(key));
	struct ctdb_record record;

	assert_true(record_from_stored(text(key), bytes_of(stored.dptr, stored.dsize), &record));
	assert_true(bytes_equal(record.value, text(value)));
	free(stored.dptr);
}

static void assert_stored(const struct rig *rig, const char *key, const char *value)
{
	struct tdb_context *tdb = open_as_client(rig);

	assert_value(tdb, key, value);
	tdb_close(tdb);
}

static struct stat stat_of(const char *path)
{
	struct stat info;

	assert_int_equal(stat(path, &info), 0);
	return info;
}

static struct bytes read_file(struct rig *rig, const char *path)
{
	size_t size = stat_of(path).st_size;
	uint8_t *data = talloc_size(rig, size);
	int fd = open(path, O_RDONLY);

	assert_int_equal(read(fd, data, size), size);
	close(fd);
	return bytes_of(data, size);
}

/* The time is set, as two writes within one tick of the clock may get the same. */
static void write_file(const char *path, struct bytes bytes)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	assert_int_equal(write(fd, bytes.data, bytes.size), bytes.size);
	assert_int_equal(futimens(fd, (struct timespec[]){ { 1, 0 }, { 1, 0 } }), 0);
	close(fd);
}

/* Raises the byte that lies `offset` behind the start of the first `landmark`. */
static void change_byte(struct rig *rig, const char *landmark, size_t offset)
{
	struct bytes file = read_file(rig, rig->path);
	uint8_t *place = memmem(file.data, file.size, landmark, strlen(landmark));

	assert_non_null(place);
	place[offset]++;
	write_file(rig->path, file);
}

/* Returns the newest. */
static const char *assert_kept(struct rig *rig, const char *kind, size_t count)
{
	const char *newest = NULL;
	glob_t found = { 0 };

	glob(talloc_asprintf(rig, "%s.*Z.%s", rig->path, kind), 0, NULL, &found);
	assert_int_equal(found.gl_pathc, count);
	if (count > 0) {
		newest = talloc_strdup(rig, found.gl_pathv[count - 1]);
	}
	globfree(&found);
	return newest;
}

static void assert_backup_has(struct rig *rig, const char *path, const char *value)
{
	struct backup *backup;
	struct error error;

	assert_int_equal(backup_read(rig, path, &backup, &error), 0);
	assert_string_equal(backup->db_name, "a.tdb");
	assert_non_null(memmem(backup->records.data, backup->records.size, value, strlen(value)));
}

static void limit_file_size(rlim_t size)
{
	const struct rlimit limit = { size, RLIM_INFINITY };

	assert_int_equal(prlimit(clerk_pid(), RLIMIT_FSIZE, &limit, NULL), 0);
}

static void a_new_file_takes_commits_and_keeps_its_version(void **state)
{
	struct rig *rig = rig_new(state, true);
	struct copy_version version = { 0 };

	must_fail(rig, COPY_COMMIT, nth(rig, 1), "has yet to be checked");
	must(rig, COPY_REVIEW, NULL);
	assert_memory_equal(&rig->version, &version, sizeof(version));
	assert_int_equal(stat_of(rig->path).st_mode & 0777, 0600);
	assert_int_equal(replica_open_flags(rig->replica), 0x400);
	must(rig, COPY_STAMP, NULL);
	must(rig, COPY_COMMIT, bulky(rig, 1, 50));
	must(rig, COPY_COMMIT, with(nth(rig, 2), "7", 2, ""));
	assert_stored(rig, "key", "value-2");
	assert_int_equal(rig->version.seqnum, 2);
	assert_int_equal(rig->version.record_count, 52);
	assert_true(rig->version.standing.written);
	version = rig->version;
	assert_after_restart(rig, COPY_INTACT);
	assert_memory_equal(&rig->version, &version, sizeof(version));
}

static void a_client_sees_each_change_in_the_number_of_the_tdb(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	struct tdb_context *tdb = open_as_client(rig);
	int before = tdb_get_seqnum(tdb);

	must(rig, COPY_COMMIT, nth(rig, 2));
	assert_true(tdb_get_seqnum(tdb) > before);
	before = tdb_get_seqnum(tdb);
	must(rig, COPY_RESTORE, blob_new(rig));
	assert_true(tdb_get_seqnum(tdb) > before);
	tdb_close(tdb);
}

static void repeats_change_nothing_and_losers_are_stale(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	struct blob *twice = with(with(numbered(rig, 2), "key", 1, "first"), "key", 2, "last");
	struct bytes before;

	with(twice, "absent", 0, "");
	must(rig, COPY_COMMIT, twice);
	assert_stored(rig, "key", "last");
	before = read_file(rig, rig->path);
	must(rig, COPY_COMMIT, twice);
	must(rig, COPY_COMMIT, blob_new(rig));
	assert_int_equal(order(rig, COPY_COMMIT, with(numbered(rig, 2), "b", 1, "x")), COPY_STALE);
	assert_int_equal(order(rig, COPY_COMMIT, with(numbered(rig, 3), "key", 2, "x")),
			 COPY_STALE);
	assert_int_equal(order(rig, COPY_COMMIT, nth(rig, 1)), COPY_STALE);
	assert_int_equal(rig->version.seqnum, 2);
	assert_true(bytes_equal(before, read_file(rig, rig->path)));

	must(rig, COPY_COMMIT, with(with(numbered(rig, 3), "key", 2, "last"), "absent", 0, ""));
	must(rig, COPY_COMMIT, with(blob_new(rig), "unnumbered", 1, "x"));
	assert_after_restart(rig, COPY_INTACT);
	assert_int_equal(rig->version.seqnum, 3);
}

static void the_stamp_file_keeps_its_format(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	uint64_t later[ARRAY_SIZE(stamp_fixture)];

	assert_true(bytes_equal(read_file(rig, rig->stamp_path),
				bytes_of(stamp_fixture, sizeof(stamp_fixture))));
	memcpy(later, stamp_fixture, sizeof(later));
	later[1]++;
	write_file(rig->stamp_path, bytes_of(later, sizeof(later)));
	restart(rig);
	must(rig, COPY_REVIEW, NULL);
	assert_memory_equal(&rig->version.standing, &(struct standing){ 0 }, sizeof(current));
	assert_int_equal(rig->version.seqnum, 1);

	later[63] = LATER_CHECKSUM;
	write_file(rig->stamp_path, bytes_of(later, sizeof(later)));
	restart(rig);
	must_fail(rig, COPY_REVIEW, NULL, "a.tdb.2.stamp: it has the format 2 of a later release");
	must_fail(rig, COPY_STAMP, NULL, "later release");
}

static void a_stamp_may_lag_but_a_file_may_not(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	struct bytes file = read_file(rig, rig->path), stamp = read_file(rig, rig->stamp_path);

	must(rig, COPY_COMMIT, nth(rig, 2));
	write_file(rig->stamp_path, stamp);
	assert_after_restart(rig, COPY_INTACT);
	write_file(rig->path, file);
	assert_after_restart(rig, COPY_ALTERED);
	assert_after_restart(rig, COPY_ALTERED);
	must(rig, COPY_STAMP, NULL);
	assert_after_restart(rig, COPY_INTACT);
}

static void a_raised_number_alone_is_an_alteration(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);

	change_byte(rig, CTDB_SEQNUM_KEY,
		    sizeof(CTDB_SEQNUM_KEY) + sizeof(struct ctdb_record_header));
	assert_after_restart(rig, COPY_ALTERED);
	assert_int_equal(rig->version.seqnum, 2);
}

static void an_alteration_is_neither_built_on_nor_blessed(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);

	change_byte(rig, "value-1", 0);
	must_fail(rig, COPY_COMMIT, nth(rig, 2), "another program has changed");
	must_fail(rig, COPY_DUMP, NULL, "another program has changed");
	must(rig, COPY_REVIEW, NULL);
	assert_standing(rig, COPY_ALTERED);
	assert_stored(rig, "key", "walue-1");

	change_byte(rig, "walue-1", 0);
	must_fail(rig, COPY_STAMP, NULL, "another program has changed");
	must(rig, COPY_REVIEW, NULL);
	must(rig, COPY_CATCH_UP, nth(rig, 1));
	assert_standing(rig, COPY_INTACT);
	assert_backup_has(rig, assert_kept(rig, "imported", 1), "xalue-1");

	change_byte(rig, "value-1", 0);
	must(rig, COPY_DUMP, NULL);
	assert_standing(rig, COPY_ALTERED);
}

static void damage_is_kept_and_mended_in_place_by_the_second_review(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	const ino_t inode = stat_of(rig->path).st_ino;
	struct tdb_context *survivor = open_as_client(rig);

	for (unsigned i = 0; i < 4; i++) {
		struct bytes file = read_file(rig, rig->path);
		const size_t sizes[] = { 0, 100, 1000, file.size };

		if (sizes[i] == file.size) {
			memset((uint8_t *)file.data + 168, 0x5A, 200);
		}
		file.size = sizes[i];
		write_file(rig->path, file);
		must_fail(rig, COPY_REVIEW, NULL, "a.tdb.2 is damaged");
		assert_kept(rig, "damaged", i);
		must(rig, COPY_REVIEW, NULL);
		assert_standing(rig, COPY_DAMAGED);
		assert_int_equal(rig->version.record_count, 0);
		assert_true(bytes_equal(file, read_file(rig, assert_kept(rig, "damaged", i + 1))));
		assert_after_restart(rig, COPY_DAMAGED);
		must(rig, COPY_CATCH_UP, nth(rig, 1));
		assert_value(survivor, "key", "value-1");
	}
	assert_int_equal(stat_of(rig->path).st_ino, inode);
	tdb_close(survivor);
}

static void a_faulty_layout_around_whole_records_is_mended(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	struct tdb_context *tdb;

	assert_int_equal(truncate(rig->path, stat_of(rig->path).st_size - 100), 0);
	must(rig, COPY_COMMIT, bulky(rig, 2, 100));
	assert_int_equal(truncate(rig->path, stat_of(rig->path).st_size + 4096), 0);
	must(rig, COPY_COMMIT, bulky(rig, 3, 1000));
	tdb = open_as_client(rig);
	assert_int_equal(tdb_check(tdb, NULL, NULL), 0);
	tdb_close(tdb);
	assert_after_restart(rig, COPY_INTACT);
	assert_kept(rig, "*", 0);
}

static bool is_in_use(struct bytes file, size_t place)
{
	static const uint8_t zeros[4];

	return place < 64 || memcmp(file.data + place, zeros, sizeof(zeros)) != 0;
}

static void no_changed_byte_goes_unnoticed_or_spoils_a_later_write(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	const struct digest digest = rig->version.digest;
	const struct bytes file = read_file(rig, rig->path),
			   stamp = read_file(rig, rig->stamp_path);
	uint8_t *bytes = (uint8_t *)file.data;

	for (size_t place = 0; place < 12 * KIB + 24; place += 4) {
		struct tdb_context *tdb;

		if (!is_in_use(file, place)) {
			continue;
		}
		bytes[place] ^= 1;
		write_file(rig->path, file);
		bytes[place] ^= 1;
		write_file(rig->stamp_path, stamp);
		talloc_free(rig->replica);
		rig->replica = replica_named(rig, "a.tdb");
		must(rig, COPY_REVIEW, NULL);
		assert_int_equal(rig->version.standing.condition == COPY_INTACT,
				 digest_equal(rig->version.digest, digest));
		must(rig, COPY_CATCH_UP, bulky(rig, 2, 20));
		tdb = open_as_client(rig);
		assert_int_equal(tdb_check(tdb, NULL, NULL), 0);
		assert_value(tdb, "key", "value-2");
		tdb_close(tdb);
	}
}

static void a_file_that_is_gone_is_not_taken_for_an_empty_database(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	struct bytes file = read_file(rig, rig->path);
	const struct digest digest = rig->version.digest;

	unlink(rig->path);
	must_fail(rig, COPY_COMMIT, nth(rig, 2), "is gone");
	must(rig, COPY_REVIEW, NULL);
	assert_standing(rig, COPY_MISSING);
	assert_true(bytes_equal(file, read_file(rig, assert_kept(rig, "damaged", 1))));

	must(rig, COPY_CATCH_UP, nth(rig, 1));
	unlink(rig->path);
	assert_after_restart(rig, COPY_MISSING);
	assert_after_restart(rig, COPY_MISSING);
	assert_true(digest_equal(rig->version.standing.wanted_digest, digest));
}

static void a_file_that_is_moved_away_gets_its_name_back(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	const ino_t inode = stat_of(rig->path).st_ino;

	assert_int_equal(rename(rig->path, talloc_asprintf(rig, "%s.old", rig->path)), 0);
	write_file(rig->path, text("another"));
	must_fail(rig, COPY_REVIEW, NULL, "has been replaced");
	must(rig, COPY_REVIEW, NULL);
	assert_standing(rig, COPY_INTACT);
	assert_int_equal(stat_of(rig->path).st_ino, inode);
	assert_true(bytes_equal(text("another"), read_file(rig, assert_kept(rig, "damaged", 1))));
}

static void what_is_replaced_is_kept_within_bounds(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	off_t size = 0;

	must(rig, COPY_CATCH_UP, nth(rig, 1));
	assert_kept(rig, "superseded", 0);
	for (unsigned n = 2; n < 30; n++) {
		must(rig, n % 2 == 0 ? COPY_CATCH_UP : COPY_RESTORE, bulky(rig, n, 200));
		size = n == 6 ? stat_of(rig->path).st_size : size;
	}
	assert_true(stat_of(rig->path).st_size <= size);
	assert_backup_has(rig, assert_kept(rig, "superseded", 3), "value-27");
	assert_backup_has(rig, assert_kept(rig, "replaced", 10), "value-28");
	must(rig, COPY_RESTORE, NULL);
	assert_after_restart(rig, COPY_INTACT);
	assert_int_equal(rig->version.record_count, 0);
}

static void a_dump_makes_an_equal_copy(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	struct copy_version version;
	struct blob *dump;

	must(rig, COPY_COMMIT, bulky(rig, 2, 3000));
	must(rig, COPY_DUMP, NULL);
	version = rig->version;
	dump = rig->dump;
	assert_int_equal(blob_bytes(dump).size, blob_bytes(bulky(rig, 2, 3000)).size);
	rig->replica = replica_named(rig, "b.tdb");
	must(rig, COPY_REVIEW, NULL);
	must(rig, COPY_CATCH_UP, dump);
	version.standing = current;
	assert_memory_equal(&rig->version, &version, sizeof(version));
}

static void a_restore_drops_read_only_flags(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	const struct blob *plain = with_flags(blob_new(rig), "k", 1, 1, text("v"));

	must(rig, COPY_RESTORE,
	     with_flags(blob_new(rig), "k", 1, CTDB_RECORD_RO_FLAGS | 1, text("v")));
	must(rig, COPY_DUMP, NULL);
	assert_true(bytes_equal(blob_bytes(rig->dump), blob_bytes(plain)));
}

static void values_without_a_header_are_not_lost(void **state)
{
	struct rig *rig = rig_new(state, true);
	struct tdb_context *tdb = tdb_open(rig->path, 7, 0, O_RDWR | O_CREAT, 0600);
	struct bytes file;

	tdb_store(tdb, key_of("key"), key_of("short"), TDB_INSERT);
	tdb_store(tdb, key_of("stub"), key_of("stub"), TDB_INSERT);
	tdb_store(tdb, key_of(CTDB_SEQNUM_KEY), (TDB_DATA){ 0 }, TDB_INSERT);
	tdb_close(tdb);
	must(rig, COPY_REVIEW, NULL);
	assert_int_equal(rig->version.record_count, 3);
	must(rig, COPY_STAMP, NULL);
	must(rig, COPY_COMMIT, nth(rig, 1));
	assert_after_restart(rig, COPY_INTACT);
	file = read_file(rig, rig->path);
	must(rig, COPY_CATCH_UP, nth(rig, 2));
	assert_true(bytes_equal(file, read_file(rig, assert_kept(rig, "damaged", 1))));
}

static void without_room_nothing_changes(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	struct bytes file;

	must(rig, COPY_COMMIT, bulky(rig, 2, 20));
	limit_file_size(stat_of(rig->path).st_size);
	must_fail(rig, COPY_COMMIT, bulky(rig, 3, 500), "File too large");
	must(rig, COPY_REVIEW, NULL);
	must_fail(rig, COPY_RESTORE, bulky(rig, 3, 500), "File too large");
	must(rig, COPY_REVIEW, NULL);
	assert_standing(rig, COPY_INTACT);
	assert_stored(rig, "key", "value-2");
	assert_kept(rig, "replaced", 0);

	limit_file_size(8 * KIB);
	change_byte(rig, "TDB file", 0);
	file = read_file(rig, rig->path);
	must_fail(rig, COPY_REVIEW, NULL, "is damaged");
	must_fail(rig, COPY_REVIEW, NULL, "cannot keep the content");
	assert_true(bytes_equal(file, read_file(rig, rig->path)));
	assert_kept(rig, "damaged", 0);
	limit_file_size(RLIM_INFINITY);
	must(rig, COPY_REVIEW, NULL);
	assert_standing(rig, COPY_DAMAGED);
}

static void a_held_lock_makes_orders_overdue_and_others_queue(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	struct replica *second = replica_named(rig, "b.tdb"), *third = replica_named(rig, "c.tdb");
	struct tdb_context *reader = open_as_client(rig);

	assert_int_equal(tdb_chainlock(reader, key_of("key")), 0);
	must(rig, COPY_REVIEW, NULL);
	submit(rig, COPY_COMMIT, nth(rig, 2));
	replica_order(second, &(struct copy_order){ COPY_REVIEW });
	replica_order(third, &(struct copy_order){ COPY_REVIEW });
	run_until(rig->timers, rig->overdue);
	assert_int_equal(rig->reports, 0);
	talloc_free(rig->replica);
	talloc_free(second);
	tdb_close(reader);
	assert_int_equal(await(rig), COPY_DONE);
	assert_int_equal(rig->version.record_count, 0);
	assert_int_equal(rig->reports, 1);
	assert_false(rig->overdue);
}

static bool waits_for_lock(pid_t pid)
{
	FILE *locks = fopen("/proc/locks", "r");
	char line[256], owner[16];
	bool waits = false;

	snprintf(owner, sizeof(owner), " %d ", pid);
	while (fgets(line, sizeof(line), locks) != NULL) {
		waits |= strstr(line, "->") != NULL && strstr(line, owner) != NULL;
	}
	fclose(locks);
	return waits;
}

static void a_restore_that_is_cut_short_leaves_an_intact_copy(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);
	const struct bytes old = read_file(rig, rig->path);
	struct tdb_context *reader = open_as_client(rig);
	struct bytes stamp_meanwhile, wiped;

	assert_int_equal(tdb_lockall_read(reader), 0);
	submit(rig, COPY_RESTORE, NULL);
	run_until(rig->timers, waits_for_lock(clerk_pid()));
	stamp_meanwhile = read_file(rig, rig->stamp_path);
	tdb_close(reader);
	assert_int_equal(await(rig), COPY_DONE);
	wiped = read_file(rig, rig->path);

	write_file(rig->stamp_path, stamp_meanwhile);
	assert_after_restart(rig, COPY_INTACT);
	assert_int_equal(rig->version.record_count, 0);
	assert_false(rig->version.standing.written);

	write_file(rig->stamp_path, stamp_meanwhile);
	write_file(rig->path, old);
	assert_after_restart(rig, COPY_INTACT);
	assert_true(rig->version.standing.written);
	write_file(rig->path, wiped);
	assert_after_restart(rig, COPY_ALTERED);
}

static void end_clerk_while_reading(struct rig *rig, int number)
{
	struct tdb_context *writer = open_as_client(rig);
	const unsigned losses = rig->losses;

	assert_int_equal(prlimit(clerk_pid(), RLIMIT_CORE, &(struct rlimit){ 0, 0 }, NULL), 0);
	assert_int_equal(tdb_lockall(writer), 0);
	submit(rig, COPY_DUMP, NULL);
	run_until(rig->timers, rig->overdue && waits_for_lock(clerk_pid()));
	kill(clerk_pid(), number);
	assert_int_equal(await(rig), COPY_FAILED);
	assert_int_equal(rig->losses, losses + 1);
	assert_false(rig->overdue);
	tdb_close(writer);
	must_fail(rig, COPY_COMMIT, nth(rig, 2), "has died");
	must(rig, COPY_REVIEW, NULL);
}

static void only_a_crash_is_blamed_on_the_file(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);

	end_clerk_while_reading(rig, SIGKILL);
	assert_standing(rig, COPY_INTACT);
	end_clerk_while_reading(rig, SIGBUS);
	assert_standing(rig, COPY_DAMAGED);
	assert_kept(rig, "damaged", 1);
}

static void a_clerk_killed_at_any_moment_leaves_the_old_or_the_new(void **state)
{
	struct rig *rig = start_with_a_commit(state, true);

	for (unsigned round = 0; round < 20; round++) {
		const uint64_t before = rig->version.seqnum;
		const pid_t pid = clerk_pid();
		enum copy_outcome outcome;

		submit(rig, COPY_COMMIT, bulky(rig, before + 1, 10 * round));
		usleep(300 * round);
		kill(pid, SIGKILL);
		outcome = await(rig);
		run_until(rig->timers, rig->losses > round);
		must(rig, COPY_REVIEW, NULL);
		assert_standing(rig, COPY_INTACT);
		assert_in_range(rig->version.seqnum, before + (outcome == COPY_DONE), before + 1);
	}
}

static void a_replicated_copy_lasts_as_long_as_the_daemon(void **state)
{
	struct rig *rig = start_with_a_commit(state, false);

	assert_int_equal(replica_open_flags(rig->replica), 0xC41);
	assert_non_null(strstr(rig->path, rig->config.volatile_directory));
	must(rig, COPY_DUMP, NULL);
	assert_stored(rig, "key", "value-1");
	must(rig, COPY_CATCH_UP, nth(rig, 2));
	must(rig, COPY_RESTORE, nth(rig, 3));
	assert_kept(rig, "*", 1);
	assert_backup_has(rig, assert_kept(rig, "replaced", 1), "value-2");

	kill(clerk_pid(), SIGKILL);
	run_until(rig->timers, rig->losses == 1);
	must(rig, COPY_REVIEW, NULL);
	assert_standing(rig, COPY_INTACT);
	assert_stored(rig, "key", "value-3");

	restart(rig);
	must(rig, COPY_REVIEW, NULL);
	assert_memory_equal(&rig->version, &(struct copy_version){ 0 }, sizeof(rig->version));
	assert_int_equal(access(rig->stamp_path, F_OK), -1);
}

static void on_kept(void *arg, int code, UNUSED const char *reason)
{
	*(int *)arg = code;
}

static void volatile_records_are_kept_on_request(void **state)
{
	struct rig *rig = rig_new(state, false);
	TALLOC_CTX *owner = talloc_new(rig);
	int kept = -1, cancelled = -1, refused = -1;

	assert_int_equal(clerk_keep(rig->clerk, rig, "a.tdb", nth(rig, 1), on_kept, &kept), 0);
	assert_int_equal(clerk_keep(rig->clerk, owner, "a.tdb", NULL, on_kept, &cancelled), 0);
	assert_int_equal(clerk_keep(rig->clerk, rig, "../a.tdb", NULL, on_kept, &refused), 0);
	talloc_free(owner);
	run_until(rig->timers, refused == EINVAL);
	assert_int_equal(kept, 0);
	assert_int_equal(cancelled, -1);
	assert_backup_has(rig, assert_kept(rig, "replaced", 1), "value-1");
}

static void the_list_has_this_nodes_files_and_stamps(void **state)
{
	static const char *const files[] = { "b.tdb.2", "c.tdb.1",   "c.tdb.12",
					     "d.2",	"e\n.tdb.2", "f.tdb.2.draft" };
	static const char *const stamps[] = { "gone.2.stamp", "g.tdb.1.stamp", "...2.stamp" };
	struct rig *rig = start_with_a_commit(state, true);
	struct error error;
	char **names;

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		write_file(
			talloc_asprintf(rig, "%s/%s", rig->config.persistent_directory, files[i]),
			text(""));
	}
	for (size_t i = 0; i < ARRAY_SIZE(stamps); i++) {
		write_file(talloc_asprintf(rig, "%s/%s", rig->config.state_directory, stamps[i]),
			   text(""));
	}
	assert_int_equal(clerk_list(rig->clerk, rig, &names, &error), 0);
	assert_int_equal(talloc_array_length(names), 3);
	assert_string_equal(names[0], "a.tdb");
	assert_string_equal(names[1], "b.tdb");
	assert_string_equal(names[2], "gone");
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(a_new_file_takes_commits_and_keeps_its_version),
		unit_case(a_client_sees_each_change_in_the_number_of_the_tdb),
		unit_case(repeats_change_nothing_and_losers_are_stale),
		unit_case(the_stamp_file_keeps_its_format),
		unit_case(a_stamp_may_lag_but_a_file_may_not),
		unit_case(a_raised_number_alone_is_an_alteration),
		unit_case(an_alteration_is_neither_built_on_nor_blessed),
		unit_case(damage_is_kept_and_mended_in_place_by_the_second_review),
		unit_case(a_faulty_layout_around_whole_records_is_mended),
		unit_case(no_changed_byte_goes_unnoticed_or_spoils_a_later_write),
		unit_case(a_file_that_is_gone_is_not_taken_for_an_empty_database),
		unit_case(a_file_that_is_moved_away_gets_its_name_back),
		unit_case(what_is_replaced_is_kept_within_bounds),
		unit_case(a_dump_makes_an_equal_copy),
		unit_case(a_restore_drops_read_only_flags),
		unit_case(values_without_a_header_are_not_lost),
		unit_case(without_room_nothing_changes),
		unit_case(a_held_lock_makes_orders_overdue_and_others_queue),
		unit_case(a_restore_that_is_cut_short_leaves_an_intact_copy),
		unit_case(only_a_crash_is_blamed_on_the_file),
		unit_case(a_clerk_killed_at_any_moment_leaves_the_old_or_the_new),
		unit_case(a_replicated_copy_lasts_as_long_as_the_daemon),
		unit_case(volatile_records_are_kept_on_request),
		unit_case(the_list_has_this_nodes_files_and_stamps),
	};
	int status;

	if (clerk_main(argc, (const char *const *)argv, &status)) {
		return status;
	}
	return unit_main(argc, argv, tests);
}
