/* The clock for every deadline and duration: monotonic, and running while the machine sleeps. */
#pragma once

#include <stdint.h>
#include <sys/time.h>

uint64_t clock_now_ns(void);

static inline uint64_t clock_now_ms(void)
{
	return clock_now_ns() / 1000000;
}

static inline double seconds_between(const struct timeval *from, const struct timeval *to)
{
	return ((double)to->tv_sec - (double)from->tv_sec) +
	       ((double)to->tv_usec - (double)from->tv_usec) / 1e6;
}
