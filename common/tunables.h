/* Tunables: numbers that each node reads at start and that `ctdb setvar` changes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <talloc.h>

#include "common/error.h"

struct findings;

#define TUNABLE_COUNT 62

/* The places of those that the daemon acts on. */
enum tunable {
	TUNABLE_SEQNUM_INTERVAL = 1,
	TUNABLE_CONTROL_TIMEOUT = 2,
	TUNABLE_TRAVERSE_TIMEOUT = 3,
	TUNABLE_KEEPALIVE_INTERVAL = 4,
	TUNABLE_KEEPALIVE_LIMIT = 5,
	TUNABLE_TAKEOVER_TIMEOUT = 9,
	TUNABLE_MONITOR_INTERVAL = 10,
	TUNABLE_EVENT_SCRIPT_TIMEOUT = 12,
	TUNABLE_MONITOR_TIMEOUT_COUNT = 13,
	TUNABLE_RECOVERY_GRACE_PERIOD = 15,
	TUNABLE_RECOVERY_BAN_PERIOD = 16,
	TUNABLE_DATABASE_HASH_SIZE = 17,
	TUNABLE_ENABLE_BANS = 20,
	TUNABLE_NO_IP_FAILBACK = 23,
	TUNABLE_LOG_LATENCY_MS = 28,
	TUNABLE_VACUUM_INTERVAL = 32,
	TUNABLE_ALLOW_UNHEALTHY_DB_READ = 37,
	TUNABLE_STAT_HISTORY_INTERVAL = 38,
	TUNABLE_DEFERRED_ATTACH_TIMEOUT = 39,
	TUNABLE_VACUUM_FAST_PATH_COUNT = 40,
	TUNABLE_ALLOW_CLIENT_DB_ATTACH = 42,
	TUNABLE_NO_IP_TAKEOVER = 49,
	TUNABLE_IP_ALLOC_ALGORITHM = 60,
};

/* In the order of the GET_ALL_TUNABLES control. */
struct tunables {
	uint32_t values[TUNABLE_COUNT];
};

/*
 * Sets the defaults, then reads ctdb.tunables and the *.tunables files of tunables.d in `etc`.
 * Unknown and obsolete names are skipped with a warning; a bad line or value is an error.
 */
void tunables_read(struct tunables *tunables, const char *etc, struct findings *findings);

/* Names match in any case. Both give ENOENT for an unknown one. */
int tunables_get(const struct tunables *tunables, const char *name, uint32_t *value);

/* Gives ENOTSUP for an obsolete tunable. */
int tunables_set(struct tunables *tunables, const char *name, uint32_t value);

/* For a tunable that the daemon does not act on, says so and why. */
bool tunable_has_no_effect(const char *name, struct error *remark);

/* The names that are not obsolete, joined by colons. */
char *tunables_names(TALLOC_CTX *mem_ctx);
