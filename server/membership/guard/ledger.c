#include "server/membership/guard/ledger.h"

#include <assert.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/public_addresses.h"
#include "common/util.h"

/* A claim never moves, and its address is written only while the slot is vacant. */
struct slot {
	atomic_uint changes; /* Odd while it holds a claim. */
	union address address;
};

struct shared {
	atomic_ullong withdrawals;
	atomic_int script, last_script;
	atomic_uint slots_used; /* Those behind have never held a claim. */
	struct slot slots[MAX_PUBLIC_ADDRESSES];
};

struct ledger {
	struct shared *shared;

	/* The daemon's index of the used slots: the claims in their order, then the vacant ones. */
	size_t claim_count;
	uint16_t order[];
};

static_assert(MAX_PUBLIC_ADDRESSES <= UINT16_MAX, "the index holds the number of any slot");
static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "a lock would not be shared with the other process");

int ledger_create(void)
{
	int fd = memfd_create("ctdbd-ledger", MFD_CLOEXEC);

	if (fd >= 0 && ftruncate(fd, sizeof(struct shared)) != 0) {
		close(fd);
		return -1;
	}
	return fd;
}

static int ledger_destructor(struct ledger *ledger)
{
	munmap(ledger->shared, sizeof(*ledger->shared));
	return 0;
}

struct ledger *ledger_open(TALLOC_CTX *mem_ctx, int fd)
{
	struct ledger *ledger =
		talloc_size(mem_ctx, sizeof(*ledger) + MAX_PUBLIC_ADDRESSES * sizeof(uint16_t));

	if (ledger == NULL) {
		return NULL;
	}
	ledger->claim_count = 0;
	ledger->shared =
		mmap(NULL, sizeof(*ledger->shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ledger->shared == MAP_FAILED) {
		talloc_free(ledger);
		return NULL;
	}
	talloc_set_destructor(ledger, ledger_destructor);
	return ledger;
}

static const union address *claim_at(const struct ledger *ledger, size_t place)
{
	return &ledger->shared->slots[ledger->order[place]].address;
}

/* Where the address is in the index, or belongs. */
static size_t place_of(const struct ledger *ledger, const union address *address)
{
	size_t low = 0, high = ledger->claim_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (address_compare(claim_at(ledger, middle), address) < 0) {
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return low;
}

static void insert(struct ledger *ledger, size_t place, const union address *address)
{
	struct shared *shared = ledger->shared;
	uint16_t *order = ledger->order;
	size_t count = ledger->claim_count++;
	uint16_t slot;

	assert(count < MAX_PUBLIC_ADDRESSES);
	slot = count < shared->slots_used ? order[count] : shared->slots_used++;
	memmove(&order[place + 1], &order[place], (count - place) * sizeof(*order));
	order[place] = slot;
	atomic_thread_fence(memory_order_release);
	shared->slots[slot].address = *address;
	shared->slots[slot].changes++;
}

static void erase(struct ledger *ledger, size_t place)
{
	uint16_t *order = ledger->order;
	size_t count = --ledger->claim_count;
	uint16_t slot = order[place];

	ledger->shared->slots[slot].changes++;
	memmove(&order[place], &order[place + 1], (count - place) * sizeof(*order));
	order[count] = slot;
}

void ledger_claim(struct ledger *ledger, const union address *address, bool claimed)
{
	size_t place = place_of(ledger, address);
	bool known =
		place < ledger->claim_count && address_same_host(claim_at(ledger, place), address);

	if (claimed && !known) {
		insert(ledger, place, address);
	} else if (!claimed && known) {
		erase(ledger, place);
	}
}

/* If the slot changes meanwhile, its old address is gone and no script has added the new one. */
static bool read_slot(const struct slot *slot, union address *address)
{
	unsigned changes = slot->changes;

	*address = slot->address;
	atomic_thread_fence(memory_order_acquire);
	return changes % 2 == 1 && changes == slot->changes;
}

union address *ledger_claims(TALLOC_CTX *mem_ctx, const struct ledger *ledger, size_t *count)
{
	unsigned used = ledger->shared->slots_used;
	union address *claims = talloc_array(mem_ctx, union address, used);

	if (claims == NULL) {
		return NULL;
	}
	*count = 0;
	for (unsigned i = 0; i < used; i++) {
		*count += read_slot(&ledger->shared->slots[i], &claims[*count]);
	}
	address_sort(claims, *count);
	return claims;
}

pid_t ledger_script(const struct ledger *ledger)
{
	return ledger->shared->script;
}

pid_t ledger_last_script(const struct ledger *ledger)
{
	return ledger->shared->last_script;
}

/* In this order, whoever reads the running script and then the last one misses neither. */
void ledger_set_script(struct ledger *ledger, pid_t group)
{
	if (ledger_script(ledger) != 0) {
		ledger->shared->last_script = ledger_script(ledger);
	}
	ledger->shared->script = group;
}

uint64_t ledger_withdrawals(const struct ledger *ledger)
{
	return ledger->shared->withdrawals;
}

void ledger_count_withdrawal(struct ledger *ledger)
{
	ledger->shared->withdrawals++;
}
