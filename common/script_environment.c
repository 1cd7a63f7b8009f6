#include "common/script_environment.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/log.h"
#include "common/util.h"

/* A service that a script starts must not speak to the service manager in the daemon's name. */
static bool is_passed_on(const char *setting)
{
	static const char *const withheld[] = { "CTDB_BASE=", "CTDB_LOGGING=", "CTDB_DEBUGLEVEL=",
						"NOTIFY_SOCKET=", "WATCHDOG_" };

	for (size_t i = 0; i < ARRAY_SIZE(withheld); i++) {
		if (strncmp(setting, withheld[i], strlen(withheld[i])) == 0) {
			return false;
		}
	}
	return true;
}

const char **script_environment(TALLOC_CTX *mem_ctx, const struct paths *paths,
				const struct config *config)
{
	const char *base = getenv("CTDB_BASE");
	const char *ours[] = {
		talloc_asprintf(mem_ctx, "CTDB_BASE=%s",
				base != NULL && base[0] != '\0' ? base : paths->etc),
		talloc_asprintf(mem_ctx, "CTDB_LOGGING=%s", config->log_location),
		talloc_asprintf(mem_ctx, "CTDB_DEBUGLEVEL=%s", log_level_name(config->log_level)),
	};
	size_t inherited = 0, count = ARRAY_SIZE(ours);
	const char **all;

	while (environ[inherited] != NULL) {
		inherited++;
	}
	all = talloc_zero_array(mem_ctx, const char *, count + inherited + 1);
	if (all == NULL || ours[0] == NULL || ours[1] == NULL || ours[2] == NULL) {
		return NULL;
	}
	memcpy(all, ours, sizeof(ours));
	for (size_t i = 0; i < inherited; i++) {
		if (is_passed_on(environ[i])) {
			all[count++] = environ[i];
		}
	}
	return all;
}
