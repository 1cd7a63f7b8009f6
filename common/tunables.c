#include "common/tunables.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/ini.h"
#include "common/nearest.h"
#include "common/text.h"
#include "common/util.h"

static const char obsolete[] = "it is obsolete";

#define BY_FAILURE_TIMEOUT "`failure timeout` sets how soon a new view is formed"
#define NO_SIZE_WARNINGS \
	"it warns of what slows a recovery, and a new view copies no volatile record"
#define NOTHING_STICKS "contended records move in turn, and none sticks"
#define BUFFERS_GROW "buffers grow as needed"
#define NO_RECOVERY_DAEMON "there is no recovery daemon"
#define SPACE_IS_FREED "the space of a vacuumed record is freed at once"

static const struct {
	const char *name;
	uint32_t initial;
	const char *no_effect; /* Why it has none here, or NULL. */
} table[] = {
	{ "MaxRedirectCount", 3, obsolete },
	[TUNABLE_SEQNUM_INTERVAL] = { "SeqnumInterval", 1000, NULL },
	[TUNABLE_CONTROL_TIMEOUT] = { "ControlTimeout", 60, NULL },
	[TUNABLE_TRAVERSE_TIMEOUT] = { "TraverseTimeout", 20, NULL },
	[TUNABLE_KEEPALIVE_INTERVAL] = { "KeepaliveInterval", 5, NULL },
	[TUNABLE_KEEPALIVE_LIMIT] = { "KeepaliveLimit", 5, NULL },
	{ "RecoverTimeout", 30, BY_FAILURE_TIMEOUT },
	{ "RecoverInterval", 1, BY_FAILURE_TIMEOUT },
	{ "ElectionTimeout", 3, BY_FAILURE_TIMEOUT },
	[TUNABLE_TAKEOVER_TIMEOUT] = { "TakeoverTimeout", 9, NULL },
	[TUNABLE_MONITOR_INTERVAL] = { "MonitorInterval", 15, NULL },
	{ "TickleUpdateInterval", 20, "the other nodes hear of each connection at once" },
	[TUNABLE_EVENT_SCRIPT_TIMEOUT] = { "EventScriptTimeout", 30, NULL },
	[TUNABLE_MONITOR_TIMEOUT_COUNT] = { "MonitorTimeoutCount", 20, NULL },
	{ "EventScriptUnhealthyOnTimeout", 0, obsolete },
	[TUNABLE_RECOVERY_GRACE_PERIOD] = { "RecoveryGracePeriod", 120, NULL },
	[TUNABLE_RECOVERY_BAN_PERIOD] = { "RecoveryBanPeriod", 300, NULL },
	[TUNABLE_DATABASE_HASH_SIZE] = { "DatabaseHashSize", 100001, NULL },
	{ "DatabaseMaxDead", 5, SPACE_IS_FREED },
	{ "RerecoveryTimeout", 10, "one view follows another without a pause" },
	[TUNABLE_ENABLE_BANS] = { "EnableBans", 1, NULL },
	{ "DeterministicIPs", 0, obsolete },
	{ "ReclockPingPeriod", 60, obsolete },
	[TUNABLE_NO_IP_FAILBACK] = { "NoIPFailback", 0, NULL },
	{ "DisableIPFailover", 0, obsolete },
	{ "VerboseMemoryNames", 0, "`ctdb dumpmemory` always names objects by their type" },
	{ "RecdPingTimeout", 60, NO_RECOVERY_DAEMON },
	{ "RecdFailCount", 10, NO_RECOVERY_DAEMON },
	[TUNABLE_LOG_LATENCY_MS] = { "LogLatencyMs", 0, NULL },
	{ "RecLockLatencyMs", 1000,
	  "a cluster lock that is too slow is logged as failed, after `failure timeout`" },
	{ "RecoveryDropAllIPs", 120,
	  "the addresses are withdrawn much sooner, when the lease runs out" },
	{ "VerifyRecoveryLock", 1, obsolete },
	[TUNABLE_VACUUM_INTERVAL] = { "VacuumInterval", 10, NULL },
	{ "VacuumMaxRunTime", 120,
	  "vacuuming takes short turns with other work, and needs no limit" },
	{ "RepackLimit", 10000, SPACE_IS_FREED },
	{ "VacuumLimit", 5000, obsolete },
	{ "MaxQueueDropMsg", 1000000, "queues have fixed limits in bytes" },
	[TUNABLE_ALLOW_UNHEALTHY_DB_READ] = { "AllowUnhealthyDBRead", 0, NULL },
	[TUNABLE_STAT_HISTORY_INTERVAL] = { "StatHistoryInterval", 1, NULL },
	[TUNABLE_DEFERRED_ATTACH_TIMEOUT] = { "DeferredAttachTO", 120, NULL },
	[TUNABLE_VACUUM_FAST_PATH_COUNT] = { "VacuumFastPathCount", 60, NULL },
	{ "LCP2PublicIPs", 1, obsolete },
	[TUNABLE_ALLOW_CLIENT_DB_ATTACH] = { "AllowClientDBAttach", 1, NULL },
	{ "RecoverPDBBySeqNum", 1, obsolete },
	{ "DeferredRebalanceOnNodeAdd", 300, obsolete },
	{ "FetchCollapse", 1, "calls for the same record always share one move" },
	{ "HopcountMakeSticky", 50, NOTHING_STICKS },
	{ "StickyDuration", 600, NOTHING_STICKS },
	{ "StickyPindown", 200, NOTHING_STICKS },
	[TUNABLE_NO_IP_TAKEOVER] = { "NoIPTakeover", 0, NULL },
	{ "DBRecordCountWarn", 100000, NO_SIZE_WARNINGS },
	{ "DBRecordSizeWarn", 10000000, NO_SIZE_WARNINGS },
	{ "DBSizeWarn", 100000000, NO_SIZE_WARNINGS },
	{ "PullDBPreallocation", 10485760, BUFFERS_GROW },
	{ "NoIPHostOnAllDisabled", 1, obsolete },
	{ "Samba3AvoidDeadlocks", 0, obsolete },
	{ "TDBMutexEnabled", 1, obsolete },
	{ "LockProcessesPerDB", 200, "threads wait for locks, and no wait is refused" },
	{ "RecBufferSizeLimit", 1000000, BUFFERS_GROW },
	{ "QueueBufferSize", 1024, BUFFERS_GROW },
	[TUNABLE_IP_ALLOC_ALGORITHM] = { "IPAllocAlgorithm", 2, NULL },
	{ "AllowMixedVersions", 0, "releases can always be mixed" },
};

