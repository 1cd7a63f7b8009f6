/* Like text_read_command(), but through the event loop and under a deadline. */
#pragma once

#include "common/error.h"
#include "common/timer.h"

/* Called once, from the event loop; it must free the owner. `text` is NULL after a failure. */
typedef void command_fn(void *owner, char *text, const struct error *error);

/* Freeing `owner` kills the command's process group. `line` must last until then. */
int command_start(TALLOC_CTX *owner, struct timers *timers, const char *line, unsigned timeout_s,
		  command_fn *done, struct error *error);
