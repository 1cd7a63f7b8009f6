#include "server/failover/addresses/pool.h"

#include <errno.h>
#include <string.h>

#include "server/membership/machine/nodeset.h"

struct pool {
	struct public_ip **ips; /* A talloc array, with room to spare. */
	size_t count;
	struct list ifaces;
};

struct pool *pool_new(TALLOC_CTX *mem_ctx)
{
	struct pool *pool = talloc_zero(mem_ctx, struct pool);

	if (pool != NULL) {
		list_init(&pool->ifaces);
	}
	return pool;
}

size_t pool_count(const struct pool *pool)
{
	return pool->count;
}

struct public_ip *pool_at(const struct pool *pool, size_t index)
{
	return pool->ips[index];
}

/* Where the address is, or belongs. */
static size_t position_of(const struct pool *pool, const union address *address)
{
	size_t low = 0, high = pool->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (address_compare(&pool->ips[middle]->listed.address, address) < 0) {
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return low;
}

struct public_ip *pool_find(const struct pool *pool, const union address *address)
{
	size_t at = position_of(pool, address);

	return at < pool->count && address_compare(&pool->ips[at]->listed.address, address) == 0
		       ? pool->ips[at]
		       : NULL;
}

const struct list *pool_ifaces(const struct pool *pool)
{
	return &pool->ifaces;
}

struct iface *pool_find_iface(const struct pool *pool, const char *name)
{
	list_for_each(link, &pool->ifaces) {
		struct iface *iface = list_entry(link, struct iface, link);

		if (strcmp(iface->name.text, name) == 0) {
			return iface;
		}
	}
	return NULL;
}

static void leave_iface(struct iface *iface)
{
	if (--iface->users == 0) {
		list_remove(&iface->link);
		talloc_free(iface);
	}
}

static void leave_ifaces(struct pool *pool, const struct iface_name *names, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		leave_iface(pool_find_iface(pool, names[i].text));
	}
}

/* A link counts as up until a script says otherwise. */
static int use_ifaces(struct pool *pool, const struct public_address *listed)
{
	for (uint32_t i = 0; i < listed->iface_count; i++) {
		struct iface *iface = pool_find_iface(pool, listed->ifaces[i].text);

		if (iface == NULL) {
			iface = talloc(pool, struct iface);
			if (iface == NULL) {
				leave_ifaces(pool, listed->ifaces, i);
				return ENOMEM;
			}
			*iface = (struct iface){ .name = listed->ifaces[i], .link_up = true };
			list_append(&pool->ifaces, &iface->link);
		}
		iface->users++;
	}
	return 0;
}

/* The new entry counts as deleted, and lists no interface. */
static struct public_ip *insert(struct pool *pool, const union address *address)
{
	size_t at = position_of(pool, address);
	struct public_ip *ip;

	if (pool->count == talloc_array_length(pool->ips)) {
		struct public_ip **ips =
			talloc_realloc(pool, pool->ips, struct public_ip *, 2 * pool->count + 8);

		if (ips == NULL) {
			return NULL;
		}
		pool->ips = ips;
	}
	ip = talloc(pool, struct public_ip);
	if (ip == NULL) {
		return NULL;
	}
	*ip = (struct public_ip){
		.listed.address = *address,
		.deleted = true,
		.holder = NO_NODE,
		.host = NO_NODE,
		.logged_host = NO_NODE,
	};
	for (size_t i = pool->count++; i > at; i--) {
		pool->ips[i] = pool->ips[i - 1];
	}
	pool->ips[at] = ip;
	return ip;
}

int pool_put(struct pool *pool, const struct public_address *listed)
{
	struct public_ip *ip = pool_find(pool, &listed->address);

	if (ip == NULL && pool->count == MAX_PUBLIC_ADDRESSES) {
		return ENOSPC;
	}
	if ((ip == NULL && (ip = insert(pool, &listed->address)) == NULL) ||
	    use_ifaces(pool, listed) != 0) {
		return ENOMEM;
	}
	leave_ifaces(pool, ip->listed.ifaces, ip->listed.iface_count);
	ip->listed = *listed;
	ip->deleted = false;
	return 0;
}

bool pool_sweep(struct pool *pool)
{
	size_t before = pool->count;

	pool->count = 0;
	for (size_t i = 0; i < before; i++) {
		struct public_ip *ip = pool->ips[i];

		if (ip->deleted && ip->state == IP_FREE) {
			leave_ifaces(pool, ip->listed.ifaces, ip->listed.iface_count);
			talloc_free(ip);
		} else {
			pool->ips[pool->count++] = ip;
		}
	}
	return pool->count < before;
}

struct iface *pool_choose_iface(const struct pool *pool, const struct public_ip *ip)
{
	struct iface *best = NULL;

	for (uint32_t i = 0; i < ip->listed.iface_count; i++) {
		struct iface *iface = pool_find_iface(pool, ip->listed.ifaces[i].text);

		if (iface->link_up && (best == NULL || iface->hosted < best->hosted)) {
			best = iface;
		}
	}
	return best;
}

bool pool_is_well_placed(const struct public_ip *ip)
{
	for (uint32_t i = 0; ip->iface != NULL && i < ip->listed.iface_count; i++) {
		if (strcmp(ip->listed.ifaces[i].text, ip->iface->name.text) == 0) {
			return ip->iface->link_up;
		}
	}
	return false;
}

void pool_place(struct public_ip *ip, struct iface *iface)
{
	if (iface != NULL) {
		iface->hosted++;
		iface->users++;
	}
	if (ip->iface != NULL) {
		ip->iface->hosted--;
		leave_iface(ip->iface);
	}
	ip->iface = iface;
}
