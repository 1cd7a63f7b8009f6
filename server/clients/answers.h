/* The messages that the `ctdb` command expects the daemon itself to answer. */
#pragma once

#include "server/clients/service.h"

/* Does nothing for other messages. */
void answer_message(struct service *service, const struct packet *message);
