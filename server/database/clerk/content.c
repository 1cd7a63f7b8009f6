/*
 * Small transactions do without a map of the file. With one, libtdb follows each of their four
 * fdatasync() calls with an msync(), which flushes the disk again.
 */
#include "server/database/clerk/content.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/database/clerk/files.h"
#include "server/database/clerk/tell.h"

/* The place in a TDB header that holds the offset of the recovery area. */
#define RECOVERY_POINTER 44

/* From this size of a transaction on, reading through system calls costs more than a map. */
#define MAPPED_FROM (32 * KIB)

struct content {
	int fd;
	int flags;
	struct tdb_context *tdb; /* NULL until it is needed. */
	TDB_DATA fetched;
	struct error complaint; /* libtdb's first since the work began, which names the cause. */
	bool saw_gap;
};

struct walk {
	struct survey *survey;
	struct blob *records;
	size_t bytes_left; /* Ends the walk round a chain that is a loop. */
	int code;
};

/*
 * The lock that keeps clients from clearing the file is held by its owner, not by libtdb. smbd
 * caches the registry while the TDB's own number stands still (I4), so every change raises it.
 */
static int own_flags(bool persistent)
{
	const int flags = persistent ? PERSISTENT_OPEN_FLAGS : REPLICATED_OPEN_FLAGS;

	return (flags & ~TDB_CLEAR_IF_FIRST) | TDB_SEQNUM;
}

static TDB_DATA data_of(struct bytes bytes)
{
	return (TDB_DATA){ .dptr = (uint8_t *)bytes.data, .dsize = bytes.size };
}

static struct ctdb_record record_of(struct bytes key, TDB_DATA stored)
{
	struct ctdb_record record;

	if (!record_from_stored(key, bytes_of(stored.dptr, stored.dsize), &record)) {
		record = (struct ctdb_record){ .key = key };
	}
	return record;
}

/* libtdb names each reason for which a file cannot grow before it says this, except that one. */
static bool means_full_disk(const char *first_complaint)
{
	return strstr(first_complaint, "expansion failed") != NULL ||
	       strstr(first_complaint, "failed to create recovery area") != NULL;
}

__attribute__((format(printf, 3, 4))) static void
on_complaint(struct tdb_context *tdb, enum tdb_debug_level level, const char *format, ...)
{
	struct content *content = tdb_get_logging_private(tdb);
	struct error *complaint = &content->complaint;
	va_list args;

	content->saw_gap |= strstr(format, "Dead space") != NULL;
	if (level > TDB_DEBUG_ERROR || complaint->text[0] != '\0') {
		return;
	}
	if (means_full_disk(format)) {
		error_format(complaint, "%s", strerror(ENOSPC));
	} else {
		va_start(args, format);
		vsnprintf(complaint->text, sizeof(complaint->text), format, args);
		va_end(args);
		complaint->text[strcspn(complaint->text, "\n")] = '\0';
	}
}

static int explain(const struct content *content, int code, struct error *error)
{
	const char *text = content->complaint.text;

	if (text[0] == '\0') {
		text = code == ENOMEM	      ? strerror(code)
		       : content->tdb != NULL ? tdb_errorstr(content->tdb)
		       : code == EBADMSG      ? "it has no TDB header"
					      : strerror(code);
	}
	return error_set(error, code, "%s", text);
}

static bool is_no_fault_of_the_file(int code)
{
	return code == ENOMEM || code == EMFILE || code == ENFILE || code == ENOSPC ||
	       code == EDQUOT || code == EROFS || code == EACCES || code == EPERM ||
	       code == ENOLCK || code == ENOENT;
}

static int open_tdb(struct content *content, int more_flags)
{
	const struct tdb_logging_context logging = { on_complaint, content };

	content->complaint.text[0] = '\0';
	if (content->tdb == NULL) {
		errno = 0;
		content->tdb =
			tdb_open_ex(file_alias(content->fd).path, 0, content->flags | more_flags,
				    O_RDWR | O_CLOEXEC, 0, &logging, NULL);
	}
	if (content->tdb != NULL) {
		return 0;
	}
	return is_no_fault_of_the_file(errno) ? errno : EBADMSG;
}

static int close_tdb(struct content *content)
{
	if (content->tdb != NULL) {
		tdb_close(content->tdb);
	}
	free(content->fetched.dptr);
	content->fetched.dptr = NULL;
	content->tdb = NULL;
	return 0;
}

