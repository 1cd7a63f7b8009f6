/* The daemon reads from a pipe, and what it sends there is caught. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "common/blob.h"
#include "common/list.h"
#include "common/unix_socket.h"
#include "common/wire.h"
#include "tests/fuzz/daemon/standins.h"

/* Above any that Linux gives out. */
#define CALLER_PID 5000000

struct unix_listener {
	struct list link;
	const char *path;
	acceptor_fn fn;
	void *arg;
};

struct caller {
	struct list link;
	int fd, daemons_fd;
	bool reads;
	struct blob *received;
	size_t taken;
};

static struct list listeners = { &listeners, &listeners }, callers = { &callers, &callers };

static int listener_destructor(struct unix_listener *listener)
{
	list_remove(&listener->link);
	return 0;
}

int unix_listen(TALLOC_CTX *mem_ctx, UNUSED struct timers *timers, const char *path, acceptor_fn fn,
		void *arg, struct unix_listener **listener, UNUSED struct error *error)
{
	*listener = talloc(mem_ctx, struct unix_listener);
	**listener = (struct unix_listener){ .path = path, .fn = fn, .arg = arg };
	list_append(&listeners, &(*listener)->link);
	talloc_set_destructor(*listener, listener_destructor);
	return 0;
}

void unix_listener_hold(UNUSED struct unix_listener *listener, UNUSED bool held)
{
}

/* A descriptor that the daemon has closed may be given out again. */
static void forget(int daemons_fd)
{
	list_for_each(link, &callers) {
		if (list_entry(link, struct caller, link)->daemons_fd == daemons_fd) {
			list_remove(link);
		}
	}
}

static int caller_destructor(struct caller *caller)
{
	list_remove(&caller->link);
	close(caller->fd);
	return 0;
}

static struct caller *call(TALLOC_CTX *mem_ctx, const struct unix_listener *listener)
{
	struct caller *caller = talloc(mem_ctx, struct caller);
	int ends[2], ret = pipe2(ends, O_NONBLOCK | O_CLOEXEC);

	assert(ret == 0);
	signal(SIGPIPE, SIG_IGN);
	forget(ends[0]);
	*caller = (struct caller){
		.fd = ends[1], .daemons_fd = ends[0], .reads = true, .received = blob_new(caller)
	};
	list_append(&callers, &caller->link);
	talloc_set_destructor(caller, caller_destructor);
	listener->fn(listener->arg, ends[0], NULL);
	return caller;
}

struct caller *caller_new(TALLOC_CTX *mem_ctx, const char *path)
{
	list_for_each(link, &listeners) {
		const struct unix_listener *listener = list_entry(link, struct unix_listener, link);

		if (strcmp(listener->path, path) == 0) {
			return call(mem_ctx, listener);
		}
	}
	return NULL;
}

void caller_write(struct caller *caller, struct bytes bytes)
{
	(void)!write(caller->fd, bytes.data, bytes.size);
}

void caller_stop_reading(struct caller *caller)
{
	caller->reads = false;
}

struct bytes caller_read(struct caller *caller)
{
	struct reader in = reader_of(blob_bytes(caller->received)), head;
	struct bytes packet;

	read_bytes(&in, caller->taken);
	head = in;
	packet = read_bytes(&in, read_u32(&head));
	caller->taken += packet.size;
	return packet;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

ssize_t sendmsg(int fd, const struct msghdr *message, UNUSED int flags)
{
	errno = EPIPE;
	list_for_each(link, &callers) {
		const struct caller *caller = list_entry(link, struct caller, link);
		const struct iovec *iov = message->msg_iov;

		if (caller->daemons_fd == fd && !caller->reads) {
			errno = EAGAIN;
		} else if (caller->daemons_fd == fd) {
			for (size_t i = 0; i < message->msg_iovlen; i++) {
				blob_append(caller->received,
					    bytes_of(iov[i].iov_base, iov[i].iov_len));
			}
			return (ssize_t)iov_size(iov, (int)message->msg_iovlen);
		}
	}
	return -1;
}

int getsockopt(UNUSED int fd, int level, int name, void *value, UNUSED socklen_t *size)
{
	assert(level == SOL_SOCKET && name == SO_PEERCRED);
	*(struct ucred *)value = (struct ucred){ .pid = CALLER_PID };
	return 0;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
