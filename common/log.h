/* The process's log. It goes to standard error until log_open() says otherwise. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

/* The numbers are those of the GET_DEBUG and SET_DEBUG controls. */
enum log_level {
	LEVEL_ERROR = 0,
	LEVEL_WARNING = 1,
	LEVEL_NOTICE = 3,
	LEVEL_INFO = 5,
	LEVEL_DEBUG = 10,
};

/* Takes a level's name in any case, or a number up to 10. */
bool log_level_parse(const char *text, int *level);

/* A number between two levels has the name of the lower. */
const char *log_level_name(int level);

int log_get_level(void);
void log_set_level(int level);

/* Whether `location` is file:PATH, syslog, or syslog: with nonblocking, udp or udp-rfc5424. */
bool log_location_is_valid(const char *location);

int log_open(const char *location, struct error *error);

/* Opens the same location anew, after rotation. On failure the log stays as it is. */
int log_reopen(struct error *error);

bool log_is_on_stderr(void);

/* Writes one line, made printable. One that the log cannot take is counted, and reported later. */
void log_at(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_error(...) log_at(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_at(LEVEL_WARNING, __VA_ARGS__)
#define log_notice(...) log_at(LEVEL_NOTICE, __VA_ARGS__)
#define log_info(...) log_at(LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LEVEL_DEBUG, __VA_ARGS__)

/* Bounds the lines that someone outside can provoke. A zeroed one is ready. */
struct log_limit {
	uint64_t window_end_ms;
	unsigned lines;
};

/* True for the first 20 lines of every 10 seconds. */
bool log_limit_allows(struct log_limit *limit);
