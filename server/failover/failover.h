/*
 * Event scripts, health and public addresses. Whenever anything changes, each part looks at the
 * others and does what is due.
 *
 *   life.c       the run states, from `init` to `shutdown`
 *   health.c     `monitor`, and the flag UNHEALTHY
 *   chore.c      the events around a recovery or a takeover run
 *   strikes.c    bans a node whose events keep failing
 *   report.c     why the node is not OK, and the metrics
 *   events/      runs the scripts
 *   addresses/   this node's addresses (pool, hosting) and the runs (takeover, coordinator)
 *   tickles/     the connections to them
 */
#pragma once

#include "server/database/databases.h"

/* All that it points to must outlive the failover. No callback may free anything. */
struct failover_settings {
	struct timers *timers;
	const struct paths *paths;
	const struct config *config;
	const struct tunables *tunables;
	struct links *links;
	struct members *members;
	struct databases *databases;

	void (*initialised)(void *arg); /* `init` has succeeded: clients are to be served. */
	void (*finished)(void *arg);	/* After life_end(): the node may leave. */
	void (*give_up)(void *arg, const char *reason);

	/* A message for this node's clients. */
	void (*tell)(void *arg, uint64_t srvid, struct bytes data);
	void *arg;
};

/* This node's place in the cluster, as of the last step of membership. */
struct footing {
	uint64_t epoch;	      /* Of its last view; 0 if none. */
	uint64_t withdrawals; /* By the guard. */
	bool active;	      /* In that view. */
	bool tenant, serves, recovering;
	bool disabled;
};

struct failover {
	struct failover_settings node;
	uint32_t pnn;
	struct footing footing;
	struct timer *review;

	struct events *events;
	struct pool *pool;
	struct tickles *tickles;
	struct strikes *strikes;
	struct health *health;
	struct life *life;
	struct hosting *hosting;
	struct takeover *takeover;
};

/* Reads public_addresses. The `init` event follows from the event loop. */
int failover_new(TALLOC_CTX *mem_ctx, const struct failover_settings *settings,
		 struct failover **failover, struct error *error);

/* Kills the script that runs. After this the failover can only be freed. */
void failover_close(struct failover *f);

/* Something has changed that a part may be waiting for. */
void failover_review(struct failover *f);

/* report.c */

/* Why this node does not serve or is unhealthy; empty if neither. */
struct error failover_reason(const struct failover *f);

/* Whether `ctdb status` shows this node without a flag. */
bool failover_is_ok(const struct failover *f, struct error *reason);

void failover_measure(const struct failover *f, struct metrics *m);

static inline uint64_t failover_tunable_ms(const struct failover *f, enum tunable which)
{
	return MAX(f->node.tunables->values[which], 1) * UINT64_C(1000);
}
