/* The client socket, and everything that is served on it. */
#pragma once

#include "common/config.h"
#include "server/database/databases.h"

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

	/* A client wants the daemon to end. This must not free anything yet. */
	void (*shut_down)(void *arg, const char *reason);
	void *arg;
};

/* Listens on the socket `path`, which is removed again when the clients are freed. */
int clients_new(TALLOC_CTX *mem_ctx, const char *path, const struct clients_settings *settings,
		struct clients **clients, struct error *error);

/* Has clients see the run state SHUTDOWN. */
void clients_begin_shutdown(struct clients *clients);
