/* The packets of the client socket. Nodes relay them to each other in the same form. */
#pragma once

#include "common/error.h"
#include "common/protocol.h"
#include "common/util.h"

#define PACKET_HEADER_SIZE 32

/* A decoded packet. `data`, `text` and `key` point into the bytes that it was decoded from. */
struct packet {
	uint32_t operation;
	uint32_t generation;
	uint32_t destnode;
	uint32_t srcnode;
	uint32_t reqid;

	uint64_t srvid;	   /* Message and control; the id of a tunnel. */
	uint32_t opcode;   /* Control; the function of a call. */
	uint32_t flags;	   /* Control, tunnel and call. */
	uint32_t db_id;	   /* Call. */
	int32_t status;	   /* Replies. */
	struct bytes key;  /* Call. */
	struct bytes data; /* All but errors. */
	struct bytes text; /* Replies: what went wrong. */
};

/* An encoded packet, ready for a gathering write. It points into itself: do not copy it. */
struct encoded_packet {
	uint8_t head[64];
	struct iovec iov[4];
	int count;
	size_t size;
};

/* Returns EBADMSG, and the cause, unless `bytes` is one well-formed packet. */
int packet_decode(struct bytes bytes, struct packet *packet, struct error *error);

/* The caller compares `out->size` with CTDB_MAX_PACKET where it could be exceeded. */
void packet_encode(const struct packet *packet, struct encoded_packet *out);
