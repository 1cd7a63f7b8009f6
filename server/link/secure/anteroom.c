#include "server/link/secure/anteroom.h"

struct tally {
	unsigned count;
	struct visitor *first_to_go;
};

static void tally_add(struct tally *tally, struct visitor *visitor)
{
	if (tally->count++ == 0 || (tally->first_to_go->has_key && !visitor->has_key)) {
		tally->first_to_go = visitor;
	}
}

struct visitor *anteroom_enter(struct list *anteroom, struct visitor *newcomer)
{
	struct tally all = { 0 }, neighbours = { 0 };

	list_for_each(link, anteroom) {
		struct visitor *visitor = list_entry(link, struct visitor, link);

		tally_add(&all, visitor);
		if (address_same_host(visitor->peer, newcomer->peer)) {
			tally_add(&neighbours, visitor);
		}
	}
	list_append(anteroom, &newcomer->link);
	if (neighbours.count >= ANTEROOM_SEATS_PER_HOST) {
		return neighbours.first_to_go;
	}
	return all.count >= ANTEROOM_SEATS ? all.first_to_go : NULL;
}
