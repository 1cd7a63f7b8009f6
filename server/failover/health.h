/* Runs `monitor`, and tells the cluster what it finds. A node is unhealthy until one succeeds. */
#pragma once

#include "server/failover/failover.h"

struct health *health_new(struct failover *f);

void health_review(struct health *health);

/* For the time before the first `monitor`: what the node is waiting for. */
void health_set_reason(struct health *health, const char *reason);

/* Why the node is unhealthy; empty if it is not. */
const char *health_reason(const struct health *health);
bool health_is_good(const struct health *health);
