/* Takes all peers through the stages together. A peer with a fault holds up no other. */
#pragma once

#include "tests/harness/fabric.h"

/*
 * Runs the event loop until every peer has a verdict. `flood_work` gets what the device did
 * during the flood, where the transport counts that.
 */
int run_test(struct fabric *fabric, struct timers *timers, const struct options *options,
	     struct endpoint_counters *flood_work, struct error *error);

bool run_counts_work(const struct fabric *fabric);
