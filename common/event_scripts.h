/* A directory of event scripts: the files NN.NAME.script. A script is named without that suffix. */
#pragma once

#include <stdbool.h>
#include <talloc.h>

#include "common/error.h"

/* The component whose scripts the daemon runs. */
#define EVENT_COMPONENT "legacy"

struct event_script {
	const char *name;
	const char *path;
	bool enabled; /* Executable, or a link to something that is. */
};

/* `events` is always a directory that holds one for each component. */

/* Gives ENOENT unless the component's directory is directly in `events`. */
int event_component_find(const char *events, const char *component);

/* Gives a talloc array, in order of name. A missing directory holds no scripts. */
int event_scripts_list(TALLOC_CTX *mem_ctx, const char *events, const char *component,
		       struct event_script **scripts, struct error *error);

/* The path that the script would have. Gives ENOENT if a script cannot have such names. */
int event_script_path(TALLOC_CTX *mem_ctx, const char *events, const char *component,
		      const char *name, char **path);

/* Sets or clears the file's execute bits. */
int event_script_switch(const char *path, bool enabled);
