/* Each work prints what it measured as JSON. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MAX_NODES 8
#define USES_PER_WRITE 100

struct order {
	uint64_t keys;
	uint64_t duration_ns;
	char **sockets;
	size_t node_count;
};

/* Creates the records, each node its share, with many calls under way. */
void work_fill(const struct order *order);

/* Several writers on each node add to random records; fails if the sum is wrong. */
void work_write(const struct order *order);

/*
 * One record, of which every hundredth use is a write: by several processes on each node at once,
 * or by one that goes to each node in turn. Both fail if a read is out of date.
 */
void work_share(const struct order *order);
void work_tour(const struct order *order);

/* Until the input ends, writes records of any owner and new ones at the first node. */
void work_touch(const struct order *order);

/* Takes all records to one node after the other, one record at a time. */
void work_migrate(const struct order *order);

/* Runs transactions at the first node; fails unless every node has the last. */
void work_commit(const struct order *order);
