/* How the clerk's process speaks to the daemon. */
#pragma once

#include "common/log.h"
#include "server/membership/channel.h"

void tell_open(int socket);

/* Waits for room. */
void tell(const struct channel_message *message);

void tell_log(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Asks for the time that so many bytes take. */
void tell_working(uint64_t size);

/* A crash between these two is blamed on the file that is being read. Being killed is not. */
void tell_begin_reading(void);
void tell_end_reading(void);
