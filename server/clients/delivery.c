#include "server/clients/delivery.h"

#define WORTH_SHARING (2 * KIB)

static void encode(const struct service *service, struct packet *packet, struct encoded_packet *out)
{
	packet->generation = members_last_generation(service->node.members);
	packet->destnode = 0;
	/* A tunnel's user answers to the source and matches by reqid, so both pass through. */
	if (packet->operation != CTDB_REQ_TUNNEL) {
		packet->srcnode = service->pnn;
	}
	if (packet->operation == CTDB_REQ_MESSAGE) {
		packet->reqid = 0;
	}
	packet_encode(packet, out);
}

static void send_one(struct service *service, struct client *client,
		     const struct encoded_packet *encoded, const struct blob *shared)
{
	service->node.counters->client_packets_sent++;
	client_send(client, encoded, shared);
}

/* NULL if copies are cheaper, or without memory. */
static struct blob *share(const struct list *registrations, const struct encoded_packet *encoded)
{
	bool several = registrations->next != registrations->prev;
	struct blob *blob = several && encoded->size >= WORTH_SHARING ? blob_new(NULL) : NULL;
	uint8_t *room = blob != NULL ? blob_extend(blob, encoded->size) : NULL;
	struct writer out = writer_of(room, encoded->size);

	if (room == NULL) {
		talloc_free(blob);
		return NULL;
	}
	for (int i = 0; i < encoded->count; i++) {
		write_bytes(&out, encoded->iov[i].iov_base, encoded->iov[i].iov_len);
	}
	return blob;
}

static void send_all(struct service *service, const struct list *registrations,
		     const struct encoded_packet *encoded)
{
	struct blob *shared = share(registrations, encoded);

	list_for_each(link, registrations) {
		send_one(service, registry_client(link), encoded, shared);
	}
	talloc_free(shared);
}

void deliver_to(struct service *service, struct client *client, struct packet packet)
{
	struct encoded_packet encoded;

	encode(service, &packet, &encoded);
	send_one(service, client, &encoded, NULL);
}

void deliver(struct service *service, const struct packet *packet)
{
	struct packet copy = *packet;
	struct encoded_packet encoded;

	encode(service, &copy, &encoded);
	if (packet->operation == CTDB_REQ_TUNNEL) {
		send_all(service, registry_find(service->tunnels, packet->srvid), &encoded);
		return;
	}
	send_all(service, registry_find(service->srvids, packet->srvid), &encoded);
	if (packet->srvid != CTDB_SRVID_ALL) {
		send_all(service, registry_find(service->srvids, CTDB_SRVID_ALL), &encoded);
	}
}

void deliver_message(struct service *service, uint64_t srvid, struct bytes data)
{
	deliver(service,
		&(struct packet){ .operation = CTDB_REQ_MESSAGE, .srvid = srvid, .data = data });
}

static struct gate *first_closed(const struct list *registrations)
{
	list_for_each(link, registrations) {
		if (registry_client(link)->output.closed) {
			return &registry_client(link)->output;
		}
	}
	return NULL;
}

struct gate *delivery_gate(const struct service *service, uint64_t id)
{
	struct gate *gate = first_closed(registry_find(service->srvids, id));

	return gate != NULL ? gate : first_closed(registry_find(service->tunnels, id));
}

struct gate *delivery_packet_gate(struct service *service, const struct packet *packet)
{
	struct gate *gate = delivery_gate(service, packet->srvid);

	if (gate == NULL) {
		gate = delivery_gate(service, CTDB_SRVID_ALL);
	}
	return gate == NULL && packet->data.size > SMALL_PACKET
		       ? gate_if_closed(&service->budget.output)
		       : gate;
}

void deliver_leader(struct service *service, struct client *client)
{
	uint32_t leader = members_leader(service->node.members);
	const struct packet message = {
		.operation = CTDB_REQ_MESSAGE,
		.srvid = CTDB_SRVID_LEADER,
		.data = bytes_of(&leader, sizeof(leader)),
	};

	if (client != NULL) {
		deliver_to(service, client, message);
	} else {
		deliver(service, &message);
	}
}
