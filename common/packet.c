#include "common/packet.h"

#include <errno.h>

#include "common/wire.h"

#define PACKET_ALIGNMENT 8

/* Sizes come from the inner length fields alone, since senders may or may not pad. */
static bool decode_body(struct reader *in, struct packet *packet)
{
	uint32_t first, second;

	switch (packet->operation) {
	case CTDB_REQ_CALL:
		packet->flags = read_u32(in);
		packet->db_id = read_u32(in);
		packet->opcode = read_u32(in);
		read_u32(in); /* Hop count. */
		first = read_u32(in);
		second = read_u32(in);
		packet->key = read_bytes(in, first);
		packet->data = read_bytes(in, second);
		return true;
	case CTDB_REPLY_CALL:
		packet->status = (int32_t)read_u32(in);
		packet->data = read_bytes(in, read_u32(in));
		return true;
	case CTDB_REPLY_ERROR:
		packet->status = (int32_t)read_u32(in);
		packet->text = read_bytes(in, read_u32(in));
		return true;
	case CTDB_REQ_MESSAGE:
		packet->srvid = read_u64(in);
		packet->data = read_bytes(in, read_u32(in));
		return true;
	case CTDB_REQ_CONTROL:
		packet->opcode = read_u32(in);
		read_u32(in); /* Padding. */
		packet->srvid = read_u64(in);
		read_u32(in); /* Client id. */
		packet->flags = read_u32(in);
		packet->data = read_bytes(in, read_u32(in));
		return true;
	case CTDB_REPLY_CONTROL:
		packet->status = (int32_t)read_u32(in);
		first = read_u32(in);
		second = read_u32(in);
		packet->data = read_bytes(in, first);
		packet->text = read_bytes(in, second);
		return true;
	case CTDB_REQ_TUNNEL:
		packet->srvid = read_u64(in);
		packet->flags = read_u32(in);
		packet->data = read_bytes(in, read_u32(in));
		return true;
	default:
		return false;
	}
}

int packet_decode(struct bytes bytes, struct packet *packet, struct error *error)
{
	struct reader in = reader_of(bytes);
	uint32_t length = read_u32(&in);
	uint32_t magic = read_u32(&in);
	uint32_t version = read_u32(&in);

	*packet = (struct packet){ 0 };
	packet->generation = read_u32(&in);
	packet->operation = read_u32(&in);
	packet->destnode = read_u32(&in);
	packet->srcnode = read_u32(&in);
	packet->reqid = read_u32(&in);

	if (in.overrun || length != bytes.size) {
		return error_set(error, EBADMSG, "packet of %zu bytes has no whole header",
				 bytes.size);
	}
	if (magic != CTDB_MAGIC) {
		return error_set(error, EBADMSG, "packet has the wrong magic 0x%08x", magic);
	}
	if (version != CTDB_PROTOCOL) {
		return error_set(error, EBADMSG, "packet has the unknown version %u", version);
	}
	if (!decode_body(&in, packet)) {
		return error_set(error, EBADMSG, "packet has the unknown operation %u",
				 packet->operation);
	}
	if (in.overrun) {
		return error_set(error, EBADMSG,
				 "packet of %u bytes is too short for its contents (operation %u)",
				 length, packet->operation);
	}
	return 0;
}

/* Writes the fixed part of the body, and returns the one or two parts that follow it. */
static void encode_body(const struct packet *packet, struct writer *out, struct bytes parts[2])
{
	parts[0] = packet->data;
	parts[1] = bytes_of(NULL, 0);

	switch (packet->operation) {
	case CTDB_REQ_CALL:
		write_u32(out, packet->flags);
		write_u32(out, packet->db_id);
		write_u32(out, packet->opcode);
		write_u32(out, 0);
		write_u32(out, packet->key.size);
		write_u32(out, packet->data.size);
		parts[0] = packet->key;
		parts[1] = packet->data;
		break;
	case CTDB_REPLY_CALL:
		write_u32(out, packet->status);
		write_u32(out, packet->data.size);
		break;
	case CTDB_REPLY_ERROR:
		write_u32(out, packet->status);
		write_u32(out, packet->text.size);
		parts[0] = packet->text;
		break;
	case CTDB_REQ_MESSAGE:
		write_u64(out, packet->srvid);
		write_u32(out, packet->data.size);
		break;
	case CTDB_REQ_CONTROL:
		write_u32(out, packet->opcode);
		write_u32(out, 0);
		write_u64(out, packet->srvid);
		write_u32(out, 0);
		write_u32(out, packet->flags);
		write_u32(out, packet->data.size);
		break;
	case CTDB_REPLY_CONTROL:
		write_u32(out, packet->status);
		write_u32(out, packet->data.size);
		write_u32(out, packet->text.size);
		parts[1] = packet->text;
		break;
	default:
		assert(packet->operation == CTDB_REQ_TUNNEL);
		write_u64(out, packet->srvid);
		write_u32(out, packet->flags);
		write_u32(out, packet->data.size);
	}
}

static void add_part(struct encoded_packet *out, struct bytes part)
{
	if (part.size > 0) {
		out->iov[out->count++] = iov_of(part.data, part.size);
		out->size += part.size;
	}
}

void packet_encode(const struct packet *packet, struct encoded_packet *out)
{
	static const uint8_t padding[PACKET_ALIGNMENT];
	struct writer head = writer_of(out->head, sizeof(out->head));
	struct writer length = head;
	struct bytes parts[2];

	write_u32(&head, 0); /* The length, once it is known. */
	write_u32(&head, CTDB_MAGIC);
	write_u32(&head, CTDB_PROTOCOL);
	write_u32(&head, packet->generation);
	write_u32(&head, packet->operation);
	write_u32(&head, packet->destnode);
	write_u32(&head, packet->srcnode);
	write_u32(&head, packet->reqid);
	encode_body(packet, &head, parts);

	out->count = 0;
	out->size = 0;
	add_part(out, writer_bytes(&head));
	add_part(out, parts[0]);
	add_part(out, parts[1]);
	add_part(out, bytes_of(padding, -out->size % PACKET_ALIGNMENT));
	write_u32(&length, out->size);
}
