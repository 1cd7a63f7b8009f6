#include "tests/support/processes.h"

#include <dirent.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/util.h"

static void do_nothing(UNUSED void *arg)
{
}

void run_briefly(struct timers *timers)
{
	struct timer *timer;

	if (timers == NULL) {
		usleep(1000);
		return;
	}
	timer = timer_new(NULL, timers, do_nothing, NULL);
	timer_start(timer, 1);
	assert_int_equal(tevent_loop_once(timers_events(timers)), 0);
	talloc_free(timer);
}

struct status {
	char name[16];
	char state;
	pid_t parent;
};

static struct status status_of(pid_t pid)
{
	struct status status = { 0 };
	char text[256];
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%d/stat", pid);
	file = fopen(text, "re");
	if (file == NULL) {
		return status;
	}
	if (fgets(text, sizeof(text), file) != NULL && strrchr(text, ')') != NULL) {
		const char *rest = strrchr(text, ')');

		sscanf(text, "%*s (%15[^)]", status.name);
		status.state = rest[2];
		status.parent = (pid_t)strtol(rest + 3, NULL, 10);
	}
	fclose(file);
	return status;
}

char state_of(pid_t pid)
{
	return status_of(pid).state;
}

bool has_ended(pid_t pid)
{
	char state = state_of(pid);

	return state == 0 || state == 'Z' || state == 'X';
}

pid_t child_named(pid_t parent, const char *name)
{
	DIR *all = opendir("/proc");
	const struct dirent *entry;
	pid_t found = 0;

	while (found == 0 && all != NULL && (entry = readdir(all)) != NULL) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct status status = status_of(pid);

		if (status.parent == parent && status.state != 'Z' &&
		    strcmp(status.name, name) == 0) {
			found = pid;
		}
	}
	if (all != NULL) {
		closedir(all);
	}
	return found;
}

unsigned descriptors_of(pid_t pid)
{
	const struct dirent *entry;
	unsigned count = 0;
	char path[64];
	DIR *fds;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	fds = opendir(path);
	if (fds == NULL) {
		return 0;
	}
	while ((entry = readdir(fds)) != NULL) {
		count += entry->d_name[0] != '.';
	}
	closedir(fds);
	return count;
}

pid_t fork_bare(int keep_fd)
{
	pid_t pid = fork();

	assert_true(pid >= 0);
	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close_range(STDERR_FILENO + 1, keep_fd - 1, 0);
		close_range(MAX(keep_fd, STDERR_FILENO) + 1, ~0U, 0);
	}
	return pid;
}

static int remove_entry(const char *path, UNUSED const struct stat *info, UNUSED int kind,
			UNUSED struct FTW *place)
{
	return remove(path);
}

static int scratch_destructor(char *path)
{
	nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	return 0;
}

char *scratch_directory(TALLOC_CTX *mem_ctx)
{
	char *path = talloc_strdup(mem_ctx, "/tmp/ferry-test-XXXXXX");

	assert_non_null(mkdtemp(path));
	talloc_set_destructor(path, scratch_destructor);
	return path;
}
