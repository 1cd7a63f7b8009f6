/*
 * Makes the addresses on this node agree with the plan, one event at a time. The scripts add and
 * remove them. Where those fail or hang, an address is taken out of the kernel without them.
 */
#pragma once

#include "server/failover/addresses/pool.h"
#include "server/failover/failover.h"

struct hosting *hosting_new(struct failover *f);

void hosting_review(struct hosting *h);

/* The guard has taken all addresses out of the kernel, or is about to. */
void hosting_on_withdrawal(struct hosting *h);

/* What this node offers for the address, in flags of enum item_flag. */
uint32_t hosting_terms(const struct hosting *h, const struct public_ip *ip);

/* Whether the node has just those addresses that the plan gives it. */
bool hosting_is_settled(const struct hosting *h);
bool hosting_holds_any(const struct hosting *h);

/* Removes the addresses that this node has not taken, and takes again those that it has lost. */
void hosting_check_kernel(struct hosting *h);

/* Forgets that `takeip` has failed. */
void hosting_forgive(struct hosting *h);

/* Releases all addresses for good, whatever the plan says. */
void hosting_close(struct hosting *h);
