/*
 * libtdb would block on the free list, which a stopped client may hold. So its handle runs with
 * TDB_NOLOCK, and each call is made under the locks that libtdb would have taken (locks.h).
 */
#include "server/database/shelf/tdb_shelf.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <tdb.h>
#include <unistd.h>

#include "server/database/shelf/locks.h"
#include "server/database/shelf/waits.h"

#define OPEN_FLAGS (TDB_CLEAR_IF_FIRST | TDB_NOSYNC | TDB_DISALLOW_NESTING | TDB_INCOMPATIBLE_HASH)
#define MAX_CHAINS (1U << 24)
#define NO_CHAIN UINT32_MAX
#define USUAL_COPY_SIZE (16 * KIB)

struct tdb_shelf {
	struct shelf shelf;
	const char *path;
	int open_flags;
	struct tdb_context *tdb;
	struct shelf_file *file;
	struct waits *waits;
	uint32_t tried_chain; /* The one that `try_lock` holds. */
	bool await_tried;     /* It is to be awaited once it is unlocked. */
	uint8_t *copy;	      /* Of the record last read. */

	/* What libtdb has logged first during the present call, and errno at that time. */
	char complaint[200];
	int complaint_errno;
};

static struct tdb_shelf *self_of(const struct shelf *shelf)
{
	return talloc_get_type_abort(shelf, struct tdb_shelf);
}

static TDB_DATA data_of(const void *data, size_t size)
{
	return (TDB_DATA){ .dptr = (uint8_t *)data, .dsize = size };
}

__attribute__((format(printf, 3, 4))) static void
on_log(struct tdb_context *tdb, enum tdb_debug_level level, const char *format, ...)
{
	struct tdb_shelf *self = tdb_get_logging_private(tdb);
	va_list arguments;

	if (level == TDB_DEBUG_TRACE || self->complaint[0] != '\0') {
		return;
	}
	self->complaint_errno = errno;
	va_start(arguments, format);
	vsnprintf(self->complaint, sizeof(self->complaint), format, arguments);
	va_end(arguments);
	self->complaint[strcspn(self->complaint, "\n")] = '\0';
}

static struct tdb_context *begin_call(struct tdb_shelf *self)
{
	self->complaint[0] = '\0';
	self->complaint_errno = 0;
	errno = 0;
	return self->tdb;
}

static int call_failed(struct tdb_shelf *self, const char *verb)
{
	int cause = self->complaint_errno;

	if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG) {
		return error_set(&self->shelf.error, cause, "cannot %s %s: %s", verb, self->path,
				 strerror(cause));
	}
	return error_set(&self->shelf.error, EIO, "cannot %s %s: %s", verb, self->path,
			 self->complaint[0] != '\0' ? self->complaint : tdb_errorstr(self->tdb));
}

static bool try_lock(struct shelf *shelf, uint32_t chain)
{
	struct tdb_shelf *self = self_of(shelf);

	assert(chain < shelf->chain_count && self->tried_chain == NO_CHAIN);
	if (waits_include(self->waits, chain) || !locks_try_chain(self->file, chain)) {
		return false;
	}
	self->tried_chain = chain;
	return true;
}

static void unlock(struct shelf *shelf, uint32_t chain)
{
	struct tdb_shelf *self = self_of(shelf);

	assert(chain == self->tried_chain);
	self->tried_chain = NO_CHAIN;
	locks_release_chain(self->file, chain);

	/* An fcntl lock would not have kept the porter out, so none has been sent yet. */
	if (self->await_tried) {
		self->await_tried = false;
		waits_add(self->waits, chain);
	}
}

static void await(struct shelf *shelf, uint32_t chain)
{
	struct tdb_shelf *self = self_of(shelf);

	assert(chain < shelf->chain_count);
	if (chain == self->tried_chain) {
		self->await_tried = true;
	} else {
		waits_add(self->waits, chain);
	}
}

typedef int (*parser_fn)(TDB_DATA key, TDB_DATA stored, void *arg);

/* The parser returns 0 or an errno. Gives ENOENT for no record. */
static int parse(struct tdb_shelf *self, struct bytes key, parser_fn parser, void *arg)
{
	int ret = tdb_parse_record(begin_call(self), data_of(key.data, key.size), parser, arg);

	if (ret >= 0) {
		return ret;
	}

	/* libtdb reports a damaged chain as a missing key. Only its log tells them apart. */
	return self->complaint[0] != '\0' ? call_failed(self, "read") : ENOENT;
}

struct reading {
	struct tdb_shelf *self;
	struct ctdb_record *record;
};

