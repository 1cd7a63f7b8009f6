#include "common/unix_socket.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

struct unix_listener {
	struct sockaddr_un address;
	struct acceptor *acceptor;
};

static bool set_path(struct sockaddr_un *address, const char *path)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return snprintf(address->sun_path, sizeof(address->sun_path), "%s", path) <
	       (int)sizeof(address->sun_path);
}

int unix_connect(const char *path, int *fd)
{
	struct sockaddr_un address;
	int ret;

	if (path[0] == '\0') {
		return ENOENT;
	}
	if (!set_path(&address, path)) {
		return ENAMETOOLONG;
	}
	*fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (*fd >= 0 && connect(*fd, (struct sockaddr *)&address, sizeof(address)) == 0) {
		return 0;
	}
	ret = errno;
	close(*fd);
	return ret;
}

/* Removes what a crashed daemon has left behind, and nothing else. */
static int clear_path(const char *path, struct error *error)
{
	struct stat info;
	int fd = -1, ret;

	if (lstat(path, &info) != 0) {
		return 0;
	}
	if (!S_ISSOCK(info.st_mode)) {
		return error_set(error, EEXIST, "%s exists and is not a socket", path);
	}
	ret = unix_connect(path, &fd);
	if (ret == 0) {
		close(fd);
	}
	if (ret != ECONNREFUSED) {
		return error_set(error, EADDRINUSE, "another daemon is listening on %s", path);
	}
	return unlink(path) == 0 ? 0 : error_system(error, "cannot remove %s", path);
}

static int listener_destructor(struct unix_listener *listener)
{
	unlink(listener->address.sun_path);
	return 0;
}

static int listen_on(struct unix_listener *listener, struct timers *timers, const char *path,
		     acceptor_fn fn, void *arg, struct error *error)
{
	struct sockaddr_un *address = &listener->address;
	mode_t mask;
	bool bound;
	int fd, ret;

	if (!set_path(address, path)) {
		return error_set(error, ENAMETOOLONG, "the socket path %s is longer than %zu bytes",
				 path, sizeof(address->sun_path) - 1);
	}
	ret = clear_path(path, error);
	if (ret != 0) {
		return ret;
	}
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	mask = umask(0077);
	bound = fd >= 0 && bind(fd, (struct sockaddr *)address, sizeof(*address)) == 0;
	umask(mask);
	if (!bound) {
		ret = error_system(error, "cannot create the socket %s", path);
		close(fd);
		return ret;
	}
	talloc_set_destructor(listener, listener_destructor);
	listener->acceptor = acceptor_new(listener, timers, fd, fn, arg);
	if (listener->acceptor == NULL) {
		return error_system(error, "cannot listen on %s", path);
	}
	return 0;
}

int unix_listen(TALLOC_CTX *mem_ctx, struct timers *timers, const char *path, acceptor_fn fn,
		void *arg, struct unix_listener **listener, struct error *error)
{
	struct unix_listener *l = talloc(mem_ctx, struct unix_listener);
	int ret = l != NULL ? listen_on(l, timers, path, fn, arg, error) : error_no_memory(error);

	if (ret != 0) {
		talloc_free(l);
		return ret;
	}
	*listener = l;
	return 0;
}

void unix_listener_hold(struct unix_listener *listener, bool held)
{
	acceptor_hold(listener->acceptor, held);
}
