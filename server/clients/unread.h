/*
 * How much a client has yet to read from its socket. A write shows progress only in steps of some
 * 32 KiB, for which a slow reader of small messages takes many seconds.
 */
#pragma once

#include <stdint.h>
#include <talloc.h>

/* Without the kernel's unix_diag, or for a client in another network namespace. */
#define UNREAD_UNKNOWN UINT32_MAX

struct unread;

struct unread *unread_new(TALLOC_CTX *mem_ctx);

/* The bytes that wait at the other end of `fd`, as of a moment ago. */
uint32_t unread_bytes(struct unread *unread, int fd);