/* The key may lie in the previous copy. */
static int copy_record(TDB_DATA key, TDB_DATA stored, void *arg)
{
	struct reading *reading = arg;
	struct tdb_shelf *self = reading->self;
	size_t size = MAX(key.dsize + stored.dsize, USUAL_COPY_SIZE);
	uint8_t *copy = self->copy;

	if (stored.dsize < sizeof(struct ctdb_record_header)) {
		return ENOENT;
	}
	if (size != talloc_get_size(copy) && (copy = talloc_size(self, size)) == NULL) {
		return error_no_memory(&self->shelf.error);
	}
	if (key.dsize > 0) {
		memmove(copy, key.dptr, key.dsize);
	}
	memcpy(copy + key.dsize, stored.dptr, stored.dsize);
	if (copy != self->copy) {
		talloc_free(self->copy);
		self->copy = copy;
	}
	record_from_stored(bytes_of(copy, key.dsize), bytes_of(copy + key.dsize, stored.dsize),
			   reading->record);
	return 0;
}

static int read_record(struct shelf *shelf, struct bytes key, struct ctdb_record *record)
{
	struct reading reading = { self_of(shelf), record };

	return parse(reading.self, key, copy_record, &reading);
}

static int note_size(UNUSED TDB_DATA key, TDB_DATA stored, void *arg)
{
	*(size_t *)arg = stored.dsize;
	return 0;
}

/* Takes what is needed to free the key's record and to allocate another. */
static bool try_lock_space(struct tdb_shelf *self, struct bytes key)
{
	return !locks_traverse_is_at(self->file, record_hash(key)) &&
	       locks_try_free_list(self->file);
}

static int store(struct tdb_shelf *self, const struct ctdb_record *record)
{
	TDB_DATA parts[] = { data_of(&record->header, sizeof(record->header)),
			     data_of(record->value.data, record->value.size) };

	if (tdb_storev(begin_call(self), data_of(record->key.data, record->key.size), parts,
		       record->value.size > 0 ? 2 : 1, TDB_REPLACE) != 0) {
		/* A full disk is the one failure that libtdb neither logs nor names. */
		if (self->complaint[0] == '\0') {
			self->complaint_errno = ENOSPC;
		}
		return call_failed(self, "write to");
	}
	tdb_shelf_raise_seqnum(&self->shelf);
	return 0;
}

/* libtdb frees the old record before it finds that there is no room for the new one. */
static int store_or_put_back(struct tdb_shelf *self, const struct ctdb_record *record)
{
	TDB_DATA key = data_of(record->key.data, record->key.size);
	TDB_DATA old = tdb_fetch(self->tdb, key);
	int ret = store(self, record);

	if (ret != 0 && old.dptr != NULL) {
		tdb_store(self->tdb, key, old, TDB_REPLACE);
	}
	free(old.dptr);
	return ret;
}

static int write_record(struct shelf *shelf, const struct ctdb_record *record)
{
	struct tdb_shelf *self = self_of(shelf);
	size_t old_size = 0;
	int ret = parse(self, record->key, note_size, &old_size);

	if (ret != 0 && ret != ENOENT) {
		return ret;
	}
	if (old_size >= sizeof(record->header) + record->value.size) {
		return store(self, record);
	}
	if (!try_lock_space(self, record->key)) {
		return EAGAIN;
	}
	ret = ret == ENOENT ? store(self, record) : store_or_put_back(self, record);
	locks_release_free_list(self->file);
	return ret;
}

static int erase(struct shelf *shelf, struct bytes key)
{
	struct tdb_shelf *self = self_of(shelf);
	size_t size;
	int ret = parse(self, key, note_size, &size);

	if (ret != 0) {
		return ret == ENOENT ? 0 : ret;
	}
	if (!try_lock_space(self, key)) {
		return EAGAIN;
	}
	if (tdb_delete(begin_call(self), data_of(key.data, key.size)) != 0) {
		ret = call_failed(self, "delete from");
	}
	locks_release_free_list(self->file);
	tdb_shelf_raise_seqnum(shelf);
	return ret;
}

struct visit {
	shelf_record_fn fn;
	void *arg;
};

static int visit_record(UNUSED struct tdb_context *tdb, TDB_DATA key, TDB_DATA stored, void *arg)
{
	const struct visit *visit = arg;
	struct ctdb_record record;

	if (record_from_stored(bytes_of(key.dptr, key.dsize), bytes_of(stored.dptr, stored.dsize),
			       &record)) {
		visit->fn(visit->arg, &record);
	}
	return 0;
}

static int each(struct shelf *shelf, uint32_t chain, shelf_record_fn fn, void *arg)
{
	struct tdb_shelf *self = self_of(shelf);
	struct visit visit = { fn, arg };

	if (self->file->table->chains[chain] != 0 &&
	    tdb_traverse_chain(begin_call(self), chain, visit_record, &visit) < 0) {
		return call_failed(self, "read");
	}
	return 0;
}

static const struct shelf_ops ops = {
	.try_lock = try_lock,
	.unlock = unlock,
	.await = await,
	.read = read_record,
	.write = write_record,
	.erase = erase,
	.each = each,
};

