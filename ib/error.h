/* The text behind ibw_getLastError(). */
#pragma once

#define IBW_ERROR_SIZE 384

/* Sets the text and returns err. No argument may point into the current text. */
int ibw_error(int err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same for a call that has just failed and set errno: "cannot ACTION: REASON". */
int ibw_error_errno(const char *action);

int ibw_error_memory(void);
