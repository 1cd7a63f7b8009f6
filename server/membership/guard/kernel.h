/* The addresses on this machine's interfaces, through netlink. No call takes long. */
#pragma once

#include <talloc.h>

#include "common/address.h"
#include "common/error.h"

/* Gives a talloc array, in the order of address_compare(). */
int kernel_addresses(TALLOC_CTX *mem_ctx, union address **addresses, struct error *error);
bool kernel_addresses_include(const union address *addresses, const union address *address);

/*
 * Takes each of `addresses`, which are in that order too, off all interfaces that have it, and
 * leaves every other address in place. Returns 0 once none of them is left.
 */
int kernel_withdraw(const union address *addresses, size_t count, struct error *error);
