/* Runs an event loop without ever waiting. */
#pragma once

#include <stdbool.h>
#include <tevent.h>

/* While it exists, the loop does not sleep. Aborts without memory. */
struct settler;
struct settler *settler_new(TALLOC_CTX *mem_ctx, struct tevent_context *ev);

/* Runs the loop until nothing is ready, and returns whether anything was. Aborts on a spin. */
bool settle(struct settler *settler);
