#include "tests/support/unit.h"

#include <net/if_arp.h>
#include <stdio.h>

#include "common/raw_packets.h"

#define MAC "ce46376bf9db"
#define IPOIB "80000208fe800000000000000002c90300a1b2c3"
#define NO_IPOIB "0000000000000000000000000000000000000000"
#define HOST_55 "20010db8000000000000000000000055"
#define ALL_NODES "ff020000000000000000000000000001"

static const struct raw_link ethernet = {
	.type = ARPHRD_ETHER,
	.address_size = 6,
	.own = { { 0xce, 0x46, 0x37, 0x6b, 0xf9, 0xdb } },
};

static const struct raw_link infiniband = {
	.type = ARPHRD_INFINIBAND,
	.address_size = 20,
	.own = { { 0x80, 0, 2, 8, 0xfe, 0x80, [13] = 2, 0xc9, 3, 0, 0xa1, 0xb2, 0xc3 } },
	.broadcast = { { 0, 0xff, 0xff, 0xff, 0xff, 0x12, 0x40, 0x1b, 0x80, 7, [16] = 0xff, 0xff,
			 0xff, 0xff } },
};

static union address at(const char *text, uint16_t port)
{
	union address address;

	assert_int_equal(address_parse(text, port, &address), 0);
	return address;
}

static void assert_hex(const uint8_t *data, size_t size, const char *expected)
{
	char text[2 * sizeof(struct raw_packet)] = "";

	for (size_t i = 0; i < size; i++) {
		snprintf(text + 2 * i, 3, "%02x", data[i]);
	}
	assert_string_equal(text, expected);
}

static void assert_packet(struct raw_packet packet, const char *expected)
{
	assert_hex(packet.data, packet.size, expected);
}

static void arp_names_the_address_as_sender_and_target(UNUSED void **state)
{
	const union address address = at("192.0.2.55", 0);

	assert_packet(raw_arp(&ethernet, &address, ARPOP_REQUEST),
		      "0001080006040001" MAC "c0000237000000000000c0000237");
	assert_packet(raw_arp(&ethernet, &address, ARPOP_REPLY),
		      "0001080006040002" MAC "c0000237" MAC "c0000237");
	assert_packet(raw_arp(&infiniband, &address, ARPOP_REQUEST),
		      "0020080014040001" IPOIB "c0000237" NO_IPOIB "c0000237");
	assert_packet(raw_arp(&infiniband, &address, ARPOP_REPLY),
		      "0020080014040002" IPOIB "c0000237" IPOIB "c0000237");
}

static void an_advertisement_overrides_and_has_255_hops(UNUSED void **state)
{
	const union address address = at("2001:db8::55", 0);

	assert_packet(raw_advertisement(&ethernet, &address),
		      "6000000000203aff" HOST_55 ALL_NODES "8800faf520000000" HOST_55 "0201" MAC);
	assert_packet(raw_advertisement(&infiniband, &address),
		      "6000000000303aff" HOST_55 ALL_NODES "8800fd7d20000000" HOST_55
		      "02030000" IPOIB);
}

static void all_nodes_are_in_the_partition_of_the_link(UNUSED void **state)
{
	assert_hex(raw_all_nodes(&ethernet).data, 6, "333300000001");
	assert_hex(raw_all_nodes(&infiniband).data, 20, "00ffffffff12601b800700000000000000000001");
}

static void a_tickle_goes_from_the_server_to_the_client(UNUSED void **state)
{
	const struct ctdb_connection ipv4 = { at("192.0.2.9", 6), at("192.0.2.100", 445) };
	const struct ctdb_connection ipv6 = { at("2001:db8::9", 65535), at("2001:db8::55", 445) };

	/* Here the kernel has yet to fill in the id. */
	assert_packet(raw_tickle(&ipv4), "4500002800000000ff063762c0000264c0000209"
					 "01bd00060000000000000000501004d224d20000");
	assert_packet(raw_tickle(&ipv6),
		      "60000000001406ff" HOST_55 "20010db8000000000000000000000009"
		      "01bdffff0000000000000000501004d24d760000");
}

static void a_list_that_is_cut_short_or_not_ip_is_refused(void **state)
{
	const union address server = at("192.0.2.100", 0);
	struct ctdb_tickle_list *list = tickle_list_new(*state, &server, 1), *decoded;
	struct bytes bytes;

	list->connections[list->count++] = (struct ctdb_connection){ at("192.0.2.9", 6), server };
	bytes = tickle_list_bytes(list);
	assert_int_equal(tickle_list_decode(*state, bytes, &decoded), 0);
	assert_true(bytes_equal(tickle_list_bytes(decoded), bytes));
	for (size_t size = 0; size < bytes.size; size++) {
		assert_int_equal(tickle_list_decode(*state, bytes_of(list, size), &decoded),
				 EBADMSG);
	}
	list->connections[0].server.any.sa_family = AF_UNIX;
	assert_int_equal(tickle_list_decode(*state, bytes, &decoded), EBADMSG);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		unit_case(arp_names_the_address_as_sender_and_target),
		unit_case(an_advertisement_overrides_and_has_255_hops),
		unit_case(all_nodes_are_in_the_partition_of_the_link),
		unit_case(a_tickle_goes_from_the_server_to_the_client),
		unit_case(a_list_that_is_cut_short_or_not_ip_is_refused),
	};

	return unit_main(argc, argv, tests);
}
