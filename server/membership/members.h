/* This node's membership of the cluster: the machine, wired to links, disk, guard and keeper. */
#pragma once

#include "common/config.h"
#include "common/payload.h"
#include "server/link/links.h"
#include "server/membership/guard/guard.h"
#include "server/membership/machine/view.h"

struct members;

/* All that it points to must outlive the members. */
struct members_settings {
	struct timers *timers;
	const struct config *config;
	const char *run_directory;
	struct links *links;
	struct ctdb_statistics *counters;

	/* The daemon cannot go on safely. This must not free anything yet. */
	void (*give_up)(void *arg, const char *reason);
	void *arg;
};

/* Called from the event loop when any answer below may have changed. */
typedef void (*members_changed_fn)(void *arg, bool new_view);

int members_new(TALLOC_CTX *mem_ctx, const struct members_settings *settings,
		struct members **members, struct error *error);

/* Until this call the node has no contact with others, and forms no view. */
int members_join(struct members *members, struct error *error);

/* Has the clients killed and the other nodes told. After this the members can only be freed. */
void members_close(struct members *members);

/* Calls `fn` until `owner` is freed, after the watchers that were added earlier. */
int members_watch(struct members *members, TALLOC_CTX *owner, members_changed_fn fn, void *arg);

struct guard *members_guard(struct members *members);

/* What the databases need to know and to say; tenancy.c. */

/* The last that has been committed; epoch 0 if none. */
const struct view *members_view(const struct members *members);

/* The members of that view which show one of `flags`. */
struct nodeset members_flagged(const struct members *members, uint64_t flags);

/* Whether this node had been in a view before it started. */
bool members_has_past(const struct members *members);

/* Whether the clients have been let in and not excluded since; and whether they have a lease too.
 */
bool members_is_tenant(const struct members *members);
bool members_serves(const struct members *members);

/* This node has all persistent data of that view. */
void members_caught_up(struct members *members, uint64_t epoch);

/* Why this node cannot keep its databases, and should be left out; empty if it can. */
void members_set_data_trouble(struct members *members, const char *reason);

/*
 * `fn` is called when the guard has killed the clients. Those that it has spared stay stopped, and
 * the next view waits, at least until members_evacuated(). If this node leaves in order, `heirs`
 * are those that stay. Without `fn` nothing waits.
 */
typedef void (*members_eviction_fn)(void *arg, struct nodeset heirs);
void members_on_eviction(struct members *members, members_eviction_fn fn, void *arg);
void members_evacuated(struct members *members);

/* What clients see; picture.c. The maps are valid until the next call. */

const struct ctdb_node_map *members_node_map(struct members *members);

/* The generation is CTDB_INVALID_GENERATION unless this node serves. */
const struct ctdb_vnn_map *members_vnn_map(struct members *members);

/* As of the last step, which is good enough for the header of a packet. */
uint32_t members_last_generation(const struct members *members);

/* CTDB_UNKNOWN_PNN unless this node is a member. */
uint32_t members_leader(const struct members *members);

bool members_in_recovery(const struct members *members);
struct ctdb_uptime members_uptime(const struct members *members);

/* The nodes that serve in the last view, even while that is paused. */
struct nodeset members_active(const struct members *members);

/* Whether the node belongs to another cluster. */
bool members_is_foreign(const struct members *members, uint32_t pnn);

/* Whether the node has stopped answering heartbeats. */
bool members_has_lost(const struct members *members, uint32_t pnn);

/* Whether it is certain that none of the node's processes can run as a client of the cluster. */
bool members_is_fenced(const struct members *members, uint32_t pnn);

/* Why the node does not serve, and what to do. Returns false if it does serve. */
bool members_explain(const struct members *members, uint32_t pnn, struct error *reason);

/* measures.c */
void members_measure(struct members *members, struct metrics *m);

/* What operators order; orders.c. */

/* For the flags that the machine does not set itself. */
void members_wish(struct members *members, enum status_flag flag, bool on);
bool members_wishes(const struct members *members, enum status_flag flag);

/* 0 lifts the ban. */
void members_ban(struct members *members, uint32_t seconds);
uint32_t members_ban_seconds(const struct members *members);

/* Both ask for a new view. The second is the operator's, and the history of each node says so. */
void members_replace_view(struct members *members);
void members_recover(struct members *members);

/* Refuses while this node, or one that it reaches, is a member of a view. */
int members_force(struct members *members, struct error *error);

/* Takes a nodes file that adds nodes, or deletes some that are down. */
int members_reload(struct members *members, const struct node_list *nodes, struct error *error);

/* After the wish STATUS_LEAVING: whether the others can go on without this node. */
bool members_has_left(const struct members *members);
