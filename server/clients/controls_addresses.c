/* The controls about public addresses and their interfaces. */
#include "server/clients/controls.h"

#include "common/payload_addresses.h"
#include "server/clients/delivery.h"
#include "server/failover/addresses/hosting.h"
#include "server/failover/addresses/listing.h"
#include "server/failover/addresses/takeover.h"
#include "server/failover/events/events.h"

static struct failover *failover_of(const struct control_call *call)
{
	return call->service->node.failover;
}

static int32_t malformed(struct control_call *call)
{
	return control_fail(call, "the input has no IPv4 or IPv6 address, or is cut short");
}

/* A node outside the view cannot know where the addresses are. */
static void write_ip(struct writer *out, const struct failover *f, const struct public_ip *ip)
{
	bool known = ip->host != NO_NODE && ip->host != f->pnn &&
		     members_leader(f->node.members) != CTDB_UNKNOWN_PNN;

	write_u32(out, ip->state == IP_HOSTED ? f->pnn : known ? ip->host : CTDB_UNKNOWN_PNN);
	write_bytes(out, &ip->listed.address, sizeof(ip->listed.address));
}

static void write_iface(struct writer *out, const struct iface *iface)
{
	struct ctdb_iface entry = { .link_up = iface->link_up, .address_count = iface->hosted };

	memcpy(entry.name, iface->name.text, strlen(iface->name.text));
	write_bytes(out, &entry, sizeof(entry));
}

/* For a list whose count comes first, and is known last. */
static int32_t output_list(struct control_call *call, struct writer *out, size_t entry_size)
{
	uint32_t count = (out->size - sizeof(count)) / entry_size;

	memcpy(out->data, &count, sizeof(count));
	return control_output_owned(call, writer_bytes(out));
}

int32_t control_get_public_ips(struct control_call *call)
{
	const struct failover *f = failover_of(call);
	bool all = !(call->request->flags & CTDB_CONTROL_FLAG_ONLY_AVAILABLE);
	size_t count = pool_count(f->pool);
	struct writer out =
		payload_writer(NULL, sizeof(uint32_t) + count * sizeof(struct ctdb_public_ip));

	if (out.data == NULL) {
		return control_fail(call, "out of memory");
	}
	write_u32(&out, 0);
	for (size_t i = 0; i < count; i++) {
		const struct public_ip *ip = pool_at(f->pool, i);

		if (all || (hosting_terms(f->hosting, ip) & ITEM_AVAILABLE)) {
			write_ip(&out, f, ip);
		}
	}
	return output_list(call, &out, sizeof(struct ctdb_public_ip));
}

int32_t control_get_public_ip_info(struct control_call *call)
{
	const struct failover *f = failover_of(call);
	struct reader in = reader_of(call->request->data);
	uint8_t buffer[sizeof(struct ctdb_ip_info) +
		       MAX_ADDRESS_IFACES * sizeof(struct ctdb_iface)];
	struct writer out = writer_of(buffer, sizeof(buffer));
	uint32_t active = CTDB_NO_IFACE;
	const struct public_ip *ip;
	union address address;

	if (!read_address(&in, &address)) {
		return malformed(call);
	}
	ip = pool_find(f->pool, &address);
	if (ip == NULL) {
		return control_fail(call, "node %u does not list %s", f->pnn,
				    address_host(&address).text);
	}
	for (uint32_t i = 0; ip->state == IP_HOSTED && i < ip->listed.iface_count; i++) {
		active = pool_find_iface(f->pool, ip->listed.ifaces[i].text) == ip->iface ? i
											  : active;
	}
	write_ip(&out, f, ip);
	write_u32(&out, active);
	write_u32(&out, ip->listed.iface_count);
	for (uint32_t i = 0; i < ip->listed.iface_count; i++) {
		write_iface(&out, pool_find_iface(f->pool, ip->listed.ifaces[i].text));
	}
	return control_output(call, out.data, out.size);
}

int32_t control_get_ifaces(struct control_call *call)
{
	const struct list *ifaces = pool_ifaces(failover_of(call)->pool);
	size_t size = sizeof(uint32_t);
	struct writer out;

	list_for_each(link, ifaces) {
		size += sizeof(struct ctdb_iface);
	}
	out = payload_writer(NULL, size);
	if (out.data == NULL) {
		return control_fail(call, "out of memory");
	}
	write_u32(&out, 0);
	list_for_each(link, ifaces) {
		write_iface(&out, list_entry(link, struct iface, link));
	}
	return output_list(call, &out, sizeof(struct ctdb_iface));
}

int32_t control_set_iface_link_state(struct control_call *call)
{
	struct ctdb_iface iface;

	fixed_decode(call->request->data, &iface, sizeof(iface));
	iface.name[sizeof(iface.name) - 1] = '\0';
	if (iface.link_up > 1 || iface.address_count != 0) {
		return control_fail(call, "a link state is 0 or 1, and comes with no references");
	}
	return listing_set_link(failover_of(call), iface.name, iface.link_up, &call->error) == 0
		       ? 0
		       : -1;
}

int32_t control_add_public_ip(struct control_call *call)
{
	struct ctdb_address_info info;
	struct public_address listed;

	if (address_info_decode(call->request->data, &info) != 0) {
		return malformed(call);
	}
	if (public_address_make(&info.address, info.bits, info.ifaces, &listed, &call->error) !=
	    0) {
		return -1;
	}
	return listing_add(failover_of(call), &listed, &call->error) == 0 ? 0 : -1;
}

int32_t control_del_public_ip(struct control_call *call)
{
	struct ctdb_address_info info;

	if (address_info_decode(call->request->data, &info) != 0) {
		return malformed(call);
	}
	return listing_delete(failover_of(call), &info.address, &call->error) == 0 ? 0 : -1;
}

int32_t control_reload_public_ips(struct control_call *call)
{
	return listing_load(failover_of(call), &call->error) == 0 ? 0 : -1;
}

int32_t control_move_ip(struct control_call *call)
{
	struct failover *f = failover_of(call);
	bool taking = call->request->opcode == CTDB_CONTROL_TAKEOVER_IP;
	struct ctdb_public_ip ip;
	struct asker asker;

	if (public_ip_decode(call->request->data, &ip) != 0) {
		return malformed(call);
	}
	if (taking && ip.pnn != f->pnn) {
		return control_fail(call, "this is node %u, not node %u", f->pnn, ip.pnn);
	}
	if (control_ask(call, &asker) != 0) {
		return -1;
	}
	takeover_move(f->takeover, &ip.address,
		      !taking && ip.pnn == f->pnn ? NO_NODE : MIN(ip.pnn, NO_NODE), asker);
	return 0;
}

static void on_reallocated(void *arg, const struct event_outcome *outcome)
{
	struct control_call *call = arg;

	if (outcome->code == 0) {
		deliver_message(call->service, CTDB_SRVID_IPREALLOCATED, bytes_of(NULL, 0));
	}
	control_on_outcome(call, &(struct outcome){ outcome->code, .reason = outcome->reason });
}

int32_t control_ipreallocated(struct control_call *call)
{
	struct control_call *deferred = control_defer(call);
	const struct event_order order = { .name = "ipreallocated",
					   .done = on_reallocated,
					   .arg = deferred };

	if (deferred == NULL) {
		return -1;
	}
	if (events_run(failover_of(call)->events, deferred, &order) == NULL) {
		control_finish(deferred, control_fail(deferred, "out of memory"));
	}
	return 0;
}
