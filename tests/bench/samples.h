/* Times single operations. */
#pragma once

#include <stdint.h>

/* Repeats `operation`, and prints the count, the median and the 99th percentile as JSON. */
void time_operations(void (*operation)(uint64_t number), uint64_t duration_ns);
