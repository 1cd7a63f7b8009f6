#include "server/membership/store.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "server/membership/envelope.h"

/* The thread's own. It gets envelopes on `fd`, and answers each with an errno. */
struct scribe {
	int fd;
	bool directory_synced;
	char directory[PATH_MAX];
	char path[PATH_MAX];
};

struct store {
	const char *path;
	int fd;
	pthread_t thread;
	bool busy;
	int last_code;
	store_saved_fn fn;
	void *arg;
};

/* Closes `fd`, which may be -1 with errno set. */
static int sync_and_close(int fd)
{
	int code = fd >= 0 && fdatasync(fd) == 0 ? 0 : errno;

	if (fd >= 0) {
		close(fd);
	}
	return code;
}

/* By name each time, so that a directory which is lost or replaced does not go unnoticed. */
static int write_file(struct scribe *scribe, const struct envelope *envelope)
{
	int fd = open(scribe->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600), code;

	if (fd < 0) {
		return errno;
	}
	scribe->directory_synced &= lseek(fd, 0, SEEK_END) > 0;
	errno = ENOSPC; /* What a short write means. */
	if (pwrite(fd, envelope, sizeof(*envelope), 0) != sizeof(*envelope)) {
		code = errno;
		close(fd);
		return code;
	}
	code = sync_and_close(fd);
	if (code == 0 && !scribe->directory_synced) {
		code = sync_and_close(open(scribe->directory, O_RDONLY | O_CLOEXEC));
		scribe->directory_synced = code == 0;
	}
	return code;
}

static void *run_scribe(void *arg)
{
	struct scribe *scribe = arg;
	struct envelope envelope;

	while (TEMP_FAILURE_RETRY(recv(scribe->fd, &envelope, sizeof(envelope), 0)) > 0) {
		int code = write_file(scribe, &envelope);

		send(scribe->fd, &code, sizeof(code), MSG_NOSIGNAL);
	}
	close(scribe->fd);
	free(scribe);
	return NULL;
}

static void on_answer(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
		      UNUSED uint16_t flags, void *arg)
{
	struct store *store = arg;
	int code;

	if (recv(store->fd, &code, sizeof(code), MSG_DONTWAIT) != sizeof(code)) {
		return;
	}
	if (code != 0 && code != store->last_code) {
		log_error("Cannot write %s, and so cannot join a view: %s", store->path,
			  strerror(code));
	} else if (code != store->last_code) {
		log_notice("%s can be written again", store->path);
	}
	store->last_code = code;
	store->busy = false;
	store->fn(store->arg, code == 0);
}

void store_save(struct store *store, const struct record *record)
{
	struct envelope envelope = envelope_seal(ENVELOPE_RECORD, record, sizeof(*record));

	store->busy = true;
	/* If this fails there is no answer, which the caller takes for a disk that hangs. */
	send(store->fd, &envelope, sizeof(envelope), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static int set_aside(struct store *store, struct error *error)
{
	char *aside = talloc_asprintf(store, "%s.damaged", store->path);

	if (aside == NULL || rename(store->path, aside) != 0) {
		return error_system(error, "cannot set the damaged file %s aside", store->path);
	}
	log_error("%s is damaged and has been set aside. This node has no vote until the others "
		  "have admitted it again",
		  store->path);
	return 0;
}

static int read_record(struct store *store, struct record *record, struct error *error)
{
	int fd = open(store->path, O_RDONLY | O_CLOEXEC), ret;
	struct envelope envelope;
	ssize_t size;

	*record = (struct record){ 0 };
	if (fd < 0) {
		return errno == ENOENT ? 0 : error_system(error, "cannot open %s", store->path);
	}
	size = read(fd, &envelope, sizeof(envelope));
	ret = size < 0 ? error_system(error, "cannot read %s", store->path) : 0;
	close(fd);
	if (size <= 0) {
		return ret;
	}
	ret = envelope_open(bytes_of(&envelope, size), ENVELOPE_RECORD, record, sizeof(*record),
			    error);
	if (ret == EBADMSG) {
		return set_aside(store, error);
	}
	return ret == 0 ? 0 : error_prefix(error, ret, "cannot use %s", store->path);
}

/* The default directory may be missing, and its parent too. */
static int make_directory(const char *directory, struct error *error)
{
	char parent[PATH_MAX];

	snprintf(parent, sizeof(parent), "%s", directory);
	mkdir(dirname(parent), 0755);
	if (mkdir(directory, 0700) != 0 && errno != EEXIST) {
		return error_system(error, "cannot create the state database directory %s",
				    directory);
	}
	return 0;
}

static int store_destructor(struct store *store)
{
	shutdown(store->fd, SHUT_WR);
	if (store->busy) {
		pthread_detach(store->thread); /* The disk may hang. */
	} else {
		pthread_join(store->thread, NULL);
	}
	return 0;
}

static int start_thread(struct store *store, const char *directory, int fd)
{
	struct scribe *scribe = calloc(1, sizeof(*scribe));
	sigset_t all, before;
	int ret = ENOMEM;

	if (scribe != NULL) {
		scribe->fd = fd;
		snprintf(scribe->directory, sizeof(scribe->directory), "%s", directory);
		snprintf(scribe->path, sizeof(scribe->path), "%s", store->path);
		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, &before);
		ret = pthread_create(&store->thread, NULL, run_scribe, scribe);
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	}
	if (ret != 0) {
		free(scribe);
		close(fd);
		return ret;
	}
	talloc_set_destructor(store, store_destructor);
	return 0;
}

static int start_scribe(struct store *store, struct tevent_context *ev, const char *directory,
			struct error *error)
{
	struct tevent_fd *fde;
	int ends[2], ret;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
		return error_system(error, "cannot start a thread");
	}
	store->fd = ends[0];
	fde = tevent_add_fd(ev, store, store->fd, TEVENT_FD_READ, on_answer, store);
	if (fde == NULL) {
		close(ends[0]);
		close(ends[1]);
		return error_no_memory(error);
	}
	tevent_fd_set_auto_close(fde);
	ret = start_thread(store, directory, ends[1]);
	return ret == 0 ? 0 : error_set(error, ret, "cannot start a thread: %s", strerror(ret));
}

int store_open(TALLOC_CTX *mem_ctx, struct tevent_context *ev, const char *directory, uint32_t pnn,
	       store_saved_fn fn, void *arg, struct store **store, struct record *record,
	       struct error *error)
{
	struct store *s = talloc(mem_ctx, struct store);
	int ret;

	if (s == NULL) {
		return error_no_memory(error);
	}
	*s = (struct store){
		.path = talloc_asprintf(s, "%s/membership.%u", directory, pnn),
		.fn = fn,
		.arg = arg,
	};
	ret = s->path != NULL ? make_directory(directory, error) : error_no_memory(error);
	if (ret != 0 || (ret = read_record(s, record, error)) != 0 ||
	    (ret = start_scribe(s, ev, directory, error)) != 0) {
		talloc_free(s);
		return ret;
	}
	*store = s;
	return 0;
}
