/* The times of single operations, from a process and those that it forks. */
#pragma once

#include <stdint.h>

/* Comes before the others, and before any fork. */
void samples_open(void);

/* Several million are kept, and further ones ignored. */
void samples_add(uint64_t duration_ns);

/* Ends a JSON object that the caller has begun, with the median and the 99th percentile. */
void samples_print(void);

/* Repeats `operation`, and prints the count, the median and the 99th percentile as JSON. */
void time_operations(void (*operation)(uint64_t number), uint64_t duration_ns);
