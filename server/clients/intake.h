/* For client.c: the buffer in which a client's packets arrive. */
#pragma once

#include "server/clients/client.h"

int intake_start_budget(TALLOC_CTX *mem_ctx, struct timers *timers, struct budget *budget);

void intake_close(struct client *client);

/* A handler of its stream. */
size_t intake_on_room(void *arg, size_t needed, size_t wanted);
