#include "server/clients/backlog.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#include "common/list.h"

struct backlog {
	struct list entries;
	size_t size;
};

struct entry {
	struct list link;
	struct packet packet;
	uint8_t data[];
};

struct backlog *backlog_new(TALLOC_CTX *mem_ctx)
{
	struct backlog *backlog = talloc_zero(mem_ctx, struct backlog);

	if (backlog != NULL) {
		list_init(&backlog->entries);
	}
	return backlog;
}

int backlog_append(struct backlog *backlog, const struct packet *packet)
{
	struct entry *entry = talloc_size(backlog, sizeof(*entry) + packet->data.size);

	assert(packet->key.size == 0 && packet->text.size == 0);
	if (entry == NULL) {
		return ENOMEM;
	}
	entry->packet = *packet;
	entry->packet.data.data = memcpy(entry->data, packet->data.data, packet->data.size);
	list_append(&backlog->entries, &entry->link);
	backlog->size += talloc_get_size(entry);
	return 0;
}

static struct entry *first_entry(const struct backlog *backlog)
{
	return list_entry(backlog->entries.next, struct entry, link);
}

const struct packet *backlog_first(const struct backlog *backlog)
{
	return list_is_empty(&backlog->entries) ? NULL : &first_entry(backlog)->packet;
}

void backlog_drop_first(struct backlog *backlog)
{
	struct entry *entry = first_entry(backlog);

	backlog->size -= talloc_get_size(entry);
	list_remove(&entry->link);
	talloc_free(entry);
}

size_t backlog_size(const struct backlog *backlog)
{
	return backlog->size;
}
