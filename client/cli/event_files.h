/* `ctdb event script`, which works on the files and needs no daemon. */
#pragma once

#include "client/cli/cli.h"
#include "common/paths.h"

/* `args` holds the component, and for the last two the script. */
int event_files_list(struct cli *cli, const struct paths *paths, char **args);
int event_files_enable(struct cli *cli, const struct paths *paths, char **args);
int event_files_disable(struct cli *cli, const struct paths *paths, char **args);
