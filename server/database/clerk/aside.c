#include "server/database/clerk/aside.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/backup.h"
#include "server/database/clerk/files.h"
#include "server/database/clerk/tell.h"

#define TIME_LENGTH (sizeof("20240131T235959.999999Z") - 1)

static const struct {
	const char *suffix;
	unsigned limit;
} kinds[] = {
	[ASIDE_DAMAGED] = { ".damaged", 10 },
	[ASIDE_REPLACED] = { ".replaced", 10 },
	[ASIDE_IMPORTED] = { ".imported", 10 },
	[ASIDE_SUPERSEDED] = { ".superseded", 3 },
};

static int choose_path(struct aside *aside, enum aside_kind kind, const char *file,
		       struct error *error)
{
	struct timespec now;
	struct tm utc;
	char seconds[TIME_LENGTH];

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(seconds, sizeof(seconds), "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &utc));
	aside->kind = kind;
	if (snprintf(aside->path, sizeof(aside->path), "%s.%s.%06ldZ%s", file, seconds,
		     now.tv_nsec / 1000, kinds[kind].suffix) >= (int)sizeof(aside->path)) {
		return error_set(error, ENAMETOOLONG, "the path is too long");
	}
	return 0;
}

static int give_up(struct aside *aside, int code, const char *file, struct error *error)
{
	aside->path[0] = '\0';
	return error_prefix(error, code, "cannot keep the content of %s", file);
}

int aside_keep_bytes(struct aside *aside, const char *file, int fd, struct error *error)
{
	int ret = choose_path(aside, ASIDE_DAMAGED, file, error);

	if (ret == 0 && (ret = file_clone(fd, aside->path, true, error)) == 0 &&
	    !file_sync_name(aside->path)) {
		ret = error_system(error, "cannot sync its directory");
		unlink(aside->path);
	}
	return ret == 0 ? 0 : give_up(aside, ret, file, error);
}

int aside_keep_records(struct aside *aside, enum aside_kind kind, const char *file,
		       const char *db_name, uint32_t db_flags, struct bytes records,
		       struct error *error)
{
	int ret = choose_path(aside, kind, file, error);

	if (ret == 0) {
		ret = backup_write(aside->path, db_name, db_flags, records, error);
	}
	return ret == 0 ? 0 : give_up(aside, ret, file, error);
}

static bool differs_only_in_time(const char *name, const char *other, const char *suffix)
{
	size_t length = strlen(name), end = length - strlen(suffix);

	return strlen(other) == length && strcmp(name, other) != 0 &&
	       strncmp(name, other, end - TIME_LENGTH) == 0 && strcmp(other + end, suffix) == 0;
}

/* The latest stays whatever its name, as the clock may have been set back. */
static void prune(const struct aside *latest)
{
	const char *name = strrchr(latest->path, '/') + 1;
	const int directory_length = (int)(name - latest->path);
	char path[PATH_MAX];
	struct dirent **entries;
	unsigned kept = 1;
	int count;

	snprintf(path, sizeof(path), "%.*s", directory_length, latest->path);
	count = scandir(path, &entries, NULL, alphasort);
	if (count < 0) {
		return;
	}
	while (count-- > 0) {
		const char *other = entries[count]->d_name;

		if (differs_only_in_time(name, other, kinds[latest->kind].suffix) &&
		    ++kept > kinds[latest->kind].limit) {
			snprintf(path + directory_length, sizeof(path) - directory_length, "%s",
				 other);
			unlink(path);
		}
		free(entries[count]);
	}
	free(entries);
}

void aside_confirm(const struct aside *aside, const char *event)
{
	if (aside->path[0] != '\0') {
		tell_log(aside->kind == ASIDE_DAMAGED ? LEVEL_ERROR : LEVEL_NOTICE,
			 "%s; what it held is kept in %s", event, aside->path);
		prune(aside);
	}
}

void aside_withdraw(const struct aside *aside)
{
	if (aside->path[0] != '\0') {
		unlink(aside->path);
	}
}
