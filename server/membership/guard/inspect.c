/*
 * libtdb locks in two ways. Its fcntl locks are listed in the fdinfo of the file; a read lock on
 * byte 4 alone says no more than that the file is open. Its mutexes are robust, so each thread
 * keeps those that it holds on a list whose head the kernel knows, beside a slot for the one that
 * it is just taking or releasing. Any robust mutex of a process that has a TDB open counts.
 */
#include "server/membership/guard/inspect.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/map.h"
#include "common/util.h"

#define TDB_OPEN_MARK "4"
#define UNIX_ACCEPTS_FLAG 0x10000
#define SOCKET_PREFIX "socket:["

struct listeners {
	struct map *namespaces; /* Both by inode. */
	struct map *sockets;
};

struct proc_path {
	char text[64];
};

static struct proc_path path_of(pid_t pid, const char *name)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, name);
	return path;
}

static struct proc_path path_in(pid_t pid, const char *directory, int number)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s/%d", pid, directory, number);
	return path;
}

/* The next descriptor, thread or process in a directory; 0 for another name, -1 at the end. */
static int next_number(DIR *directory)
{
	const struct dirent *entry;

	do {
		entry = readdir(directory);
	} while (entry != NULL && entry->d_name[0] == '.');
	return entry != NULL ? (int)strtol(entry->d_name, NULL, 10) : -1;
}

/* Empty if the descriptor cannot be read. */
static void read_target(pid_t pid, int fd, char target[PATH_MAX])
{
	ssize_t size = readlink(path_in(pid, "fd", fd).text, target, PATH_MAX - 1);

	target[MAX(size, 0)] = '\0';
}

/* Reads the next line and cuts its first `count` words out of it; missing ones are empty. */
static bool read_words(FILE *file, char line[LINE_MAX], const char **words, size_t count)
{
	char *rest = NULL;

	if (fgets(line, LINE_MAX, file) == NULL) {
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		const char *word = strtok_r(i == 0 ? line : NULL, " \t\n", &rest);

		words[i] = word != NULL ? word : "";
	}
	return true;
}

struct listeners *listeners_new(TALLOC_CTX *mem_ctx)
{
	struct listeners *listeners = talloc(mem_ctx, struct listeners);

	if (listeners != NULL && ((listeners->namespaces = map_new(listeners)) == NULL ||
				  (listeners->sockets = map_new(listeners)) == NULL)) {
		TALLOC_FREE(listeners);
	}
	return listeners;
}

static void remember(struct map *map, uint64_t inode)
{
	struct map_entry *entry;

	if (map_find(map, inode) == NULL && (entry = talloc_zero(map, struct map_entry)) != NULL) {
		map_insert(map, entry, inode);
	}
}

/* In each table the fourth column tells a listening socket. */
static bool read_socket_table(struct listeners *listeners, pid_t pid, const char *name,
			      unsigned long listening, size_t inode_column)
{
	FILE *file = fopen(path_of(pid, name).text, "re");
	const char *words[10];
	char line[LINE_MAX];

	if (file == NULL) {
		return false;
	}
	while (read_words(file, line, words, ARRAY_SIZE(words))) {
		if (strtoul(words[3], NULL, 16) == listening) {
			remember(listeners->sockets, strtoull(words[inode_column], NULL, 10));
		}
	}
	fclose(file);
	return true;
}

static void learn_namespace(struct listeners *listeners, pid_t pid)
{
	struct stat info;

	if (stat(path_of(pid, "ns/net").text, &info) != 0 ||
	    map_find(listeners->namespaces, info.st_ino) != NULL) {
		return;
	}
	read_socket_table(listeners, pid, "net/tcp", TCP_LISTEN, 9);
	read_socket_table(listeners, pid, "net/tcp6", TCP_LISTEN, 9);
	/* If the process has ended meanwhile, the next one of its namespace is asked. */
	if (read_socket_table(listeners, pid, "net/unix", UNIX_ACCEPTS_FLAG, 6)) {
		remember(listeners->namespaces, info.st_ino);
	}
}

bool inspect_listens(struct listeners *listeners, pid_t pid)
{
	DIR *fds = opendir(path_of(pid, "fd").text);
	char target[PATH_MAX];
	bool listens = false;

	if (fds == NULL) {
		return false;
	}
	learn_namespace(listeners, pid);
	for (int fd; !listens && (fd = next_number(fds)) >= 0;) {
		read_target(pid, fd, target);
		listens = strncmp(target, SOCKET_PREFIX, strlen(SOCKET_PREFIX)) == 0 &&
			  map_find(listeners->sockets,
				   strtoull(target + strlen(SOCKET_PREFIX), NULL, 10)) != NULL;
	}
	closedir(fds);
	return listens;
}

