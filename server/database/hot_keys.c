/*
 * The space-saving algorithm: a key that is not in the table takes the place, and the weight, of
 * the lightest. So no key that has more than its 32nd of all calls is missed.
 */
#include "server/database/hot_keys.h"

#include <nettle/base16.h>
#include <stdlib.h>

#define SLOTS 32
#define KEY_SHOWN 256
#define KEY_IN_LABEL 64

/* Under an even load the slots change hands all the time, and each key would be a new series. */
#define LEAST_MEASURED 10

struct slot {
	uint64_t weight;
	uint32_t count; /* Since the key took the slot. */
	uint32_t hash;
	uint32_t size;
	uint8_t key[KEY_SHOWN];
};

struct hot_keys {
	struct slot slots[SLOTS];
};

struct hot_keys *hot_keys_new(TALLOC_CTX *mem_ctx)
{
	return talloc_zero(mem_ctx, struct hot_keys);
}

void hot_keys_reset(struct hot_keys *hot)
{
	memset(hot, 0, sizeof(*hot));
}

void hot_keys_count(struct hot_keys *hot, struct bytes key)
{
	struct bytes shown = bytes_of(key.data, MIN(key.size, KEY_SHOWN));
	struct slot *slot = &hot->slots[0];
	uint32_t hash = record_hash(key);
	struct writer out;

	for (struct slot *each = hot->slots; each < hot->slots + SLOTS; each++) {
		if (each->hash == hash && bytes_equal(bytes_of(each->key, each->size), shown)) {
			each->weight++;
			each->count += each->count < UINT32_MAX;
			return;
		}
		slot = each->weight < slot->weight ? each : slot;
	}
	out = writer_of(slot->key, sizeof(slot->key));
	write_bytes(&out, shown.data, shown.size);
	slot->size = shown.size;
	slot->hash = hash;
	slot->weight++;
	slot->count = 1;
}

static int hottest_first(const void *a, const void *b)
{
	uint32_t first = ((const struct slot *)a)->count, second = ((const struct slot *)b)->count;

	return (first < second) - (first > second);
}

static struct hot_keys sort(const struct hot_keys *hot)
{
	struct hot_keys sorted = hot != NULL ? *hot : (struct hot_keys){ 0 };

	qsort(sorted.slots, SLOTS, sizeof(sorted.slots[0]), hottest_first);
	return sorted;
}

/* The hash tells apart the keys that begin alike. */
void hot_keys_measure(const struct hot_keys *hot, const char *db_name, struct metrics *m)
{
	const struct hot_keys sorted = sort(hot);

	for (uint32_t i = 0; i < CTDB_HOT_KEYS && sorted.slots[i].count >= LEAST_MEASURED; i++) {
		const struct slot *slot = &sorted.slots[i];
		char digits[2 * KEY_IN_LABEL + 1] = "";

		base16_encode_update(digits, MIN(slot->size, KEY_IN_LABEL), slot->key);
		metrics_label(m, "database", "%s", db_name);
		if (slot->size <= KEY_IN_LABEL) {
			metrics_label(m, "key", "%s", digits);
		} else {
			metrics_label(m, "key", "%s...%08x", digits, slot->hash);
		}
		metrics_value(m, slot->count);
	}
}

struct bytes hot_keys_encode(TALLOC_CTX *mem_ctx, const struct hot_keys *hot,
			     struct ctdb_db_statistics counters)
{
	struct writer out =
		payload_writer(mem_ctx, sizeof(counters) + (size_t)CTDB_HOT_KEYS * KEY_SHOWN);
	const struct hot_keys sorted = sort(hot);

	for (uint32_t i = 0; i < CTDB_HOT_KEYS && sorted.slots[i].count > 0; i++) {
		counters.hot_keys[i].count = sorted.slots[i].count;
		counters.hot_keys[i].key_size = sorted.slots[i].size;
		counters.hot_key_count++;
	}
	if (out.data != NULL) {
		write_bytes(&out, &counters, sizeof(counters));
		for (uint32_t i = 0; i < counters.hot_key_count; i++) {
			write_bytes(&out, sorted.slots[i].key, sorted.slots[i].size);
		}
	}
	return writer_bytes(&out);
}
