/* What the files of this folder share: the parts of the daemon that clients are served from. */
#pragma once

#include "server/clients/clients.h"
#include "server/clients/history.h"
#include "server/clients/registry.h"

struct service {
	struct clients_settings node;
	uint32_t pnn;
	struct budget budget;
	struct history *history;
	struct registry *srvids;
	struct registry *tunnels;
	struct registry *pids;
	struct flow *flows[MAX_NODES]; /* For the other nodes that are up. */
	struct list writes;
	TALLOC_CTX *write_memory;
	struct list restores;
	uint64_t restore_size;	 /* Of the records that they have gathered. */
	unsigned nodes_commands; /* Runs of the `nodes list` command that are under way. */
};
