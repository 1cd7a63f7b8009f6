#include "common/payload_addresses.h"

#include <errno.h>

bool read_address(struct reader *in, union address *address)
{
	union address raw;

	read_into(in, &raw, sizeof(raw));
	if (raw.any.sa_family != AF_INET && raw.any.sa_family != AF_INET6) {
		return false;
	}
	*address = address_of(&raw.any);
	return true;
}

static bool read_public_ip(struct reader *in, struct ctdb_public_ip *ip)
{
	ip->pnn = read_u32(in);
	return read_address(in, &ip->address);
}

int public_ip_decode(struct bytes bytes, struct ctdb_public_ip *ip)
{
	struct reader in = reader_of(bytes);

	return read_public_ip(&in, ip) ? 0 : EBADMSG;
}

int public_ip_list_decode(TALLOC_CTX *mem_ctx, struct bytes bytes,
			  struct ctdb_public_ip_list **list)
{
	struct reader in = reader_of(bytes);
	uint32_t count = read_u32(&in);
	struct ctdb_public_ip_list *made;

	if (in.overrun || count > in.rest.size / sizeof(made->ips[0])) {
		return EBADMSG;
	}
	made = talloc_size(mem_ctx, sizeof(*made) + count * sizeof(made->ips[0]));
	if (made == NULL) {
		return ENOMEM;
	}
	made->count = count;
	for (uint32_t i = 0; i < count; i++) {
		if (!read_public_ip(&in, &made->ips[i])) {
			talloc_free(made);
			return EBADMSG;
		}
	}
	*list = made;
	return 0;
}

int ip_info_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct ctdb_ip_info **info)
{
	struct reader in = reader_of(bytes);
	struct ctdb_ip_info head, *made;
	bool valid = read_public_ip(&in, &head.ip);

	head.active = read_u32(&in);
	head.count = read_u32(&in);
	if (!valid || in.overrun || head.count > in.rest.size / sizeof(head.ifaces[0])) {
		return EBADMSG;
	}
	made = talloc_size(mem_ctx, sizeof(head) + head.count * sizeof(head.ifaces[0]));
	if (made == NULL) {
		return ENOMEM;
	}
	*made = head;
	for (uint32_t i = 0; i < head.count; i++) {
		struct ctdb_iface *iface = &made->ifaces[i];

		read_into(&in, iface, sizeof(*iface));
		iface->name[sizeof(iface->name) - 1] = '\0';
	}
	*info = made;
	return 0;
}

struct bytes address_info_encode(TALLOC_CTX *mem_ctx, const struct ctdb_address_info *info)
{
	uint32_t size = info->ifaces[0] != '\0' ? strlen(info->ifaces) + 1 : 0;
	struct writer out =
		payload_writer(mem_ctx, sizeof(info->address) + 2 * sizeof(uint32_t) + size);

	if (out.data != NULL) {
		write_bytes(&out, &info->address, sizeof(info->address));
		write_u32(&out, info->bits);
		write_u32(&out, size);
		write_bytes(&out, info->ifaces, size);
	}
	return writer_bytes(&out);
}

int address_info_decode(struct bytes bytes, struct ctdb_address_info *info)
{
	struct reader in = reader_of(bytes);
	bool valid = read_address(&in, &info->address);
	struct bytes names;

	info->bits = read_u32(&in);
	names = read_bytes(&in, read_u32(&in));
	if (!valid || in.overrun || (names.size > 0 && names.data[names.size - 1] != '\0')) {
		return EBADMSG;
	}
	info->ifaces = names.size > 0 ? (const char *)names.data : "";
	return 0;
}
