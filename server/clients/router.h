/* Takes packets from clients and from other nodes to where they are meant to go. */
#pragma once

#include "server/clients/service.h"

struct router;

struct router *router_new(TALLOC_CTX *mem_ctx, struct service *service);

/* Returns NULL once the packet is dealt with, or the closed gate that it has to wait at. */
struct gate *router_submit(struct router *router, struct client *client, struct packet packet);

/* Sends a message of the daemon's own, which waits for nothing. */
void router_send_message(struct router *router, uint32_t destnode, uint64_t srvid,
			 struct bytes data);

/* To be called when membership may have changed. */
void router_review(struct router *router);
