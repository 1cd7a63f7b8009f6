/* This node's part in the takeover runs: it makes offers, and follows the coordinator's plans. */
#pragma once

#include "server/failover/addresses/notice.h"
#include "server/failover/failover.h"

struct takeover *takeover_new(struct failover *f);

void takeover_review(struct takeover *t);

/* A new epoch has begun, in which no earlier plan counts. */
void takeover_on_view(struct takeover *t);

/* Asks for a run. `news` goes on from "node 1", and becomes the cause. */
void takeover_ask(struct takeover *t, const char *news);

/* Asks for a run that may give this node addresses which others have. */
void takeover_ask_for_more(struct takeover *t);

/* Asks for a run, and is done at the end of one that starts later. Gives EIO if that fails. */
void takeover_await(struct takeover *t, const char *news, struct asker asker);

/*
 * Has the address moved to `pnn`, or to no node for NO_NODE. Done when this node has played its
 * part: it has taken the address if it is that node, and else released it.
 */
void takeover_move(struct takeover *t, const union address *address, uint32_t pnn,
		   struct asker asker);

/* See coordinator_suspend(). It has an effect only on the coordinator's node. */
void takeover_suspend(struct takeover *t, uint32_t seconds, bool until_move);

bool takeover_is_under_way(const struct takeover *t);
bool takeover_allows_moves(const struct takeover *t);

/* Whether `ipreallocated` has ever run to its end; and an order to run it, on this node alone. */
bool takeover_has_told_scripts(const struct takeover *t);
void takeover_remind_scripts(struct takeover *t);
