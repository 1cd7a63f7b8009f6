/* The clock for every deadline and duration: monotonic, and running while the machine sleeps. */
#pragma once

#include <stdint.h>

uint64_t clock_now_ns(void);

static inline uint64_t clock_now_ms(void)
{
	return clock_now_ns() / 1000000;
}
