#include "tests/support/unit.h"

#include <errno.h>

#include "common/packet.h"
#include "common/payload.h"

#define TEXT(text)                                        \
	{                                                 \
		(const uint8_t *)(text), sizeof(text) - 1 \
	}

static const struct packet samples[] = {
	{ .operation = CTDB_REQ_CALL,
	  .flags = 1,
	  .db_id = 2,
	  .opcode = 3,
	  .key = TEXT("key"),
	  .data = TEXT("value") },
	{ .operation = CTDB_REPLY_ERROR, .status = -1, .text = TEXT("no reason given.") },
	{ .operation = CTDB_REQ_MESSAGE,
	  .destnode = 7,
	  .srvid = UINT64_MAX - 1,
	  .data = TEXT("ping") },
	{ .operation = CTDB_REQ_CONTROL,
	  .reqid = 9,
	  .opcode = 156,
	  .srvid = 5,
	  .flags = 1,
	  .data = TEXT("data") },
	{ .operation = CTDB_REPLY_CONTROL,
	  .generation = 4,
	  .status = -22,
	  .data = TEXT("a"),
	  .text = TEXT("bcd") },
	{ .operation = CTDB_REQ_TUNNEL,
	  .srcnode = 3,
	  .srvid = 8,
	  .flags = 2,
	  .data = TEXT("12345678") },
};

static struct writer flatten(TALLOC_CTX *mem_ctx, const struct packet *packet)
{
	struct encoded_packet encoded;
	struct writer out;

	packet_encode(packet, &encoded);
	out = payload_writer(mem_ctx, encoded.size);
	for (int i = 0; i < encoded.count; i++) {
		write_bytes(&out, encoded.iov[i].iov_base, encoded.iov[i].iov_len);
	}
	return out;
}

static void expect_bytes(struct bytes actual, struct bytes expected)
{
	assert_int_equal(actual.size, expected.size);
	assert_memory_equal(actual.data, expected.data, expected.size);
}

static void packets_survive_a_round_trip(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		struct writer flat = flatten(*state, &samples[i]);
		struct packet back;
		struct error error;

		assert_int_equal(packet_decode(writer_bytes(&flat), &back, &error), 0);
		assert_int_equal(back.operation, samples[i].operation);
		assert_int_equal(back.generation, samples[i].generation);
		assert_int_equal(back.destnode, samples[i].destnode);
		assert_int_equal(back.srcnode, samples[i].srcnode);
		assert_int_equal(back.reqid, samples[i].reqid);
		assert_int_equal(back.srvid, samples[i].srvid);
		assert_int_equal(back.opcode, samples[i].opcode);
		assert_int_equal(back.flags, samples[i].flags);
		assert_int_equal(back.db_id, samples[i].db_id);
		assert_int_equal(back.status, samples[i].status);
		expect_bytes(back.key, samples[i].key);
		expect_bytes(back.data, samples[i].data);
		expect_bytes(back.text, samples[i].text);
	}
}

/* None of the samples needs padding. Each cut has its own allocation, for ASan to watch. */
static void every_cut_of_a_packet_is_refused(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		struct writer flat = flatten(*state, &samples[i]);

		for (uint32_t size = 0; size < flat.size; size++) {
			struct packet back;
			struct error error;

			memcpy(flat.data, &size, sizeof(size));
			assert_int_equal(
				packet_decode(
					bytes_of(talloc_memdup(*state, flat.data, size), size),
					&back, &error),
				EBADMSG);
		}
	}
}

static struct bytes cut(struct bytes bytes)
{
	return bytes_of(bytes.data, bytes.size - 1);
}

static void maps_are_bounded_by_their_bytes(void **state)
{
	struct ctdb_node_map *nodes = node_map_new(*state, 3), *nodes_back;
	struct ctdb_vnn_map *vnns = vnn_map_new(*state, 3), *vnns_back;
	struct bytes node_bytes = node_map_bytes(nodes), vnn_bytes = vnn_map_bytes(vnns);

	assert_int_equal(node_map_decode(*state, node_bytes, &nodes_back), 0);
	assert_int_equal(nodes_back->nodes[2].pnn, 2);
	assert_int_equal(vnn_map_decode(*state, vnn_bytes, &vnns_back), 0);
	assert_int_equal(vnns_back->count, 3);

	assert_int_equal(node_map_decode(*state, cut(node_bytes), &nodes_back), EBADMSG);
	assert_int_equal(vnn_map_decode(*state, cut(vnn_bytes), &vnns_back), EBADMSG);
	assert_int_equal(node_map_decode(*state, bytes_of(NULL, 0), &nodes_back), EBADMSG);
	nodes->count = vnns->count = UINT32_MAX;
	assert_int_equal(node_map_decode(*state, node_bytes, &nodes_back), EBADMSG);
	assert_int_equal(vnn_map_decode(*state, vnn_bytes, &vnns_back), EBADMSG);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(packets_survive_a_round_trip),
		unit_case(every_cut_of_a_packet_is_refused),
		unit_case(maps_are_bounded_by_their_bytes),
	};

	return unit_main(argc, argv, tests);
}
