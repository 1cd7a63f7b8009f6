/* The run states and their events. None of these holds up a view, or the service of records. */
#pragma once

#include "common/protocol.h"
#include "server/failover/failover.h"

struct life *life_new(struct failover *f);

void life_review(struct life *life);

enum ctdb_runstate life_state(const struct life *life);

/* Whether the scripts have been told of the end of the recovery that began the present epoch. */
bool life_has_recovered(const struct life *life);

/* Moves the addresses away, runs `shutdown`, and then calls `finished`. */
void life_end(struct life *life);

/* Whether `shutdown` has been ordered, which is the last event. */
bool life_is_over(const struct life *life);
