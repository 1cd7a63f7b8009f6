/* The keys that this node's clients have called for most often, in constant memory. */
#pragma once

#include "common/metrics.h"
#include "common/record.h"

struct hot_keys;

struct hot_keys *hot_keys_new(TALLOC_CTX *mem_ctx);
void hot_keys_count(struct hot_keys *hot, struct bytes key);
void hot_keys_reset(struct hot_keys *hot);

/* The output of GET_DB_STATISTICS, with the hottest key first. `hot` may be NULL. */
struct bytes hot_keys_encode(TALLOC_CTX *mem_ctx, const struct hot_keys *hot,
			     struct ctdb_db_statistics counters);

/* The samples of the same keys. */
void hot_keys_measure(const struct hot_keys *hot, const char *db_name, struct metrics *m);
