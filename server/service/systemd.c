#include "server/service/systemd.h"

#include <systemd/sd-daemon.h>

#include "common/text.h"

#define STATUS_INTERVAL_MS 2000
#define FEEDS_PER_TIMEOUT 3

struct systemd {
	const struct failover *f;
	struct timer *tick;
	uint64_t interval_ms;
};

static void on_tick(void *arg)
{
	struct systemd *systemd = arg;
	struct error reason;
	bool ok = failover_is_ok(systemd->f, &reason);

	text_make_printable(reason.text); /* A line of its own would be an order. */
	if (sd_notifyf(0, "WATCHDOG=1\nSTATUS=Node %u is %s%s", systemd->f->pnn,
		       ok ? "OK" : "not OK: ", ok ? "" : reason.text) != 0) {
		timer_start(systemd->tick, systemd->interval_ms);
	}
}

struct systemd *systemd_new(TALLOC_CTX *mem_ctx, struct timers *timers, const struct failover *f)
{
	struct systemd *systemd = talloc(mem_ctx, struct systemd);
	uint64_t timeout_us;

	if (systemd == NULL) {
		return NULL;
	}
	*systemd = (struct systemd){ f, timer_new(systemd, timers, on_tick, systemd),
				     STATUS_INTERVAL_MS };
	if (systemd->tick == NULL) {
		talloc_free(systemd);
		return NULL;
	}
	if (sd_watchdog_enabled(0, &timeout_us) > 0) {
		systemd->interval_ms =
			MIN(timeout_us / 1000 / FEEDS_PER_TIMEOUT + 1, STATUS_INTERVAL_MS);
	}
	timer_start(systemd->tick, 0);
	return systemd;
}

void systemd_ready(void)
{
	sd_notify(0, "READY=1");
}

void systemd_stopping(void)
{
	sd_notify(0, "STOPPING=1");
}
