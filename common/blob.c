#include "common/blob.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct content {
	uint8_t *data;
	size_t size, capacity;
	unsigned shares;
};

struct blob {
	struct content *content;
};

static int blob_destructor(struct blob *blob)
{
	if (--blob->content->shares == 0) {
		free(blob->content->data);
		free(blob->content);
	}
	return 0;
}

static struct blob *share_of(TALLOC_CTX *mem_ctx, struct content *content)
{
	struct blob *blob = talloc(mem_ctx, struct blob);

	if (blob != NULL) {
		blob->content = content;
		content->shares++;
		talloc_set_destructor(blob, blob_destructor);
	}
	return blob;
}

struct blob *blob_new(TALLOC_CTX *mem_ctx)
{
	struct content *content = calloc(1, sizeof(*content));
	struct blob *blob = content != NULL ? share_of(mem_ctx, content) : NULL;

	if (blob == NULL) {
		free(content);
	}
	return blob;
}

struct blob *blob_copy(TALLOC_CTX *mem_ctx, struct bytes bytes)
{
	struct blob *blob = blob_new(mem_ctx);

	if (blob != NULL && blob_append(blob, bytes) != 0) {
		TALLOC_FREE(blob);
	}
	return blob;
}

struct blob *blob_share(TALLOC_CTX *mem_ctx, const struct blob *blob)
{
	return share_of(mem_ctx, blob->content);
}

uint8_t *blob_extend(struct blob *blob, size_t size)
{
	struct content *content = blob->content;

	if (content->data == NULL || size > content->capacity - content->size) {
		size_t capacity = MAX(content->size + size + 1, 2 * content->capacity);
		uint8_t *data = realloc(content->data, capacity);

		if (data == NULL) {
			return NULL;
		}
		content->data = data;
		content->capacity = capacity;
	}
	content->size += size;
	return content->data + content->size - size;
}

int blob_append(struct blob *blob, struct bytes bytes)
{
	uint8_t *room = blob_extend(blob, bytes.size);

	if (room == NULL) {
		return ENOMEM;
	}
	if (bytes.size > 0) {
		memcpy(room, bytes.data, bytes.size);
	}
	return 0;
}

struct bytes blob_bytes(const struct blob *blob)
{
	return blob != NULL ? bytes_of(blob->content->data, blob->content->size)
			    : bytes_of(NULL, 0);
}
