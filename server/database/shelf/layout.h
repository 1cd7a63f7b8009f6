/* The parts of TDB's file format that libtdb gives no access to. All are in the host's order. */
#pragma once

#include <pthread.h>
#include <stdint.h>

struct layout_header {
	char magic[32];
	uint32_t version;
	uint32_t chain_count;
	uint32_t obsolete;
	uint32_t recovery_area;
	uint32_t seqnum;
	uint32_t hash_checks[2];
	uint32_t features;
	uint32_t mutex_area_size;
	uint32_t reserved[25];
};

/* Starts a file that has mutexes, and is padded to whole pages. */
struct layout_mutex_area {
	struct layout_header header;
	pthread_mutex_t all; /* Held for as long as the all-record lock is. */
	short all_type;	     /* F_UNLCK, F_RDLCK or F_WRLCK. */
	pthread_mutex_t free_list;
	pthread_mutex_t chains[];
};

/* Follows the mutex area, if any, and precedes the records. Offsets count from its start. */
struct layout_table {
	struct layout_header header;
	uint32_t free_list;
	uint32_t chains[];
};

#define LAYOUT_FREE 0xD9FEE666
#define LAYOUT_DEAD 0xFEE1DEAD /* Deleted, but still in its chain. */

struct layout_record {
	uint32_t next;
	uint32_t room; /* What follows this header. Its last word gives the size of the whole. */
	uint32_t key_size;
	uint32_t data_size;
	uint32_t hash;
	uint32_t state;
};

static inline uint64_t layout_table_size(uint32_t chain_count)
{
	return sizeof(struct layout_table) + (uint64_t)chain_count * sizeof(uint32_t);
}

/*
 * The bytes that fcntl locks. Those of the lists lie one word before their heads. That of a record
 * is its offset, and is used with mutexes too.
 */
#define LAYOUT_FREE_LIST_BYTE (sizeof(struct layout_header) - sizeof(uint32_t))

static inline uint64_t layout_chain_byte(uint32_t chain)
{
	return sizeof(struct layout_header) + (uint64_t)chain * sizeof(uint32_t);
}
