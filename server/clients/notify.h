/* Messages that a client leaves behind, to be broadcast when it disconnects. */
#pragma once

#include "server/clients/client.h"

/* An element of a client's `notifications`. */
struct notification {
	struct list link;
	struct client *client;
	uint64_t srvid;
	size_t size;
	uint8_t data[];
};

static inline struct notification *notification_of(struct list *link)
{
	return list_entry(link, struct notification, link);
}

int notify_add(struct client *client, uint64_t srvid, struct bytes data, struct error *error);
int notify_remove(struct client *client, uint64_t srvid, struct error *error);
