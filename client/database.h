/*
 * Databases. The conventions are those of client.h. The client's timeout limits each answer of the
 * daemon, and each wait for a lock.
 *
 * The daemon stops or kills a process that has opened a database when its node loses its place in
 * the cluster, because the process reads and writes the node's files without asking.
 */
#pragma once

#include "client/client.h"
#include "common/blob.h"
#include "common/record.h"

/*
 * An open database. It belongs to the client, and opening it again gives the same object. Freeing
 * either closes it: its requests, and later calls on its records, locks and transactions, fail
 * with ECANCELED. A process can have a file open only once, so a second client gets EBUSY.
 */
struct ctdb_db;

/*
 * Creates the database on all nodes if need be. `flags` are those of enum ctdb_db_flag; without
 * PERSISTENT and REPLICATED a new database is volatile. EUCLEAN: it is unhealthy.
 */
struct tevent_req *ctdb_db_open_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client,
				     const char *name, uint32_t flags);
int ctdb_db_open_recv(struct tevent_req *req, struct ctdb_db **db, struct error *error);
int ctdb_db_open(struct ctdb_client *client, const char *name, uint32_t flags, struct ctdb_db **db,
		 struct error *error);

uint32_t ctdb_db_id(const struct ctdb_db *db);
bool ctdb_db_is_volatile(const struct ctdb_db *db);

/* Reading, in a database of any kind. An absent record has an empty value. */

/*
 * A value that was current at some moment during the request. `shared` asks for a read-only copy
 * of a volatile record instead of the record itself; the daemon need not oblige.
 */
struct tevent_req *ctdb_fetch_send(TALLOC_CTX *mem_ctx, struct ctdb_db *db, struct bytes key,
				   bool shared);
int ctdb_fetch_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx, struct blob **value,
		    struct error *error);
int ctdb_fetch(TALLOC_CTX *mem_ctx, struct ctdb_db *db, struct bytes key, bool shared,
	       struct blob **value, struct error *error);

/* `record` lasts until the callback returns or frees the client. */
typedef void (*ctdb_record_fn)(void *arg, const struct ctdb_record *record);

/* Shows the records of the whole cluster. It is no snapshot. Free the request to stop early. */
struct tevent_req *ctdb_traverse_send(TALLOC_CTX *mem_ctx, struct ctdb_db *db, bool with_empty,
				      ctdb_record_fn fn, void *arg);
int ctdb_traverse_recv(struct tevent_req *req, struct error *error);
int ctdb_traverse(struct ctdb_db *db, bool with_empty, ctdb_record_fn fn, void *arg,
		  struct error *error);

/*
 * Copies all that this node's file holds to memory, as a run for record_read(). Unless the
 * database is volatile that is its state between two commits. Blocks while the file is locked.
 */
int ctdb_db_read_file(TALLOC_CTX *mem_ctx, struct ctdb_db *db, struct blob **records,
		      struct error *error);

/* Adds to such a run. Gives 0 or ENOMEM. */
int ctdb_records_append(struct blob *records, const struct ctdb_record *record);

/* Writing to a volatile database. */

/*
 * A record that nobody else in the cluster can read or write. Freeing it unlocks it. Others that
 * share its hash chain wait too, so be brief, and lock one record of a database at a time.
 */
struct ctdb_locked;

struct tevent_req *ctdb_fetch_locked_send(TALLOC_CTX *mem_ctx, struct ctdb_db *db,
					  struct bytes key);
int ctdb_fetch_locked_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx, struct ctdb_locked **locked,
			   struct error *error);
int ctdb_fetch_locked(TALLOC_CTX *mem_ctx, struct ctdb_db *db, struct bytes key,
		      struct ctdb_locked **locked, struct error *error);

/* Lasts until the next change. */
struct bytes ctdb_locked_value(const struct ctdb_locked *locked);

/* Both take effect at once, and keep the lock. Storing an empty value deletes. */
int ctdb_store(struct ctdb_locked *locked, struct bytes value, struct error *error);
int ctdb_delete(struct ctdb_locked *locked, struct error *error);

/* Stores, and queues a copy for all active nodes, so that the value outlives this one. */
int ctdb_store_and_push(struct ctdb_locked *locked, struct bytes value, struct error *error);

/* Named locks. */

/*
 * An exclusive lock in g_lock.tdb, which smbd and CTDB's tools respect. It ends with its process.
 * Freeing it releases it too, but that may take further turns of the event loop.
 */
struct ctdb_g_lock;

struct tevent_req *ctdb_g_lock_send(TALLOC_CTX *mem_ctx, struct ctdb_client *client,
				    const char *name);
int ctdb_g_lock_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx, struct ctdb_g_lock **lock,
		     struct error *error);
int ctdb_g_lock(TALLOC_CTX *mem_ctx, struct ctdb_client *client, const char *name,
		struct ctdb_g_lock **lock, struct error *error);

/* Frees `lock`. ENOLCK: someone has taken it meanwhile. */
struct tevent_req *ctdb_g_unlock_send(TALLOC_CTX *mem_ctx, struct ctdb_g_lock *lock);
int ctdb_g_unlock_recv(struct tevent_req *req, struct error *error);
int ctdb_g_unlock(struct ctdb_g_lock *lock, struct error *error);

/* Writing to a persistent or replicated database. */

/* Holds the database's g_lock, and collects writes in memory. Freeing it cancels it. */
struct ctdb_transaction;

struct tevent_req *ctdb_transaction_start_send(TALLOC_CTX *mem_ctx, struct ctdb_db *db);
int ctdb_transaction_start_recv(struct tevent_req *req, TALLOC_CTX *mem_ctx,
				struct ctdb_transaction **transaction, struct error *error);
int ctdb_transaction_start(TALLOC_CTX *mem_ctx, struct ctdb_db *db,
			   struct ctdb_transaction **transaction, struct error *error);

/* Sees the transaction's own writes. */
int ctdb_transaction_fetch(TALLOC_CTX *mem_ctx, struct ctdb_transaction *transaction,
			   struct bytes key, struct blob **value, struct error *error);

/* An empty value deletes. */
int ctdb_transaction_store(struct ctdb_transaction *transaction, struct bytes key,
			   struct bytes value, struct error *error);

/*
 * Frees `transaction`. On success every active node has the writes. After ESTALE (another commit
 * came between), EMSGSIZE and EREMOTEIO none has; after other errors, all or none.
 */
struct tevent_req *ctdb_transaction_commit_send(TALLOC_CTX *mem_ctx,
						struct ctdb_transaction *transaction);
int ctdb_transaction_commit_recv(struct tevent_req *req, struct error *error);
int ctdb_transaction_commit(struct ctdb_transaction *transaction, struct error *error);
