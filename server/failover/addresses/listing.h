/* Which addresses this node lists, and which of their links are up: the file, and the operator. */
#pragma once

#include "server/failover/addresses/pool.h"
#include "server/failover/failover.h"

/* Makes the list that of public_addresses. After an error in the file nothing has changed. */
int listing_load(struct failover *f, struct error *error);

int listing_add(struct failover *f, const struct public_address *listed, struct error *error);
int listing_delete(struct failover *f, const union address *address, struct error *error);
int listing_set_link(struct failover *f, const char *name, bool up, struct error *error);
