/*
 * Makes random bytes of a given shape, without the help of any encoder. A shape is words:
 *
 *   7, 0x1F     that u32                  byte, u32, u64   a random one
 *   length      u32 the size of the whole pad              zeros up to a multiple of 8
 *   bytes       u32 n, n bytes            text             the same, printable and with a NUL
 *   size        u32 n, for the next data  data             that many bytes
 *   address     IPv4 or IPv6              @10.0.0.1        that address
 *   'word       it, and a NUL             "word            the same behind its u32 size
 *   name:N      text in N bytes           %name            the id of that database
 *   record      a `rec_data`
 *   [ ... ]     u32 n, and n times that   ( ... )          u32 its size, and that
 */
#pragma once

#include <talloc.h>

#include "common/util.h"

/* The next number after `*seed`, which is below `limit`. */
uint32_t shape_random(uint64_t *seed, uint32_t limit);

struct bytes shape_make(TALLOC_CTX *mem_ctx, const char *shape, uint64_t *seed);
