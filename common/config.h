/* ctdb.conf. Every key of stock CTDB is read and checked, so that one file suits both. */
#pragma once

#include "common/address.h"
#include "common/paths.h"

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

struct config {
	/* [logging] */
	const char *log_location;
	int log_level;

	/* [cluster] */
	union address node_address; /* AF_UNSPEC unless set. */
	struct link_kinds links;
	struct link_kinds transport;
	const char *cluster_lock;
	const char *recovery_lock;
	const char *lock_note; /* NULL without a lock, or for a command without the key. */
	uint32_t failure_timeout_ms;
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

	/* [legacy] */
	bool realtime_scheduling;
	bool lmaster_capability;
	bool start_as_stopped;
	bool start_as_disabled;
	int script_log_level;

	/* What was accepted but deserves a line in the log; a talloc array. */
	const char **warnings;
};

/*
 * A missing file gives the defaults. `links` and `cluster_lock` are filled in from their older
 * names. An empty or invalid value is an error that names the line.
 */
int config_load(TALLOC_CTX *mem_ctx, const struct paths *paths, struct config **config,
		struct error *error);
