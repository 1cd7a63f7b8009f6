/*
 * Each change goes to all nodes at once. The holder's list is the true one: it replaces that of a
 * node which joins or has fallen behind. An address may have no holder just when its list is
 * needed, so a node that knows nothing yet asks all, and adds up what they offer. Other nodes do
 * not ask, because one that has been away would offer connections that are long gone.
 */
#include "server/failover/tickles/private.h"

/* How many changes may follow into a full lane, before it is cheaper to send whole lists later. */
#define MAX_OVERDRAFT 16384

enum kind {
	KIND_ADD,
	KIND_REMOVE,
	KIND_WHOLE,
	KIND_ASK,
	KIND_OFFER,
	KINDS
};

/* A packet is this, and then the connections. From `address` on it is a struct ctdb_tickle_list. */
struct head {
	uint32_t length;
	uint32_t kind;
	union address address;
	uint32_t count;
};

static void send_packet(const struct roll *roll, uint32_t pnn, enum kind kind,
			const struct ctdb_connection *connections, uint32_t count)
{
	size_t size = count * sizeof(*connections);
	const struct head head = { sizeof(head) + size, kind, roll->address, count };
	const struct iovec iov[] = { iov_of(&head, sizeof(head)), iov_of(connections, size) };

	if (!links_send(roll->tickles->node.links, pnn, LANE_TICKLES, iov, count > 0 ? 2 : 1)) {
		nodeset_put(&roll->tickles->full, pnn, true);
	}
}

static void spread_change(const struct tickle *tickle, enum kind kind)
{
	struct tickles *tickles = tickle->roll->tickles;

	nodeset_for_each(pnn, tickles->peers) {
		if (tickles->overdrafts[pnn] < MAX_OVERDRAFT) {
			tickles->overdrafts[pnn] += nodeset_has(tickles->full, pnn);
			send_packet(tickle->roll, pnn, kind, &tickle->connection, 1);
		} else {
			nodeset_put(&tickle->roll->owed, pnn, true);
		}
	}
}

void spread_addition(const struct tickle *tickle)
{
	spread_change(tickle, KIND_ADD);
}

void spread_removal(const struct tickle *tickle)
{
	spread_change(tickle, KIND_REMOVE);
}

/* Sends the roll to those that it is owed to, and that have room for it. */
static void pay(struct roll *roll)
{
	const struct tickles *tickles = roll->tickles;
	struct nodeset ready =
		nodeset_and(roll->owed, nodeset_minus(tickles->peers, tickles->full));
	struct ctdb_tickle_list *copy = nodeset_is_empty(ready) ? NULL : roll_copy(NULL, roll);

	if (copy == NULL) {
		return;
	}
	nodeset_for_each(pnn, ready) {
		send_packet(roll, pnn, roll_state(roll) == IP_HOSTED ? KIND_WHOLE : KIND_OFFER,
			    copy->connections, copy->count);
	}
	roll->owed = nodeset_minus(roll->owed, ready);
	talloc_free(copy);
}

void spread_roll(struct roll *roll)
{
	roll->owed = nodeset_or(roll->owed, roll->tickles->peers);
	pay(roll);
}

static void ask(const struct roll *roll, struct nodeset nodes)
{
	nodeset_for_each(pnn, nodes) {
		send_packet(roll, pnn, KIND_ASK, NULL, 0);
	}
}

void spread_question(struct roll *roll)
{
	ask(roll, roll->tickles->peers);
}

static void take_all(struct roll *roll, const struct ctdb_tickle_list *list)
{
	struct tickle *tickle;
	struct error error;

	for (uint32_t i = 0; i < list->count; i++) {
		if (address_same_host(&list->connections[i].server, &roll->address)) {
			roll_put(roll, &list->connections[i], &tickle, &error);
		}
	}
}

