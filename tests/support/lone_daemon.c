#include "tests/support/lone_daemon.h"

#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/support/processes.h"

static FILE *create(struct lone_daemon *d, const char *name)
{
	FILE *file = fopen(talloc_asprintf(d, "%s/%s", d->base, name), "w");

	assert_non_null(file);
	return file;
}

static void lay_out_node(struct lone_daemon *d)
{
	static const char *const databases[] = { "volatile", "persistent", "state" };
	uint8_t corner[2];
	FILE *file;

	assert_int_equal(mkdir(talloc_asprintf(d, "%s/run", d->base), 0700), 0);
	assert_int_equal(getrandom(corner, sizeof(corner), 0), sizeof(corner));

	file = create(d, "nodes");
	fprintf(file, "127.%d.%d.200\n", corner[0], corner[1]);
	fclose(file);

	file = create(d, "ctdb.conf");
	fputs("[database]\n", file);
	for (size_t i = 0; i < ARRAY_SIZE(databases); i++) {
		const char *directory = talloc_asprintf(d, "%s/%s", d->base, databases[i]);

		assert_int_equal(mkdir(directory, 0700), 0);
		fprintf(file, "%s database directory = %s\n", databases[i], directory);
	}
	fclose(file);

	setenv("CTDB_TEST_MODE", "yes", 1);
	setenv("CTDB_BASE", d->base, 1);
	unsetenv("CTDB_SOCKET");
}

static void launch(struct lone_daemon *d)
{
	char *self = realpath("/proc/self/exe", NULL);
	char *argv[] = { talloc_asprintf(d, "%s/../bin/ctdbd", dirname(self)), "-i", NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];

	free(self);
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	assert_int_equal(posix_spawn(&d->pid, argv[0], &actions, NULL, argv, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[0]);
	d->lifeline = ends[1];
}

static bool is_listening(const struct lone_daemon *d)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0), ret;

	assert_int_equal(waitpid(d->pid, NULL, WNOHANG), 0);
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/run/ctdbd.socket", d->base);
	ret = connect(fd, (struct sockaddr *)&address, sizeof(address));
	close(fd);
	return ret == 0;
}

struct lone_daemon *lone_daemon_start(TALLOC_CTX *mem_ctx)
{
	struct lone_daemon *d = talloc_zero(mem_ctx, struct lone_daemon);

	d->base = scratch_directory(d);
	lay_out_node(d);
	launch(d);
	run_until(NULL, is_listening(d));
	return d;
}

int lone_daemon_stop(struct lone_daemon *d)
{
	int status = -1;

	close(d->lifeline);
	waitpid(d->pid, &status, 0);
	return status;
}
