/*
 * A removal is judged by the next listing rather than by the kernel's answer, so it does not matter
 * who else removes the same addresses meanwhile.
 */
#include "server/membership/guard/kernel.h"

#include <libmnl/libmnl.h>
#include <linux/if_link.h>
#include <linux/ip.h>
#include <linux/rtnetlink.h>
#include <stdalign.h>

#include "common/util.h"

/* A long listing comes in parts, and is void if an address comes or goes between two of them. */
#define ATTEMPTS 16
#define PART_SIZE (32 * KIB)

/* So few that the socket has room for a refusal of each. */
#define BATCH_SIZE (2 * KIB)
#define REQUEST_MAX_SIZE 64

/* An address on an interface. */
struct assignment {
	union address address;
	struct ifaddrmsg header;
};

struct listing {
	struct assignment *all;
	size_t count;
	bool interrupted;
};

struct batch {
	struct mnl_socket *socket;
	int refusal; /* The latest errno that does not just say that the address is gone. */
	size_t size;
	alignas(struct nlmsghdr) uint8_t data[BATCH_SIZE];
};

static struct iovec host_part(union address *address)
{
	return address->any.sa_family == AF_INET
		       ? iov_of(&address->v4.sin_addr, sizeof(address->v4.sin_addr))
		       : iov_of(&address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
}

/* Where both attributes are given, IFA_ADDRESS is the far end of a point-to-point link. */
static int on_attribute(const struct nlattr *attribute, void *arg)
{
	struct iovec host = host_part(arg);
	uint16_t type = mnl_attr_get_type(attribute);

	if ((type != IFA_LOCAL && type != IFA_ADDRESS) ||
	    mnl_attr_get_payload_len(attribute) != host.iov_len) {
		return MNL_CB_OK;
	}
	memcpy(host.iov_base, mnl_attr_get_payload(attribute), host.iov_len);
	return type == IFA_LOCAL ? MNL_CB_STOP : MNL_CB_OK;
}

static int note_assignment(TALLOC_CTX *mem_ctx, struct listing *listing,
			   const struct nlmsghdr *message)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(message);
	struct assignment *all = listing->all, found = { .address.v6 = { 0 }, .header = *header };

	if (header->ifa_family != AF_INET && header->ifa_family != AF_INET6) {
		return 0;
	}
	found.address.any.sa_family = header->ifa_family;
	mnl_attr_parse(message, sizeof(*header), on_attribute, &found.address);
	if (listing->count == talloc_array_length(all)) {
		all = talloc_realloc(mem_ctx, all, struct assignment, 2 * listing->count + 16);
	}
	if (all == NULL) {
		return ENOMEM;
	}
	all[listing->count++] = found;
	listing->all = all;
	return 0;
}

/* Of NLMSG_ERROR or NLMSG_DONE. */
static int code_of(const struct nlmsghdr *message)
{
	return -*(const int *)mnl_nlmsg_get_payload(message);
}

static int read_listing(TALLOC_CTX *mem_ctx, struct mnl_socket *socket, struct listing *listing)
{
	alignas(struct nlmsghdr) uint8_t part[PART_SIZE];

	for (;;) {
		int size = (int)mnl_socket_recvfrom(socket, part, sizeof(part));

		if (size < 0) {
			return errno;
		}
		for (const struct nlmsghdr *message = (void *)part; mnl_nlmsg_ok(message, size);
		     message = mnl_nlmsg_next(message, &size)) {
			listing->interrupted |= (message->nlmsg_flags & NLM_F_DUMP_INTR) != 0;
			if (message->nlmsg_type != RTM_NEWADDR) {
				return code_of(message);
			}
			if (note_assignment(mem_ctx, listing, message) != 0) {
				return ENOMEM;
			}
		}
	}
}

static struct nlmsghdr *begin_request(void *space, uint16_t type)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(space);

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST;
	return request;
}

/* The kernel answers within the call that asks, so nothing here waits. */
static struct mnl_socket *open_socket(void)
{
	return mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

/* Fills `listing` anew, in the kernel's order. */
static int list(TALLOC_CTX *mem_ctx, struct listing *listing, struct error *error)
{
	alignas(struct nlmsghdr) uint8_t space[REQUEST_MAX_SIZE];
	struct nlmsghdr *request = begin_request(space, RTM_GETADDR);
	struct mnl_socket *socket = open_socket();
	int ret;

	*listing = (struct listing){ .all = listing->all };
	if (socket == NULL) {
		return error_system(error, "cannot open a netlink socket");
	}
	request->nlmsg_flags |= NLM_F_DUMP;
	mnl_nlmsg_put_extra_header(request, sizeof(struct ifaddrmsg));
	ret = mnl_socket_sendto(socket, request, request->nlmsg_len) < 0
		      ? errno
		      : read_listing(mem_ctx, socket, listing);
	mnl_socket_close(socket);
	return ret == 0 ? 0 : error_set(error, ret, "cannot list the addresses: %s", strerror(ret));
}

static int too_restless(struct error *error)
{
	return error_set(error, EAGAIN, "the addresses of this machine keep changing");
}

static int list_whole(TALLOC_CTX *mem_ctx, struct listing *listing, struct error *error)
{
	for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
		int ret = list(mem_ctx, listing, error);

		if (ret != 0 || !listing->interrupted) {
			return ret;
		}
	}
	return too_restless(error);
}

