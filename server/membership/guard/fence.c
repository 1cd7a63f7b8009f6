#include "server/membership/guard/fence.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/list.h"
#include "common/map.h"
#include "common/util.h"
#include "server/membership/child.h"

#define EXITS_PER_BATCH 64

struct fence {
	/* Of its own, so that a thousand exits are one event to the loop and delay no timer. */
	int epoll;
	struct tevent_fd *fde;
	void (*on_exits)(void *arg);
	void *arg;

	struct map *by_pid;
	struct list processes;
	unsigned count;
	struct list accused;   /* On trial, without a verdict. */
	struct list condemned; /* On trial, killed and not yet gone. */
	bool stopped;
};

struct process {
	struct fence *fence;
	pid_t pid;
	int pidfd;
	struct map_entry entry;
	struct list link;
	struct list trial_link;
};

static int send_signal(const struct process *process, int number)
{
	return pidfd_send_signal(process->pidfd, number, NULL, 0) == 0 ? 0 : errno;
}

static void signal_all(struct fence *fence, int number)
{
	list_for_each(link, &fence->processes) {
		send_signal(list_entry(link, struct process, link), number);
	}
}

static int process_destructor(struct process *process)
{
	/* Closing is not enough while another process has a copy of the pidfd. */
	epoll_ctl(process->fence->epoll, EPOLL_CTL_DEL, process->pidfd, NULL);
	close(process->pidfd);
	map_remove(&process->entry);
	list_remove(&process->link);
	list_remove(&process->trial_link);
	process->fence->count--;
	return 0;
}

static int insert(struct fence *fence, pid_t pid, int pidfd)
{
	struct process *process = talloc(fence, struct process);
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = process };
	int ret;

	if (process == NULL) {
		close(pidfd);
		return ENOMEM;
	}
	*process = (struct process){ .fence = fence, .pid = pid, .pidfd = pidfd };
	map_insert(fence->by_pid, &process->entry, pid);
	list_append(&fence->processes, &process->link);
	fence->count++;
	talloc_set_destructor(process, process_destructor);

	/* Signal 0 finds out now whether we may signal it at all. */
	ret = epoll_ctl(fence->epoll, EPOLL_CTL_ADD, pidfd, &event) == 0
		      ? send_signal(process, fence->stopped ? SIGSTOP : 0)
		      : errno;
	if (ret != 0) {
		talloc_free(process);
	}
	return ret;
}

int fence_add(struct fence *fence, pid_t pid, int pidfd)
{
	struct process *known = map_object(map_find(fence->by_pid, pid), struct process, entry);

	if (pid <= 1 || pid == getpid()) {
		close(pidfd);
		return EPERM;
	}
	if (known != NULL && !wait_readable(known->pidfd, 0)) {
		close(pidfd);
		return 0;
	}
	talloc_free(known);
	return insert(fence, pid, pidfd);
}

unsigned fence_count(const struct fence *fence)
{
	return fence->count;
}

void fence_set_stopped(struct fence *fence, bool stopped)
{
	if (stopped != fence->stopped) {
		fence->stopped = stopped;
		signal_all(fence, stopped ? SIGSTOP : SIGCONT);
	}
}

void fence_stop_all(struct fence *fence)
{
	signal_all(fence, SIGSTOP);
}

void fence_kill_all(struct fence *fence)
{
	signal_all(fence, SIGKILL);
}

static void collect_exits(struct fence *fence)
{
	struct epoll_event events[EXITS_PER_BATCH];
	int count = epoll_wait(fence->epoll, events, ARRAY_SIZE(events), 0);

	for (int i = 0; i < count; i++) {
		talloc_free(events[i].data.ptr);
	}
}

bool fence_wait_empty(struct fence *fence, uint64_t timeout_ms)
{
	uint64_t until_ms = clock_now_ms() + timeout_ms;

	while (fence->count > 0) {
		uint64_t now_ms = clock_now_ms();

		if (!wait_readable(fence->epoll, until_ms - MIN(until_ms, now_ms))) {
			return false;
		}
		collect_exits(fence);
	}
	return true;
}

void fence_open_trial(struct fence *fence)
{
	list_for_each(link, &fence->processes) {
		struct process *process = list_entry(link, struct process, link);

		if (!list_is_linked(&process->trial_link)) {
			list_append(&fence->accused, &process->trial_link);
		}
	}
}

unsigned fence_judge(struct fence *fence, enum verdict (*judge)(void *arg, pid_t pid), void *arg)
{
	unsigned remaining = 0;

	list_for_each(link, &fence->accused) {
		struct process *process = list_entry(link, struct process, trial_link);
		enum verdict verdict = judge(arg, process->pid);

		if (verdict == VERDICT_LATER) {
			remaining++;
			continue;
		}
		list_remove(link);
		if (verdict == VERDICT_KILL) {
			send_signal(process, SIGKILL);
			list_append(&fence->condemned, link);
		}
	}
	return remaining;
}

bool fence_trial_is_over(const struct fence *fence)
{
	return list_is_empty(&fence->accused) && list_is_empty(&fence->condemned);
}

static void on_epoll(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		     UNUSED uint16_t flags, void *arg)
{
	struct fence *fence = arg;

	collect_exits(fence);
	if (fence->on_exits != NULL) {
		fence->on_exits(fence->arg);
	}
}

static int fence_destructor(struct fence *fence)
{
	list_for_each(link, &fence->processes) {
		talloc_free(list_entry(link, struct process, link));
	}
	TALLOC_FREE(fence->fde);
	if (fence->epoll >= 0) {
		close(fence->epoll);
	}
	return 0;
}

struct fence *fence_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev, void (*on_exits)(void *arg),
			void *arg)
{
	struct fence *fence = talloc(mem_ctx, struct fence);

	if (fence == NULL) {
		return NULL;
	}
	*fence = (struct fence){
		.epoll = epoll_create1(EPOLL_CLOEXEC),
		.on_exits = on_exits,
		.arg = arg,
	};
	list_init(&fence->processes);
	list_init(&fence->accused);
	list_init(&fence->condemned);
	talloc_set_destructor(fence, fence_destructor);
	fence->by_pid = map_new(fence);
	if (fence->epoll >= 0 && fence->by_pid != NULL) {
		fence->fde =
			tevent_add_fd(ev, fence, fence->epoll, TEVENT_FD_READ, on_epoll, fence);
	}
	if (fence->fde == NULL) {
		TALLOC_FREE(fence);
	}
	return fence;
}
