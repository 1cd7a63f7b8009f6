#include "common/tunables.h"

#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/ini.h"
#include "common/log.h"
#include "common/text.h"
#include "common/util.h"

static const struct {
	const char *name;
	uint32_t initial;
	enum {
		CURRENT,
		OBSOLETE
	} age;
} table[] = {
	{ "MaxRedirectCount", 3, OBSOLETE },
	[TUNABLE_SEQNUM_INTERVAL] = { "SeqnumInterval", 1000, CURRENT },
	[TUNABLE_CONTROL_TIMEOUT] = { "ControlTimeout", 60, CURRENT },
	[TUNABLE_TRAVERSE_TIMEOUT] = { "TraverseTimeout", 20, CURRENT },
	[TUNABLE_KEEPALIVE_INTERVAL] = { "KeepaliveInterval", 5, CURRENT },
	[TUNABLE_KEEPALIVE_LIMIT] = { "KeepaliveLimit", 5, CURRENT },
	{ "RecoverTimeout", 30, CURRENT },
	{ "RecoverInterval", 1, CURRENT },
	{ "ElectionTimeout", 3, CURRENT },
	[TUNABLE_TAKEOVER_TIMEOUT] = { "TakeoverTimeout", 9, CURRENT },
	[TUNABLE_MONITOR_INTERVAL] = { "MonitorInterval", 15, CURRENT },
	[TUNABLE_TICKLE_UPDATE_INTERVAL] = { "TickleUpdateInterval", 20, CURRENT },
	[TUNABLE_EVENT_SCRIPT_TIMEOUT] = { "EventScriptTimeout", 30, CURRENT },
	[TUNABLE_MONITOR_TIMEOUT_COUNT] = { "MonitorTimeoutCount", 20, CURRENT },
	{ "EventScriptUnhealthyOnTimeout", 0, OBSOLETE },
	[TUNABLE_RECOVERY_GRACE_PERIOD] = { "RecoveryGracePeriod", 120, CURRENT },
	[TUNABLE_RECOVERY_BAN_PERIOD] = { "RecoveryBanPeriod", 300, CURRENT },
	[TUNABLE_DATABASE_HASH_SIZE] = { "DatabaseHashSize", 100001, CURRENT },
	{ "DatabaseMaxDead", 5, CURRENT },
	{ "RerecoveryTimeout", 10, CURRENT },
	[TUNABLE_ENABLE_BANS] = { "EnableBans", 1, CURRENT },
	{ "DeterministicIPs", 0, OBSOLETE },
	{ "ReclockPingPeriod", 60, OBSOLETE },
	[TUNABLE_NO_IP_FAILBACK] = { "NoIPFailback", 0, CURRENT },
	{ "DisableIPFailover", 0, OBSOLETE },
	{ "VerboseMemoryNames", 0, CURRENT },
	{ "RecdPingTimeout", 60, CURRENT },
	{ "RecdFailCount", 10, CURRENT },
	{ "LogLatencyMs", 0, CURRENT },
	{ "RecLockLatencyMs", 1000, CURRENT },
	{ "RecoveryDropAllIPs", 120, CURRENT },
	{ "VerifyRecoveryLock", 1, OBSOLETE },
	[TUNABLE_VACUUM_INTERVAL] = { "VacuumInterval", 10, CURRENT },
	{ "VacuumMaxRunTime", 120, CURRENT },
	{ "RepackLimit", 10000, CURRENT },
	{ "VacuumLimit", 5000, OBSOLETE },
	{ "MaxQueueDropMsg", 1000000, CURRENT },
	[TUNABLE_ALLOW_UNHEALTHY_DB_READ] = { "AllowUnhealthyDBRead", 0, CURRENT },
	[TUNABLE_STAT_HISTORY_INTERVAL] = { "StatHistoryInterval", 1, CURRENT },
	[TUNABLE_DEFERRED_ATTACH_TIMEOUT] = { "DeferredAttachTO", 120, CURRENT },
	[TUNABLE_VACUUM_FAST_PATH_COUNT] = { "VacuumFastPathCount", 60, CURRENT },
	{ "LCP2PublicIPs", 1, OBSOLETE },
	[TUNABLE_ALLOW_CLIENT_DB_ATTACH] = { "AllowClientDBAttach", 1, CURRENT },
	{ "RecoverPDBBySeqNum", 1, OBSOLETE },
	{ "DeferredRebalanceOnNodeAdd", 300, OBSOLETE },
	{ "FetchCollapse", 1, CURRENT },
	{ "HopcountMakeSticky", 50, CURRENT },
	{ "StickyDuration", 600, CURRENT },
	{ "StickyPindown", 200, CURRENT },
	[TUNABLE_NO_IP_TAKEOVER] = { "NoIPTakeover", 0, CURRENT },
	{ "DBRecordCountWarn", 100000, CURRENT },
	{ "DBRecordSizeWarn", 10000000, CURRENT },
	{ "DBSizeWarn", 100000000, CURRENT },
	{ "PullDBPreallocation", 10485760, CURRENT },
	{ "NoIPHostOnAllDisabled", 1, OBSOLETE },
	{ "Samba3AvoidDeadlocks", 0, OBSOLETE },
	{ "TDBMutexEnabled", 1, OBSOLETE },
	{ "LockProcessesPerDB", 200, CURRENT },
	{ "RecBufferSizeLimit", 1000000, CURRENT },
	{ "QueueBufferSize", 1024, CURRENT },
	[TUNABLE_IP_ALLOC_ALGORITHM] = { "IPAllocAlgorithm", 2, CURRENT },
	{ "AllowMixedVersions", 0, CURRENT },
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
	if (table[i].age == OBSOLETE) {
		return ENOTSUP;
	}
	tunables->values[i] = value;
	return 0;
}

