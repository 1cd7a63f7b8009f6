#include "server/failover/tickles/private.h"

struct tickle_owner {
	struct list tickles;
};

static uint64_t hash_host(uint64_t hash, const union address *address)
{
	uint64_t words[2] = { address->v4.sin_addr.s_addr };

	if (address->any.sa_family == AF_INET6) {
		memcpy(words, &address->v6.sin6_addr, sizeof(words));
	}
	return hash_u64(hash_u64(hash_u64(hash + address->any.sa_family) ^ words[0]) ^ words[1]);
}

/* With a random seed, 64 bits are enough to tell all addresses and connections apart. */
static uint64_t key_of(const struct tickles *tickles, const struct ctdb_connection *connection)
{
	uint32_t ports = (uint32_t)address_port(&connection->client) << 16 |
			 address_port(&connection->server);

	return hash_host(hash_host(tickles->seed, &connection->server), &connection->client) ^
	       ports;
}

struct tickle *tickle_find(const struct tickles *tickles, const struct ctdb_connection *connection)
{
	return map_object(map_find(tickles->by_connection, key_of(tickles, connection)),
			  struct tickle, entry);
}

void tickle_set_owner(struct tickle *tickle, struct tickle_owner *owner)
{
	list_remove(&tickle->owner_link);
	tickle->owner = owner;
	if (owner != NULL) {
		list_append(&owner->tickles, &tickle->owner_link);
	}
}

struct tickle *tickle_owner_first(const struct tickle_owner *owner)
{
	return owner == NULL || list_is_empty(&owner->tickles)
		       ? NULL
		       : list_entry(owner->tickles.next, struct tickle, owner_link);
}

static int owner_destructor(struct tickle_owner *owner)
{
	while (!list_is_empty(&owner->tickles)) {
		tickle_set_owner(tickle_owner_first(owner), NULL);
	}
	return 0;
}

struct tickle_owner *tickle_owner_new(TALLOC_CTX *mem_ctx)
{
	struct tickle_owner *owner = talloc(mem_ctx, struct tickle_owner);

	if (owner != NULL) {
		list_init(&owner->tickles);
		talloc_set_destructor(owner, owner_destructor);
	}
	return owner;
}

static int tickle_destructor(struct tickle *tickle)
{
	list_remove(&tickle->link);
	list_remove(&tickle->owner_link);
	map_remove(&tickle->entry);
	tickle->roll->count--;
	tickle->roll->tickles->count--;
	return 0;
}

static int refuse(struct roll *roll, struct error *error)
{
	error_format(error, "a node keeps %d connections to one address, and %d in all",
		     MAX_TICKLES_PER_ADDRESS, MAX_TICKLES);
	if (log_limit_allows(&roll->tickles->complaints)) {
		log_warning("A client of %s will not be tickled: %s",
			    address_host(&roll->address).text, error->text);
	}
	return ENOSPC;
}

int roll_put(struct roll *roll, const struct ctdb_connection *connection, struct tickle **tickle,
	     struct error *error)
{
	struct tickles *tickles = roll->tickles;
	struct tickle *made;

	*tickle = tickle_find(tickles, connection);
	if (*tickle != NULL) {
		return 0;
	}
	if (roll->count >= MAX_TICKLES_PER_ADDRESS || tickles->count >= MAX_TICKLES) {
		return refuse(roll, error);
	}
	made = talloc(roll, struct tickle);
	if (made == NULL) {
		return error_no_memory(error);
	}
	*made = (struct tickle){ .connection = *connection, .roll = roll };
	list_append(&roll->connections, &made->link);
	map_insert(tickles->by_connection, &made->entry, key_of(tickles, connection));
	roll->count++;
	tickles->count++;
	talloc_set_destructor(made, tickle_destructor);
	roll->knowledge = MAX(roll->knowledge, KNOWS_SOME);
	*tickle = made;
	return 0;
}

struct ctdb_tickle_list *roll_copy(TALLOC_CTX *mem_ctx, const struct roll *roll)
{
	struct ctdb_tickle_list *copy = tickle_list_new(mem_ctx, &roll->address, roll->count);

	if (copy == NULL) {
		return NULL;
	}
	list_for_each(link, &roll->connections) {
		copy->connections[copy->count++] = tickle_of(link)->connection;
	}
	return copy;
}

struct roll *roll_find(const struct tickles *tickles, const union address *address)
{
	return map_object(map_find(tickles->by_address, hash_host(tickles->seed, address)),
			  struct roll, entry);
}

enum ip_state roll_state(const struct roll *roll)
{
	const struct public_ip *ip = pool_find(roll->tickles->node.pool, &roll->address);

	return ip != NULL ? ip->state : IP_FREE;
}

static int roll_destructor(struct roll *roll)
{
	list_remove(&roll->link);
	map_remove(&roll->entry);
	return 0;
}

struct roll *roll_new(struct tickles *tickles, const union address *address)
{
	struct roll *roll = talloc(tickles, struct roll);

	if (roll != NULL) {
		*roll = (struct roll){ .tickles = tickles, .address = *address };
		list_init(&roll->connections);
		list_append(&tickles->rolls, &roll->link);
		map_insert(tickles->by_address, &roll->entry, hash_host(tickles->seed, address));
		talloc_set_destructor(roll, roll_destructor);
	}
	return roll;
}
