/* The controls that this node's clients have out on other nodes. Each gets exactly one reply. */
#pragma once

#include "server/clients/service.h"

struct requests;

/* It may be freed before or after the clients. */
struct requests *requests_new(TALLOC_CTX *mem_ctx, struct service *service);

/* Notes a client's control for the node `packet->destnode`, and gives it a reqid of our own. */
int requests_add(struct requests *requests, struct client *client, struct packet *packet);

/* Passes a reply from `pnn` on, unless it comes too late. */
void requests_answer(struct requests *requests, uint32_t pnn, const struct packet *reply);

/* Fails those that are out on `pnn`. */
void requests_fail(struct requests *requests, uint32_t pnn);
