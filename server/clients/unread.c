/* The kernel goes through all sockets even to find one, so one listing answers many questions. */
#include "server/clients/unread.h"

#include <libmnl/libmnl.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <stdalign.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/map.h"
#include "common/util.h"

#define FRESH_MS 100

struct unread {
	struct map *by_inode; /* Of the writing end. It owns the entries. */
	uint64_t fresh_until_ms;
};

struct entry {
	struct map_entry entry;
	uint32_t bytes;
};

struct unread *unread_new(TALLOC_CTX *mem_ctx)
{
	return talloc_zero(mem_ctx, struct unread);
}

static int on_attribute(const struct nlattr *attribute, void *arg)
{
	uint32_t *values = arg;

	if (mnl_attr_get_type(attribute) <= UNIX_DIAG_RQLEN &&
	    mnl_attr_get_payload_len(attribute) >= sizeof(*values)) {
		values[mnl_attr_get_type(attribute)] = mnl_attr_get_u32(attribute);
	}
	return MNL_CB_OK;
}

static int on_socket(const struct nlmsghdr *message, void *by_inode)
{
	uint32_t values[UNIX_DIAG_RQLEN + 1] = { 0 };
	struct entry *entry;

	mnl_attr_parse(message, sizeof(struct unix_diag_msg), on_attribute, values);
	if (values[UNIX_DIAG_RQLEN] > 0 && map_find(by_inode, values[UNIX_DIAG_PEER]) == NULL &&
	    (entry = talloc(by_inode, struct entry)) != NULL) {
		entry->bytes = values[UNIX_DIAG_RQLEN];
		map_insert(by_inode, &entry->entry, values[UNIX_DIAG_PEER]);
	}
	return MNL_CB_OK;
}

/* The kernel answers within the calls, so nothing here waits. */
static void list_sockets(struct map *by_inode)
{
	struct mnl_socket *socket =
		mnl_socket_open2(NETLINK_SOCK_DIAG, SOCK_CLOEXEC | SOCK_NONBLOCK);
	alignas(struct nlmsghdr) uint8_t buffer[32 * KIB];
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct unix_diag_req *query = mnl_nlmsg_put_extra_header(request, sizeof(*query));
	ssize_t size;

	if (socket == NULL) {
		return;
	}
	request->nlmsg_type = SOCK_DIAG_BY_FAMILY;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	query->sdiag_family = AF_UNIX;
	query->udiag_states = 1 << TCP_ESTABLISHED;
	query->udiag_show = UDIAG_SHOW_PEER | UDIAG_SHOW_RQLEN;
	mnl_socket_sendto(socket, request, request->nlmsg_len);
	do {
		size = mnl_socket_recvfrom(socket, buffer, sizeof(buffer));
	} while (size > 0 && mnl_cb_run(buffer, size, 0, 0, on_socket, by_inode) == MNL_CB_OK);
	mnl_socket_close(socket);
}

uint32_t unread_bytes(struct unread *unread, int fd)
{
	const struct entry *entry;
	struct stat info;

	if (clock_now_ms() >= unread->fresh_until_ms) {
		talloc_free(unread->by_inode);
		unread->by_inode = map_new(unread);
		if (unread->by_inode != NULL) {
			list_sockets(unread->by_inode);
		}
		unread->fresh_until_ms = clock_now_ms() + FRESH_MS;
	}
	if (unread->by_inode == NULL || fstat(fd, &info) != 0) {
		return UNREAD_UNKNOWN;
	}
	entry = map_object(map_find(unread->by_inode, info.st_ino), struct entry, entry);
	return entry != NULL ? entry->bytes : UNREAD_UNKNOWN;
}
