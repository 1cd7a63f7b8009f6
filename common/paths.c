#include "common/paths.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *join(TALLOC_CTX *mem_ctx, const char *directory, const char *name)
{
	return directory != NULL ? talloc_asprintf(mem_ctx, "%s/%s", directory, name) : NULL;
}

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value != NULL && value[0] != '\0' ? value : NULL;
}

int paths_find(TALLOC_CTX *mem_ctx, struct paths **paths, struct error *error)
{
	bool test_mode = getenv("CTDB_TEST_MODE") != NULL;
	const char *base = setting("CTDB_BASE");
	const char *socket = setting("CTDB_SOCKET");
	struct paths *p;

	if (test_mode && base == NULL) {
		return error_set(error, EINVAL, "CTDB_TEST_MODE is set, so CTDB_BASE must be too");
	}
	p = talloc_zero(mem_ctx, struct paths);
	if (p == NULL) {
		return error_no_memory(error);
	}
	p->test_mode = test_mode;
	p->etc = test_mode ? talloc_strdup(p, base) : "/etc/ctdb";
	p->run = test_mode ? join(p, base, "run") : "/run/ctdb";
	p->var = test_mode ? join(p, base, "var") : "/var/lib/ctdb";
	p->config = join(p, p->etc, "ctdb.conf");
	p->socket = socket != NULL ? talloc_strdup(p, socket) : join(p, p->run, "ctdbd.socket");
	p->pid_file = join(p, p->run, "ctdbd.pid");
	p->event_socket = join(p, p->run, "eventd.socket");
	p->events = join(p, p->etc, "events");
	p->shipped_events = test_mode ? join(p, base, "share/events") : "/usr/share/ctdb/events";
	if (p->var == NULL || p->config == NULL || p->socket == NULL || p->pid_file == NULL ||
	    p->event_socket == NULL || p->events == NULL || p->shipped_events == NULL) {
		talloc_free(p);
		return error_no_memory(error);
	}
	*paths = p;
	return 0;
}

char *path_beside_program(TALLOC_CTX *mem_ctx, const char *relative)
{
	char program[PATH_MAX] = "", joined[2 * PATH_MAX], real[PATH_MAX];

	if (readlink("/proc/self/exe", program, sizeof(program) - 1) <= 0) {
		return NULL;
	}
	snprintf(joined, sizeof(joined), "%.*s%s", (int)(basename(program) - program), program,
		 relative);
	return realpath(joined, real) != NULL ? talloc_strdup(mem_ctx, real) : NULL;
}
