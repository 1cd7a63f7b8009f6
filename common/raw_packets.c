/* The layouts are those of RFC 826 and 5227 (ARP), 4861 (neighbours) and 4391 (IPoIB). */
#include "common/raw_packets.h"

#include <net/ethernet.h>
#include <net/if_arp.h>
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>

/* Neighbours discard an advertisement with any other. */
#define HOP_LIMIT 255

/* CTDB's, by which ctdb_killtcp and people who read traces know a tickle. */
#define TICKLE_WINDOW 1234

#define OPTION_UNIT 8

static struct bytes host_bytes(const union address *address)
{
	return address->any.sa_family == AF_INET
		       ? bytes_of(&address->v4.sin_addr, sizeof(address->v4.sin_addr))
		       : bytes_of(&address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
}

static void append(struct raw_packet *packet, struct bytes bytes)
{
	struct writer out = { packet->data, packet->size, sizeof(packet->data) };

	write_bytes(&out, bytes.data, bytes.size);
	packet->size = out.size;
}

/* All that is summed here has an even size. */
static uint32_t sum_words(struct bytes bytes)
{
	uint32_t sum = 0;

	for (size_t i = 0; i + 1 < bytes.size; i += 2) {
		sum += bytes.data[i] << 8 | bytes.data[i + 1];
	}
	return sum;
}

static uint16_t checksum_of(uint32_t sum)
{
	while (sum > UINT16_MAX) {
		sum = (sum & UINT16_MAX) + (sum >> 16);
	}
	return htons(~sum);
}

static void append_ipv4_header(struct raw_packet *packet, const union address *from,
			       const union address *to, uint8_t protocol, size_t size)
{
	struct iphdr header = {
		.version = 4,
		.ihl = sizeof(header) / 4,
		.tot_len = htons(sizeof(header) + size),
		.ttl = HOP_LIMIT,
		.protocol = protocol,
		.saddr = from->v4.sin_addr.s_addr,
		.daddr = to->v4.sin_addr.s_addr,
	};

	header.check = checksum_of(sum_words(bytes_of(&header, sizeof(header))));
	append(packet, bytes_of(&header, sizeof(header)));
}

static void append_ipv6_header(struct raw_packet *packet, const union address *from,
			       const union address *to, uint8_t protocol, size_t size)
{
	const struct ip6_hdr header = {
		.ip6_flow = htonl(6 << 28),
		.ip6_plen = htons(size),
		.ip6_nxt = protocol,
		.ip6_hlim = HOP_LIMIT,
		.ip6_src = from->v6.sin6_addr,
		.ip6_dst = to->v6.sin6_addr,
	};

	append(packet, bytes_of(&header, sizeof(header)));
}

/* Puts an IP header before `body`, and fills in the body's checksum. */
static struct raw_packet ip_packet(const union address *from, const union address *to,
				   uint8_t protocol, struct bytes body, size_t checksum_offset)
{
	uint16_t checksum = checksum_of(sum_words(host_bytes(from)) + sum_words(host_bytes(to)) +
					protocol + body.size + sum_words(body));
	struct raw_packet packet = { 0 };

	if (from->any.sa_family == AF_INET) {
		append_ipv4_header(&packet, from, to, protocol, body.size);
	} else {
		append_ipv6_header(&packet, from, to, protocol, body.size);
	}
	checksum_offset += packet.size;
	append(&packet, body);
	memcpy(packet.data + checksum_offset, &checksum, sizeof(checksum));
	return packet;
}

struct raw_packet raw_arp(const struct raw_link *link, const union address *address,
			  uint16_t operation)
{
	static const struct link_address unknown;
	const struct link_address *target = operation == ARPOP_REPLY ? &link->own : &unknown;
	const struct arphdr header = {
		.ar_hrd = htons(link->type),
		.ar_pro = htons(ETHERTYPE_IP),
		.ar_hln = link->address_size,
		.ar_pln = sizeof(struct in_addr),
		.ar_op = htons(operation),
	};
	struct raw_packet packet = { 0 };

	append(&packet, bytes_of(&header, sizeof(header)));
	append(&packet, bytes_of(link->own.data, link->address_size));
	append(&packet, host_bytes(address));
	append(&packet, bytes_of(target->data, link->address_size));
	append(&packet, host_bytes(address));
	return packet;
}

struct raw_packet raw_advertisement(const struct raw_link *link, const union address *address)
{
	static const union address all_nodes = {
		.v6 = { .sin6_family = AF_INET6, .sin6_addr.s6_addr = { 0xff, 0x02, [15] = 1 } },
	};
	const struct nd_neighbor_advert header = {
		.nd_na_hdr = { .icmp6_type = ND_NEIGHBOR_ADVERT,
			       .icmp6_data32 = { ND_NA_FLAG_OVERRIDE } },
		.nd_na_target = address->v6.sin6_addr,
	};
	size_t option_size = roundup(sizeof(struct nd_opt_hdr) + link->address_size, OPTION_UNIT);
	const uint8_t option[OPTION_UNIT] = { ND_OPT_TARGET_LINKADDR, option_size / OPTION_UNIT };
	struct raw_packet body = { 0 };

	append(&body, bytes_of(&header, sizeof(header)));
	append(&body,
	       bytes_of(option, option_size - link->address_size)); /* IPoIB pads in front. */
	append(&body, bytes_of(link->own.data, link->address_size));
	return ip_packet(address, &all_nodes, IPPROTO_ICMPV6, bytes_of(body.data, body.size),
			 offsetof(struct icmp6_hdr, icmp6_cksum));
}

struct link_address raw_all_nodes(const struct raw_link *link)
{
	struct link_address group = { { 0, 0xff, 0xff, 0xff, 0xff, 0x10, 0x60, 0x1b, [19] = 1 } };

	if (link->type == ARPHRD_ETHER) {
		return (struct link_address){ { 0x33, 0x33, 0, 0, 0, 1 } };
	}
	/* The group has the scope and the partition key of the broadcast group. */
	group.data[5] |= link->broadcast.data[5] & 0xf;
	group.data[8] = link->broadcast.data[8];
	group.data[9] = link->broadcast.data[9];
	return group;
}

struct raw_packet raw_tickle(const struct ctdb_connection *connection)
{
	const struct tcphdr header = {
		.th_sport = htons(address_port(&connection->server)),
		.th_dport = htons(address_port(&connection->client)),
		.th_off = sizeof(header) / 4,
		.th_flags = TH_ACK,
		.th_win = htons(TICKLE_WINDOW),
	};

	return ip_packet(&connection->server, &connection->client, IPPROTO_TCP,
			 bytes_of(&header, sizeof(header)), offsetof(struct tcphdr, th_sum));
}
