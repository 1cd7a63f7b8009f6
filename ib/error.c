#include "ib/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "ib/ibwrapper.h"

static _Thread_local char last_error[IBW_ERROR_SIZE];

const char *ibw_getLastError(void)
{
	return last_error;
}

int ibw_error(int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(last_error, sizeof(last_error), format, args);
	va_end(args);
	return err;
}

int ibw_error_errno(const char *action)
{
	int err = errno > 0 ? errno : EIO;

	return ibw_error(err, "cannot %s: %s", action, strerror(err));
}

int ibw_error_memory(void)
{
	return ibw_error(ENOMEM, "out of memory");
}
