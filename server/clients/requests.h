/* The controls that this node's clients have out on other nodes. Each gets exactly one reply. */
#pragma once

#include "server/clients/service.h"

struct requests;

/* It may be freed before or after the clients. */
struct requests *requests_new(TALLOC_CTX *mem_ctx, struct service *service);

/* Takes care of a client's control for `packet->destnode`. Fails only for lack of memory. */
int requests_send(struct requests *requests, struct client *client, const struct packet *packet);

/* Passes a reply from `pnn` on, unless it comes too late. */
void requests_answer(struct requests *requests, uint32_t pnn, const struct packet *reply);

/* To be called when a node has gone up or down, and when membership may have changed. */
void requests_on_link(struct requests *requests, uint32_t pnn);
void requests_review(struct requests *requests);
