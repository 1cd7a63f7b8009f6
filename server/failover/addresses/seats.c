#include "server/failover/addresses/seats.h"

#include <errno.h>
#include <stdlib.h>

static bool change(struct nodeset *set, uint32_t pnn, bool member)
{
	bool was = nodeset_has(*set, pnn);

	nodeset_put(set, pnn, member);
	return was != member;
}

/* `item` is NULL if the node does not list the address. */
static unsigned take_word(struct seat *seat, uint32_t pnn, const struct item *item)
{
	uint32_t flags = item != NULL ? item->flags : 0;
	bool terms = change(&seat->available, pnn, flags & ITEM_AVAILABLE);
	bool progress = change(&seat->hosted, pnn, flags & ITEM_HOSTED);

	progress |= change(&seat->held, pnn, flags & ITEM_HELD);
	nodeset_put(&seat->listed, pnn, item != NULL);
	nodeset_put(&seat->mine, pnn, flags & ITEM_MINE);
	nodeset_put(&seat->last_resort, pnn, flags & ITEM_LAST_RESORT);
	nodeset_put(&seat->failed, pnn, flags & ITEM_FAILED);
	return (terms ? SEATS_NEW_TERMS : 0) | (progress ? SEATS_PROGRESS : 0);
}

int seats_merge(TALLOC_CTX *mem_ctx, struct seats *seats, uint32_t pnn, const struct notice *offer,
		unsigned *news)
{
	struct seats merged = { talloc_array(mem_ctx, struct seat, seats->count + offer->count),
				0 };
	size_t old = 0, offered = 0;

	if (merged.all == NULL) {
		return ENOMEM;
	}
	*news = 0;
	while (old < seats->count || offered < offer->count) {
		struct seat *seat = &merged.all[merged.count];
		const struct item *item = &offer->items[offered];
		int order = old == seats->count ? 1 : -1;

		if (old < seats->count && offered < offer->count) {
			order = address_compare(&seats->all[old].address, &item->address);
		}
		*seat = order <= 0 ? seats->all[old++]
				   : (struct seat){ .address = item->address, .holder = NO_NODE };
		*news |= take_word(seat, pnn, order >= 0 ? item : NULL);
		offered += order >= 0;
		merged.count += !nodeset_is_empty(seat->listed);
	}
	talloc_free(seats->all);
	*seats = merged;
	return 0;
}

static int by_address(const void *address, const void *seat)
{
	return address_compare(address, &((const struct seat *)seat)->address);
}

struct seat *seats_find(const struct seats *seats, const union address *address)
{
	return bsearch(address, seats->all, seats->count, sizeof(struct seat), by_address);
}

void seats_inherit(struct seats *seats)
{
	for (size_t i = 0; i < seats->count; i++) {
		struct seat *seat = &seats->all[i];
		struct nodeset heirs = nodeset_and(seat->hosted, seat->mine);

		/* A move that the last epoch has planned is finished. */
		if (nodeset_is_empty(heirs)) {
			heirs = nodeset_is_empty(seat->mine) ? seat->hosted : seat->mine;
		}
		seat->holder = nodeset_first(heirs);
	}
}

static struct placement placement_of(const struct seat *seat)
{
	struct nodeset willing = nodeset_minus(seat->available, seat->last_resort);

	return (struct placement){
		.address = seat->address,
		.holder = seat->holder,
		.home = NO_NODE,
		.eligible = nodeset_is_empty(willing) ? seat->available : willing,
	};
}

int seats_allocate(struct seats *seats, const struct allocation_rules *rules,
		   const struct home_node *homes)
{
	struct placement *placements = talloc_array(NULL, struct placement, seats->count);
	int ret;

	if (placements == NULL) {
		return ENOMEM;
	}
	for (size_t i = 0; i < seats->count; i++) {
		placements[i] = placement_of(&seats->all[i]);
	}
	for (size_t i = 0; i < talloc_array_length(homes); i++) {
		const struct seat *seat = seats_find(seats, &homes[i].address);

		if (seat != NULL) {
			placements[seat - seats->all].home = homes[i].pnn;
		}
	}
	ret = allocate(placements, seats->count, rules);
	for (size_t i = 0; ret == 0 && i < seats->count; i++) {
		seats->all[i].holder = placements[i].holder;
	}
	talloc_free(placements);
	return ret;
}

bool seats_have_failure(const struct seats *seats)
{
	for (size_t i = 0; i < seats->count; i++) {
		if (seats->all[i].holder == NO_NODE && !nodeset_is_empty(seats->all[i].failed)) {
			return true;
		}
	}
	return false;
}
