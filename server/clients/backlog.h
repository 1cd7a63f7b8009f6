/* Packets that wait their turn, oldest first. */
#pragma once

#include <talloc.h>

#include "common/packet.h"

struct backlog;

struct backlog *backlog_new(TALLOC_CTX *mem_ctx);

/* Keeps a copy of a packet that has no key and no text. */
int backlog_append(struct backlog *backlog, const struct packet *packet);

/* NULL if there is none. It lasts until backlog_drop_first(). */
const struct packet *backlog_first(const struct backlog *backlog);
void backlog_drop_first(struct backlog *backlog);

/* The bytes that the packets take up. */
size_t backlog_size(const struct backlog *backlog);
