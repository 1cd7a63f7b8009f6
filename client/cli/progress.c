/* A thread draws the line, so that it goes on while the program waits for a file or a lock. */
#include "client/cli/progress.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "client/cli/reasons.h"
#include "common/clock.h"
#include "common/text.h"
#include "common/timer.h"

#define QUIET_MS 500
#define REFRESH_MS 200
#define DEFAULT_COLUMNS 80

static struct {
	pthread_mutex_t lock;
	uint64_t began_ms; /* 0 while there is no line. */
	char text[256];
	char reason[512];
	atomic_int drawn; /* The columns that it takes up on the screen. */
} line = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Keeps the reason up to date, whenever the event loop runs. */
static struct watch {
	struct ctdb_client *client;
	uint32_t node;
	struct timer *timer;
} * watch;

/* A line that wraps could not be drawn over. */
static int usable_columns(void)
{
	struct winsize size = { 0 };

	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	return (size.ws_col > 0 ? size.ws_col : DEFAULT_COLUMNS) - 1;
}

static void draw(unsigned seconds)
{
	char text[sizeof(line.text) + sizeof(line.reason) + 32];
	int columns = usable_columns();

	snprintf(text, sizeof(text), "[%u s] %s%s%s", seconds, line.text,
		 line.reason[0] != '\0' ? ": " : "", line.reason);
	text_make_printable(text);
	line.drawn = MIN(MAX(line.drawn, (int)strlen(text)), columns);
	dprintf(STDERR_FILENO, "\r%-*.*s", line.drawn, columns, text);
}

static void *keep_drawing(UNUSED void *arg)
{
	for (;;) {
		poll(NULL, 0, REFRESH_MS);
		pthread_mutex_lock(&line.lock);
		if (line.began_ms != 0 && clock_now_ms() - line.began_ms >= QUIET_MS) {
			draw((clock_now_ms() - line.began_ms) / 1000);
		}
		pthread_mutex_unlock(&line.lock);
	}
	return NULL;
}

/* Signals stay with the main thread, which may have to put them off. */
static bool start_thread(void)
{
	sigset_t all, before;
	pthread_t thread;
	bool started;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	started = pthread_create(&thread, NULL, keep_drawing, NULL) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return started && pthread_detach(thread) == 0;
}

static bool can_draw(void)
{
	static bool tried, ready;

	if (!tried) {
		tried = true;
		ready = isatty(STDERR_FILENO) && start_thread();
	}
	return ready;
}

__attribute__((format(printf, 1, 0))) static void set_text(const char *format, va_list args)
{
	if (!can_draw()) {
		return;
	}
	TALLOC_FREE(watch);
	pthread_mutex_lock(&line.lock);
	vsnprintf(line.text, sizeof(line.text), format, args);
	line.reason[0] = '\0';
	if (line.began_ms == 0) {
		line.began_ms = clock_now_ms();
	}
	pthread_mutex_unlock(&line.lock);
}

void progress_show(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	set_text(format, args);
	va_end(args);
}

static void on_reason(struct tevent_req *req)
{
	struct error reason;

	if (reason_recv(req, &reason) != 0) {
		reason.text[0] = '\0';
	}
	pthread_mutex_lock(&line.lock);
	snprintf(line.reason, sizeof(line.reason), "%s", reason.text);
	pthread_mutex_unlock(&line.lock);
	timer_start(watch->timer, REFRESH_MS);
}

static void ask_for_reason(UNUSED void *arg)
{
	struct tevent_req *req = reason_send(watch, watch->client, watch->node, watch->node);

	if (req != NULL) {
		tevent_req_set_callback(req, on_reason, NULL);
	}
}

/* Without memory the line only lacks the reason. */
static void start_watch(struct cli *cli)
{
	struct timers *timers;

	watch = talloc_zero(NULL, struct watch);
	timers = watch != NULL ? timers_new(watch, cli->ev) : NULL;
	if (timers == NULL) {
		return;
	}
	watch->client = cli->client;
	watch->node = cli->node;
	watch->timer = timer_new(watch, timers, ask_for_reason, NULL);
	if (watch->timer != NULL) {
		timer_start(watch->timer, REFRESH_MS);
	}
}

void progress_wait(struct cli *cli, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	set_text(format, args);
	va_end(args);
	if (can_draw()) {
		start_watch(cli);
	}
}

void progress_end(void)
{
	TALLOC_FREE(watch);
	pthread_mutex_lock(&line.lock);
	if (line.drawn > 0) {
		dprintf(STDERR_FILENO, "\r%*s\r", line.drawn, "");
	}
	line.drawn = 0;
	line.began_ms = 0;
	pthread_mutex_unlock(&line.lock);
}

void progress_break(void)
{
	if (line.drawn > 0) {
		UNUSED ssize_t written = write(STDERR_FILENO, "\n", 1);
	}
}
