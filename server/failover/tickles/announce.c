/*
 * The rounds of ARP, advertisements and tickles. Rounds that are due stand in one queue, and are
 * sent a few packets at a time.
 */
#include "server/failover/tickles/private.h"

#include <stdio.h>

#define ROUNDS 3

/* Linux may ignore a second change of a neighbour within a second. */
#define ROUND_PAUSE_MS 1100

#define LEASE_PAUSE_MS 50
#define PACKETS_PER_TURN 128

/* Beyond this, tickles_advertise() sends only its first round. */
#define MAX_ANNOUNCEMENTS ((size_t)2 * MAX_PUBLIC_ADDRESSES)

struct announcement {
	struct tickles *tickles;
	struct roll *roll; /* NULL if it is for the neighbours alone. */
	union address address;
	struct iface_name iface;

	unsigned rounds_left;
	struct timer *pause;
	struct list link;
	struct ctdb_tickle_list *unsent; /* While a round is under way. */
	bool has_failed;
};

bool tickle_is_stale(const struct tickle *tickle)
{
	return tickle->roll->announcement != NULL && !tickle->renewed && tickle->owner == NULL;
}

static void complain(struct announcement *announcement, const struct error *error)
{
	if (!announcement->has_failed && log_limit_allows(&announcement->tickles->complaints)) {
		log_warning("Clients may be slow to find %s here: %s",
			    address_host(&announcement->address).text, error->text);
	}
	announcement->has_failed = true;
}

static void end_round(struct announcement *announcement)
{
	struct roll *roll = announcement->roll;

	list_remove(&announcement->link);
	TALLOC_FREE(announcement->unsent);
	if (--announcement->rounds_left > 0) {
		timer_start(announcement->pause, ROUND_PAUSE_MS);
		return;
	}
	if (roll != NULL) {
		list_for_each(link, &roll->connections) {
			if (tickle_is_stale(tickle_of(link))) {
				talloc_free(tickle_of(link));
			}
		}
		spread_roll(roll);
	}
	talloc_free(announcement);
}

static void send_next(struct announcement *announcement)
{
	struct raw_sockets *sockets = announcement->tickles->sockets;
	struct ctdb_tickle_list *unsent = announcement->unsent;
	struct error error;
	int ret;

	if (unsent != NULL) {
		ret = raw_send_tickle(sockets, &unsent->connections[--unsent->count], &error);
	} else {
		ret = raw_announce(sockets, &announcement->address, announcement->iface.text,
				   &error);
		if (announcement->roll != NULL) {
			unsent = announcement->unsent = roll_copy(announcement, announcement->roll);
		}
	}
	if (ret != 0) {
		complain(announcement, &error);
	}
	if (unsent == NULL || unsent->count == 0) {
		end_round(announcement);
	}
}

/* A late round must not draw clients away from the next holder. Scripts advertise in `takeip`. */
static void take_turn(struct announcement *announcement)
{
	const struct tickles_settings *node = &announcement->tickles->node;
	const struct public_ip *ip = pool_find(node->pool, &announcement->address);

	if (ip != NULL && ip->state != IP_HOSTED &&
	    (announcement->roll != NULL || ip->state != IP_TAKING)) {
		talloc_free(announcement);
	} else if (ip != NULL && !members_serves(node->members)) {
		list_remove(&announcement->link);
		timer_start(announcement->pause, LEASE_PAUSE_MS);
	} else {
		send_next(announcement);
	}
}

static void on_sender(void *arg)
{
	struct tickles *tickles = arg;

	for (int i = 0; i < PACKETS_PER_TURN && !list_is_empty(&tickles->due); i++) {
		take_turn(list_entry(tickles->due.next, struct announcement, link));
	}
	if (!list_is_empty(&tickles->due)) {
		timer_start(tickles->sender, 0);
	}
}

/* After a hang, the sender's timer thus comes later than the one that finds the lease gone. */
static void on_due(void *arg)
{
	struct announcement *announcement = arg;

	list_append(&announcement->tickles->due, &announcement->link);
	timer_start(announcement->tickles->sender, 0);
}

static int announcement_destructor(struct announcement *announcement)
{
	list_remove(&announcement->link);
	announcement->tickles->announcement_count--;
	if (announcement->roll != NULL) {
		announcement->roll->announcement = NULL;
	}
	return 0;
}

static struct announcement *announcement_new(TALLOC_CTX *mem_ctx, struct tickles *tickles,
					     const union address *address, unsigned rounds)
{
	struct announcement *made = talloc(mem_ctx, struct announcement);

	if (made == NULL) {
		return NULL;
	}
	*made = (struct announcement){ tickles, .address = *address, .rounds_left = rounds };
	tickles->announcement_count++;
	talloc_set_destructor(made, announcement_destructor);
	made->pause = timer_new(made, tickles->node.timers, on_due, made);
	if (made->pause == NULL) {
		TALLOC_FREE(made);
	}
	return made;
}

void tickles_announce(struct tickles *tickles, const struct public_ip *ip)
{
	struct roll *roll = roll_find(tickles, &ip->listed.address);

	if (roll != NULL) {
		talloc_free(roll->announcement);
		roll->announcement = announcement_new(roll, tickles, &roll->address, ROUNDS);
	}
	if (roll == NULL || roll->announcement == NULL) {
		log_error("Cannot announce %s: out of memory",
			  address_host(&ip->listed.address).text);
		return;
	}
	list_for_each(link, &roll->connections) {
		tickle_of(link)->renewed = false;
	}
	roll->announcement->roll = roll;
	roll->announcement->iface = ip->iface->name;
	on_due(roll->announcement);
}

int tickles_advertise(struct tickles *tickles, const union address *address, const char *iface,
		      struct error *error)
{
	TALLOC_CTX *roll = roll_find(tickles, address); /* The rounds end if it is deleted. */
	struct announcement *announcement;
	int ret = raw_announce(tickles->sockets, address, iface, error);

	if (ret != 0 || tickles->announcement_count >= MAX_ANNOUNCEMENTS) {
		return ret;
	}
	announcement =
		announcement_new(roll != NULL ? roll : tickles, tickles, address, ROUNDS - 1);
	if (announcement == NULL) {
		return error_no_memory(error);
	}
	snprintf(announcement->iface.text, sizeof(announcement->iface.text), "%s", iface);
	timer_start(announcement->pause, ROUND_PAUSE_MS);
	return 0;
}

int announce_start(struct tickles *tickles)
{
	list_init(&tickles->due);
	tickles->sockets = raw_sockets_new(tickles);
	tickles->sender = timer_new(tickles, tickles->node.timers, on_sender, tickles);
	return tickles->sockets != NULL && tickles->sender != NULL ? 0 : ENOMEM;
}
