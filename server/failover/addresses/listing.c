#include "server/failover/addresses/listing.h"

#include <net/if.h>

#include "common/chronicle.h"
#include "common/log.h"
#include "server/failover/addresses/hosting.h"
#include "server/failover/addresses/takeover.h"
#include "server/failover/tickles/tickles.h"

/* Releasing a node's own address would cut it off. */
static int check_not_a_node(const struct failover *f, const union address *address,
			    struct error *error)
{
	const struct ctdb_node_map *nodes = links_nodes(f->node.links);

	nodeset_for_each(pnn, nodeset_listed(nodes)) {
		if (address_same_host(&nodes->nodes[pnn].address, address)) {
			return error_set(error, EINVAL,
					 "%s is the address of node %u, and cannot be public too",
					 address_host(address).text, pnn);
		}
	}
	return 0;
}

static int put(struct failover *f, const struct public_address *listed, struct error *error)
{
	int ret = pool_put(f->pool, listed);

	if (ret == ENOSPC) {
		return error_set(error, ret, "a node can list at most %u public addresses",
				 MAX_PUBLIC_ADDRESSES);
	}
	return ret == 0 ? 0 : error_no_memory(error);
}

static void warn_of_missing_ifaces(const struct pool *pool)
{
	list_for_each(link, pool_ifaces(pool)) {
		const char *name = list_entry(link, struct iface, link)->name.text;

		if (if_nametoindex(name) == 0) {
			log_warning("The interface %s of public_addresses does not exist", name);
		}
	}
}

/* The addresses that are to go keep their place until they are released. */
static int check_room(const struct pool *pool, const struct public_address *list,
		      struct error *error)
{
	size_t count = pool_count(pool);

	for (size_t i = 0; i < talloc_array_length(list); i++) {
		count += pool_find(pool, &list[i].address) == NULL;
	}
	if (count > MAX_PUBLIC_ADDRESSES) {
		return error_set(error, ENOSPC,
				 "the old and the new public addresses are more than %u together; "
				 "remove the old ones first",
				 MAX_PUBLIC_ADDRESSES);
	}
	return 0;
}

static int replace_all(struct failover *f, const struct public_address *list, struct error *error)
{
	size_t before = pool_count(f->pool);
	int ret = 0;

	for (size_t i = 0; i < before; i++) {
		pool_at(f->pool, i)->deleted = true;
	}
	for (size_t i = 0; ret == 0 && i < talloc_array_length(list); i++) {
		ret = put(f, &list[i], error);
	}
	warn_of_missing_ifaces(f->pool);
	tickles_review(f->tickles);
	hosting_forgive(f->hosting);
	if (pool_count(f->pool) > before && f->footing.epoch != 0) {
		takeover_ask_for_more(f->takeover);
	}
	takeover_ask(f->takeover, "has read public_addresses");
	return ret;
}

int listing_load(struct failover *f, struct error *error)
{
	struct public_address *list = NULL;
	int ret = public_addresses_load(f, f->node.paths->etc, &list, error);

	for (size_t i = 0; ret == 0 && i < talloc_array_length(list); i++) {
		ret = check_not_a_node(f, &list[i].address, error);
	}
	if (ret == 0 && (ret = check_room(f->pool, list, error)) == 0) {
		ret = replace_all(f, list, error);
	}
	talloc_free(list);
	return ret;
}

int listing_add(struct failover *f, const struct public_address *listed, struct error *error)
{
	const struct public_ip *known = pool_find(f->pool, &listed->address);
	int ret;

	if (known != NULL && !known->deleted) {
		return error_set(error, EEXIST, "node %u lists %s already", f->pnn,
				 address_host(&listed->address).text);
	}
	for (uint32_t i = 0; i < listed->iface_count; i++) {
		if (if_nametoindex(listed->ifaces[i].text) == 0) {
			return error_set(error, ENODEV, "node %u has no interface %s", f->pnn,
					 listed->ifaces[i].text);
		}
	}
	if ((ret = check_not_a_node(f, &listed->address, error)) != 0 ||
	    (ret = put(f, listed, error)) != 0) {
		return ret;
	}
	tickles_review(f->tickles);
	takeover_ask(f->takeover, "lists a new address");
	return 0;
}

int listing_delete(struct failover *f, const union address *address, struct error *error)
{
	struct public_ip *ip = pool_find(f->pool, address);

	if (ip == NULL) {
		return error_set(error, ENOENT, "node %u does not list %s", f->pnn,
				 address_host(address).text);
	}
	ip->deleted = true;
	takeover_ask(f->takeover, "has deleted an address");
	return 0;
}

int listing_set_link(struct failover *f, const char *name, bool up, struct error *error)
{
	struct iface *iface = pool_find_iface(f->pool, name);
	struct cause news;

	if (iface == NULL) {
		return error_set(error, ENODEV, "no public address of node %u has the interface %s",
				 f->pnn, name);
	}
	if (iface->link_up != up) {
		iface->link_up = up;
		news = cause_of("has its link %s %s", name, up ? "up" : "down");
		chronicle_add(CHANGE_HEALTH, CHANGE_NO_DURATION, "Node %u %s", f->pnn, news.text);
		takeover_ask(f->takeover, news.text);
	}
	return 0;
}
