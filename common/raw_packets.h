/* The packets that turn neighbours and clients to a new holder. None has a link-layer header. */
#pragma once

#include "common/payload_tickles.h"

struct link_address {
	uint8_t data[20]; /* Ethernet uses 6. */
};

/* An Ethernet or IPoIB interface. */
struct raw_link {
	int index;
	uint16_t type; /* ARPHRD_ETHER or ARPHRD_INFINIBAND. */
	uint8_t address_size;
	struct link_address own, broadcast;
};

struct raw_packet {
	size_t size;
	uint8_t data[96];
};

/* A gratuitous ARPOP_REQUEST or ARPOP_REPLY, for the link's broadcast address. */
struct raw_packet raw_arp(const struct raw_link *link, const union address *address,
			  uint16_t operation);

/* An unsolicited neighbour advertisement, and the link address of those it is for. */
struct raw_packet raw_advertisement(const struct raw_link *link, const union address *address);
struct link_address raw_all_nodes(const struct raw_link *link);

/* An ACK from the server to the client that fits no connection. Both must be of one family. */
struct raw_packet raw_tickle(const struct ctdb_connection *connection);
