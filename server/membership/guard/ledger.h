/*
 * What there is to withdraw, in memory that the daemon and its guard share. An entry thus counts
 * from the moment it is made, whatever becomes of either process, and neither ever waits for the
 * other. Only the daemon enters claims and scripts.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <talloc.h>

#include "common/address.h"

struct ledger;

/* A descriptor for an empty ledger, or -1 with errno set. */
int ledger_create(void);

/* Leaves `fd` open. Returns NULL with errno set. */
struct ledger *ledger_open(TALLOC_CTX *mem_ctx, int fd);

/* There is room for MAX_PUBLIC_ADDRESSES. */
void ledger_claim(struct ledger *ledger, const union address *address, bool claimed);

/* In the order of address_compare(). Returns NULL without memory. */
union address *ledger_claims(TALLOC_CTX *mem_ctx, const struct ledger *ledger, size_t *count);

/* The process groups of the script that runs and of the one before it; 0 for none. */
pid_t ledger_script(const struct ledger *ledger);
pid_t ledger_last_script(const struct ledger *ledger);
void ledger_set_script(struct ledger *ledger, pid_t group);

/* Those that either process has begun. */
uint64_t ledger_withdrawals(const struct ledger *ledger);
void ledger_count_withdrawal(struct ledger *ledger);
