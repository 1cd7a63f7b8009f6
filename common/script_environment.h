/* What the scripts in the configuration directory expect to find in their environment. */
#pragma once

#include "common/config.h"
#include "common/paths.h"

/* Our own, with those variables set. NULL without memory. */
const char **script_environment(TALLOC_CTX *mem_ctx, const struct paths *paths,
				const struct config *config);
