/* Open addressing, in many shards so that none takes long to grow. */
#include "server/database/records/directory.h"

#define SHARDS 64
#define SMALLEST 8

struct shard {
	struct entry *entries;
	uint32_t capacity; /* 0 or a power of two, of which at most 4/5 are used. */
	uint32_t count;
};

struct directory {
	struct shard shards[SHARDS];
};

struct directory *directory_new(TALLOC_CTX *mem_ctx)
{
	return talloc_zero(mem_ctx, struct directory);
}

static size_t shard_index(struct digest key)
{
	return (key.words[0] >> 32) % SHARDS;
}

static uint32_t best_place(const struct shard *shard, struct digest key)
{
	return key.words[0] & (shard->capacity - 1);
}

/* The key's entry, or the free one where it belongs. */
static struct entry *probe(const struct shard *shard, struct digest key)
{
	uint32_t place = best_place(shard, key);

	while (shard->entries[place].state != ENTRY_FREE &&
	       !digest_equal(shard->entries[place].key, key)) {
		place = (place + 1) & (shard->capacity - 1);
	}
	return &shard->entries[place];
}

static bool resize(struct directory *directory, struct shard *shard, uint32_t capacity)
{
	struct shard next = {
		.entries = talloc_zero_array(directory, struct entry, capacity),
		.capacity = capacity,
		.count = shard->count,
	};

	if (next.entries == NULL) {
		return false;
	}
	for (uint32_t i = 0; i < shard->capacity; i++) {
		if (shard->entries[i].state != ENTRY_FREE) {
			*probe(&next, shard->entries[i].key) = shard->entries[i];
		}
	}
	talloc_free(shard->entries);
	*shard = next;
	return true;
}

struct entry *directory_find(const struct directory *directory, struct digest key)
{
	const struct shard *shard = &directory->shards[shard_index(key)];
	struct entry *entry = shard->count > 0 ? probe(shard, key) : NULL;

	return entry != NULL && entry->state != ENTRY_FREE ? entry : NULL;
}

struct entry *directory_enter(struct directory *directory, struct digest key)
{
	struct shard *shard = &directory->shards[shard_index(key)];
	struct entry *entry;

	if (shard->count >= shard->capacity / 5 * 4 &&
	    !resize(directory, shard, MAX(2 * shard->capacity, SMALLEST))) {
		return NULL;
	}
	entry = probe(shard, key);
	if (entry->state == ENTRY_FREE) {
		*entry = (struct entry){ .key = key };
		shard->count++;
	}
	return entry;
}

/* Later entries of the run move up, unless that would put them before their best place. */
void directory_remove(struct directory *directory, struct entry *entry)
{
	struct shard *shard = &directory->shards[shard_index(entry->key)];
	uint32_t mask = shard->capacity - 1, hole = entry - shard->entries;

	for (uint32_t place = (hole + 1) & mask; shard->entries[place].state != ENTRY_FREE;
	     place = (place + 1) & mask) {
		uint32_t best = best_place(shard, shard->entries[place].key);

		if (((place - best) & mask) >= ((place - hole) & mask)) {
			shard->entries[hole] = shard->entries[place];
			hole = place;
		}
	}
	shard->entries[hole].state = ENTRY_FREE;
	shard->count--;
	if (shard->capacity > SMALLEST && shard->count < shard->capacity / 8) {
		resize(directory, shard, shard->capacity / 2);
	}
}