struct content *content_new(TALLOC_CTX *mem_ctx, int fd, bool persistent)
{
	struct content *content = talloc(mem_ctx, struct content);

	if (content != NULL) {
		*content = (struct content){ .fd = fd, .flags = own_flags(persistent) };
		talloc_set_destructor(content, close_tdb);
	}
	return content;
}

int content_make_blank(bool persistent, uint32_t chain_count, int *fd, struct error *error)
{
	struct tdb_context *tdb = NULL;
	int ret;

	*fd = memfd_create("blank", MFD_CLOEXEC);
	if (*fd >= 0) {
		tdb = tdb_open(file_alias(*fd).path, (int)chain_count, own_flags(persistent),
			       O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	}
	if (tdb != NULL) {
		tdb_close(tdb);
		return 0;
	}
	ret = error_system(error, "cannot make an empty database of %u chains", chain_count);
	if (*fd >= 0) {
		close(*fd);
	}
	return ret != 0 ? ret : EIO;
}

static int visit(UNUSED struct tdb_context *tdb, TDB_DATA key, TDB_DATA stored, void *arg)
{
	const struct ctdb_record record = record_of(bytes_of(key.dptr, key.dsize), stored);
	struct walk *walk = arg;
	const size_t size = 1 + key.dsize + stored.dsize;

	if (size > walk->bytes_left) {
		walk->code = EBADMSG;
		return -1;
	}
	walk->bytes_left -= size;
	tally_add(&walk->survey->tally, &record);
	walk->survey->short_count += stored.dsize < sizeof(record.header);
	walk->code = walk->records != NULL ? record_append(walk->records, &record) : 0;
	return walk->code == 0 ? 0 : -1;
}

static int code_of_failed_read(struct tdb_context *tdb)
{
	return tdb_error(tdb) == TDB_ERR_OOM	? ENOMEM
	       : tdb_error(tdb) == TDB_ERR_LOCK ? ENOLCK
						: EBADMSG;
}

/* tdb_check() takes the recovery area's size on trust. */
static bool recovery_area_fits(const struct content *content)
{
	struct {
		uint32_t next, size, unused[3], magic;
	} area;
	uint32_t start;

	if (pread(content->fd, &start, sizeof(start), RECOVERY_POINTER) != sizeof(start)) {
		return false;
	}
	return start == 0 ||
	       (pread(content->fd, &area, sizeof(area), start) == sizeof(area) && area.size > 0 &&
		area.magic == 0 && start + sizeof(area) + area.size <= tdb_map_size(content->tdb));
}

static int check_layout(struct content *content, enum layout *layout)
{
	content->saw_gap = false;
	if (tdb_check(content->tdb, NULL, NULL) != 0) {
		*layout = content->saw_gap ? LAYOUT_GAPS : LAYOUT_BROKEN;
		return tdb_error(content->tdb) == TDB_ERR_OOM ? ENOMEM : 0;
	}
	if (content->saw_gap || !recovery_area_fits(content)) {
		*layout = LAYOUT_UNTIDY;
		error_format(&content->complaint, "its end is missing or blank");
	}
	return 0;
}

static int check_and_walk(struct content *content, struct blob *records, struct survey *survey)
{
	struct walk walk = { .survey = survey, .records = records };

	*survey = (struct survey){ .chain_count = tdb_hash_size(content->tdb) };
	if (tdb_lockall_read(content->tdb) != 0) {
		return code_of_failed_read(content->tdb);
	}
	walk.code = check_layout(content, &survey->layout);
	walk.bytes_left = tdb_map_size(content->tdb);
	if (walk.code == 0 && tdb_traverse_read(content->tdb, visit, &walk) < 0 && walk.code == 0) {
		walk.code = survey->layout == LAYOUT_SOUND ? code_of_failed_read(content->tdb)
							   : EBADMSG;
	}
	tdb_unlockall_read(content->tdb);
	return walk.code;
}

/* Opens the file anew, as libtdb reads the header only then, and never sees a file shrink. */
int content_survey(struct content *content, struct blob *records, struct survey *survey,
		   struct error *error)
{
	int ret;

	close_tdb(content);
	if ((ret = open_tdb(content, 0)) != 0 ||
	    (ret = check_and_walk(content, records, survey)) != 0 ||
	    survey->layout != LAYOUT_SOUND) {
		explain(content, ret, error);
	}
	close_tdb(content);
	return ret;
}

static int look_up(void *arg, struct bytes key, struct ctdb_record *stored)
{
	struct content *content = arg;

	free(content->fetched.dptr);
	content->fetched = tdb_fetch(content->tdb, data_of(key));
	if (content->fetched.dptr == NULL) {
		return tdb_error(content->tdb) == TDB_ERR_NOEXIST ? ENOENT : EIO;
	}
	*stored = record_of(key, content->fetched);
	return 0;
}

static int store(struct content *content, const struct ctdb_record *record, struct tally *tally)
{
	const TDB_DATA parts[] = { data_of(bytes_of(&record->header, sizeof(record->header))),
				   data_of(record->value) };
	struct ctdb_record old;
	int ret = look_up(content, record->key, &old);

	if (ret == 0) {
		tally_remove(tally, &old);
	} else if (ret != ENOENT) {
		return ret;
	}
	tally_add(tally, record);
	ret = tdb_storev(content->tdb, data_of(record->key), parts, ARRAY_SIZE(parts), TDB_REPLACE);
	return ret == 0 ? 0 : EIO;
}

static int store_all(struct content *content, struct bytes records, uint32_t dropped_flags,
		     struct tally *tally)
{
	struct reader in = reader_of(records);
	struct ctdb_record record;
	int ret = 0;

	while (ret == 0 && record_read(&in, &record)) {
		record.header.flags &= ~dropped_flags;
		ret = store(content, &record, tally);
	}
	return ret == 0 && in.overrun ? EINVAL : ret;
}

static int begin(struct content *content, struct bytes records)
{
	const int map_flag = records.size < MAPPED_FROM ? TDB_NOMMAP : 0;
	int ret;

	if (content->tdb != NULL && (tdb_get_flags(content->tdb) & TDB_NOMMAP) != map_flag) {
		close_tdb(content);
	}
	ret = open_tdb(content, map_flag);
	return ret == 0 && tdb_transaction_start(content->tdb) != 0 ? EIO : ret;
}

/* Closing cancels the transaction, and forgets whatever libtdb has come to believe. */
static int abandon(struct content *content, int code, struct error *error)
{
	explain(content, code, error);
	close_tdb(content);
	return code;
}

/* Opening the file has used the recovery area if that was due, so it can be forgotten. */
int content_tidy(struct content *content, struct error *error)
{
	const uint32_t none = 0;
	int ret = open_tdb(content, 0);

	if (ret == 0 && pwrite(content->fd, &none, sizeof(none), RECOVERY_POINTER) < 0) {
		return error_system(error, "cannot change its header");
	}
	if (ret == 0 && tdb_repack(content->tdb) != 0) {
		ret = EIO;
	}
	return ret == 0 ? 0 : abandon(content, ret, error);
}

/* libtdb only complains if its last sync fails, without which a power cut undoes it all. */
int content_finish(struct content *content, struct error *error)
{
	if (tdb_transaction_commit(content->tdb) != 0 || content->complaint.text[0] != '\0') {
		return abandon(content, EIO, error);
	}
	return 0;
}

int content_commit(struct content *content, struct bytes records, struct tally *tally,
		   enum verdict *verdict, struct error *error)
{
	int ret = begin(content, records);
	size_t size_before;

	if (ret != 0 || (ret = verdict_on_commit(records, look_up, content, verdict)) != 0) {
		return abandon(content, ret, error);
	}
	if (*verdict != VERDICT_STORE) {
		tdb_transaction_cancel(content->tdb);
		return 0;
	}
	size_before = tdb_map_size(content->tdb);
	ret = store_all(content, records, 0, tally);

	/* A file grows by a quarter at once, and may be repacked then. */
	if (tdb_map_size(content->tdb) > size_before) {
		tell_working(tdb_map_size(content->tdb));
	}
	return ret == 0 ? content_finish(content, error) : abandon(content, ret, error);
}

int content_prepare_replacement(struct content *content, struct bytes records,
				uint32_t dropped_flags, struct tally *tally, struct error *error)
{
	int ret = begin(content, records);

	*tally = (struct tally){ 0 };
	if (ret == 0) {
		ret = tdb_wipe_all(content->tdb) == 0
			      ? store_all(content, records, dropped_flags, tally)
			      : EIO;
	}
	if (ret == 0 && tdb_transaction_prepare_commit(content->tdb) != 0) {
		ret = EIO;
	}
	return ret == 0 ? 0 : abandon(content, ret, error);
}
