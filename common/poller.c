#include "common/poller.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/util.h"

/* Timers and other descriptors get their turn after this many. */
#define BATCH 16

struct poller {
	int epoll;
	struct epoll_event ready[BATCH];
	int ready_count;
};

static void on_epoll(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		     UNUSED uint16_t flags, void *arg)
{
	struct poller *poller = arg;

	poller->ready_count = epoll_wait(poller->epoll, poller->ready, BATCH, 0);
	for (int i = 0; i < poller->ready_count; i++) {
		const struct poller_input *input = poller->ready[i].data.ptr;

		if (input != NULL) {
			input->readable(input->arg);
		}
	}
	poller->ready_count = 0;
}

struct poller *poller_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct tevent_fd *fde = NULL;
	struct poller *poller;

	if (epoll < 0) {
		return NULL;
	}
	poller = talloc_zero(mem_ctx, struct poller);
	if (poller != NULL) {
		poller->epoll = epoll;
		fde = tevent_add_fd(ev, poller, epoll, TEVENT_FD_READ, on_epoll, poller);
	}
	if (fde == NULL) {
		talloc_free(poller);
		close(epoll);
		errno = ENOMEM;
		return NULL;
	}
	tevent_fd_set_auto_close(fde);
	return poller;
}

int poller_watch(struct poller *poller, struct poller_input *input, bool on)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = input };

	if (on == input->watched) {
		return 0;
	}
	if (epoll_ctl(poller->epoll, on ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, input->fd, &event) != 0 &&
	    on) {
		return errno;
	}
	input->watched = on;
	for (int i = 0; i < poller->ready_count; i++) {
		if (poller->ready[i].data.ptr == input) {
			poller->ready[i].data.ptr = NULL;
		}
	}
	return 0;
}
