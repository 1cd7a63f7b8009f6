#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "common/address.h"
#include "common/clock.h"
#include "common/text.h"
#include "common/util.h"

#define FILE_PREFIX "file:"
#define SYSLOG_PORT 514
#define MAX_MESSAGE 1024
#define LIMIT_LINES 20
#define LIMIT_WINDOW_MS 10000

/* Of each second, so much may go into waiting for the log's reader. After that, lines are lost. */
#define PATIENCE_MS 50

enum sink {
	SINK_FILE,
	SINK_SYSLOG,
	SINK_SYSLOG_SOCKET,
	SINK_UDP,
	SINK_UDP_RFC5424,
	SINK_NONE,
};

static const char *const syslog_locations[SINK_NONE] = {
	[SINK_SYSLOG] = "syslog",
	[SINK_SYSLOG_SOCKET] = "syslog:nonblocking",
	[SINK_UDP] = "syslog:udp",
	[SINK_UDP_RFC5424] = "syslog:udp-rfc5424",
};

static const struct level {
	enum log_level level;
	int priority;
	const char *name;
	const char *short_name;
} levels[] = {
	{ LEVEL_ERROR, LOG_ERR, "ERROR", "ERR" },
	{ LEVEL_WARNING, LOG_WARNING, "WARNING", "WARN" },
	{ LEVEL_NOTICE, LOG_NOTICE, "NOTICE", "NOTICE" },
	{ LEVEL_INFO, LOG_INFO, "INFO", "INFO" },
	{ LEVEL_DEBUG, LOG_DEBUG, "DEBUG", "DEBUG" },
};

static struct {
	int level;
	enum sink sink;
	int fd;
	bool is_stream; /* The socket to syslog is. */
	bool torn;	/* The last line was written only in part. */
	unsigned lost;
	uint64_t second, waited_ms;
	char location[sizeof(FILE_PREFIX) + PATH_MAX];
} state = { .level = LEVEL_NOTICE, .sink = SINK_FILE, .fd = STDERR_FILENO };

static const struct level *level_of(int level)
{
	const struct level *found = &levels[ARRAY_SIZE(levels) - 1];

	while (found > levels && (int)found->level > level) {
		found--;
	}
	return found;
}

bool log_level_parse(const char *text, int *level)
{
	uint64_t number;

	for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
		if (strcasecmp(text, levels[i].name) == 0 ||
		    strcasecmp(text, levels[i].short_name) == 0) {
			*level = levels[i].level;
			return true;
		}
	}
	if (!text_to_number(text, LEVEL_DEBUG, &number)) {
		return false;
	}
	*level = (int)number;
	return true;
}

const char *log_level_name(int level)
{
	return level_of(level)->name;
}

int log_get_level(void)
{
	return state.level;
}

void log_set_level(int level)
{
	state.level = level;
}

static enum sink sink_of(const char *location)
{
	if (strncasecmp(location, FILE_PREFIX, strlen(FILE_PREFIX)) == 0) {
		size_t length = strlen(location) - strlen(FILE_PREFIX);

		return length > 0 && length < PATH_MAX ? SINK_FILE : SINK_NONE;
	}
	for (enum sink sink = SINK_SYSLOG; sink < SINK_NONE; sink++) {
		if (strcasecmp(location, syslog_locations[sink]) == 0) {
			return sink;
		}
	}
	return SINK_NONE;
}

bool log_location_is_valid(const char *location)
{
	return sink_of(location) != SINK_NONE;
}

static bool is_local_syslog(enum sink sink)
{
	return sink == SINK_SYSLOG || sink == SINK_SYSLOG_SOCKET;
}

static int open_sink(const char *location, struct error *error)
{
	const int datagrams = SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC;
	enum sink sink = sink_of(location);
	int fd = -1;

	if (sink == SINK_NONE) {
		return error_set(error, EINVAL, "unknown log location \"%s\"", location);
	}
	if (sink == SINK_FILE) {
		fd = open(location + strlen(FILE_PREFIX),
			  O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0644);
	} else {
		fd = socket(is_local_syslog(sink) ? AF_UNIX : AF_INET, datagrams, 0);
	}
	if (fd < 0) {
		return error_system(error, "cannot open the log %s", location);
	}
	if (state.fd > STDERR_FILENO) {
		close(state.fd);
	}
	state.sink = sink;
	state.fd = fd;
	state.is_stream = false;
	return 0;
}

int log_open(const char *location, struct error *error)
{
	int ret = open_sink(location, error);

	if (ret == 0) {
		snprintf(state.location, sizeof(state.location), "%s", location);
	}
	return ret;
}

int log_reopen(struct error *error)
{
	return state.location[0] != '\0' ? open_sink(state.location, error) : 0;
}

bool log_is_on_stderr(void)
{
	return state.location[0] == '\0';
}

