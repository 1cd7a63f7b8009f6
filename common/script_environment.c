#include "common/script_environment.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/log.h"
#include "common/util.h"

static bool sets_the_same(const char *a, const char *b)
{
	return strncmp(a, b, strcspn(b, "=") + 1) == 0;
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
		if (!sets_the_same(environ[i], ours[0]) && !sets_the_same(environ[i], ours[1]) &&
		    !sets_the_same(environ[i], ours[2])) {
			all[count++] = environ[i];
		}
	}
	return all;
}
