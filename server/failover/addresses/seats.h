/* The coordinator's table: each address that some node lists, and what the nodes say of it. */
#pragma once

#include "common/public_addresses.h"
#include "server/failover/addresses/allocate.h"
#include "server/failover/addresses/notice.h"

struct seat {
	union address address;
	uint32_t holder; /* By the plan. */
	struct nodeset listed, hosted, held, mine, available, last_resort, failed;
};

struct seats {
	struct seat *all; /* In the order of address_compare(). */
	size_t count;
};

enum seats_news {
	SEATS_NEW_TERMS = 1 << 0, /* The allocation might come out differently. */
	SEATS_PROGRESS = 1 << 1,  /* An address has been released or taken. */
};

/* Replaces what that node has said before, and sets `news`. Returns 0 or ENOMEM. */
int seats_merge(TALLOC_CTX *mem_ctx, struct seats *seats, uint32_t pnn, const struct notice *offer,
		unsigned *news);

struct seat *seats_find(const struct seats *seats, const union address *address);

/* For a new coordinator: takes the holders from what the nodes remember. */
void seats_inherit(struct seats *seats);

/* `homes` is a talloc array. Returns 0 or ENOMEM. */
int seats_allocate(struct seats *seats, const struct allocation_rules *rules,
		   const struct home_node *homes);

/* Whether an address has no holder because `takeip` has failed. */
bool seats_have_failure(const struct seats *seats);
