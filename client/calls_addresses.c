#include "client/calls_addresses.h"

#include "client/call.h"

static int decode_list(TALLOC_CTX *mem_ctx, struct bytes bytes, void *list)
{
	return public_ip_list_decode(mem_ctx, bytes, list);
}

int ctdb_get_public_ips(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
			bool only_available, struct ctdb_public_ip_list **list, struct error *error)
{
	struct call call = {
		.purpose = "get the public addresses",
		.opcode = CTDB_CONTROL_GET_PUBLIC_IPS,
		.flags = only_available ? CTDB_CONTROL_FLAG_ONLY_AVAILABLE : 0,
		.output = list,
		.decode = decode_list,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

static int decode_info(TALLOC_CTX *mem_ctx, struct bytes bytes, void *info)
{
	return ip_info_decode(mem_ctx, bytes, info);
}

int ctdb_get_ip_info(TALLOC_CTX *mem_ctx, struct ctdb_client *client, uint32_t node,
		     const union address *address, struct ctdb_ip_info **info, struct error *error)
{
	struct call call = {
		.purpose = "get the details of the address",
		.opcode = CTDB_CONTROL_GET_PUBLIC_IP_INFO,
		.input = bytes_of(address, sizeof(*address)),
		.output = info,
		.decode = decode_info,
		.mem_ctx = mem_ctx,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_set_iface_link(struct ctdb_client *client, uint32_t node, const char *iface, bool up,
			struct error *error)
{
	struct ctdb_iface state = { .link_up = up };
	struct call call = {
		.purpose = "set the link state",
		.opcode = CTDB_CONTROL_SET_IFACE_LINK_STATE,
		.input = bytes_of(&state, sizeof(state)),
	};

	if (strlen(iface) >= sizeof(state.name)) {
		return error_set(error, EINVAL, "\"%s\" is too long to name an interface", iface);
	}
	memcpy(state.name, iface, strlen(iface) + 1);
	return ctdb_call_run(client, node, &call, error);
}

int ctdb_add_public_ip(struct ctdb_client *client, uint32_t node,
		       const struct ctdb_address_info *info, struct error *error)
{
	struct call call = {
		.purpose = "add the address",
		.opcode = CTDB_CONTROL_ADD_PUBLIC_IP,
		.input = address_info_encode(NULL, info),
		.input_is_encoded = true,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_delete_public_ip(struct ctdb_client *client, uint32_t node, const union address *address,
			  struct error *error)
{
	const struct ctdb_address_info info = { .address = *address, .ifaces = "" };
	struct call call = {
		.purpose = "delete the address",
		.opcode = CTDB_CONTROL_DEL_PUBLIC_IP,
		.input = address_info_encode(NULL, &info),
		.input_is_encoded = true,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_reload_public_ips(struct ctdb_client *client, uint32_t node, struct error *error)
{
	struct call call = {
		.purpose = "reload the public addresses",
		.opcode = CTDB_CONTROL_RELOAD_PUBLIC_IPS,
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_release_ip(struct ctdb_client *client, uint32_t node, const struct ctdb_public_ip *ip,
		    struct error *error)
{
	struct call call = {
		.purpose = "release the address",
		.opcode = CTDB_CONTROL_RELEASE_IP,
		.input = bytes_of(ip, sizeof(*ip)),
	};

	return ctdb_call_run(client, node, &call, error);
}

int ctdb_take_ip(struct ctdb_client *client, const struct ctdb_public_ip *ip, struct error *error)
{
	struct call call = {
		.purpose = "take the address",
		.opcode = CTDB_CONTROL_TAKEOVER_IP,
		.input = bytes_of(ip, sizeof(*ip)),
	};

	return ctdb_call_run(client, ip->pnn, &call, error);
}

int ctdb_run_ipreallocated(struct ctdb_client *client, uint32_t node, struct error *error)
{
	struct call call = {
		.purpose = "run the ipreallocated event",
		.opcode = CTDB_CONTROL_IPREALLOCATED,
	};

	return ctdb_call_run(client, node, &call, error);
}
