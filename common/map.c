#include "common/map.h"

#include "common/util.h"

#define FIRST_BUCKETS 8

struct map {
	struct map_entry **buckets;
	size_t bucket_count; /* A power of two. */
	size_t count;
};

static int map_destructor(struct map *map)
{
	for (size_t i = 0; i < map->bucket_count; i++) {
		for (struct map_entry *entry = map->buckets[i]; entry != NULL;
		     entry = entry->next) {
			entry->map = NULL;
		}
	}
	return 0;
}

static struct map_entry **bucket_of(const struct map *map, uint64_t key)
{
	return &map->buckets[hash_u64(key) & (map->bucket_count - 1)];
}

static void chain(struct map *map, struct map_entry *entry)
{
	struct map_entry **bucket = bucket_of(map, entry->key);

	entry->next = *bucket;
	*bucket = entry;
}

static void resize(struct map *map, size_t bucket_count)
{
	struct map_entry **buckets = talloc_zero_array(map, struct map_entry *, bucket_count);
	struct map old = *map;

	if (buckets == NULL) {
		return;
	}
	map->buckets = buckets;
	map->bucket_count = bucket_count;
	for (size_t i = 0; i < old.bucket_count; i++) {
		for (struct map_entry *entry = old.buckets[i], *next; entry != NULL; entry = next) {
			next = entry->next;
			chain(map, entry);
		}
	}
	talloc_free(old.buckets);
}

struct map *map_new(TALLOC_CTX *mem_ctx)
{
	struct map *map = talloc_zero(mem_ctx, struct map);

	if (map == NULL) {
		return NULL;
	}
	resize(map, FIRST_BUCKETS);
	if (map->buckets == NULL) {
		talloc_free(map);
		return NULL;
	}
	talloc_set_destructor(map, map_destructor);
	return map;
}

struct map_entry *map_find(const struct map *map, uint64_t key)
{
	struct map_entry *entry = *bucket_of(map, key);

	while (entry != NULL && entry->key != key) {
		entry = entry->next;
	}
	return entry;
}

void map_insert(struct map *map, struct map_entry *entry, uint64_t key)
{
	if (++map->count > map->bucket_count) {
		resize(map, 2 * map->bucket_count);
	}
	entry->key = key;
	entry->map = map;
	chain(map, entry);
}

void map_remove(struct map_entry *entry)
{
	struct map_entry **place;

	if (entry->map == NULL) {
		return;
	}
	place = bucket_of(entry->map, entry->key);
	while (*place != entry) {
		place = &(*place)->next;
	}
	*place = entry->next;
	entry->map->count--;
	entry->map = NULL;
}
