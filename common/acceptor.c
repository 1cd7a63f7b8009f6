#include "common/acceptor.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/log.h"
#include "common/util.h"

#define ACCEPTS_PER_TURN 32
#define REST_MS 100

struct acceptor {
	int fd;
	struct tevent_fd *fde;
	struct timer *rest;
	bool starved;
	struct log_limit complaints;
	acceptor_fn fn;
	void *arg;
};

void acceptor_hold(struct acceptor *acceptor, bool held)
{
	tevent_fd_set_flags(acceptor->fde, held ? 0 : TEVENT_FD_READ);
}

static void on_rested(void *arg)
{
	acceptor_hold(arg, false);
}

static void rest(struct acceptor *acceptor, int code)
{
	if (!acceptor->starved && log_limit_allows(&acceptor->complaints)) {
		log_error("Cannot accept connections, which have to wait: %s", strerror(code));
	}
	acceptor->starved = true;
	acceptor_hold(acceptor, true);
	timer_start(acceptor->rest, REST_MS);
}

static void on_readable(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
			UNUSED uint16_t flags, void *arg)
{
	struct acceptor *acceptor = arg;

	for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
		struct sockaddr_storage from;
		socklen_t size = sizeof(from);
		int fd = accept4(acceptor->fd, (struct sockaddr *)&from, &size,
				 SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0) {
			acceptor->fn(acceptor->arg, fd, (struct sockaddr *)&from);
		} else if (errno == EAGAIN) {
			acceptor->starved = false;
			return;
		} else if (errno != ECONNABORTED && errno != EINTR) {
			rest(acceptor, errno);
			return;
		}
	}
}

struct acceptor *acceptor_new(TALLOC_CTX *mem_ctx, struct timers *timers, int fd, acceptor_fn fn,
			      void *arg)
{
	struct acceptor *acceptor = NULL;
	int code = listen(fd, SOMAXCONN) == 0 ? 0 : errno;

	if (code == 0 && (acceptor = talloc(mem_ctx, struct acceptor)) != NULL) {
		*acceptor = (struct acceptor){ .fd = fd, .fn = fn, .arg = arg };
		acceptor->rest = timer_new(acceptor, timers, on_rested, acceptor);
		acceptor->fde = tevent_add_fd(timers_events(timers), acceptor, fd, TEVENT_FD_READ,
					      on_readable, acceptor);
	}
	if (acceptor == NULL || acceptor->rest == NULL || acceptor->fde == NULL) {
		talloc_free(acceptor);
		close(fd);
		errno = code != 0 ? code : ENOMEM;
		return NULL;
	}
	tevent_fd_set_auto_close(acceptor->fde);
	return acceptor;
}
