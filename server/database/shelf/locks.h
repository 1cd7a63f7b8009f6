/*
 * TDB's locks, taken the way libtdb takes them in the clients. libtdb itself cannot try the free
 * list, nor lock a chain by its number or from another thread.
 *
 * A mutex belongs to the thread that took it. The fcntl locks belong to the file's descriptor, so
 * they do not keep our own threads apart.
 */
#pragma once

#include "server/database/shelf/file.h"

bool locks_try_chain(struct shelf_file *file, uint32_t chain);

/* Blocks. May give up after a while, and is then to be called again. */
bool locks_wait_for_chain(struct shelf_file *file, uint32_t chain);

void locks_release_chain(struct shelf_file *file, uint32_t chain);

/* Tries for a few microseconds. */
bool locks_try_free_list(struct shelf_file *file);
void locks_release_free_list(struct shelf_file *file);

/* All chains, all records and the free list. No chain may be held or waited for. */
bool locks_try_everything(struct shelf_file *file);
void locks_release_everything(struct shelf_file *file);

/*
 * Whether a traverse rests on a record that libtdb might free when it replaces or deletes a key
 * with this hash. A "no" lasts for as long as the key's chain is held.
 */
bool locks_traverse_is_at(struct shelf_file *file, uint32_t hash);

/*
 * A thread of another process that stands in the way of work on the chain, or with LOCK_WHOLE_FILE
 * of taking everything. 0 if none is found.
 */
pid_t locks_find_blocker(const struct shelf_file *file, uint32_t chain);