static_assert(ARRAY_SIZE(table) == TUNABLE_COUNT, "GET_ALL_TUNABLES has a fixed size");

static int find(const char *name)
{
	for (int i = 0; i < TUNABLE_COUNT; i++) {
		if (strcasecmp(name, table[i].name) == 0) {
			return i;
		}
	}
	return -1;
}

int tunables_get(const struct tunables *tunables, const char *name, uint32_t *value)
{
	int i = find(name);

	if (i < 0) {
		return ENOENT;
	}
	*value = tunables->values[i];
	return 0;
}

int tunables_set(struct tunables *tunables, const char *name, uint32_t value)
{
	int i = find(name);

	if (i < 0) {
		return ENOENT;
	}
	if (table[i].no_effect == obsolete) {
		return ENOTSUP;
	}
	tunables->values[i] = value;
	return 0;
}

bool tunable_has_no_effect(const char *name, struct error *remark)
{
	int i = find(name);

	if (i < 0 || table[i].no_effect == NULL) {
		return false;
	}
	error_format(remark, "%s has no effect here: %s", table[i].name, table[i].no_effect);
	return true;
}

char *tunables_names(TALLOC_CTX *mem_ctx)
{
	char *names = talloc_strdup(mem_ctx, "");

	for (int i = 0; i < TUNABLE_COUNT && names != NULL; i++) {
		if (table[i].no_effect != obsolete) {
			names = talloc_asprintf_append(names, "%s%s", names[0] != '\0' ? ":" : "",
						       table[i].name);
		}
	}
	return names;
}

static void warn_of_unknown(const struct ini_entry *entry)
{
	struct nearest nearest = { .typed = entry->key };
	struct error hint = { "" };

	for (int i = 0; i < TUNABLE_COUNT; i++) {
		if (table[i].no_effect != obsolete) {
			nearest_offer(&nearest, table[i].name);
		}
	}
	if (nearest.word != NULL) {
		error_format(&hint, "; did you mean %s?", nearest.word);
	}
	place_warning(&entry->place, "skipping the unknown tunable %s%s", entry->key, hint.text);
}

static void on_entry(void *arg, const struct ini_entry *entry)
{
	const char *text = text_cut_comment(entry->value);
	struct error remark;
	uint64_t value;
	int ret;

	if (entry->key == NULL) {
		place_warning(&entry->place, "ignoring [%s]: tunables have no sections",
			      entry->section);
		return;
	}
	if (!text_to_number(text, UINT32_MAX, &value)) {
		place_error(&entry->place,
			    "invalid value \"%s\" for %s: expected a number from 0 to %u", text,
			    entry->key, UINT32_MAX);
		return;
	}
	ret = tunables_set(arg, entry->key, value);
	if (ret == ENOENT) {
		warn_of_unknown(entry);
	} else if (ret != 0) {
		place_warning(&entry->place, "skipping the obsolete tunable %s", entry->key);
	} else if (tunable_has_no_effect(entry->key, &remark)) {
		place_warning(&entry->place, "%s", remark.text);
	}
}

static void read_file(struct tunables *tunables, const char *directory, const char *name,
		      struct findings *findings)
{
	char *path = talloc_asprintf(NULL, "%s/%s", directory, name);

	if (path != NULL) {
		ini_read(path, findings, on_entry, tunables);
	} else {
		findings_error(findings, "out of memory");
	}
	talloc_free(path);
}

static int is_tunables_file(const struct dirent *entry)
{
	return fnmatch("*.tunables", entry->d_name, FNM_PERIOD) == 0;
}

static void read_directory(struct tunables *tunables, const char *directory,
			   struct findings *findings)
{
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_tunables_file, alphasort);

	if (count < 0 && errno != ENOENT) {
		findings_error(findings, "cannot read %s: %s", directory, strerror(errno));
	}
	for (int i = 0; i < count; i++) {
		read_file(tunables, directory, entries[i]->d_name, findings);
		free(entries[i]);
	}
	free(entries);
}

void tunables_read(struct tunables *tunables, const char *etc, struct findings *findings)
{
	char *directory = talloc_asprintf(NULL, "%s/tunables.d", etc);

	for (int i = 0; i < TUNABLE_COUNT; i++) {
		tunables->values[i] = table[i].initial;
	}
	read_file(tunables, etc, "ctdb.tunables", findings);
	if (directory != NULL) {
		read_directory(tunables, directory, findings);
	} else {
		findings_error(findings, "out of memory");
	}
	talloc_free(directory);
}
