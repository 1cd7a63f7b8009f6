/*
 * That a copy has lost its stamp is on disk before its file is made anew, or a crash would leave an
 * empty file that passes for current.
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "server/database/clerk/aside.h"
#include "server/database/clerk/files.h"
#include "server/database/clerk/ledger.h"
#include "server/database/clerk/lookout.h"
#include "server/database/clerk/tell.h"

static const struct tally no_records;

void mend_close(struct ledger *ledger)
{
	TALLOC_FREE(ledger->content);
	if (ledger->fd >= 0) {
		close(ledger->fd);
	}
	ledger->fd = -1;
}

static int recall(struct ledger *ledger, const struct memo *memo, struct error *error)
{
	struct stamp stamp = memo->stamp;
	int ret = ledger->persistent ? stamp_load(ledger->stamp_path, &stamp, error)
		  : memo->opened     ? 0
				     : ENOENT;

	if (ret == 0) {
		ledger->known = true;
		ledger->standing = stamp.standing;
		ledger->intent = stamp.intent;
		ledger->tally = (struct tally){ stamp.seqnum, 0, stamp.digest, stamp.others };
	} else if (ret == EBADMSG) {
		tell_log(LEVEL_WARNING, "%s is damaged, so %s counts as new to the cluster",
			 ledger->stamp_path, ledger->path);
	}
	return ret == ENOENT || ret == EBADMSG ? 0 : ret;
}

/* The name under which a file is made ready, so that a full disk or a crash leaves no stump. */
static int clear_draft(const struct ledger *ledger, char draft[PATH_MAX], struct error *error)
{
	snprintf(draft, PATH_MAX, "%s.draft", ledger->path);
	return unlink(draft) == 0 || errno == ENOENT
		       ? 0
		       : error_system(error, "cannot remove %s", draft);
}

static int put_in_place(const struct ledger *ledger, const char *draft, struct error *error)
{
	if (rename(draft, ledger->path) != 0 ||
	    (ledger->persistent && !file_sync_name(ledger->path))) {
		return error_system(error, "cannot create %s", ledger->path);
	}
	return 0;
}

static int create(struct ledger *ledger, struct error *error)
{
	char draft[PATH_MAX];
	int blank,
		ret = ledger->known ? review_demote(ledger, COPY_MISSING, &no_records, error) : 0;

	if (ret != 0 || (ret = clear_draft(ledger, draft, error)) != 0 ||
	    (ret = content_make_blank(ledger->persistent, ledger->chain_count, &blank, error)) !=
		    0) {
		return ret;
	}
	ret = file_clone(blank, draft, ledger->persistent, error);
	close(blank);
	if (ret == 0 && (ret = put_in_place(ledger, draft, error)) == 0 && ledger->known) {
		tell_log(LEVEL_ERROR, "%s was gone, and an empty file takes its place",
			 ledger->path);
	}
	return ret;
}

/* The lock (I1) belongs to the descriptor, so it lasts while libtdb's own come and go. */
static int take_file(struct ledger *ledger, struct error *error)
{
	const struct flock in_use = { .l_type = F_RDLCK, .l_start = IN_USE_OFFSET, .l_len = 1 };

	ledger->fd = open(ledger->path, O_RDWR | O_CLOEXEC | O_NOCTTY);
	if (ledger->fd < 0 || fstat(ledger->fd, &ledger->left) != 0) {
		return error_system(error, "cannot open %s", ledger->path);
	}
	if (!S_ISREG(ledger->left.st_mode)) {
		return error_set(error, EINVAL, "%s is not a regular file", ledger->path);
	}
	lookout_watch(ledger->fd);
	if (fcntl(ledger->fd, F_OFD_SETLKW, &in_use) != 0) {
		return error_system(error, "cannot lock %s", ledger->path);
	}
	ledger->content = content_new(ledger, ledger->fd, ledger->persistent);
	return ledger->content != NULL ? 0 : error_no_memory(error);
}

static int open_file(struct ledger *ledger, const struct memo *memo, struct error *error)
{
	int ret = ledger->known ? 0 : recall(ledger, memo, error);

	if (ret != 0) {
		return ret;
	}
	ret = ledger->persistent || memo->opened ? take_file(ledger, error) : ENOENT;
	if (ret == ENOENT && (ret = create(ledger, error)) == 0) {
		ret = take_file(ledger, error);
	}
	if (ret != 0) {
		mend_close(ledger);
	}
	return ret;
}