static bool every_thread(pid_t pid, bool (*test)(pid_t tid))
{
	DIR *threads = opendir(path_of(pid, "task").text);
	bool passed = true;

	if (threads == NULL) {
		return false;
	}
	for (pid_t tid; passed && (tid = next_number(threads)) >= 0;) {
		passed = test(tid);
	}
	closedir(threads);
	return passed;
}

struct thread_status {
	char state;  /* The letter that ps shows; 0 if it is not known. */
	bool killed; /* SIGKILL stays pending for the process until it is reaped. */
};

static struct thread_status status_of(pid_t tid)
{
	FILE *file = fopen(path_of(tid, "status").text, "re");
	struct thread_status status = { 0 };
	const char *words[2];
	char line[LINE_MAX];

	if (file == NULL) {
		return status;
	}
	while (read_words(file, line, words, ARRAY_SIZE(words))) {
		if (strcmp(words[0], "State:") == 0) {
			status.state = words[1][0];
		} else if (strcmp(words[0], "ShdPnd:") == 0) {
			status.killed = strtoull(words[1], NULL, 16) >> (SIGKILL - 1) & 1;
		}
	}
	fclose(file);
	return status;
}

static bool thread_is_stopped(pid_t tid)
{
	char state = status_of(tid).state;

	return state == 'T' || state == 't';
}

bool inspect_is_stopped(pid_t pid)
{
	return every_thread(pid, thread_is_stopped);
}

static bool thread_is_not_dying(pid_t tid)
{
	struct thread_status status = status_of(tid);

	return status.state == 'Z' || status.state == 'X' || (status.state != 0 && !status.killed);
}

bool inspect_group_is_dying(pid_t group)
{
	bool dying = false;
	DIR *processes;

	if (killpg(group, 0) != 0 && errno == ESRCH) {
		return false;
	}
	processes = opendir("/proc");
	if (processes == NULL) {
		return true;
	}
	for (pid_t pid; !dying && (pid = next_number(processes)) >= 0;) {
		dying = pid > 0 && getpgid(pid) == group && !every_thread(pid, thread_is_not_dying);
	}
	closedir(processes);
	return dying;
}

static bool thread_has_no_mutex(pid_t tid)
{
	struct robust_list_head head, *address;
	struct iovec here = iov_of(&head, sizeof(head)), there;
	size_t size;

	if (syscall(SYS_get_robust_list, tid, &address, &size) != 0) {
		return false;
	}
	there = iov_of(address, sizeof(head));
	return process_vm_readv(tid, &here, 1, &there, 1, 0) == sizeof(head) &&
	       (void *)head.list.next == address && head.list_op_pending == NULL;
}

/* A line reads "lock: 1: POSIX ADVISORY READ pid device:inode first last". */
static bool may_have_fcntl_lock(pid_t pid, int fd)
{
	FILE *file = fopen(path_in(pid, "fdinfo", fd).text, "re");
	const char *words[9];
	char line[LINE_MAX];
	bool locked = false;

	if (file == NULL) {
		return true;
	}
	while (!locked && read_words(file, line, words, ARRAY_SIZE(words))) {
		bool marks_open = strcmp(words[4], "READ") == 0 &&
				  strcmp(words[7], TDB_OPEN_MARK) == 0 &&
				  strcmp(words[8], TDB_OPEN_MARK) == 0;

		locked = strcmp(words[0], "lock:") == 0 && !marks_open;
	}
	locked = locked || ferror(file);
	fclose(file);
	return locked;
}

bool inspect_may_hold_tdb_lock(pid_t pid)
{
	DIR *fds = opendir(path_of(pid, "fd").text);
	bool has_tdb = false, locked = false;
	char target[PATH_MAX];

	if (fds == NULL) {
		return true;
	}
	for (int fd; !locked && (fd = next_number(fds)) >= 0;) {
		read_target(pid, fd, target);
		if (target[0] == '\0' || strstr(basename(target), ".tdb") != NULL) {
			has_tdb = true;
			locked = may_have_fcntl_lock(pid, fd);
		}
	}
	closedir(fds);
	return locked || (has_tdb && !every_thread(pid, thread_has_no_mutex));
}
