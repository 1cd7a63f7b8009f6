/* Notices to the service manager. Without NOTIFY_SOCKET there are none. */
#pragma once

#include "server/failover/failover.h"

/* Feeds the watchdog from the event loop, and keeps the status line current, until it is freed. */
struct systemd;
struct systemd *systemd_new(TALLOC_CTX *mem_ctx, struct timers *timers, const struct failover *f);

void systemd_ready(struct systemd *systemd);
void systemd_stopping(struct systemd *systemd);
