#pragma once

#include <sys/resource.h>

/* Raises the process's soft limit as far as it may go. */
static inline void limit_raise(__rlimit_resource_t resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
}
