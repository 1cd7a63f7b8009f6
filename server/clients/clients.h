/* The client socket, and everything that is served on it. */
#pragma once

#include "common/config.h"
#include "server/failover/failover.h"
#include "server/link/secure/keyring.h"

struct clients;

/* All that it points to must outlive the clients. */
struct clients_settings {
	struct timers *timers;
	struct poller *poller;
	const struct config *config;
	struct tunables *tunables;
	struct ctdb_statistics *counters;
	struct links *links;
	struct members *members;
	struct databases *databases;
	struct failover *failover;
	const struct keyring *keyring;

	/* As keyring_load(), for the file that ctdb.conf now names. */
	int (*reload_keys)(void *arg, bool force, struct error *error);

	/* A client wants the daemon to end. This must not free anything yet. */
	void (*shut_down)(void *arg, const char *reason);
	void *arg;
};

/* Listens on the socket `path`, which is removed again when the clients are freed. */
int clients_new(TALLOC_CTX *mem_ctx, const char *path, const struct clients_settings *settings,
		struct clients **clients, struct error *error);

/* Until this call, those who connect have to wait. */
void clients_open(struct clients *clients);

/* Sends a message to those who have registered `srvid` on this node. */
void clients_tell(struct clients *clients, uint64_t srvid, struct bytes data);

/* What GET_METRICS gives. `data` is NULL without memory. */
struct bytes clients_metrics(TALLOC_CTX *mem_ctx, const struct clients *clients);
