/* A line on standard error. On a terminal each replaces the one before. */
#pragma once

#include "tests/harness/fabric.h"

void progress_show(const struct fabric *fabric, enum stage stage, uint64_t elapsed_s);
void progress_clear(void);
