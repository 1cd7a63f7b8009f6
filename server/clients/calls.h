/* REQ_CALL: a client asks for a record of a volatile database. */
#pragma once

#include "server/clients/service.h"

/* Each call is answered once, in its own time. */
void call_start(struct service *service, struct client *client, const struct packet *request);
