/* This node's sessions with all others. A node is up while there is a session with it. */
#pragma once

#include "common/config.h"
#include "common/metrics.h"
#include "common/nodes.h"
#include "common/payload_links.h"
#include "common/poller.h"
#include "common/timer.h"
#include "common/tunables.h"
#include "server/link/lane.h"

struct keyring;
struct links;

/* All that it points to, but for the nodes, must outlive the links. */
struct links_settings {
	struct timers *timers;
	struct poller *poller; /* Optional. */
	const struct node_list *nodes;
	const struct host *node_address; /* NULL: the first in `nodes` that is ours and free. */
	struct link_kinds kinds;
	struct keyring *keyring; /* Optional. */
	uint32_t failure_timeout_ms;
	const struct tunables *tunables;
	struct ctdb_statistics *counters;
};

/* Called from the event loop only. Each is optional, and may send. */
struct links_handlers {
	/* Judges what the node has given to links_set_terms(). An error refuses its connection. */
	int (*terms)(void *arg, uint32_t pnn, uint64_t incarnation, struct bytes terms,
		     struct error *error);

	/* A node that is up has a connection, for the first time or again. */
	void (*connected)(void *arg, uint32_t pnn);

	/* A name has a new address in links_nodes(). */
	void (*moved)(void *arg);

	/* When a node goes down, all that was under way to and from it is lost. */
	void (*changed)(void *arg, uint32_t pnn, bool up);

	/* `packet` begins with its length. An error takes the node down. */
	int (*packet[LANE_COUNT])(void *arg, uint32_t pnn, struct bytes packet,
				  struct error *error);

	/* A lane that links_send() has called full has room again. */
	void (*room)(void *arg, uint32_t pnn, enum lane lane);
};

/*
 * Takes this node's address, and blocks if it must look up names to find that. Until links_start()
 * it dials nobody, and hangs up on all.
 */
int links_new(TALLOC_CTX *mem_ctx, const struct links_settings *settings, struct links **links,
	      struct error *error);
int links_start(struct links *links, struct error *error);

/* Calls `handlers` until `owner` is freed, after those that were added earlier. */
int links_watch(struct links *links, TALLOC_CTX *owner, const struct links_handlers *handlers,
		void *arg);

/* What this node's greetings carry from now on. */
int links_set_terms(struct links *links, struct bytes terms, struct error *error);

/* Adds and removes nodes; for the others node_lists_agree() must hold. Copies the list. */
int links_set_nodes(struct links *links, const struct node_list *nodes, struct error *error);

/* A name has the address at which it was last met or found, or else 0.0.0.0. */
const struct node_list *links_node_list(const struct links *links);
const struct ctdb_node_map *links_nodes(const struct links *links);

uint32_t links_self(const struct links *links);

/* Random for each start of a daemon; 0 for a node that is down. This node is always up. */
uint64_t links_incarnation(const struct links *links, uint32_t pnn);

bool links_is_connected(const struct links *links, uint32_t pnn);

/* The bytes of a lane that the node has yet to acknowledge. */
size_t links_backlog(const struct links *links, uint32_t pnn, enum lane lane);

/* Returns false if there is no such path to the node. */
bool links_path(const struct links *links, uint32_t pnn, unsigned index,
		struct path_report *report);

/* report.c. The first gives the output of GET_LINKS. */
struct bytes links_report(TALLOC_CTX *mem_ctx, const struct links *links);
void links_measure(const struct links *links, struct metrics *m);

/* Why there is no connection to the node; empty if there is one, or nothing has failed yet. */
const char *links_problem(const struct links *links, uint32_t pnn);

/*
 * A node that is held stays up however long it is silent or refuses connections, so that nothing
 * sent to it is lost. Others go down when their daemon is not listening, or by the keepalives.
 */
void links_hold(struct links *links, uint32_t pnn, bool held);

/* These two are not for handlers. The first takes a node down; the second keeps it up. */
void links_give_up(struct links *links, uint32_t pnn, const char *reason);
void links_reconnect(struct links *links, uint32_t pnn, const char *reason);

/* Dials at once to all nodes that have been without a connection for some time. */
void links_hurry(struct links *links);

/*
 * Queues one packet, which begins with its u32 length, for another node. It is dropped if that
 * node is down. Returns false if the lane is now full: whoever can wait should wait for `room`.
 */
bool links_send(struct links *links, uint32_t pnn, enum lane lane, const struct iovec *iov,
		int count);

/* To be called when a keepalive tunable may have changed. */
void links_retune(struct links *links);

/* Whether the other nodes have acknowledged all client packets. If not, asks them to. */
bool links_settle(struct links *links);

/* Stops listening and hangs up on all nodes, without calling a handler. */
void links_close(struct links *links);
