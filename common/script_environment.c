#include "common/script_environment.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/log.h"
#include "common/util.h"

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* A service that a script starts must not speak to the service manager in the daemon's name. */
static bool is_passed_on(const char *setting)
{
	static const char *const withheld[] = { "CTDB_BASE=", "CTDB_LOGGING=",	"CTDB_DEBUGLEVEL=",
						"PATH=",      "NOTIFY_SOCKET=", "WATCHDOG_" };

	for (size_t i = 0; i < ARRAY_SIZE(withheld); i++) {
		if (strncmp(setting, withheld[i], strlen(withheld[i])) == 0) {
			return false;
		}
	}
	return true;
}

/* It ends with the directory of our `ctdb`, for an installation that is not on the PATH. */
static const char *search_path(TALLOC_CTX *mem_ctx)
{
	const char *given = getenv("PATH"), *ours = path_beside_program(mem_ctx, "../bin");

	return talloc_asprintf(mem_ctx, "PATH=%s%s%s",
			       given != NULL && given[0] != '\0' ? given : USUAL_PATH,
			       ours != NULL ? ":" : "", ours != NULL ? ours : "");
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
		search_path(mem_ctx),
	};
	size_t inherited = 0, count = ARRAY_SIZE(ours);
	const char **all;

	while (environ[inherited] != NULL) {
		inherited++;
	}
	all = talloc_zero_array(mem_ctx, const char *, count + inherited + 1);
	for (size_t i = 0; i < count; i++) {
		if (all == NULL || (all[i] = ours[i]) == NULL) {
			return NULL;
		}
	}
	for (size_t i = 0; i < inherited; i++) {
		if (is_passed_on(environ[i])) {
			all[count++] = environ[i];
		}
	}
	return all;
}