char *tunables_names(TALLOC_CTX *mem_ctx)
{
	char *names = talloc_strdup(mem_ctx, "");

	for (int i = 0; i < TUNABLE_COUNT && names != NULL; i++) {
		if (table[i].age == CURRENT) {
			names = talloc_asprintf_append(names, "%s%s", names[0] != '\0' ? ":" : "",
						       table[i].name);
		}
	}
	return names;
}

static int on_entry(void *arg, const struct ini_entry *entry, struct error *error)
{
	const char *text = text_cut_comment(entry->value);
	uint64_t value;
	int ret;

	if (!text_to_number(text, UINT32_MAX, &value)) {
		return error_set(error, EINVAL,
				 "invalid value \"%s\" for %s: expected a number from 0 to %u",
				 text, entry->key, UINT32_MAX);
	}
	ret = tunables_set(arg, entry->key, value);
	if (ret != 0) {
		log_error("%s:%u: skipping the %s tunable %s", entry->path, entry->line,
			  ret == ENOENT ? "unknown" : "obsolete", entry->key);
	}
	return 0;
}

static int load_file(struct tunables *tunables, const char *directory, const char *name,
		     struct error *error)
{
	char *path = talloc_asprintf(NULL, "%s/%s", directory, name);
	int ret = path != NULL ? ini_read(path, on_entry, tunables, error) : error_no_memory(error);

	talloc_free(path);
	return ret;
}

static int is_tunables_file(const struct dirent *entry)
{
	return fnmatch("*.tunables", entry->d_name, FNM_PERIOD) == 0;
}

static int load_directory(struct tunables *tunables, const char *directory, struct error *error)
{
	struct dirent **entries;
	int count = scandir(directory, &entries, is_tunables_file, alphasort);
	int ret = 0;

	if (count < 0) {
		return errno == ENOENT ? 0 : error_system(error, "cannot read %s", directory);
	}
	for (int i = 0; i < count; i++) {
		if (ret == 0) {
			ret = load_file(tunables, directory, entries[i]->d_name, error);
		}
		free(entries[i]);
	}
	free(entries);
	return ret;
}

int tunables_load(struct tunables *tunables, const char *etc, struct error *error)
{
	char *directory = talloc_asprintf(NULL, "%s/tunables.d", etc);
	int ret;

	if (directory == NULL) {
		return error_no_memory(error);
	}
	for (int i = 0; i < TUNABLE_COUNT; i++) {
		tunables->values[i] = table[i].initial;
	}
	ret = load_file(tunables, etc, "ctdb.tunables", error);
	if (ret == 0) {
		ret = load_directory(tunables, directory, error);
	}
	talloc_free(directory);
	return ret;
}
