#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_format(struct error *error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
}

__attribute__((format(printf, 3, 0))) static void join(struct error *error, const char *cause,
						       const char *format, va_list args)
{
	struct error context;

	vsnprintf(context.text, sizeof(context.text), format, args);
	error_format(error, "%s: %s", context.text, cause);
}

int error_system(struct error *error, const char *format, ...)
{
	int code = errno;
	va_list args;

	va_start(args, format);
	join(error, strerror(code), format, args);
	va_end(args);
	return code;
}

int error_prefix(struct error *error, int code, const char *format, ...)
{
	struct error cause = *error;
	va_list args;

	va_start(args, format);
	join(error, cause.text, format, args);
	va_end(args);
	return code;
}
