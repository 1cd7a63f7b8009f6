/*
 * Sends the packets of raw_packets.h, which needs CAP_NET_RAW. No call waits. Each socket is opened
 * on first use and then kept, because closing one can take the kernel tens of milliseconds.
 */
#pragma once

#include "common/error.h"
#include "common/payload_tickles.h"

struct raw_sockets;

/* Returns NULL without memory. */
struct raw_sockets *raw_sockets_new(TALLOC_CTX *mem_ctx);

/*
 * Tells the neighbours on `iface` that the address is there. Loopback and interfaces without a link
 * address have none to tell. Others that are neither Ethernet nor IPoIB give ENOTSUP.
 */
int raw_announce(struct raw_sockets *sockets, const union address *address, const char *iface,
		 struct error *error);

int raw_send_tickle(struct raw_sockets *sockets, const struct ctdb_connection *connection,
		    struct error *error);