/* Keeps the file that has taken the open one's name, if there is any. */
static int keep_intruder(const struct ledger *ledger, struct aside *aside, struct error *error)
{
	int fd = open(ledger->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY), ret;

	if (fd < 0) {
		return errno == ENOENT ? 0 : error_system(error, "cannot open %s", ledger->path);
	}
	ret = aside_keep_bytes(aside, ledger->path, fd, error);
	close(fd);
	return ret;
}

static int take_back(struct ledger *ledger, const char *draft, struct error *error)
{
	struct aside aside = { 0 };
	int ret = ledger->persistent ? keep_intruder(ledger, &aside, error) : 0;

	if (ret != 0 || (ret = put_in_place(ledger, draft, error)) != 0) {
		unlink(draft);
	} else {
		tell_log(LEVEL_ERROR, "%s was moved away while in use, and is linked back",
			 ledger->path);
	}
	aside_confirm(&aside, "Another file had taken the place of a database");
	return ret;
}

static int let_go(struct ledger *ledger, struct error *error)
{
	struct aside aside = { 0 };
	int ret =
		ledger->persistent ? aside_keep_bytes(&aside, ledger->path, ledger->fd, error) : 0;

	if (ret == 0) {
		tell_log(LEVEL_ERROR, "%s was deleted while in use: restart whatever has it open",
			 ledger->path);
		aside_confirm(&aside, "The file of a database was deleted");
		mend_close(ledger);
	}
	return ret;
}

/* Clients never open the file again (I2), so it gets its name back if it still has any. */
static int follow_file(struct ledger *ledger, struct error *error)
{
	char draft[PATH_MAX];
	struct stat now;
	int ret = review_find_file(ledger, &now, error);

	if (ret != ENOENT || (ret = clear_draft(ledger, draft, error)) != 0) {
		return ret;
	}
	if (linkat(AT_FDCWD, file_alias(ledger->fd).path, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) ==
	    0) {
		return take_back(ledger, draft, error);
	}
	return let_go(ledger, error);
}

/* The file is never shorter than its hash table meanwhile, as clients may have it mapped. */
static int overwrite(struct ledger *ledger, int blank, struct error *error)
{
	struct flock work = { .l_type = F_WRLCK, .l_start = WORK_OFFSET };
	int ret = 0;

	if (fcntl(ledger->fd, F_OFD_SETLKW, &work) != 0 || !file_copy(blank, ledger->fd) ||
	    (ledger->persistent && fsync(ledger->fd) != 0)) {
		ret = error_system(error, "cannot rebuild %s", ledger->path);
	}
	work.l_type = F_UNLCK;
	fcntl(ledger->fd, F_OFD_SETLK, &work);
	return ret;
}

static int reserve_room(const struct ledger *ledger, int blank, struct error *error)
{
	if (fallocate(ledger->fd, FALLOC_FL_KEEP_SIZE, 0, lseek(blank, 0, SEEK_END)) != 0 &&
	    errno != EOPNOTSUPP) {
		return error_system(error, "cannot rebuild the damaged file %s", ledger->path);
	}
	return 0;
}

/* `error` comes with the damage in it. */
static int rebuild(struct ledger *ledger, struct error *error)
{
	const struct error damage = *error;
	struct aside aside = { 0 };
	int blank, ret = content_make_blank(ledger->persistent, ledger->chain_count, &blank, error);

	if (ret != 0) {
		return ret;
	}
	ret = reserve_room(ledger, blank, error);
	if (ret == 0 && ledger->persistent) {
		ret = aside_keep_bytes(&aside, ledger->path, ledger->fd, error);
	}
	if (ret == 0 && (ret = review_demote(ledger, COPY_DAMAGED, &no_records, error)) == 0) {
		aside_confirm(&aside, damage.text);
		ret = overwrite(ledger, blank, error);
	} else {
		aside_withdraw(&aside);
	}
	close(blank);
	return ret != 0 ? ret : review_examine(ledger, error);
}

int mend_and_review(struct ledger *ledger, const struct memo *memo, struct error *error)
{
	int ret = ledger->content != NULL ? follow_file(ledger, error) : 0;

	if (ret == 0 && ledger->content == NULL) {
		ret = open_file(ledger, memo, error);
	}
	if (ret != 0) {
		return ret;
	}
	ret = memo->choked ? error_set(error, EBADMSG, "%s is damaged: reading it ended in a crash",
				       ledger->path)
			   : review_examine(ledger, error);
	return ret == EBADMSG ? rebuild(ledger, error) : ret;
}
