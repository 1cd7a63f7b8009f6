#include "common/transcript.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/log.h"
#include "common/util.h"

#define CHUNK (4 * KIB)
#define PIPE_SIZE (64 * KIB)
#define MAX_KEPT (16 * KIB)
#define MAX_LINE 512
#define FREE_LINES 1000 /* Those beyond are rationed. */
#define MAX_LEFT 128

struct transcript {
	struct tevent_context *ev;
	int fd;
	struct tevent_fd *readable; /* NULL once the pipe has ended. */
	bool left;

	const char *name;
	int level;
	unsigned line_count;
	struct log_limit limit;
	size_t line_size, kept_size;
	char line[MAX_LINE];
	char kept[MAX_KEPT + 1];
};

static unsigned left_count;

static void log_line(struct transcript *t)
{
	if (t->line_size > 0 && t->level <= log_get_level()) {
		t->line_count += t->line_count <= FREE_LINES;
		if (t->line_count <= FREE_LINES || log_limit_allows(&t->limit)) {
			log_at(t->level, "%s: %.*s", t->name, (int)t->line_size, t->line);
		}
	}
	t->line_size = 0;
}

static void log_chunk(struct transcript *t, const char *chunk, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (chunk[i] == '\n' || t->line_size == MAX_LINE) {
			log_line(t);
		}
		if (chunk[i] != '\n') {
			t->line[t->line_size++] = (char)(chunk[i] == '\t' ? ' ' : chunk[i]);
		}
	}
}

static void keep_chunk(struct transcript *t, const char *chunk, size_t size)
{
	size_t old = MIN(t->kept_size, MAX_KEPT - size);

	memmove(t->kept, t->kept + t->kept_size - old, old);
	memcpy(t->kept + old, chunk, size);
	t->kept_size = old + size;
	t->kept[t->kept_size] = '\0';
}

/* Returns whether there may be more right now. */
static bool read_chunk(struct transcript *t)
{
	char chunk[CHUNK];
	ssize_t size = read(t->fd, chunk, sizeof(chunk));

	if (size == 0 || (size < 0 && errno != EAGAIN)) {
		TALLOC_FREE(t->readable);
		log_line(t);
	}
	if (size <= 0) {
		return false;
	}
	for (char *c = chunk; (c = memchr(c, '\0', chunk + size - c)) != NULL;) {
		*c = '?';
	}
	log_chunk(t, chunk, size);
	keep_chunk(t, chunk, size);
	return true;
}

static void on_readable(UNUSED struct tevent_context *ev, UNUSED struct tevent_fd *fde,
			UNUSED uint16_t flags, void *arg)
{
	struct transcript *t = arg;

	read_chunk(t);
	if (t->left && t->readable == NULL) {
		talloc_free(t);
	}
}

struct transcript *transcript_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev, int fd,
				  const char *name, int level)
{
	struct transcript *t = talloc_zero(mem_ctx, struct transcript);

	if (t == NULL || (t->name = talloc_strdup(t, name)) == NULL ||
	    (t->readable = tevent_add_fd(ev, t, fd, TEVENT_FD_READ, on_readable, t)) == NULL) {
		talloc_free(t);
		close(fd);
		return NULL;
	}
	fcntl(fd, F_SETFL, O_NONBLOCK);
	tevent_fd_set_auto_close(t->readable);
	t->ev = ev;
	t->fd = fd;
	t->level = level;
	return t;
}

const char *transcript_text(struct transcript *t)
{
	for (size_t i = 0; i <= PIPE_SIZE / CHUNK && t->readable != NULL; i++) {
		if (!read_chunk(t)) {
			break;
		}
	}
	log_line(t);
	return t->kept;
}

static int left_destructor(UNUSED struct transcript *t)
{
	left_count--;
	return 0;
}

/* At the limit the newest gives way: the oldest are the services that were started first. */
void transcript_leave(struct transcript *t)
{
	transcript_text(t);
	if (t->readable == NULL || left_count == MAX_LEFT) {
		talloc_free(t);
		return;
	}
	left_count++;
	t->left = true;
	talloc_set_destructor(t, left_destructor);
	talloc_steal(t->ev, t);
}
