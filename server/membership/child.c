#include "server/membership/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/util.h"
#include "server/membership/guard/guard_process.h"
#include "server/membership/keeper/keeper_process.h"

#define CHILD_SOCKET 3

struct child {
	pid_t pid;
	int pidfd;
	struct tevent_fd *ending;
};

static const struct child_part parts[] = {
	{ GUARD_NAME, GUARD_ARG_COUNT, guard_process_run },
	{ KEEPER_NAME, KEEPER_ARG_COUNT, keeper_process_run },
};

/* A terminal or a service manager signals the whole group, and the children must act last. */
static void ignore_signals(void)
{
	static const int numbers[] = { SIGTERM, SIGINT,	 SIGHUP,  SIGQUIT,
				       SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU };
	sigset_t none;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		signal(numbers[i], SIG_IGN);
	}
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static int play(const struct child_part *part, const char *const *args)
{
	struct child_start start = { .args = args, .socket = CHILD_SOCKET };
	struct ucred daemon;
	socklen_t size = sizeof(daemon);

	ignore_signals();
	prctl(PR_SET_NAME, part->name);
	if (getsockopt(CHILD_SOCKET, SOL_SOCKET, SO_PEERCRED, &daemon, &size) != 0 ||
	    fcntl(CHILD_SOCKET, F_SETFD, FD_CLOEXEC) != 0) {
		return 1;
	}
	/* As long as the daemon is the parent, its pid cannot have gone to another process. */
	start.daemon = pidfd_open(daemon.pid, 0);
	return start.daemon >= 0 && getppid() == daemon.pid ? part->run(&start) : 1;
}

bool child_play(const struct child_part *part, int argc, const char *const *argv, int *status)
{
	if (argc != 1 + part->arg_count || strcmp(argv[0], part->name) != 0) {
		return false;
	}
	*status = play(part, argv + 1);
	return true;
}

bool child_main(int argc, const char *const *argv, int *status)
{
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (child_play(&parts[i], argc, argv, status)) {
			return true;
		}
	}
	return false;
}

/* Someone may wait for a pipe or a terminal to be closed. A file can take a crash report. */
static int plan_descriptors(posix_spawn_file_actions_t *actions, int socket)
{
	struct stat info;
	bool keep_stderr = fstat(STDERR_FILENO, &info) == 0 && S_ISREG(info.st_mode);
	int ret = posix_spawn_file_actions_adddup2(actions, socket, CHILD_SOCKET);

	for (int fd = 0; ret == 0 && fd <= (keep_stderr ? STDOUT_FILENO : STDERR_FILENO); fd++) {
		ret = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
	}
	return ret != 0 ? ret : posix_spawn_file_actions_addclosefrom_np(actions, CHILD_SOCKET + 1);
}

static int spawn_self(const char *const *argv, int socket, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;
	int ret;

	/* Signals stay blocked until the child has got round to ignoring them. */
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	ret = plan_descriptors(&actions, socket);
	if (ret == 0) {
		ret = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, (char *const *)argv,
				  environ);
	}
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return ret;
}

/* One step above the daemon where that is allowed, so that a spinning daemon cannot starve it. */
static void pass_on_scheduling(pid_t pid)
{
	int policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
	struct sched_param same, higher;

	if ((policy != SCHED_FIFO && policy != SCHED_RR) || sched_getparam(0, &same) != 0) {
		return;
	}
	higher = (struct sched_param){ .sched_priority = same.sched_priority + 1 };
	if (sched_setscheduler(pid, policy | SCHED_RESET_ON_FORK, &higher) != 0) {
		sched_setscheduler(pid, policy | SCHED_RESET_ON_FORK, &same);
	}
}

static int child_destructor(struct child *child)
{
	siginfo_t info;

	TALLOC_FREE(child->ending);
	waitid(P_PIDFD, child->pidfd, &info, WEXITED | WNOHANG);
	close(child->pidfd);
	return 0;
}

static int start(struct child *child, const char *const *argv, int *socket)
{
	int ends[2], ret;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
		return errno;
	}
	ret = spawn_self(argv, ends[1], &child->pid);
	close(ends[1]);
	if (ret == 0 && (child->pidfd = pidfd_open(child->pid, 0)) < 0) {
		ret = errno;
		kill(child->pid, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
	}
	if (ret != 0) {
		close(ends[0]);
		return ret;
	}
	*socket = ends[0];
	return 0;
}

int child_spawn_ordinary(TALLOC_CTX *mem_ctx, const char *const *argv, struct child **child,
			 int *socket, struct error *error)
{
	int ret;

	*child = talloc_zero(mem_ctx, struct child);
	if (*child == NULL) {
		return error_no_memory(error);
	}
	ret = start(*child, argv, socket);
	if (ret != 0) {
		TALLOC_FREE(*child);
		return error_set(error, ret, "cannot start %s: %s", argv[0], strerror(ret));
	}
	talloc_set_destructor(*child, child_destructor);
	return 0;
}

int child_spawn(TALLOC_CTX *mem_ctx, const char *const *argv, struct child **child, int *socket,
		struct error *error)
{
	int ret = child_spawn_ordinary(mem_ctx, argv, child, socket, error);

	if (ret == 0) {
		pass_on_scheduling((*child)->pid);
	}
	return ret;
}

pid_t child_pid(const struct child *child)
{
	return child->pid;
}

void child_kill(struct child *child)
{
	pidfd_send_signal(child->pidfd, SIGKILL, NULL, 0);
}

bool child_wait(struct child *child, uint64_t timeout_ms)
{
	return wait_readable(child->pidfd, timeout_ms);
}

static void on_ended(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		     UNUSED uint16_t flags, void *arg)
{
	talloc_free(arg);
}

void child_discard(struct child *child, struct tevent_context *ev)
{
	child_kill(child);
	child->ending = tevent_add_fd(ev, child, child->pidfd, TEVENT_FD_READ, on_ended, child);
}

bool wait_readable(int fd, uint64_t timeout_ms)
{
	struct pollfd watched = { .fd = fd, .events = POLLIN };
	uint64_t until_ms = clock_now_ms() + timeout_ms;
	int ret;

	while ((ret = poll(&watched, 1, (int)MIN(timeout_ms, INT_MAX))) < 0 && errno == EINTR) {
		uint64_t now_ms = clock_now_ms();

		timeout_ms = until_ms - MIN(until_ms, now_ms);
	}
	return ret > 0;
}
