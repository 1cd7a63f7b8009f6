/*
 * Flow control with one other node, for as long as it is up.
 *
 * A lane never waits for a client, or one slow reader would hold up everybody's controls.
 * Instead the reader's node asks the sending node to hold back messages for that srvid, and
 * there only the clients who send to it wait.
 *
 * A reply cannot wait, so the node's requests do, in order, while replies overfill the lane to it.
 * If many wait, the node is asked to hold back all its clients. Two nodes cannot block each other
 * in this way: a lane drains whether or not what it has brought can be served yet. Messages that
 * are in flight wait likewise, but only while too much is queued for all clients here together.
 */
#pragma once

#include "server/clients/service.h"

struct flow;

/* Carries out a control, message or tunnel packet that has come through `flow`. */
typedef void flow_serve_fn(struct service *service, struct flow *flow,
			   const struct packet *request);

struct flow *flow_new(TALLOC_CTX *mem_ctx, struct service *service, uint32_t pnn,
		      flow_serve_fn *serve);

/* The closed gate that a client's packet for this node has to wait at, or NULL. */
struct gate *flow_gate(struct flow *flow, const struct packet *packet);

/* The controls of that node that wait for their answers here. */
struct load *flow_load(struct flow *flow);

/* Has the clients that wait to send a control look again. */
void flow_rouse(struct flow *flow);

/* Sends a client packet, whatever the gates say. */
void flow_send(struct flow *flow, const struct packet *packet);

/* Has the node's request served, now or in its turn. */
int flow_receive(struct flow *flow, const struct packet *request, struct error *error);

/* The events of the links. */
int flow_on_packet(struct flow *flow, struct bytes packet, struct error *error);
void flow_on_room(struct flow *flow);
