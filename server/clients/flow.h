/*
 * Flow control with one other node, for as long as it is up.
 *
 * A lane never waits for a client, or one slow reader would hold up everybody's controls.
 * Instead the reader's node asks the sending node to hold back messages for that srvid, and
 * there only the clients who send to it wait.
 */
#pragma once

#include "server/clients/service.h"

struct flow;

struct flow *flow_new(TALLOC_CTX *mem_ctx, struct service *service, uint32_t pnn);

/* The closed gate that a client's packet for this node has to wait at, or NULL. */
struct gate *flow_gate(struct flow *flow, const struct packet *packet);

/* Sends a client packet, whatever the gates say. */
void flow_send(struct flow *flow, const struct packet *packet);

/* To be called after delivering the node's message or tunnel packet for `id`. */
int flow_delivered(struct flow *flow, uint64_t id, struct error *error);

/* The events of the links. */
int flow_on_packet(struct flow *flow, struct bytes packet, struct error *error);
void flow_on_room(struct flow *flow);