static void take_whole(struct roll *roll, const struct ctdb_tickle_list *list)
{
	enum ip_state state = roll_state(roll);

	/* If the address has come here meanwhile, the list lacks the connections made since. */
	if (state != IP_TAKING && state != IP_HOSTED) {
		list_for_each(link, &roll->connections) {
			talloc_free(tickle_of(link));
		}
	}
	take_all(roll, list);
	roll->knowledge = KNOWS_ALL;
}

static void take(struct roll *roll, uint32_t pnn, enum kind kind,
		 const struct ctdb_tickle_list *list)
{
	if (kind == KIND_ADD || (kind == KIND_OFFER && roll->knowledge != KNOWS_ALL)) {
		take_all(roll, list);
	} else if (kind == KIND_WHOLE) {
		take_whole(roll, list);
	} else if (kind == KIND_REMOVE) {
		for (uint32_t i = 0; i < list->count; i++) {
			talloc_free(tickle_find(roll->tickles, &list->connections[i]));
		}
	} else if (kind == KIND_ASK && (roll->count > 0 || roll_state(roll) == IP_HOSTED)) {
		nodeset_put(&roll->owed, pnn, true);
		pay(roll);
	}
}

static int on_packet(void *arg, uint32_t pnn, struct bytes packet, struct error *error)
{
	struct reader in = reader_of(packet);
	struct ctdb_tickle_list *list;
	struct roll *roll;
	uint32_t kind;
	int ret;

	read_u32(&in);
	kind = read_u32(&in);
	if (kind >= KINDS) {
		return 0; /* Of a later release. */
	}
	ret = tickle_list_decode(NULL, in.rest, &list);
	if (ret != 0) {
		return ret == ENOMEM ? error_no_memory(error)
				     : error_set(error, EPROTO, "it sends a malformed tickle list");
	}
	roll = roll_find(arg, &list->address);
	if (roll != NULL) {
		take(roll, pnn, kind, list);
	}
	talloc_free(list);
	return 0;
}

static void note_room(struct tickles *tickles, uint32_t pnn)
{
	nodeset_put(&tickles->full, pnn, false);
	tickles->overdrafts[pnn] = 0;
}

static void on_room(void *arg, uint32_t pnn, enum lane lane)
{
	struct tickles *tickles = arg;

	if (lane == LANE_TICKLES) {
		note_room(tickles, pnn);
		list_for_each(link, &tickles->rolls) {
			pay(roll_of(link));
		}
	}
}

/* What was under way is lost, so the node is greeted again in the view that follows. */
static void on_link_changed(void *arg, uint32_t pnn, UNUSED bool up)
{
	struct tickles *tickles = arg;

	nodeset_put(&tickles->peers, pnn, false);
	note_room(tickles, pnn);
}

static void greet(struct roll *roll, struct nodeset newcomers)
{
	if (roll_state(roll) == IP_HOSTED) {
		roll->owed = nodeset_or(roll->owed, newcomers);
	} else if (roll->knowledge == KNOWS_NOTHING) {
		ask(roll, newcomers);
	}
	pay(roll);
}

/* Until a node that has restarted is in a new view, its flags may be those of another release. */
static void on_members_changed(void *arg, bool new_view)
{
	struct tickles *tickles = arg;
	struct nodeset known = tickles->peers;

	if (!new_view) {
		return;
	}
	tickles->peers = nodeset_without(members_flagged(tickles->node.members, STATUS_FAILOVER),
					 links_self(tickles->node.links));
	list_for_each(link, &tickles->rolls) {
		greet(roll_of(link), nodeset_minus(tickles->peers, known));
	}
}

int spread_start(struct tickles *tickles)
{
	static const struct links_handlers handlers = {
		.changed = on_link_changed,
		.packet = { [LANE_TICKLES] = on_packet },
		.room = on_room,
	};
	int ret = links_watch(tickles->node.links, tickles, &handlers, tickles);

	return ret != 0
		       ? ret
		       : members_watch(tickles->node.members, tickles, on_members_changed, tickles);
}
