/* A fresh cluster for each input, inside this process. */
#pragma once

#include "server/database/post.h"
#include "tests/fuzz/daemon/standins.h"
#include "tests/fuzz/fuzz.h"

#define CLUSTER_MAX_NODES 2

struct cluster_node {
	const struct paths *paths;
	struct links *links;
	struct post *post;
};

/*
 * Starts the daemons, calls `play` once they run, checks their size and dials, and ends them. They
 * share the public addresses 10.0.0.1, 10.0.0.2 and fd00::1 on eth0, and have no event scripts of
 * their own.
 */
void cluster_run(TALLOC_CTX *memory, unsigned node_count, void (*play)(void *arg), void *arg);

/* Numbers wrap around. */
const struct cluster_node *cluster_node(unsigned number);

/* Lets the daemons work. All waits of a run together last a limited time. */
void cluster_wait(uint64_t duration_ms);
