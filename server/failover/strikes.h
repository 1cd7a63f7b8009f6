/*
 * A node whose events keep failing bans itself for RecoveryBanPeriod. It does so only while
 * another node is sound, so a script that is broken everywhere does not stop the cluster.
 */
#pragma once

#include "server/failover/failover.h"

struct strikes *strikes_new(struct failover *f);

/* Logs the failure too. Strikes lapse after RecoveryGracePeriod without one. */
void strikes_add(struct strikes *strikes, const char *event, const char *reason);

/* Empty unless such a ban is in force. */
const char *strikes_ban_reason(const struct strikes *strikes);
