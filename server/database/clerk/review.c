/* A copy that is not what this node has left loses its stamp, and remembers how good it was. */
#include <inttypes.h>
#include <unistd.h>

#include "server/database/clerk/aside.h"
#include "server/database/clerk/ledger.h"
#include "server/database/clerk/tell.h"

int review_demote(struct ledger *ledger, enum copy_condition condition, const struct tally *tally,
		  struct error *error)
{
	struct standing standing = ledger->standing;

	if (standing.stamp > standing.wanted) {
		standing.wanted = standing.stamp;
		standing.wanted_digest = ledger->tally.digest;
	}
	standing.stamp = 0;
	standing.condition = condition;
	return ledger_stamp(ledger, standing, tally, true, error);
}

/* Commits raise the number and change other records too. No single changed byte does both. */
static bool shows_commits(const struct ledger *ledger, const struct tally *found)
{
	return ledger->standing.condition == COPY_INTACT && found->seqnum > ledger->tally.seqnum &&
	       !digest_equal(found->others, ledger->tally.others);
}

static int judge(struct ledger *ledger, const struct tally *found, bool may_have_commits,
		 struct error *error)
{
	int ret;

	if (ledger->intent.pending && digest_equal(found->digest, ledger->intent.digest)) {
		return ledger_stamp(ledger, ledger->intent.standing, found, true, error);
	}
	if (ledger->intent.pending && digest_equal(found->digest, ledger->tally.digest)) {
		return ledger_stamp(ledger, ledger->standing, found, true, error);
	}
	if (!ledger->known || digest_equal(found->digest, ledger->tally.digest)) {
		ledger->known = true;
		ledger->tally = *found;
		return 0;
	}
	if (may_have_commits && shows_commits(ledger, found)) {
		return ledger_stamp(ledger, ledger->standing, found, true, error);
	}
	ret = review_demote(ledger, COPY_ALTERED, found, error);
	if (ret == 0) {
		tell_log(LEVEL_ERROR, "%s does not hold what this node has left in it",
			 ledger->path);
	}
	return ret;
}

static int read_file(struct ledger *ledger, struct blob *records, struct survey *survey,
		     struct error *error)
{
	int ret;

	if (fstat(ledger->fd, &ledger->left) != 0) {
		return error_system(error, "fstat");
	}
	tell_working(ledger->left.st_size);
	tell_begin_reading();
	ret = content_survey(ledger->content, records, survey, error);
	tell_end_reading();
	return ret;
}

/* Gives EBADMSG unless the records are known to be whole, or a crash explains the layout. */
static int tidy(struct ledger *ledger, struct survey *survey, struct error *error)
{
	const bool proven =
		ledger->known && digest_equal(survey->tally.digest, ledger->tally.digest);
	const bool likely = ledger->known ? survey->layout != LAYOUT_BROKEN &&
						    shows_commits(ledger, &survey->tally)
					  : survey->layout == LAYOUT_UNTIDY;
	struct aside aside = { 0 };
	int ret = proven || likely ? 0 : EBADMSG;

	if (ret == 0 && !proven && ledger->persistent) {
		ret = aside_keep_bytes(&aside, ledger->path, ledger->fd, error);
	}
	if (ret != 0 || (ret = content_tidy(ledger->content, error)) != 0) {
		aside_withdraw(&aside);
		return ret;
	}
	tell_log(LEVEL_NOTICE, "%s had its records but a faulty layout, and has been repacked",
		 ledger->path);
	aside_confirm(&aside, "A file has been repacked");
	ret = read_file(ledger, NULL, survey, error);
	return ret == 0 && survey->layout != LAYOUT_SOUND ? EBADMSG : ret;
}

static int survey_file(struct ledger *ledger, struct blob *records, struct survey *survey,
		       struct error *error)
{
	int ret = read_file(ledger, records, survey, error);

	if (ret == 0 && survey->layout != LAYOUT_SOUND) {
		ret = tidy(ledger, survey, error);
	}
	if (ret != 0) {
		return error_prefix(error, ret,
				    ret == EBADMSG ? "%s is damaged" : "cannot check %s",
				    ledger->path);
	}
	if (survey->short_count > ledger->short_count) {
		tell_log(LEVEL_WARNING,
			 "%s has %" PRIu64 " values too short for a header, which count as deleted",
			 ledger->path, survey->short_count);
	}
	ledger->short_count = survey->short_count;
	ledger->chain_count = survey->chain_count;
	return 0;
}

/* Whoever has written the file may not have synced it, and a stamp must not get ahead of it. */
static int examine(struct ledger *ledger, bool may_have_commits, struct error *error)
{
	struct survey survey = { 0 };
	int ret = survey_file(ledger, NULL, &survey, error);

	if (ret == 0 && ledger->persistent && fdatasync(ledger->fd) != 0) {
		ret = error_system(error, "cannot sync %s", ledger->path);
	}
	return ret != 0 ? ret : judge(ledger, &survey.tally, may_have_commits, error);
}

int review_examine(struct ledger *ledger, struct error *error)
{
	return examine(ledger, true, error);
}

int review_and_read(struct ledger *ledger, struct blob *records, struct error *error)
{
	struct survey survey = { 0 };
	int ret = survey_file(ledger, records, &survey, error);

	return ret != 0 ? ret : judge(ledger, &survey.tally, false, error);
}

int review_find_file(const struct ledger *ledger, struct stat *now, struct error *error)
{
	if (stat(ledger->path, now) != 0) {
		return errno == ENOENT ? error_set(error, ENOENT, "%s is gone", ledger->path)
				       : error_system(error, "cannot examine %s", ledger->path);
	}
	if (now->st_dev != ledger->left.st_dev || now->st_ino != ledger->left.st_ino) {
		return error_set(error, ENOENT, "%s has been replaced", ledger->path);
	}
	return 0;
}

static bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

int review_if_touched(struct ledger *ledger, struct error *error)
{
	struct stat now;
	int ret = review_find_file(ledger, &now, error);

	if (ret != 0 ||
	    (now.st_size == ledger->left.st_size && same_time(now.st_mtim, ledger->left.st_mtim) &&
	     same_time(now.st_ctim, ledger->left.st_ctim))) {
		return ret;
	}
	return examine(ledger, false, error);
}
