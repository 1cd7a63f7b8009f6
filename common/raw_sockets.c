#include "common/raw_sockets.h"

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <unistd.h>

#include "common/raw_packets.h"

/* Packets for clients that are gone stay in it for seconds, while the kernel looks for them. */
#define SEND_BUFFER_SIZE (32 * MIB)

#define NETLINK_BUFFER_SIZE (32 * KIB)

enum socket_kind {
	FOR_NETLINK,
	FOR_FRAMES,
	FOR_IPV4,
	FOR_IPV6,
	SOCKET_KINDS
};

struct raw_sockets {
	int fds[SOCKET_KINDS];
};

static int sockets_destructor(struct raw_sockets *sockets)
{
	for (int kind = 0; kind < SOCKET_KINDS; kind++) {
		if (sockets->fds[kind] >= 0) {
			close(sockets->fds[kind]);
		}
	}
	return 0;
}

struct raw_sockets *raw_sockets_new(TALLOC_CTX *mem_ctx)
{
	struct raw_sockets *sockets = talloc(mem_ctx, struct raw_sockets);

	if (sockets != NULL) {
		*sockets = (struct raw_sockets){ { -1, -1, -1, -1 } };
		talloc_set_destructor(sockets, sockets_destructor);
	}
	return sockets;
}

/* With these protocols, the raw sockets receive no traffic. */
static int need_socket(struct raw_sockets *sockets, enum socket_kind kind, struct error *error)
{
	static const struct {
		int family, type, protocol;
	} kinds[] = {
		[FOR_NETLINK] = { AF_NETLINK, SOCK_RAW, NETLINK_ROUTE },
		[FOR_FRAMES] = { AF_PACKET, SOCK_DGRAM, 0 },
		[FOR_IPV4] = { AF_INET, SOCK_RAW, IPPROTO_RAW },
		[FOR_IPV6] = { AF_INET6, SOCK_RAW, IPPROTO_RAW },
	};
	const int size = SEND_BUFFER_SIZE, on = 1;
	int fd;

	if (sockets->fds[kind] >= 0) {
		return 0;
	}
	fd = socket(kinds[kind].family, kinds[kind].type | SOCK_NONBLOCK | SOCK_CLOEXEC,
		    kinds[kind].protocol);
	if (fd < 0) {
		return error_system(error, "cannot open a raw socket");
	}
	setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size));
	if (kind == FOR_IPV6) {
		/* Scripts also tickle this node, in the name of a client. */
		setsockopt(fd, IPPROTO_IPV6, IPV6_FREEBIND, &on, sizeof(on));
	}
	sockets->fds[kind] = fd;
	return 0;
}

static int on_link_attribute(const struct nlattr *attribute, void *arg)
{
	struct raw_link *link = arg;
	size_t size = MIN(mnl_attr_get_payload_len(attribute), sizeof(struct link_address));

	if (mnl_attr_get_type(attribute) == IFLA_ADDRESS) {
		memcpy(link->own.data, mnl_attr_get_payload(attribute), size);
		link->address_size = size;
	} else if (mnl_attr_get_type(attribute) == IFLA_BROADCAST) {
		memcpy(link->broadcast.data, mnl_attr_get_payload(attribute), size);
	}
	return MNL_CB_OK;
}

static int on_link(const struct nlmsghdr *message, void *arg)
{
	const struct ifinfomsg *info = mnl_nlmsg_get_payload(message);
	struct raw_link *link = arg;

	link->index = info->ifi_index;
	link->type = info->ifi_type;
	return mnl_attr_parse(message, sizeof(*info), on_link_attribute, link);
}

/* The ioctls cut IPoIB's addresses short. The kernel has answered when send() returns. */
static int find_link(int fd, const char *name, struct raw_link *link, struct error *error)
{
	_Alignas(struct nlmsghdr) char buffer[NETLINK_BUFFER_SIZE];
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	ssize_t size;

	if (name[0] == '\0' || strlen(name) >= IFNAMSIZ) {
		return error_set(error, ENODEV, "that is not the name of an interface");
	}
	request->nlmsg_type = RTM_GETLINK;
	request->nlmsg_flags = NLM_F_REQUEST;
	mnl_nlmsg_put_extra_header(request, sizeof(struct ifinfomsg));
	mnl_attr_put_strz(request, IFLA_IFNAME, name);
	if (send(fd, request, request->nlmsg_len, 0) < 0 ||
	    (size = recv(fd, buffer, sizeof(buffer), 0)) < 0 ||
	    mnl_cb_run(buffer, size, 0, 0, on_link, link) < 0) {
		return error_system(error, "cannot find the interface");
	}
	return 0;
}