/* Whether our locks and libtdb's exclude each other. No client knows of the file yet. */
static bool locks_agree(struct tdb_shelf *self)
{
	TDB_DATA key = data_of("probe", 5);
	uint32_t chain = shelf_chain(&self->shelf, bytes_of(key.dptr, key.dsize));
	bool agree;

	if (!locks_try_chain(self->file, chain)) {
		return false;
	}
	agree = tdb_chainlock_nonblock(self->tdb, key) != 0;
	if (!agree) {
		tdb_chainunlock(self->tdb, key);
	}
	locks_release_chain(self->file, chain);
	if (!agree || tdb_lockall_nonblock(self->tdb) != 0) {
		return false;
	}
	agree = !locks_try_chain(self->file, chain);
	if (!agree) {
		locks_release_chain(self->file, chain);
	}
	tdb_unlockall(self->tdb);
	return agree;
}

static int open_file(struct tdb_shelf *self, struct error *error)
{
	struct tdb_logging_context logging = { .log_fn = on_log, .log_private = self };
	int ret = shelf_file_create(self->path, self->shelf.chain_count,
				    self->open_flags & TDB_MUTEX_LOCKING, &self->file, error);

	if (ret != 0) {
		return ret;
	}
	self->tdb = tdb_open_ex(self->path, (int)self->shelf.chain_count, self->open_flags,
				O_RDWR | O_CREAT | O_CLOEXEC, 0600, &logging, NULL);
	if (self->tdb == NULL) {
		return error_system(error, "libtdb cannot set the file up");
	}
	ret = shelf_file_map(self->file, error);
	if (ret != 0) {
		return ret;
	}
	if (!locks_agree(self)) {
		return error_set(error, ENOTSUP, "this libtdb locks its files in an unknown way");
	}
	tdb_add_flags(self->tdb, TDB_NOLOCK);
	return 0;
}

static int shelf_destructor(struct tdb_shelf *self)
{
	if (self->tried_chain != NO_CHAIN) {
		locks_release_chain(self->file, self->tried_chain);
	}
	if (self->tdb != NULL) {
		tdb_close(self->tdb);
	}
	shelf_file_unref(self->file);
	return 0;
}

int tdb_shelf_new(TALLOC_CTX *mem_ctx, const struct tdb_shelf_settings *settings,
		  struct shelf **shelf, struct error *error)
{
	struct tdb_shelf *self;
	int ret;

	if (settings->chain_count == 0 || settings->chain_count > MAX_CHAINS) {
		return error_set(error, EINVAL, "%s: a database has 1 to %u hash chains, not %u",
				 settings->path, MAX_CHAINS, settings->chain_count);
	}
	self = talloc_zero(mem_ctx, struct tdb_shelf);
	if (self == NULL || (self->path = talloc_strdup(self, settings->path)) == NULL) {
		talloc_free(self);
		return error_no_memory(error);
	}
	self->shelf = (struct shelf){ .ops = &ops, .chain_count = settings->chain_count };
	self->tried_chain = NO_CHAIN;
	self->open_flags = OPEN_FLAGS;
	if (settings->mutexes && tdb_runtime_check_for_robust_mutexes()) {
		self->open_flags |= TDB_MUTEX_LOCKING;
	}
	talloc_set_destructor(self, shelf_destructor);

	ret = open_file(self, error);
	if (ret == 0) {
		self->waits = waits_new(self, settings->timers, self->file, &self->shelf);
		ret = self->waits == NULL ? error_system(error, "cannot prepare to wait") : 0;
	}
	if (ret != 0) {
		unlink(settings->path);
		talloc_free(self);
		return error_prefix(error, ret, "%s", settings->path);
	}
	*shelf = &self->shelf;
	return 0;
}

int tdb_shelf_open_flags(const struct shelf *shelf)
{
	return self_of(shelf)->open_flags;
}

int tdb_shelf_empty(struct shelf *shelf)
{
	struct tdb_shelf *self = self_of(shelf);
	int ret;

	if (self->tried_chain != NO_CHAIN || waits_are_pending(self->waits) ||
	    !locks_try_everything(self->file)) {
		return EAGAIN;
	}
	ret = shelf_file_wipe(self->file, &shelf->error);
	tdb_shelf_raise_seqnum(shelf);
	locks_release_everything(self->file);
	return ret != 0 ? error_prefix(&shelf->error, ret, "%s", self->path) : 0;
}

pid_t tdb_shelf_blocker(const struct shelf *shelf, uint32_t chain)
{
	return locks_find_blocker(self_of(shelf)->file, chain);
}

void tdb_shelf_enable_seqnum(struct shelf *shelf)
{
	self_of(shelf)->open_flags |= TDB_SEQNUM;
}

uint32_t tdb_shelf_seqnum(struct shelf *shelf)
{
	return __atomic_load_n(&self_of(shelf)->file->table->header.seqnum, __ATOMIC_SEQ_CST);
}

/* Clients add to it atomically too, and take no lock. */
void tdb_shelf_raise_seqnum(struct shelf *shelf)
{
	struct tdb_shelf *self = self_of(shelf);

	if (self->open_flags & TDB_SEQNUM) {
		__atomic_add_fetch(&self->file->table->header.seqnum, 1, __ATOMIC_SEQ_CST);
	}
}
