/*
 * Who may become a client. Beyond the limit, and when descriptors are short, there is still room
 * for some `ctdb` commands, which operators and event scripts run. Others are told why not.
 */
#pragma once

#include "server/clients/service.h"

struct door;

struct door *door_new(TALLOC_CTX *mem_ctx, const struct service *service);

/* If it returns false, it has taken over `fd`. */
bool door_admits(struct door *door, int fd);

/* Gives EMFILE if a further descriptor for this client would come out of the daemon's reserve. */
int door_check_descriptors(const struct client *client, struct error *error);
