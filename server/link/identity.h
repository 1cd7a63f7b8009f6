/* This node, as its peers meet it. */
#pragma once

#include "server/link/atlas.h"
#include "server/link/greeting.h"
#include "server/link/ports.h"

struct identity {
	struct timers *timers;
	uint32_t pnn;
	uint64_t incarnation;
	struct bytes terms;
	uint32_t failure_timeout_ms;
	struct ports *ports;
	struct atlas *atlas;
};

static inline struct greeting identity_greeting(const struct identity *self, uint32_t pnn,
						enum greeting_type type)
{
	return (struct greeting){
		.type = type,
		.min_version = LINK_VERSION_MIN,
		.max_version = LINK_VERSION_MAX,
		.from_pnn = self->pnn,
		.to_pnn = pnn,
		.incarnation = self->incarnation,
	};
}

/* Where that node is to be dialled on that path: nowhere, unless this node listens there. */
static inline struct addresses identity_targets(const struct identity *self, uint32_t pnn,
						unsigned path)
{
	const struct port *port = ports_at(self->ports, path);

	return port != NULL && port->endpoint != NULL
		       ? atlas_addresses(self->atlas, pnn, port->network)
		       : (struct addresses){ 0 };
}
