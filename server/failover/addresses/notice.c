#include "server/failover/addresses/notice.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/payload_addresses.h"
#include "common/public_addresses.h"
#include "common/text.h"
#include "server/membership/machine/nodeset.h"

struct notice *notice_new(TALLOC_CTX *mem_ctx, enum notice_kind kind, size_t capacity)
{
	struct notice *notice =
		talloc_size(mem_ctx, sizeof(*notice) + capacity * sizeof(struct item));

	if (notice != NULL) {
		*notice = (struct notice){ .length = sizeof(*notice), .kind = kind };
	}
	return notice;
}

void notice_add(struct notice *notice, struct item item)
{
	assert(notice->length + sizeof(item) <= talloc_get_size(notice));
	notice->items[notice->count++] = item;
	notice->length += sizeof(item);
}

static int by_address(const void *address, const void *item)
{
	return address_compare(address, &((const struct item *)item)->address);
}

struct item *notice_find(struct notice *notice, const union address *address)
{
	return bsearch(address, notice->items, notice->count, sizeof(struct item), by_address);
}

static bool read_items(struct reader *in, struct notice *notice)
{
	for (uint32_t i = 0; i < notice->count; i++) {
		struct item *item = &notice->items[i];

		if (!read_address(in, &item->address)) {
			return false;
		}
		item->flags = read_u32(in);
		item->pnn = read_u32(in);
		if (item->pnn > NO_NODE ||
		    (i > 0 && address_compare(&item[-1].address, &item->address) >= 0)) {
			return false;
		}
	}
	return !in->overrun;
}

int notice_decode(TALLOC_CTX *mem_ctx, struct bytes bytes, struct notice **notice)
{
	struct reader in = reader_of(bytes), start = in;
	struct notice head, *made;

	read_u32(&start);
	if (read_u32(&start) > NOTICE_PLAN) {
		return ENOTSUP;
	}
	read_into(&in, &head, sizeof(head));
	if (in.overrun || head.count > MAX_PUBLIC_ADDRESSES || head.phase > PHASE_DONE) {
		return EBADMSG;
	}
	made = notice_new(mem_ctx, head.kind, head.count);
	if (made == NULL) {
		return ENOMEM;
	}
	*made = head;
	made->cause.text[sizeof(made->cause.text) - 1] = '\0';
	text_make_printable(made->cause.text);
	if (!read_items(&in, made)) {
		talloc_free(made);
		return EBADMSG;
	}
	*notice = made;
	return 0;
}

struct cause cause_of(const char *format, ...)
{
	struct cause cause = { "" };
	va_list args;

	va_start(args, format);
	vsnprintf(cause.text, sizeof(cause.text), format, args);
	va_end(args);
	return cause;
}
