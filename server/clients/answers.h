/* The messages that the `ctdb` command sends to the daemon itself. */
#pragma once

#include "server/clients/service.h"

/* Does nothing for other messages. */
void answer_message(struct service *service, const struct packet *message);
