/* Bytes that several owners share, and that may be more than talloc allows in one piece. */
#pragma once

#include <talloc.h>

#include "common/util.h"

/* One owner's share. The bytes go when the last share is freed. */
struct blob;

/* All three return NULL without memory. */
struct blob *blob_new(TALLOC_CTX *mem_ctx);
struct blob *blob_copy(TALLOC_CTX *mem_ctx, struct bytes bytes);
struct blob *blob_share(TALLOC_CTX *mem_ctx, const struct blob *blob);

/* Makes the blob longer, and returns the new part or NULL. The bytes may move. */
uint8_t *blob_extend(struct blob *blob, size_t size);
int blob_append(struct blob *blob, struct bytes bytes);

/* Empty for NULL. */
struct bytes blob_bytes(const struct blob *blob);
