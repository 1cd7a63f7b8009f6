#include "server/service/process.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/log.h"
#include "common/rlimit.h"
#include "common/util.h"

#define SHORT_TURN_NS 100000

int process_detach(int *ready_fd, struct error *error)
{
	int ends[2];
	pid_t child;
	char byte;

	if (pipe2(ends, O_CLOEXEC) != 0 || (child = fork()) < 0) {
		return error_system(error, "cannot go into the background");
	}
	if (child > 0) {
		close(ends[1]);
		_exit(TEMP_FAILURE_RETRY(read(ends[0], &byte, 1)) == 1 ? 0 : 1);
	}
	close(ends[0]);
	setsid();
	*ready_fd = ends[1];
	return 0;
}

void process_ready(int ready_fd, bool keep_stdin)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null >= 0) {
		for (int fd = keep_stdin ? STDOUT_FILENO : STDIN_FILENO; fd <= STDERR_FILENO;
		     fd++) {
			dup2(null, fd);
		}
		close(null);
	}
	(void)!write(ready_fd, "", 1);
	close(ready_fd);
}

struct pid_file {
	const char *path;
	int fd;
};

static int pid_file_destructor(struct pid_file *pid_file)
{
	unlink(pid_file->path);
	close(pid_file->fd);
	return 0;
}

/* An fcntl lock, as stock takes it, so that the two daemons exclude each other. */
static int lock_and_write(int fd, const char *path, struct error *error)
{
	struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET };
	struct stat info;

	if (fcntl(fd, F_SETLK, &lock) != 0) {
		if (fcntl(fd, F_GETLK, &lock) != 0) {
			return error_system(error, "cannot lock %s", path);
		}
		return error_set(error, EEXIST, "ctdbd is already running, with pid %d (see %s)",
				 lock.l_pid, path);
	}
	if (fstat(fd, &info) == 0 && info.st_nlink == 0) {
		return error_set(error, EEXIST, "another ctdbd is just ending (see %s)", path);
	}
	if (ftruncate(fd, 0) != 0 || dprintf(fd, "%d\n", getpid()) < 0) {
		return error_system(error, "cannot write %s", path);
	}
	return 0;
}

int pid_file_new(TALLOC_CTX *mem_ctx, const char *path, struct pid_file **pid_file,
		 struct error *error)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	int ret;

	if (fd < 0) {
		return error_system(error, "cannot create %s", path);
	}
	ret = lock_and_write(fd, path, error);
	if (ret == 0 && (*pid_file = talloc(mem_ctx, struct pid_file)) == NULL) {
		ret = error_no_memory(error);
	}
	if (ret != 0) {
		close(fd);
		return ret;
	}
	**pid_file = (struct pid_file){ .path = path, .fd = fd };
	talloc_set_destructor(*pid_file, pid_file_destructor);
	return 0;
}

struct watch {
	process_end_fn end;
	void *arg;
};

static struct watch *watch_new(TALLOC_CTX *mem_ctx, process_end_fn end, void *arg)
{
	struct watch *watch = talloc(mem_ctx, struct watch);

	if (watch != NULL) {
		*watch = (struct watch){ .end = end, .arg = arg };
	}
	return watch;
}

static void on_signal(UNUSED struct tevent_context *ev, UNUSED struct tevent_signal *handler,
		      int number, UNUSED int count, UNUSED void *info, void *arg)
{
	const struct watch *watch = arg;
	struct error error;

	if (number != SIGHUP) {
		watch->end(watch->arg, number == SIGTERM ? "got SIGTERM" : "got SIGINT");
	} else if (log_reopen(&error) != 0) {
		log_error("%s", error.text);
	}
}

/* A file's locks go with its pages, so there is no safe way to go on. It never strikes in the log.
 */
static void on_bus_error(UNUSED int number)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c) */
	log_error("Cannot run: a volatile database has been truncated, or its disk has failed");
	_exit(1);
}

int process_watch_signals(TALLOC_CTX *mem_ctx, struct tevent_context *ev, process_end_fn end,
			  void *arg, struct error *error)
{
	static const int numbers[] = { SIGTERM, SIGINT, SIGHUP };
	struct watch *watch = watch_new(mem_ctx, end, arg);

	signal(SIGCHLD, SIG_DFL); /* If it came ignored, no script would have an exit status. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGBUS, on_bus_error);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (watch == NULL ||
		    tevent_add_signal(ev, watch, numbers[i], 0, on_signal, watch) == NULL) {
			return error_no_memory(error);
		}
	}
	return 0;
}

bool process_stdin_is_pipe(void)
{
	struct stat info;

	return fstat(STDIN_FILENO, &info) == 0 && S_ISFIFO(info.st_mode);
}

static void on_stdin(UNUSED struct tevent_context *ev, struct tevent_fd *fde, UNUSED uint16_t flags,
		     void *arg)
{
	const struct watch *watch = arg;
	char ignored[256];

	if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, ignored, sizeof(ignored))) <= 0) {
		talloc_free(fde);
		watch->end(watch->arg, "standard input has closed");
	}
}

int process_watch_stdin(TALLOC_CTX *mem_ctx, struct tevent_context *ev, process_end_fn end,
			void *arg, struct error *error)
{
	struct watch *watch = watch_new(mem_ctx, end, arg);

	if (watch == NULL ||
	    tevent_add_fd(ev, watch, STDIN_FILENO, TEVENT_FD_READ, on_stdin, watch) == NULL) {
		return error_no_memory(error);
	}
	return 0;
}

/*
 * Since Linux 6.12 a process may ask for short turns on a core, and then gets them sooner. Without
 * that, clients that keep the cores busy decide how long a record stays with each node.
 */
static void ask_for_short_turns(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attributes;

	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) == 0 &&
	    attributes.policy == SCHED_OTHER) {
		attributes.runtime_ns = SHORT_TURN_NS;
		syscall(SYS_sched_setattr, 0, &attributes, 0);
	}
}

void process_tune(bool realtime)
{
	const struct sched_param lowest = { .sched_priority = 1 };

	limit_raise(RLIMIT_NOFILE);
	limit_raise(RLIMIT_MEMLOCK);

	/* Queues swell and drain all the time. Their memory should not go back to the kernel each
	 * time. */
	mallopt(M_MMAP_THRESHOLD, (int)(4 * MIB));
	mallopt(M_TRIM_THRESHOLD, (int)(8 * MIB));

	if (realtime && sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &lowest) != 0) {
		log_warning("Running without real-time scheduling: %s", strerror(errno));
	}
	ask_for_short_turns();
}
