/* The result of a run. */
#pragma once

#include "tests/harness/fabric.h"

bool report_is_clean(const struct fabric *fabric);

/*
 * Prints the table or JSON on standard output, and each fault on standard error. `flood_work` is
 * NULL if the transport does not count it.
 */
int report_print(const struct fabric *fabric, const struct options *options,
		 const struct endpoint_counters *flood_work, struct error *error);
