/* A hash table from 64-bit keys to entries that sit inside the caller's objects. */
#pragma once

#include <stdint.h>
#include <talloc.h>

/* A zeroed entry is in no map. */
struct map_entry {
	struct map_entry *next;
	struct map *map;
	uint64_t key;
};

#define map_object(entry, type, member) ((type *)map_object_at(entry, offsetof(type, member)))

static inline void *map_object_at(struct map_entry *entry, size_t offset)
{
	return entry != NULL ? (char *)entry - offset : NULL;
}

/* A map may be freed before its entries. */
struct map *map_new(TALLOC_CTX *mem_ctx);

struct map_entry *map_find(const struct map *map, uint64_t key);

/* The key must be absent. Cannot fail: without memory to grow, the map gets slower. */
void map_insert(struct map *map, struct map_entry *entry, uint64_t key);

/* Does nothing to an entry that is in no map. */
void map_remove(struct map_entry *entry);
