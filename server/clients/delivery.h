/* Hands packets to this node's clients. */
#pragma once

#include "server/clients/service.h"

/* Fills in the header as clients expect it. */
void deliver_to(struct service *service, struct client *client, struct packet packet);

/* To all who have registered the message's srvid or all srvids, or to the tunnel's owner. */
void deliver(struct service *service, const struct packet *packet);

/* A message of the daemon's own. */
void deliver_message(struct service *service, uint64_t srvid, struct bytes data);

/* The closed gate of a client that has registered `id`, as a srvid or as a tunnel; or NULL. */
struct gate *delivery_gate(const struct service *service, uint64_t id);

/* The closed gate that a message or tunnel packet has to wait at on this node, or NULL. */
struct gate *delivery_packet_gate(struct service *service, const struct packet *packet);

/* Tells this node's listeners who leads; or only `client`, if that is not NULL. */
void deliver_leader(struct service *service, struct client *client);
