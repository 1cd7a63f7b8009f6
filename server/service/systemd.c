/*
 * sd_notify() blocks while the manager does not read, which would cost the node its lease. So the
 * datagram is sent from here. Each has the whole state, and one that finds no room is dropped.
 */
#include "server/service/systemd.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/text.h"

#define STATUS_INTERVAL_MS 2000
#define FEEDS_PER_TIMEOUT 3

struct systemd {
	const struct failover *f;
	struct timer *tick;
	uint64_t interval_ms;
	const char *phase;
};

static void send_notice(const char *path, const char *text)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const size_t length = strnlen(path, sizeof(address.sun_path));
	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0) {
		return;
	}
	memcpy(address.sun_path, path, length);
	if (path[0] == '@') {
		address.sun_path[0] = '\0';
	}
	sendto(fd, text, strlen(text), 0, (const struct sockaddr *)&address,
	       offsetof(struct sockaddr_un, sun_path) + length);
	close(fd);
}

static void report(void *arg)
{
	struct systemd *systemd = arg;
	const char *path = getenv("NOTIFY_SOCKET");
	struct error reason, notice;
	bool ok;

	if (path == NULL) {
		return;
	}
	ok = failover_is_ok(systemd->f, &reason);
	error_format(&notice, "%sWATCHDOG=1\nSTATUS=Node %u is %s%s", systemd->phase,
		     systemd->f->pnn, ok ? "OK" : "not OK: ", ok ? "" : reason.text);
	/* A line of its own in the reason would be an order. */
	text_make_printable(strstr(notice.text, "STATUS="));
	send_notice(path, notice.text);
	timer_start(systemd->tick, systemd->interval_ms);
}

struct systemd *systemd_new(TALLOC_CTX *mem_ctx, struct timers *timers, const struct failover *f)
{
	struct systemd *systemd = talloc(mem_ctx, struct systemd);
	const char *watchdog = getenv("WATCHDOG_USEC");
	uint64_t timeout_us;

	if (systemd == NULL) {
		return NULL;
	}
	*systemd = (struct systemd){ f, timer_new(systemd, timers, report, systemd),
				     STATUS_INTERVAL_MS, "" };
	if (systemd->tick == NULL) {
		talloc_free(systemd);
		return NULL;
	}
	if (watchdog != NULL && text_to_number(watchdog, UINT64_MAX, &timeout_us)) {
		systemd->interval_ms =
			MIN(timeout_us / 1000 / FEEDS_PER_TIMEOUT + 1, STATUS_INTERVAL_MS);
	}
	timer_start(systemd->tick, 0);
	return systemd;
}

void systemd_ready(struct systemd *systemd)
{
	if (systemd->phase[0] == '\0') {
		systemd->phase = "READY=1\n";
		report(systemd);
	}
}

void systemd_stopping(struct systemd *systemd)
{
	systemd->phase = "STOPPING=1\n";
	report(systemd);
}
