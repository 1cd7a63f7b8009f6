/* The cause of a failure, in words for the operator, on its way to whoever logs or prints it. */
#pragma once

#include <errno.h>

struct error {
	char text[512];
};

void error_format(struct error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Fills in `error` and yields `code`, a positive errno: `return error_set(...)`. */
#define error_set(error, code, ...) (error_format(error, __VA_ARGS__), (code))

/* Describes the system call that has just failed as "<format>: <strerror>" and returns errno. */
int error_system(struct error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Puts "<format>: " before the present text, and returns `code`. */
int error_prefix(struct error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

static inline int error_no_memory(struct error *error)
{
	return error_set(error, ENOMEM, "out of memory");
}
