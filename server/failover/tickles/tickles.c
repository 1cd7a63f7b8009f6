/* What the rest of the daemon asks of the lists. */
#include "server/failover/tickles/private.h"

#include "common/random.h"

struct tickles *tickles_new(TALLOC_CTX *mem_ctx, const struct tickles_settings *settings)
{
	struct tickles *tickles = talloc(mem_ctx, struct tickles);

	if (tickles == NULL) {
		return NULL;
	}
	*tickles = (struct tickles){ .node = *settings, .seed = random_id() };
	list_init(&tickles->rolls);
	tickles->by_address = map_new(tickles);
	tickles->by_connection = map_new(tickles);
	if (tickles->by_address == NULL || tickles->by_connection == NULL ||
	    announce_start(tickles) != 0 || spread_start(tickles) != 0) {
		talloc_free(tickles);
		return NULL;
	}
	tickles_review(tickles);
	return tickles;
}

void tickles_review(struct tickles *tickles)
{
	const struct pool *pool = tickles->node.pool;

	list_for_each(link, &tickles->rolls) {
		if (pool_find(pool, &roll_of(link)->address) == NULL) {
			talloc_free(roll_of(link));
		}
	}
	for (size_t i = 0; i < pool_count(pool); i++) {
		const union address *address = &pool_at(pool, i)->listed.address;
		struct roll *roll;

		if (roll_find(tickles, address) == NULL &&
		    (roll = roll_new(tickles, address)) != NULL) {
			spread_question(roll);
		}
	}
}

static int not_listed(const union address *address, struct error *error)
{
	return error_set(error, ENOENT, "%s is not a public address of this node",
			 address_host(address).text);
}

/* Stale ones are left out, so that a script adds a new connection that has the same ports. */
int tickles_get(struct tickles *tickles, TALLOC_CTX *mem_ctx, const union address *server,
		struct ctdb_tickle_list **list, struct error *error)
{
	const struct roll *roll = roll_find(tickles, server);
	uint16_t port = address_port(server);
	struct ctdb_tickle_list *found;

	if (roll == NULL) {
		return not_listed(server, error);
	}
	found = tickle_list_new(mem_ctx, server, roll->count);
	if (found == NULL) {
		return error_no_memory(error);
	}
	list_for_each(link, &roll->connections) {
		const struct tickle *tickle = tickle_of(link);

		if (!tickle_is_stale(tickle) &&
		    (port == 0 || port == address_port(&tickle->connection.server))) {
			found->connections[found->count++] = tickle->connection;
		}
	}
	*list = found;
	return 0;
}

int tickles_add(struct tickles *tickles, const struct ctdb_connection *connection,
		struct tickle_owner *owner, struct error *error)
{
	struct roll *roll = roll_find(tickles, &connection->server);
	struct tickle *tickle;
	int ret;

	if (roll == NULL) {
		return not_listed(&connection->server, error);
	}
	if (owner != NULL && roll_state(roll) == IP_FREE) {
		return error_set(error, EADDRNOTAVAIL, "this node does not host %s",
				 address_host(&roll->address).text);
	}
	ret = connection_check(connection, error);
	if (ret != 0 || (ret = roll_put(roll, connection, &tickle, error)) != 0) {
		return ret;
	}
	if (owner != NULL) {
		tickle_set_owner(tickle, owner);
	}
	tickle->renewed = true;
	spread_addition(tickle);
	return 0;
}

static void forget(struct tickle *tickle)
{
	spread_removal(tickle);
	talloc_free(tickle);
}

void tickles_remove(struct tickles *tickles, const struct ctdb_connection *connection)
{
	struct tickle *tickle = tickle_find(tickles, connection);

	if (tickle != NULL) {
		forget(tickle);
	}
}

static struct tickle *find_owned(const struct tickles *tickles, const struct tickle_owner *owner,
				 const struct ctdb_connection *connection)
{
	struct tickle *tickle = tickle_find(tickles, connection);

	return tickle != NULL && owner != NULL && tickle->owner == owner ? tickle : NULL;
}

void tickles_pass(struct tickles *tickles, const struct tickle_owner *owner,
		  const struct ctdb_connection *connection)
{
	struct tickle *tickle = find_owned(tickles, owner, connection);

	if (tickle != NULL) {
		tickle_set_owner(tickle, NULL);
	}
}

/* If the address has gone or is going, the client may still wait for the next holder's tickle. */
static void close_one(struct tickles *tickles, struct tickle *tickle)
{
	if (roll_state(tickle->roll) == IP_HOSTED && members_serves(tickles->node.members)) {
		forget(tickle);
	} else {
		tickle_set_owner(tickle, NULL);
	}
}

void tickles_close(struct tickles *tickles, const struct tickle_owner *owner,
		   const struct ctdb_connection *connection)
{
	struct tickle *tickle = find_owned(tickles, owner, connection);

	if (tickle != NULL) {
		close_one(tickles, tickle);
	}
}

void tickles_close_all(struct tickles *tickles, struct tickle_owner *owner)
{
	struct tickle *tickle;

	while ((tickle = tickle_owner_first(owner)) != NULL) {
		close_one(tickles, tickle);
	}
}