/* Writes what comes before the message. */
static int format_header(char *out, size_t size, int priority)
{
	const char *program = program_invocation_short_name;
	char host[HOST_NAME_MAX + 1] = "", date[32], zone[8];
	struct timespec now;
	struct tm local;

	clock_gettime(CLOCK_REALTIME, &now);
	localtime_r(&now.tv_sec, &local);
	gethostname(host, sizeof(host) - 1);
	priority |= LOG_DAEMON;

	if (is_local_syslog(state.sink) || state.sink == SINK_UDP) {
		bool udp = state.sink == SINK_UDP;

		strftime(date, sizeof(date), "%b %e %T", &local);
		return snprintf(out, size, "<%d>%s %s%s%.32s[%d]: ", priority, date,
				udp ? host : "", udp ? " " : "", program, getpid());
	}
	strftime(date, sizeof(date), "%FT%T", &local);
	strftime(zone, sizeof(zone), "%z", &local);
	if (state.sink == SINK_UDP_RFC5424) {
		return snprintf(out, size, "<%d>1 %s.%06ld%.3s:%s %s %.32s %d - - ", priority, date,
				now.tv_nsec / 1000, zone, zone + 3, host, program, getpid());
	}
	return snprintf(out, size, "%s.%06ld%.3s:%s %s %.32s[%d]: ", date, now.tv_nsec / 1000, zone,
			zone + 3, host, program, getpid());
}

/* Standard error is shared with other processes, so it cannot be made non-blocking. */
static bool await_room(void)
{
	struct pollfd query = { .fd = state.fd, .events = POLLOUT };
	uint64_t start_ms = clock_now_ms();
	int ready = poll(&query, 1, 0);

	if (state.second != start_ms / 1000) {
		state.second = start_ms / 1000;
		state.waited_ms = 0;
	}
	if (ready == 0 && state.waited_ms < PATIENCE_MS && state.sink != SINK_SYSLOG_SOCKET) {
		ready = poll(&query, 1, (int)(PATIENCE_MS - state.waited_ms));
		state.waited_ms += clock_now_ms() - start_ms;
	}
	return ready > 0;
}

static bool write_line(struct iovec line[3])
{
	const struct iovec iov[] = { iov_of("\n", state.torn), line[0], line[1], line[2] };
	ssize_t size = await_room() ? writev(state.fd, iov, ARRAY_SIZE(iov)) : -1;

	if (size > 0) {
		state.torn = (size_t)size < iov_size(iov, ARRAY_SIZE(iov));
	}
	return size > 0 && !state.torn;
}

static bool connect_syslog(int type)
{
	const struct sockaddr_un dev_log = { .sun_family = AF_UNIX, .sun_path = _PATH_LOG };
	int fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0) {
		return false;
	}
	if (connect(fd, (const struct sockaddr *)&dev_log, sizeof(dev_log)) != 0) {
		close(fd);
		return false;
	}
	close(state.fd);
	state.fd = fd;
	state.is_stream = type == SOCK_STREAM;
	return true;
}

static bool send_connected(struct iovec line[3])
{
	const struct msghdr message = { .msg_iov = line, .msg_iovlen = 2 + state.is_stream };

	errno = EAGAIN;
	return await_room() && sendmsg(state.fd, &message, MSG_NOSIGNAL) > 0;
}

/* syslog() would block. The reader may have been restarted, so a failure connects anew. */
static bool send_to_syslog(struct iovec line[3])
{
	line[2] = iov_of("", 1);
	return send_connected(line) ||
	       (errno != EAGAIN && (connect_syslog(SOCK_DGRAM) || connect_syslog(SOCK_STREAM)) &&
		send_connected(line));
}

static bool send_udp(struct iovec line[3])
{
	union address loopback;
	struct msghdr datagram = { .msg_name = &loopback, .msg_iov = line, .msg_iovlen = 2 };

	address_parse("127.0.0.1", SYSLOG_PORT, &loopback);
	datagram.msg_namelen = address_size(&loopback);
	return sendmsg(state.fd, &datagram, MSG_NOSIGNAL) > 0;
}

static bool emit(int priority, const char *message)
{
	char header[256];
	struct iovec line[] = {
		iov_of(header, format_header(header, sizeof(header), priority)),
		iov_of(message, strlen(message)),
		iov_of("\n", 1),
	};

	if (state.sink == SINK_FILE) {
		return write_line(line);
	}
	return is_local_syslog(state.sink) ? send_to_syslog(line) : send_udp(line);
}

static void report_losses(void)
{
	char message[64];

	snprintf(message, sizeof(message), "The log could not take the last %u lines", state.lost);
	if (emit(LOG_WARNING, message)) {
		state.lost = 0;
	}
}

void log_at(enum log_level level, const char *format, ...)
{
	char message[MAX_MESSAGE];
	int saved_errno = errno;
	va_list args;

	if ((int)level > state.level) {
		return;
	}
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	text_make_printable(message);

	if (state.lost > 0) {
		report_losses();
	}
	if (state.lost > 0 || !emit(level_of(level)->priority, message)) {
		state.lost++;
	}
	errno = saved_errno;
}

bool log_limit_allows(struct log_limit *limit)
{
	uint64_t now_ms = clock_now_ms();

	if (now_ms >= limit->window_end_ms) {
		*limit = (struct log_limit){ .window_end_ms = now_ms + LIMIT_WINDOW_MS };
	}
	if (limit->lines == LIMIT_LINES) {
		log_warning("More lines like these are left out for up to %d s",
			    LIMIT_WINDOW_MS / 1000);
	}
	if (limit->lines <= LIMIT_LINES) {
		limit->lines++;
	}
	return limit->lines <= LIMIT_LINES;
}