static int send_frame(int fd, const struct raw_link *link, uint16_t protocol,
		      struct link_address to, struct raw_packet packet, struct error *error)
{
	const struct sockaddr_ll head = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(protocol),
		.sll_ifindex = link->index,
		.sll_halen = link->address_size,
	};
	struct sockaddr_storage name = { 0 }; /* sockaddr_ll has room for 8 bytes of address. */
	struct writer out = writer_of(&name, sizeof(name));

	write_bytes(&out, &head, offsetof(struct sockaddr_ll, sll_addr));
	write_bytes(&out, to.data, sizeof(to.data));
	if (sendto(fd, packet.data, packet.size, 0, (struct sockaddr *)&name, out.size) < 0) {
		return error_system(error, "cannot send");
	}
	return 0;
}

static int tell_neighbours(int fd, const struct raw_link *link, const union address *address,
			   struct error *error)
{
	int ret;

	if (address->any.sa_family == AF_INET6) {
		return send_frame(fd, link, ETHERTYPE_IPV6, raw_all_nodes(link),
				  raw_advertisement(link, address), error);
	}
	/* Some devices heed only the one, and some only the other. */
	ret = send_frame(fd, link, ETHERTYPE_ARP, link->broadcast,
			 raw_arp(link, address, ARPOP_REQUEST), error);
	return ret != 0 ? ret
			: send_frame(fd, link, ETHERTYPE_ARP, link->broadcast,
				     raw_arp(link, address, ARPOP_REPLY), error);
}

static int announce(struct raw_sockets *sockets, const union address *address, const char *iface,
		    struct error *error)
{
	struct raw_link link = { 0 };
	int ret = need_socket(sockets, FOR_NETLINK, error);

	if (ret != 0 || (ret = find_link(sockets->fds[FOR_NETLINK], iface, &link, error)) != 0) {
		return ret;
	}
	if (link.type == ARPHRD_LOOPBACK || link.address_size == 0) {
		return 0;
	}
	if (link.type != ARPHRD_ETHER && link.type != ARPHRD_INFINIBAND) {
		return error_set(error, ENOTSUP, "the interface is neither Ethernet nor IPoIB");
	}
	ret = need_socket(sockets, FOR_FRAMES, error);
	return ret != 0 ? ret : tell_neighbours(sockets->fds[FOR_FRAMES], &link, address, error);
}

int raw_announce(struct raw_sockets *sockets, const union address *address, const char *iface,
		 struct error *error)
{
	int ret = announce(sockets, address, iface, error);

	return ret == 0 ? 0
			: error_prefix(error, ret, "cannot announce %s on %.32s",
				       address_host(address).text, iface);
}

static void put_control(struct msghdr *message, int level, int type, const void *data, size_t size)
{
	struct cmsghdr *control = CMSG_FIRSTHDR(message);

	*control = (struct cmsghdr){ CMSG_LEN(size), level, type };
	memcpy(CMSG_DATA(control), data, size);
	message->msg_controllen = CMSG_SPACE(size);
}

/* Routing does not read the packet, and a public network may be reached only by source rules. */
static void name_source(struct msghdr *message, const union address *from)
{
	if (from->any.sa_family == AF_INET) {
		const struct in_pktinfo info = { .ipi_spec_dst = from->v4.sin_addr };

		put_control(message, IPPROTO_IP, IP_PKTINFO, &info, sizeof(info));
	} else {
		const struct in6_pktinfo info = { .ipi6_addr = from->v6.sin6_addr };

		put_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &info, sizeof(info));
	}
}

static int send_tickle(int fd, const struct ctdb_connection *connection, struct error *error)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct in6_pktinfo))] = { 0 };
	const struct raw_packet packet = raw_tickle(connection);
	struct iovec iov = iov_of(packet.data, packet.size);
	union address to = address_with_port(&connection->client, 0);
	struct msghdr message = {
		.msg_name = &to,
		.msg_namelen = address_size(&to),
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};

	name_source(&message, &connection->server);
	if (sendmsg(fd, &message, 0) < 0) {
		return error_system(error, "cannot tickle %s",
				    address_host_port(&connection->client).text);
	}
	return 0;
}

int raw_send_tickle(struct raw_sockets *sockets, const struct ctdb_connection *connection,
		    struct error *error)
{
	enum socket_kind kind = connection->client.any.sa_family == AF_INET ? FOR_IPV4 : FOR_IPV6;
	int ret = connection_check(connection, error);

	if (ret != 0 || (ret = need_socket(sockets, kind, error)) != 0) {
		return ret;
	}
	return send_tickle(sockets->fds[kind], connection, error);
}
