/* The read-only HTTP endpoint: /metrics and /healthz. */
#pragma once

#include "server/clients/clients.h"

/* All that it points to must outlive the endpoint. */
struct http_settings {
	struct timers *timers;
	const union address *address;
	const struct failover *failover;
	const struct clients *clients;
};

struct http;

int http_new(TALLOC_CTX *mem_ctx, const struct http_settings *settings, struct http **http,
	     struct error *error);