int kernel_addresses(TALLOC_CTX *mem_ctx, union address **addresses, struct error *error)
{
	struct listing listing = { 0 };
	int ret = list_whole(mem_ctx, &listing, error);

	if (ret == 0 &&
	    (*addresses = talloc_array(mem_ctx, union address, listing.count)) == NULL) {
		ret = error_no_memory(error);
	}
	if (ret == 0) {
		for (size_t i = 0; i < listing.count; i++) {
			(*addresses)[i] = listing.all[i].address;
		}
		address_sort(*addresses, listing.count);
	}
	talloc_free(listing.all);
	return ret;
}

bool kernel_addresses_include(const union address *addresses, const union address *address)
{
	return address_is_among(address, addresses, talloc_array_length(addresses));
}

/* Only a request that fails is answered. */
static void send_batch(struct batch *batch)
{
	alignas(struct nlmsghdr) uint8_t answer[KIB];

	if (batch->size > 0 && mnl_socket_sendto(batch->socket, batch->data, batch->size) < 0) {
		batch->refusal = errno;
	}
	batch->size = 0;
	while (mnl_socket_recvfrom(batch->socket, answer, sizeof(answer)) > 0) {
		int code = code_of((void *)answer);

		if (code != EADDRNOTAVAIL && code != ENODEV) {
			batch->refusal = code;
		}
	}
}

static struct nlmsghdr *next_request(struct batch *batch, uint16_t type)
{
	if (batch->size + REQUEST_MAX_SIZE > sizeof(batch->data)) {
		send_batch(batch);
	}
	return begin_request(batch->data + batch->size, type);
}

/*
 * Without this setting, the first IPv4 address of a subnet takes the others with it. It stays on,
 * as after the event scripts: whoever else is removing addresses relies on it.
 */
static void ask_to_promote_secondaries(struct batch *batch, uint32_t iface)
{
	struct nlmsghdr *request = next_request(batch, RTM_SETLINK);
	struct ifinfomsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));
	struct nlattr *families = mnl_attr_nest_start(request, IFLA_AF_SPEC);
	struct nlattr *family = mnl_attr_nest_start(request, AF_INET);
	struct nlattr *settings = mnl_attr_nest_start(request, IFLA_INET_CONF);

	header->ifi_index = (int)iface;
	mnl_attr_put_u32(request, IPV4_DEVCONF_PROMOTE_SECONDARIES, 1);
	mnl_attr_nest_end(request, settings);
	mnl_attr_nest_end(request, family);
	mnl_attr_nest_end(request, families);
	batch->size += request->nlmsg_len;
}

static void ask_to_remove(struct batch *batch, struct assignment *assignment)
{
	struct nlmsghdr *request = next_request(batch, RTM_DELADDR);
	struct ifaddrmsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));
	struct iovec host = host_part(&assignment->address);

	*header = assignment->header;
	mnl_attr_put(request, IFA_LOCAL, host.iov_len, host.iov_base);
	batch->size += request->nlmsg_len;
}

/* In the order of the listing: backwards, thousands of IPv6 addresses take twice as long. */
static void ask_to_remove_all(struct batch *batch, struct listing *listing, bool secondaries)
{
	uint32_t prepared = 0;

	for (size_t i = 0; i < listing->count; i++) {
		const struct ifaddrmsg *header = &listing->all[i].header;

		if (((header->ifa_flags & IFA_F_SECONDARY) != 0) != secondaries) {
			continue;
		}
		if (header->ifa_family == AF_INET && header->ifa_index != prepared) {
			prepared = header->ifa_index;
			ask_to_promote_secondaries(batch, prepared);
		}
		ask_to_remove(batch, &listing->all[i]);
	}
}

/* Returns an errno that the kernel has given, if any. */
static int remove_all(struct listing *listing)
{
	struct batch batch = { .socket = open_socket() };

	if (batch.socket == NULL) {
		return errno;
	}
	/* Secondaries first: each promotion would redo the routes of all the others. */
	ask_to_remove_all(&batch, listing, true);
	ask_to_remove_all(&batch, listing, false);
	send_batch(&batch);
	mnl_socket_close(batch.socket);
	return batch.refusal;
}

static void keep_only(struct listing *listing, const union address *addresses, size_t count)
{
	size_t kept = 0;

	for (size_t i = 0; i < listing->count; i++) {
		if (address_is_among(&listing->all[i].address, addresses, count)) {
			listing->all[kept++] = listing->all[i];
		}
	}
	listing->count = kept;
}

static int withdraw(struct listing *listing, const union address *addresses, size_t count,
		    struct error *error)
{
	int refusal = 0;

	for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
		int ret = list(NULL, listing, error);

		keep_only(listing, addresses, count);
		if (ret != 0 || (listing->count == 0 && !listing->interrupted)) {
			return ret;
		}
		if (listing->count > 0 && refusal != 0) {
			return error_set(error, refusal, "cannot remove the address %s: %s",
					 address_host(&listing->all[0].address).text,
					 strerror(refusal));
		}
		refusal = remove_all(listing);
	}
	return too_restless(error);
}

int kernel_withdraw(const union address *addresses, size_t count, struct error *error)
{
	struct listing listing = { 0 };
	int ret = count > 0 ? withdraw(&listing, addresses, count, error) : 0;

	talloc_free(listing.all);
	return ret;
}
