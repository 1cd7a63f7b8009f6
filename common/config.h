/* ctdb.conf. Every key of stock CTDB is read and checked, so that one file suits both. */
#pragma once

#include "common/error.h"
#include "common/host.h"
#include "common/paths.h"

struct findings;

enum link_kind {
	LINK_TCP,
	LINK_IB,
	LINK_KINDS,
};

/* In order of preference. */
struct link_kinds {
	unsigned count;
	enum link_kind kinds[LINK_KINDS];
};

struct limits {
	uint32_t clients;
	uint64_t packet_size;
	uint64_t client_queue;
	uint64_t restore_size;
};

struct config {
	const char *etc; /* The directory of the configuration. */

	/* [logging] */
	const char *log_location;
	int log_level;

	/* [cluster] */
	const struct host *node_address; /* NULL unless set. */
	struct link_kinds links;
	struct link_kinds transport;
	const char *cluster_lock;
	const char *recovery_lock;
	const char *lock_note; /* NULL without a lock, or for a command without the key. */
	uint32_t failure_timeout_ms;
	const char *key_file; /* NULL unless set. */
	const char *nodes_list;
	uint32_t leader_timeout_s;
	bool leader_capability;

	/* [database] */
	const char *volatile_directory;
	const char *persistent_directory;
	const char *state_directory;
	bool tdb_mutexes;
	const char *lock_debug_script;

	/* [event] */
	const char *event_debug_script;

	/* [failover] */
	bool failover_disabled;
	uint32_t shutdown_failover_timeout_s;
	uint32_t shutdown_extra_timeout_s;

	struct limits limits;

	/* [monitoring] */
	const struct host *http_listen; /* NULL unless set. It has an address and a port. */

	/* [legacy] */
	bool realtime_scheduling;
	bool lmaster_capability;
	bool start_as_stopped;
	bool start_as_disabled;
	int script_log_level;
};

/*
 * A missing file gives the defaults, and so does a bad value. `links` and `cluster_lock` are filled
 * in from their older names. NULL comes with an error in `findings`.
 */
struct config *config_read(TALLOC_CTX *mem_ctx, const struct paths *paths,
			   struct findings *findings);

/* The same, for those who want only the first error. */
int config_load(TALLOC_CTX *mem_ctx, const struct paths *paths, struct config **config,
		struct error *error);

/* Where a script of this name is: only its last component counts. NULL without memory. */
char *config_script_path(TALLOC_CTX *mem_ctx, const struct config *config, const char *name);

enum config_scope {
	SCOPE_OWN,	/* Each node has its own value. */
	SCOPE_COMMON,	/* Nodes should not differ. */
	SCOPE_BINDING,	/* A node that differs is refused. */
	SCOPE_OLD_NAME, /* Another key has the value. */
};

/* Gives `fn` each "[section] key", but for old names, with its value. Returns 0 or ENOMEM. */
typedef void (*config_key_fn)(void *arg, enum config_scope scope, const char *key,
			      const char *value);
int config_describe(const struct config *config, config_key_fn fn, void *arg);
