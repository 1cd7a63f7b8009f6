/* For client.c: the queue to a client. client_send() is here too. */
#pragma once

#include "server/clients/client.h"

int outbox_start_budget(TALLOC_CTX *mem_ctx, struct timers *timers, struct budget *budget);

int outbox_open(struct client *client, struct timers *timers);
void outbox_close(struct client *client);

/* A handler of its stream. */
void outbox_on_drained(void *arg);
