/* The parts of `ctdb checkconfig`: the checks that the daemon cannot wait for, or has no use for.
 */
#pragma once

#include "client/cli/cli.h"
#include "common/setup.h"

struct check {
	struct cli *cli;
	struct paths *paths;
	struct setup *setup;
	struct findings findings;

	/* What enabled scripts of Debian's ctdb package read on their own. */
	bool debian_reads_config;
	bool debian_reads_addresses;
};

void check_machine(struct check *check);
void check_scripts(struct check *check);
void check_for_debian(struct check *check); /* After the scripts. */

/* Gives the number of running nodes that it has asked. */
unsigned check_cluster(struct check *check);
